"""Drop the silence or low noise that a segment opens with."""

import numpy as np

from tts_server.audio.stage import HoldingStage
from tts_server.pcm import SAMPLE_RATE, Samples

WINDOW = SAMPLE_RATE // 100
# Orpheus's opening noise has an RMS of about 0.003, and its speech of about 0.06.
SPEECH_LEVEL = 0.012
CONSONANT_LEVEL = 0.0045
MAX_CONSONANT_WINDOWS = 20
LEAD_IN_WINDOWS = 3
# Audio that stays quiet for this long may be a whisper, so it is kept whole.
SEARCH_WINDOWS = 200


class SilenceTrimmer(HoldingStage):
    def _release_from(self, held: Samples) -> int | None:
        windows = min(len(held) // WINDOW, SEARCH_WINDOWS)
        levels = np.sqrt(np.square(held[: windows * WINDOW]).reshape(windows, WINDOW).mean(axis=1))
        loud = np.flatnonzero(levels >= SPEECH_LEVEL)
        if len(loud):
            return _first_window_to_keep(levels, int(loud[0])) * WINDOW
        return 0 if windows == SEARCH_WINDOWS else None


def _first_window_to_keep(levels: Samples, onset: int) -> int:
    start = onset
    while start > max(0, onset - MAX_CONSONANT_WINDOWS) and levels[start - 1] >= CONSONANT_LEVEL:
        start -= 1
    return max(0, start - LEAD_IN_WINDOWS)
