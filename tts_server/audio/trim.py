"""The trimming of the silence that a segment opens and closes with."""

import math
from functools import cache

import numpy as np

from tts_server.audio.pcm import SAMPLE_RATE, Samples
from tts_server.audio.stages import NO_SAMPLES, HoldingStage

WINDOW = SAMPLE_RATE // 100
# These are RMS levels without rumble. Orpheus's speech has about 0.06, a breath 0.004, and a pause 0.0004.
SPEECH_LEVEL = 0.012
CONSONANT_LEVEL = 0.0045
BREATH_LEVEL = 0.00125
MAX_CONSONANT_WINDOWS = 20
LEAD_IN_WINDOWS = 3
# Audio that stays quiet for this long may be a whisper, so it is kept whole.
SEARCH_WINDOWS = 200
LEAD_OUT_SECONDS = 0.03
# In a soft voice, whatever is within 20 dB of the loudest window is speech too.
SOFT_SPEECH_SHARE = 0.1


def without_rumble(windows: Samples) -> Samples:
    """Each row of about 10 ms, less its straight line.

    Orpheus opens with a rumble of 5 to 20 Hz, which nobody hears but which measures as loud as a soft consonant.
    """
    lines = _lines(windows.shape[1])
    rest: Samples = windows - np.vecdot(windows[:, None], lines) @ lines
    return rest


@cache
def _lines(width: int) -> Samples:
    """A level line and a sloping one, orthonormal."""
    lines = np.stack([np.ones(width), np.linspace(-1, 1, width)])
    return np.asarray(lines / np.linalg.norm(lines, axis=1, keepdims=True), np.float32)


class SilenceTrimmer(HoldingStage):
    """A stage that drops a segment's opening, up to the first sound of `level`."""

    def __init__(self, level: float = SPEECH_LEVEL) -> None:
        self._level = level

    def _release_from(self, held: Samples) -> int | None:
        count = min(len(held) // WINDOW, SEARCH_WINDOWS)
        levels = np.sqrt(np.square(without_rumble(held[: count * WINDOW].reshape(count, WINDOW))).mean(axis=1))
        loud = np.flatnonzero(levels >= self._level)
        if len(loud):
            return _first_window_to_keep(levels, int(loud[0])) * WINDOW
        return 0 if count == SEARCH_WINDOWS else None


def _first_window_to_keep(levels: Samples, onset: int) -> int:
    start = onset
    while start > max(0, onset - MAX_CONSONANT_WINDOWS) and levels[start - 1] >= CONSONANT_LEVEL:
        start -= 1
    return max(0, start - LEAD_IN_WINDOWS)


class SpeechTracker:
    """A tracker of the last certain speech in a growing segment. It runs for every chunk, so it reads only levels."""

    def __init__(self) -> None:
        self._samples = 0
        self._peak = 0.0
        self.until = 0.0
        """The seconds up to which it is speech. What follows may be silence, or a faint sound."""

    def add(self, samples: Samples) -> None:
        self._samples += len(samples)
        windows = samples[len(samples) % WINDOW :].reshape(-1, WINDOW)
        energies = np.vecdot(windows, windows).tolist()
        self._peak = max([self._peak, *energies])
        least = min(WINDOW * SPEECH_LEVEL**2, SOFT_SPEECH_SHARE**2 * self._peak)
        for count, energy in enumerate(reversed(energies), 1):
            if energy > least:
                self.until = (self._samples - count * WINDOW) / SAMPLE_RATE
                return


class ClosingHold:
    """A buffer for the silence that a segment has ended in so far. If more sound comes, it is passed on as a pause."""

    def __init__(self) -> None:
        self._held = NO_SAMPLES
        self._passed = 0

    @property
    def held_seconds(self) -> float:
        return len(self._held) / SAMPLE_RATE

    @property
    def passed_seconds(self) -> float:
        return self._passed / SAMPLE_RATE

    def pass_on(self, samples: Samples, until: float) -> Samples:
        """Takes the next samples, and returns all that it has from before `until` seconds into the segment."""
        held = np.concatenate([self._held, samples]) if len(self._held) else samples
        count = len(held) if until == math.inf else min(max(0, round(until * SAMPLE_RATE) - self._passed), len(held))
        self._held, self._passed = held[count:], self._passed + count
        return held[:count]
