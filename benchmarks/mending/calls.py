"""The calls of the mending benchmark, each played with no buffer. This runs under a baseline's `tts_server` too."""

import asyncio
import hashlib
import logging
import math
import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from pathlib import Path

import numpy as np

from testbed.virtual_time import run_in_virtual_time
from tts_server.alignment.aligner import Aligner, network
from tts_server.engines.base import BudgetExhausted, Capacity, Engine
from tts_server.engines.voices import Voice, Voices
from tts_server.snac import FRAME_SAMPLES, FRAME_SECONDS
from tts_server.speech.options import Options
from tts_server.speech.request import SOCKET, UtteranceRequest
from tts_server.speech.service import Service, Settings

LOOKAHEAD_SAMPLES = 4757
PROMPT_SECONDS = 0.03
WINDOW = 240
SPEECH_LEVEL = 0.012


class ScriptedModel(Engine):
    """An engine that plays a sentence's first take once, and then its good frames."""

    name, segment_seconds, remote, verbatim = "scripted", 14.0, False, False
    voices = Voices([Voice("scripted")])

    def __init__(self, bank, turn, speed):
        self._bank, self._speed = bank, speed
        self._takes = {text: (good, first) for text, good, first in turn}
        self._begun = set()

    async def start(self, report):
        return Capacity(streams=8, max_seconds=60)

    async def speak(self, request, feedback):
        frames, sent, _ = getattr(request, "beginning", None) or ([], 0, None)
        frames = [number for (number,) in frames]
        rest = self._rest_after(frames, request.text)
        room = math.ceil(request.max_seconds / FRAME_SECONDS) - len(frames)
        await asyncio.sleep(PROMPT_SECONDS)
        for frame in rest[:room]:
            await asyncio.sleep(FRAME_SECONDS / self._speed)
            frames.append(frame)
            if hasattr(feedback, "on_frames"):
                feedback.on_frames([(frame,)])
            if (exact := len(frames) * FRAME_SAMPLES - LOOKAHEAD_SAMPLES) > sent:
                yield self._samples(frames, sent)[: exact - sent]
                sent = exact
        if len(tail := self._samples(frames, sent)):
            yield tail
        if len(rest) > room:
            raise BudgetExhausted

    async def watch(self):
        await asyncio.Future()

    async def close(self):
        pass

    def _samples(self, frames, start):
        return self._bank[frames[start // FRAME_SAMPLES :]].ravel()[start % FRAME_SAMPLES :]

    def _rest_after(self, frames, text):
        if text not in self._takes:  # The warm-up.
            return next(iter(self._takes.values()))[0]
        good, first = self._takes[text]
        is_new = text not in self._begun
        self._begun.add(text)
        right = next((count for count, pair in enumerate(zip(frames, good, strict=False)) if pair[0] != pair[1]), None)
        right = min(len(frames), len(good)) if right is None else right
        # A pause after the last right frame does not commit the model to anything.
        return first[len(frames) :] if is_new or not set(frames[right:]) <= set(good[-4:]) else good[right:]


class VirtualAligner:
    """The real aligner, which takes `seconds` of virtual time. The network's output is kept in `cache`."""

    def __init__(self, model, seconds, cache):
        self._aligner, self._seconds = Aligner(model, "cpu"), seconds
        self.knows, self.calls = self._aligner.knows, 0
        [kind] = [each for each in vars(network).values() if isinstance(each, type) and hasattr(each, "logits")]
        logits = kind.logits

        def kept_logits(runner, clips):
            [clip] = clips
            path = cache / f"{hashlib.sha256(model.encode() + clip.tobytes()).hexdigest()}.npy"
            if not path.exists():
                np.save(path, logits(runner, clips)[0])
            return [np.load(path)]

        asyncio.run(self._aligner.start())
        kind.logits = kept_logits

    async def align(self, spoken, samples, *, urgent):
        self.calls += 1
        await asyncio.sleep(self._seconds)
        align = getattr(self._aligner, "listen", None) or self._aligner.align
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, align(spoken, samples, urgent=urgent)).result()

    listen = align  # The last release calls it so.

    async def close(self):
        pass


async def call(engine, turn, aligner, **options):
    async with aclosing(Service(Settings(), engine, calibrate=False)) as service:
        service.start()
        await service.wait_until_ready()
        service.aligner = aligner
        began, calls_before, dry_at, underruns, chunks = time.monotonic(), aligner.calls, None, 0, []
        utterance = service.speak(UtteranceRequest(Options(normalize_text=False, **options), SOCKET))
        utterance.push_text(" ".join(text for text, _, _ in turn))
        utterance.end_input()
        async with utterance:
            async for event in utterance:
                if isinstance(event, bytes):
                    now = time.monotonic()
                    underruns += now > (dry_at or now)
                    dry_at = max(now, dry_at or now) + len(event) / 48_000
                    chunks.append((now - began, event))
    assert [segment.text for segment in utterance.output.segments] == [text for text, _, _ in turn]
    pcm = b"".join(data for _, data in chunks)
    windows = np.frombuffer(pcm, "<i2")[: len(pcm) // 2 // WINDOW * WINDOW].reshape(-1, WINDOW) / 32767
    return {
        "speech": (windows.std(axis=1) > SPEECH_LEVEL).sum() * WINDOW / 24_000,
        "digest": hashlib.sha256(pcm).digest(),
        "first_sound": chunks[0][0],
        "underruns": underruns,
        "alignments": aligner.calls - calls_before,
    }


def main(script, results):
    logging.getLogger("tts_server.speech.checker").setLevel(
        logging.ERROR
    )  # It misses the aligner that is put in later.
    bank, kinds, speeds, model, aligner_seconds, cache = pickle.loads(script.read_bytes())
    aligner = VirtualAligner(model, aligner_seconds, cache)

    def play(turns, speed, **options):
        return [run_in_virtual_time(call(ScriptedModel(bank, each, speed), each, aligner, **options)) for each in turns]

    by_speed = {speed: {kind: play(turns, speed) for kind, turns in kinds.items()} for speed in speeds}
    results.write_bytes(pickle.dumps((play(kinds["Good"], speeds[0], takes=1), by_speed)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
