"""Where a segment has speech, and where it pauses."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tts_server.alignment.envelope import WINDOW_SECONDS
from tts_server.audio.trim import SPEECH_LEVEL

# A shorter silence is usually the closure of a p, t or k.
MIN_PAUSE_SECONDS = 0.11
_SPEECH_DB = 20 * math.log10(SPEECH_LEVEL)
# These three are below the level of the segment's vowels.
_QUIET_DB = 30
_LOUDEST_NOISE_DB = 20
_BREATH_DB = 16
_ABOVE_NOISE_DB = 5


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
