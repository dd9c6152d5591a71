"""A real server whose tokens come from a script, with the full-size codec on random weights.

Random weights cannot fall silent, so `quiet_opening` makes the model's opening noise after decoding, for the
baseline and for us alike. The server does that for the voice QUIET_VOICE.
"""

import contextlib
import multiprocessing
import tempfile
import time
from pathlib import Path

import httpx
import uvloop

from testbed.miniature.expand import write_tokenizer
from testbed.miniature.layout import audio_ids
from testbed.scripted import ScriptedSource
from testbed.server import eventually, free_port
from testbed.snac_reference import random_frames, write_full_size_codec
from tts_server.api.server import serve
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.bench.client import TargetServer
from tts_server.codec.stepper import Stepper
from tts_server.config.settings import Settings
from tts_server.engines.orpheus.engine import OrpheusEngine
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.snac import SLOTS

QUIET_VOICE = "leo"
QUIET_SAMPLES = SAMPLE_RATE // 2


def script(frames):
    # orpheus-speech loses its place at a code 0, which is not what is measured here.
    return audio_ids([[code or 1 for code in frame] for frame in random_frames(frames)])


def quiet_opening(samples, offset):
    """`samples` begin at `offset` in their segment. Its first half second drops to an RMS of about 0.003."""
    quiet = max(0, QUIET_SAMPLES - offset)
    samples = samples.copy()
    samples[:quiet] *= 0.02
    return samples


@contextlib.contextmanager
def model_folder():
    with tempfile.TemporaryDirectory() as folder:
        write_full_size_codec(folder)
        write_tokenizer(Path(folder))
        yield Path(folder)


@contextlib.contextmanager
def scripted_server(folder, *, frames, speed=None, trace=None, **settings):
    """Each segment is `frames` long, at `speed` times real time or at once.

    `trace` is a queue that gets, for each codec step, when its last token came and how long the step took.
    """
    port = free_port()
    arguments = (folder, port, frames, speed, trace)
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=arguments, kwargs=settings)
    process.start()

    def is_ready():
        assert process.is_alive()
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/ready", verify=False).is_success

    try:
        eventually(is_ready, timeout=300, interval=1)
        yield TargetServer.at(f"http://127.0.0.1:{port}")
    finally:
        process.terminate()
        process.join()


class _Engine(OrpheusEngine):
    async def speak(self, request, feedback):
        offset = 0
        async with contextlib.aclosing(super().speak(request, feedback)) as chunks:
            async for chunk in chunks:
                yield quiet_opening(chunk, offset) if request.voice.name == QUIET_VOICE else chunk
                offset += len(chunk)


class _TracedSource(ScriptedSource):
    last_token_at = 0.0

    async def generate(self, request, slack=None):
        async with contextlib.aclosing(super().generate(request)) as pieces:
            async for piece in pieces:
                self.last_token_at = time.monotonic()
                yield piece


def _serve(folder, port, frames, speed, trace, **more):
    source = _TracedSource(script(frames), speed=speed, piece=1 if speed else SLOTS)
    if trace is not None:
        _trace_steps(source, trace)
    settings = Settings(model=folder, codec=folder, port=port, max_streams=8, data_dir=folder, **more)
    with contextlib.redirect_stdout(None):
        uvloop.run(serve(settings, _Engine(settings, ORPHEUS, source, "scripted")))


def _trace_steps(source, trace):
    step = Stepper.step

    def traced(*arguments):
        token_at, began = source.last_token_at, time.monotonic()
        chunks = step(*arguments)
        trace.put((token_at, began, time.monotonic()))
        return chunks

    Stepper.step = traced
