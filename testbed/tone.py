"""A light engine for faults that are hard to cause: each text is a tone of its own.

These words in a segment cause a fault:

    runaway   never ends                      mute     ends with no audio
    flaky     fails once, before any audio    broken   fails after some audio, every time
    die       the engine dies in mid-segment  freeze   the engine stops answering anyone in mid-segment

`python -m testbed.tone ARGUMENTS` is the `tts-server` command on this engine. TONE holds its keywords as JSON.
"""

import asyncio
import collections
import json
import math
import os
import re
import sys
import zlib

import numpy as np

from tts_server.audio.pcm import SAMPLE_RATE, to_pcm16
from tts_server.config.settings import Settings
from tts_server.engines.base import BudgetExhausted, Capacity, Engine, ServiceState
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.profiles.choice import voices_for
from tts_server.errors import EngineError, EngineUnavailable, ModelUnavailable
from tts_server.scheduling.probes import PROBE_TEXT
from tts_server.snac import FRAME_SAMPLES, FRAME_SECONDS
from tts_server.timing import WordTime

CHARACTERS_PER_FRAME = 1.2


def pitch_of(text):
    return 200 + zlib.crc32(text.encode()) % 1800


def tone(text, frames=None):
    frames = frames or math.ceil(len(text) / CHARACTERS_PER_FRAME)
    return (0.3 * np.cos(2 * np.pi * pitch_of(text) * np.arange(frames * FRAME_SAMPLES) / SAMPLE_RATE)).astype(
        np.float32
    )


def tone_pcm(*segments):
    """The bytes of these segments in a row, as they are spoken with trim_silence off."""
    return b"".join(to_pcm16(tone(text)) for text in segments)


class ToneEngine(Engine):
    """A second of audio takes `cost + cost_per_stream * requests in flight` seconds, as on a batching model.

    No estimate can find words in a tone. With `tells_words` it gives their times: every character lasts as long.
    """

    name = "tone"
    segment_seconds = ORPHEUS.segment_seconds
    verbatim = True

    def __init__(
        self,
        cost=0.0,
        cost_per_stream=0.0,
        streams=8,
        load_seconds=0.0,
        load_fails=False,
        remote=False,
        first_chunk_delay=0.0,
        cache_seconds=math.inf,
        tells_words=False,
        model="tones",
    ):
        self.voices = voices_for(Settings(), ORPHEUS)
        self.remote = remote
        self.model = model
        self.cost, self.cost_per_stream = cost, cost_per_stream
        self._streams, self._load_seconds, self._load_fails = streams, load_seconds, load_fails
        self._first_chunk_delay = first_chunk_delay
        self._cache_seconds = cache_seconds
        self._tells_words = tells_words
        self._dead = asyncio.Event()
        self._frozen = False
        self._flaked = set()
        self.requests = []
        self.in_flight = []
        self.most_in_flight = 0
        self.most_budgeted = 0.0
        self.closed = False

    async def start(self, report):
        for state in (ServiceState.DOWNLOADING, ServiceState.LOADING):
            report(state)
            await asyncio.sleep(self._load_seconds / 2)
        if self._load_fails:
            raise ModelUnavailable("The weights are damaged. Download them again.")
        self._dead.clear()
        self._frozen = False
        return Capacity(self._streams, max_seconds=60, cache_seconds=self._cache_seconds)

    def fingerprint(self, voice):
        return self.model

    async def speak(self, request, feedback):
        self.requests.append(request)
        self.in_flight.append(request)
        self.most_in_flight = max(self.most_in_flight, len(self.in_flight))
        self.most_budgeted = max(self.most_budgeted, sum(each.max_seconds for each in self.in_flight))
        try:
            words = set(re.findall(r"\w+", request.text.lower()))
            if "flaky" in words and request.text not in self._flaked:
                self._flaked.add(request.text)
                raise EngineError("A passing fault.")
            if "mute" in words:
                return
            budget = math.ceil(request.max_seconds / FRAME_SECONDS)
            frames = tone(request.text, budget + 1 if "runaway" in words else None).reshape(-1, FRAME_SAMPLES)
            if self._tells_words:
                each = len(frames) * FRAME_SECONDS / len(request.text)
                spans = (word.span() for word in feedback.find_words(request.text))
                feedback.on_word_times([WordTime(start * each, end * each) for start, end in spans])
            loop = asyncio.get_running_loop()
            due = loop.time() + self._first_chunk_delay * (request.text != PROBE_TEXT)
            for number, frame in enumerate(frames[:budget]):
                due += FRAME_SECONDS * (self.cost + self.cost_per_stream * len(self.in_flight))
                await asyncio.sleep(due - loop.time())
                await self._misbehave(words if number == 3 else set())
                yield frame
            if len(frames) > budget:
                raise BudgetExhausted
        finally:
            self.in_flight.remove(request)

    async def _misbehave(self, words):
        if "broken" in words:
            await asyncio.sleep(0.02)
            raise EngineError("A lasting fault.")
        if "die" in words:
            self._dead.set()
        self._frozen |= "freeze" in words
        if self._frozen or self._dead.is_set():
            await asyncio.Future()

    async def watch(self):
        await self._dead.wait()
        raise EngineUnavailable("The engine died.")

    async def close(self):
        self.closed = True


if __name__ == "__main__":
    from tts_server.cli import main
    from tts_server.speech import service

    engine = ToneEngine(**json.loads(os.environ.get("TONE", "{}")))
    engine.requests = collections.deque(maxlen=0)  # Nobody can read them here, and they would look like a leak.
    service.create_engine = lambda _: engine
    sys.exit(main())
