"""Clips played through a real server, as if an engine were making them."""

import asyncio
import base64
import contextlib
import json
import math
import signal
from typing import NamedTuple

import httpx
import numpy as np
from websockets.asyncio.client import connect

from benchmarks.listening.timers import envelope_of
from testbed.server import free_port
from tts_server.alignment.envelope import WINDOW_SECONDS
from tts_server.api.server import serve
from tts_server.audio.pcm import BYTES_PER_SAMPLE, SAMPLE_RATE, from_pcm16, to_pcm16
from tts_server.config.settings import Settings
from tts_server.engines.base import BudgetExhausted, Capacity, Engine
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.voices import Voices
from tts_server.scheduling.probes import PROBE_TEXT
from tts_server.snac import FRAME_SAMPLES, FRAME_SECONDS

PAUSE = 0.25
SILENT_DB = -55
ROOM_TONE = 0.0004
MAX_CALLS = 8


class Served(NamedTuple):
    """What a client got for a clip that was said twice, with PAUSE between."""

    starts: np.ndarray
    """Of the first saying's words, in the clip's own time. Tags have none."""
    join: float
    """The seconds of silence between the two."""
    doubted: bool
    truncated: bool


class ClipEngine(Engine):
    """Each clip is a voice, which says nothing else. Its audio comes at `speed` times real time."""

    name, segment_seconds, remote, verbatim = "recordings", 60.0, False, False

    def __init__(self, clips):
        self._clips = {f"clip{number}": clip for number, clip in enumerate(clips)}
        self.voices = Voices(list(map(ORPHEUS.voices[0].renamed, self._clips)))
        self.speed, self.closing_seconds = math.inf, 0.0

    async def start(self, report):
        return Capacity(streams=2 * MAX_CALLS, max_seconds=200)

    async def speak(self, request, feedback):
        closing = np.random.default_rng(0).normal(0, ROOM_TONE, round(self.closing_seconds * SAMPLE_RATE))
        samples = np.concatenate([self._clips[request.voice.name].samples, closing], dtype=np.float32)
        clock = asyncio.get_running_loop().time
        began = clock()
        for number, start in enumerate(range(0, len(samples), FRAME_SAMPLES), 1):
            if start >= request.max_seconds * SAMPLE_RATE:
                raise BudgetExhausted
            is_probe = request.text == PROBE_TEXT
            await asyncio.sleep(0 if is_probe else began + number * FRAME_SECONDS / self.speed - clock())
            yield samples[start : start + FRAME_SAMPLES]

    async def watch(self):
        await asyncio.Future()

    async def close(self):
        pass


@contextlib.asynccontextmanager
async def serving(engine, **settings):
    """Gives the address, without a scheme."""
    address = f"127.0.0.1:{(port := free_port())}"
    with contextlib.redirect_stdout(None):
        server = asyncio.create_task(serve(Settings(port=port, **settings), engine))
        async with httpx.AsyncClient() as http:
            while not await _is_ready(http, address):
                await asyncio.wait([server], timeout=0.2)
                if server.done():
                    raise server.exception() or SystemExit("The server did not start.")
    try:
        yield address
    finally:
        signal.raise_signal(signal.SIGTERM)  # The server has taken that signal over.
        await server


async def _is_ready(http, address):
    with contextlib.suppress(httpx.TransportError):
        return (await http.get(f"http://{address}/ready")).is_success


async def say_all(route, address, clips):
    calls = asyncio.Semaphore(MAX_CALLS)

    async def say(number, clip):
        text = f"{clip.spoken} [pause {PAUSE}s] {clip.spoken}"
        body = {"text": text, "voice": f"clip{number}", "format": "pcm", "timestamps": True, "normalize_text": False}
        async with calls:
            return _measured(clip, *await route(address, body))

    return await asyncio.gather(*(say(number, clip) for number, clip in enumerate(clips)))


async def over_rest(address, body):
    async with httpx.AsyncClient(timeout=None) as http:
        reply = (await http.post(f"http://{address}/v1/synthesize", json=body)).raise_for_status().json()
    doubted = any(segment["doubt"] or segment["takes"] > 1 for segment in reply["segments"])
    return base64.b64decode(reply["audio"]), reply["segments"], reply["words"], doubted, reply["reason"]


async def over_socket(address, body):
    pcm, segments, words = b"", [], []
    async with connect(f"ws://{address}/v1/stream", max_queue=None) as socket:
        await socket.send(json.dumps({"type": "speak", **body}))
        async for frame in socket:
            if isinstance(frame, bytes):
                pcm += frame
            elif (message := json.loads(frame))["type"] == "segment":
                segments.append(message)
            elif message["type"] == "words":
                words += message["words"]
            elif message["type"] in ("done", "error"):
                assert message.get("reason") in ("complete", "truncated"), message
                return pcm, segments, words, "doubtful_segments" in message, message["reason"]
    raise ConnectionError("The socket closed early.")


def _measured(clip, pcm, segments, words, doubted, reason):
    trimmed = to_pcm16(clip.samples).find(pcm[: FRAME_SAMPLES * BYTES_PER_SAMPLE]) / BYTES_PER_SAMPLE / SAMPLE_RATE
    starts = [trimmed + word["start_ms"] / 1000 for word in words if word["text_start"] < len(clip.spoken)]
    sounding = np.flatnonzero(envelope_of(from_pcm16(pcm)).levels() > SILENT_DB) * WINDOW_SECONDS
    second = np.searchsorted(sounding, segments[-1]["start_ms"] / 1000 - WINDOW_SECONDS)
    return Served(np.array(starts), sounding[second] - sounding[second - 1], doubted, reason == "truncated")
