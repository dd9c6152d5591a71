"""A book on another tts-server: how much of it is there at once, and how it gives way to that server's callers."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

import pytest

from testbed.tone import ToneEngine, tone_pcm
from tests.engines.http.timings import QUICK
from tests.support.live_app import live_app
from tests.support.service import audio_of, running_service, speak, until
from tts_server.config.settings import Settings
from tts_server.engines.speech_api.engine import SpeechApiEngine
from tts_server.errors import Overloaded
from tts_server.speech.options import Options
from tts_server.speech.request import JOB, LOCAL_STREAM, SOCKET

pytestmark = pytest.mark.slow

AS_IT_IS = Options(trim_silence=False, takes=1)
BACKGROUND = {"X-Priority": "background"}


class GatedEngine(ToneEngine):
    """Holds each text with "Wait" in it until `gate` is set."""

    def __init__(self, **keywords):
        super().__init__(**keywords)
        self.gate = asyncio.Event()
        self.held = 0

    async def speak(self, request, feedback):
        if "Wait" in request.text:
            self.held += 1
            try:
                await self.gate.wait()
            finally:
                self.held -= 1
        async for chunk in super().speak(request, feedback):
            yield chunk


@asynccontextmanager
async def front_of(peer, *, calibrate=False, **settings):
    engine = SpeechApiEngine(Settings(engine_url=peer.url, **settings), replace(QUICK, list_interval=0.02))
    async with running_service(engine, calibrate=calibrate, **settings) as service:
        yield service


def begin_book(service, segments):
    return asyncio.create_task(audio_of(speak(service, "\n\n".join(["Wait."] * segments), AS_IT_IS, JOB)))


def refusals_of(peer):
    return peer.metric("tts_utterances_total", reason="error") or 0


async def test_a_book_takes_every_stream_that_the_server_has_also_as_that_grows():
    async with live_app(GatedEngine(streams=50), max_streams=30) as peer, front_of(peer) as front:
        book = begin_book(front, 60)
        await until(lambda: peer.engine.held == 30, 30)
        assert (peer.service.load.listeners, peer.service.load.waiting) == (0, 0)
        peer.service.use_settings(Settings())
        await until(lambda: peer.engine.held == 50, 30)
        peer.engine.gate.set()
        assert (await book).count(tone_pcm("Wait.")) == 60


async def test_a_book_waits_out_refusals_and_a_server_that_is_full_of_callers(caplog):
    async with (
        live_app(GatedEngine(streams=1), max_queue=0) as peer,
        front_of(peer, max_streams=3, stall_timeout=600) as front,
    ):
        book = begin_book(front, 3)
        await until(lambda: peer.engine.held == 1 and refusals_of(peer) > 4, 30)
        async with speak(peer.service, "A caller who reads nothing.", Options(), SOCKET):
            await until(lambda: not peer.engine.held, 30)
            with pytest.raises(Overloaded):
                await audio_of(speak(front, "A caller of ours.", Options(), LOCAL_STREAM))
        peer.engine.gate.set()
        assert (await book).count(tone_pcm("Wait.")) == 3
        assert front.state == "ready"


async def test_a_server_that_keeps_all_requests_in_its_queue_has_not_stalled():
    async with live_app(ToneEngine(streams=1)) as peer, front_of(peer, stall_timeout=1) as front:
        front.settings = front.settings.model_copy(update={"stall_timeout": 0.1})  # Only the watchdog reads it anew.
        async with speak(peer.service, "A caller who reads nothing.", Options(), SOCKET):
            book = begin_book(front, 1)
            await until(lambda: peer.service.load.waiting == 2, 30)  # The segment and the watchdog's probe.
            await asyncio.sleep(1.2)
        assert await book == tone_pcm("Wait.")
        assert front.state == "ready"


async def test_a_server_that_is_too_full_for_the_calibration_is_still_used():
    async with live_app(ToneEngine(streams=1, cost=0.02), max_queue=0) as peer:
        peer.service.count_replicas = partial(asyncio.sleep, 0, result=8)
        async with front_of(peer, calibrate=True) as front:
            assert (front.state, front.capacity.streams) == ("ready", 8)


async def test_a_background_request_that_callers_keep_out_is_handed_back():
    async with live_app(GatedEngine(streams=1), queue_timeout=0.05) as peer:
        post = partial(peer.http.post, "/v1/audio/speech", json={"input": "Wait.", "response_format": "pcm"})
        kept_out = asyncio.create_task(post(headers=BACKGROUND))
        await until(lambda: peer.engine.held, 30)
        await asyncio.sleep(0.1)
        assert not kept_out.done()
        async with speak(peer.service, "A caller who reads nothing.", Options(), SOCKET):
            assert (await kept_out).status_code == 429
        peer.engine.gate.set()
        assert (await post(headers=BACKGROUND)).headers["x-finish-reason"] == "complete"
