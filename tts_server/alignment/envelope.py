"""A segment's loudness and rough spectrum over time, and the speech and pauses that they show.

The envelope is all that the estimate and the heuristics keep of a segment's audio.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tts_server.audio.pcm import SAMPLE_RATE, Samples
from tts_server.audio.trim import BREATH_LEVEL, SOFT_SPEECH_SHARE, SPEECH_LEVEL, without_rumble

# In samples. It divides SNAC's frame, so frames that repeat give levels that repeat.
WINDOW = 256
WINDOW_SECONDS = WINDOW / SAMPLE_RATE
SILENCE_DB = -100.0
# Where each band begins, in Hz: a voice's pitch, open vowels, the upper formants, and hiss.
BANDS = (0, 470, 1030, 3000)

_FIRST_TERMS = [2 * round(hertz * WINDOW_SECONDS) for hertz in BANDS]  # A frequency has a real and an imaginary one.
_TAPER = np.sin(np.pi * (np.arange(WINDOW) + 0.5) / WINDOW, dtype=np.float32)
# Samples are measured this many at a time, since a call costs more than a chunk's arithmetic.
_BATCH = SAMPLE_RATE

# A shorter silence is usually the closure of a p, t or k.
MIN_PAUSE_SECONDS = 0.11
_SPEECH_DB = 20 * math.log10(SPEECH_LEVEL)
# These three are below the level of the segment's vowels.
_QUIET_DB = 30
_LOUDEST_NOISE_DB = 20
_BREATH_DB = 16
_ABOVE_NOISE_DB = 5
_SOFT_SPEECH_DB = 20 * math.log10(SOFT_SPEECH_SHARE)
_AUDIBLE_DB = 20 * math.log10(BREATH_LEVEL)
# A faint sound that stays this level for this long is the voice's noise. No breath does.
_STEADY_DB = 6
_STEADY_WINDOWS = round(1.0 / WINDOW_SECONDS)


class Envelope:
    """The energy of some audio in windows of 11 ms, at 2 kB a second. It does not depend on how that was chunked."""

    __slots__ = ("_bands", "_energies", "_measured", "_samples", "_waiting")

    def __init__(self) -> None:
        self._energies = bytearray()
        self._bands = bytearray()
        self._waiting: list[Samples] = []
        self._samples = self._measured = 0

    @property
    def seconds(self) -> float:
        return self._samples / SAMPLE_RATE

    def add(self, samples: Samples) -> None:
        self._samples += len(samples)
        self._waiting.append(samples)
        if self._samples - self._measured >= _BATCH:
            self._measure()

    def levels(self) -> NDArray[np.float32]:
        """The RMS of each whole window, in dB of full scale."""
        self._measure()
        return _in_db(self._energies, WINDOW)

    def band_levels(self) -> NDArray[np.float32]:
        """The same, with a column for each of the BANDS."""
        self._measure()
        return _in_db(self._bands, 1 / 4).reshape(-1, len(BANDS))

    def _measure(self) -> None:
        if whole := (self._samples - self._measured) // WINDOW * WINDOW:
            joined = np.concatenate(self._waiting, dtype=np.float32)
            windows = without_rumble(joined[:whole].reshape(-1, WINDOW))
            self._energies += np.vecdot(windows, windows).tobytes()
            # Without a norm, numpy works in double precision.
            terms = np.fft.rfft(windows * _TAPER, norm="forward").view(np.float32)
            self._bands += np.add.reduceat(terms * terms, _FIRST_TERMS, axis=1).tobytes()
            self._waiting, self._measured = [joined[whole:].copy()], self._measured + whole


def _in_db(energies: bytearray, full_scale: float) -> NDArray[np.float32]:
    power = np.frombuffer(bytes(energies), np.float32) / full_scale
    # fmax and fmin also replace what is not a number.
    levels: NDArray[np.float32] = 10 * np.log10(np.fmin(np.fmax(power, 10 ** (SILENCE_DB / 10)), 1))
    return levels


class Sound(NamedTuple):
    """A stretch of speech from one pause to the next, in seconds."""

    start: float
    end: float


def vowel_level(levels: NDArray[np.float32]) -> float | None:
    """The level of the louder parts of the speech, however much silence there is. None if there is no speech."""
    speech = np.sort(levels[levels >= _SPEECH_DB])
    return float(speech[len(speech) * 4 // 5]) if len(speech) else None


def find_sounds(levels: NDArray[np.float32]) -> list[Sound]:
    """The stretches of speech. A breath or a click that stands alone counts as part of the pause around it."""
    vowels = vowel_level(levels)
    if vowels is None:
        return []
    noise = float(np.sort(levels)[len(levels) // 25])
    threshold = min(max(vowels - _QUIET_DB, noise + _ABOVE_NOISE_DB), vowels - _LOUDEST_NOISE_DB)
    loud = np.flatnonzero(levels > threshold)
    breaks = np.flatnonzero(np.diff(loud) > MIN_PAUSE_SECONDS / WINDOW_SECONDS).tolist()
    starts, ends = loud[[0, *(place + 1 for place in breaks)]], loud[[*breaks, -1]] + 1
    peaks = np.maximum.reduceat(levels, starts)
    return [
        Sound(start * WINDOW_SECONDS, end * WINDOW_SECONDS)
        for start, end, peak in zip(starts.tolist(), ends.tolist(), peaks.tolist(), strict=True)
        if peak > vowels - _BREATH_DB
    ]


def closing_silence(envelope: Envelope) -> float:
    """The seconds after the last sound of any kind, be it a soft consonant or a breath. 0 if there is no sound."""
    levels = envelope.levels()
    if not (levels > _AUDIBLE_DB).any():
        return 0.0
    speech = min(_SPEECH_DB, float(levels.max()) + _SOFT_SPEECH_DB)
    floor, last = _AUDIBLE_DB, levels[-_STEADY_WINDOWS:]
    if len(last) == _STEADY_WINDOWS and last.max() < speech and np.ptp(np.percentile(last, (5, 95))) < _STEADY_DB:
        floor = max(floor, float(np.median(last)) + _STEADY_DB)
    return envelope.seconds - (int(np.flatnonzero(levels > min(floor, speech))[-1]) + 1) * WINDOW_SECONDS
