"""An engine that can go on from a frame, and an aligner that hears it. Both run in virtual time.

Each word of WORDS is a tone of its own pitch, so a test can read what a listener got.
"""

import asyncio
import math
import string
from itertools import groupby

import numpy as np

from testbed.tone import ToneEngine
from tts_server.alignment.aligner.align import align_logits
from tts_server.alignment.aligner.ctc import Alphabet
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.engines.base import BudgetExhausted
from tts_server.scheduling.probes import PROBE_TEXT
from tts_server.snac import FRAME_SAMPLES, FRAME_SECONDS, LOOKAHEAD_SAMPLES
from tts_server.text import find_words

WORDS = (  # noqa: SIM905
    "amber birch cloud dwarf eagle flint grove hatch ivory joust knoll lynx "
    "marsh nymph otter prism quilt ridge spoon thumb urban vixen wharf zebra blurb gloop"
).split()
BABBLE = ["blurb", "gloop"]
OPENING, CLOSING = 4, 3
"""Silent frames."""
TONE_FRAMES = 4
"""A word has these, and a silent one after them."""
_WINDOW = 480
_TOKENS = "_" + string.ascii_lowercase
_SILENT = (-1, 0)


def frames_for(words):
    """A frame is a word's number, and its own place in that word. An empty word is a pause."""
    return [(WORDS.index(word), place) if word else _SILENT for word in words for place in range(TONE_FRAMES + 1)]


def decode(frames, start=0):
    """The samples from `start` on."""
    first = start // FRAME_SAMPLES
    times = np.arange(first * FRAME_SAMPLES, len(frames) * FRAME_SAMPLES) / SAMPLE_RATE
    pitches = [300 + 100 * word if word >= 0 and place < TONE_FRAMES else 0 for word, place in frames[first:]]
    # The level varies as in speech, which never repeats exactly.
    level = 0.15 + 0.1 * np.sin(times**2 * 3)
    return (level * np.sin(2 * np.pi * np.repeat(pitches, FRAME_SAMPLES) * times)).astype(np.float32)[
        start % FRAME_SAMPLES :
    ]


def tones_in(samples):
    """Each word, with the first of its windows of 20 ms and their number."""
    windows = samples[: len(samples) // _WINDOW * _WINDOW].reshape(-1, _WINDOW)
    numbers = np.rint((np.abs(np.fft.rfft(windows)).argmax(axis=1) * SAMPLE_RATE / _WINDOW - 300) / 100).astype(int)
    numbers[np.abs(windows).max(axis=1, initial=0) < 0.02] = -1
    runs = [(number, [index for index, _ in run]) for number, run in groupby(enumerate(numbers), lambda each: each[1])]
    return [(WORDS[number], run[0], len(run)) for number, run in runs if 0 <= number < len(WORDS) and len(run) > 2]


def words_in(pcm):
    return [word for word, _, _ in tones_in(np.frombuffer(pcm, "<i2") / 32767)]


class WordToneEngine(ToneEngine):
    """It makes audio at `speed` times real time, and holds the codec's look-ahead back until a take ends.

    `faults` has what the first requests say: a list of words that may end in an exception, or None for the right words.
    Like a model, a right request goes on from the word that its beginning ends in.
    """

    verbatim = False

    def __init__(self, *faults, speed=2.0, reports_frames=True, closing=CLOSING, **options):
        super().__init__(**options)
        self.faults, self.speed, self._reports_frames, self._closing = list(faults), speed, reports_frames, closing
        self.frames_drawn = 0

    async def speak(self, request, feedback):
        if request.text == PROBE_TEXT:
            yield decode(frames_for(WORDS[:3]))
            return
        self.requests.append(request)
        frames, sent = (list(request.beginning.frames), request.beginning.samples) if request.beginning else ([], 0)
        script = self.faults.pop(0) if self.faults else None
        ending = script.pop() if script and isinstance(script[-1], Exception) else None
        rest = self._rest_of(request.text, frames) if script is None else self._take_of(script, ending)[len(frames) :]
        room = math.ceil(request.max_seconds / FRAME_SECONDS) - len(frames)
        for frame in rest[:room]:
            await asyncio.sleep(FRAME_SECONDS / self.speed)
            frames.append(frame)
            self.frames_drawn += 1
            if self._reports_frames:
                feedback.on_frames([frame])
            if (exact := len(frames) * FRAME_SAMPLES - LOOKAHEAD_SAMPLES) > sent:
                yield decode(frames, sent)[: exact - sent]
                sent = exact
        if len(tail := decode(frames, sent)):
            yield tail
        if ending or len(rest) > room:
            raise ending or BudgetExhausted

    def _take_of(self, words, ending=None):
        return [_SILENT] * OPENING + frames_for(words) + [_SILENT] * (0 if ending else self._closing)

    def _rest_of(self, text, frames):
        words = [word[0].lower() for word in find_words(text)]
        if not (said := [frame for frame in frames if frame != _SILENT]):
            return self._take_of(words)[len(frames) :]
        last, place = WORDS[said[-1][0]], said[-1][1]
        right = [WORDS[number] for number, _ in said if WORDS[number] in words]
        later = words[words.index(right[-1]) + 1 :] if right else words
        return frames_for([last])[place + 1 :] + self._take_of(later)[OPENING:]


class ToneAligner:
    """The real check of words, on letters that are read off the tones. It does not hear the `deaf_to` words."""

    def __init__(self, seconds=0.05, deaf_to=()):
        self._seconds, self._deaf_to = seconds, deaf_to
        self.calls = 0

    def knows(self, language):
        return True

    async def align(self, spoken, samples, *, urgent):
        self.calls += 1
        await asyncio.sleep(self._seconds)
        heard = np.zeros(len(samples) // _WINDOW + 1, int)
        for word, start, length in tones_in(samples):
            for place, letter in zip(range(start + 2, start + length, 3), word, strict=False):
                heard[place] = 0 if word in self._deaf_to else _TOKENS.index(letter)
        alphabet = Alphabet.of({token: index for index, token in enumerate(_TOKENS)}, blank=0)
        logits = 12 * np.eye(len(_TOKENS), dtype=np.float32)[heard]
        return align_logits(spoken, samples, logits, alphabet, _WINDOW / SAMPLE_RATE)

    async def close(self):
        pass
