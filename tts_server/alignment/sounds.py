"""Where a segment has speech, and where it pauses."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tts_server.alignment.envelope import WINDOW_SECONDS, Envelope
from tts_server.audio.trim import BREATH_LEVEL, SOFT_SPEECH_SHARE, SPEECH_LEVEL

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


class Sound(NamedTuple):
    """Speech from one pause to the next, in seconds."""

    start: float
    end: float


def vowel_level(levels: NDArray[np.float32]) -> float | None:
    """The level of the louder parts of the speech, however much silence there is. None if there is no speech."""
    speech = np.sort(levels[levels >= _SPEECH_DB])
    return float(speech[len(speech) * 4 // 5]) if len(speech) else None


def find_sounds(levels: NDArray[np.float32]) -> list[Sound]:
    """A breath or a click that stands alone counts as part of the pause around it."""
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
