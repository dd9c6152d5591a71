"""An engine that beeps once for each word, so that a test can find every word in the audio."""

import asyncio

import numpy as np

from testbed.tone import ToneEngine, tone
from tts_server.audio.pcm import SAMPLE_RATE, silence
from tts_server.scheduling.probes import PROBE_TEXT
from tts_server.text import find_words
from tts_server.timing import WordTime

OPENING, WORD, GAP = 0.4, 0.25, 0.1


class BeepEngine(ToneEngine):
    """After OPENING seconds of silence, each word is a beep of WORD seconds and a silence of GAP.

    `faults` has what goes wrong in the first takes: an exception, or the number of words to say.
    `stalls` has the seconds to wait before the word of an index. Only an engine that is `verbatim` tells its times.
    """

    def __init__(self, *, verbatim=False, faults=(), stalls=None, **options):
        super().__init__(**options)
        self.verbatim = verbatim
        self.faults = list(faults)
        self.stalls = stalls or {}

    async def speak(self, request, feedback):
        words, is_probe = find_words(request.text), request.text == PROBE_TEXT
        if not is_probe:
            self.requests.append(request)
        fault = self.faults.pop(0) if self.faults and not is_probe else None
        if isinstance(fault, Exception):
            raise fault
        yield silence(OPENING)
        for index, word in enumerate(words[:fault]):
            await asyncio.sleep(0 if is_probe else self.stalls.get(index, 0) + self.cost * (WORD + GAP))
            if self.verbatim:
                start = OPENING + index * (WORD + GAP)
                feedback.on_word_times([WordTime(start, start + WORD)])
            yield np.concatenate([tone(word[0], 3)[: round(WORD * SAMPLE_RATE)], silence(GAP)])


def beeps_in(pcm):
    """The start and the end of each, in seconds. A change of speed leaves short holes in a beep."""
    loud = np.flatnonzero(np.abs(np.frombuffer(pcm, "<i2")) > 2_000) / SAMPLE_RATE
    return [(beep[0], beep[-1]) for beep in np.split(loud, np.flatnonzero(np.diff(loud) > 0.035) + 1)]
