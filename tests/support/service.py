"""A service in the test's own event loop."""

import asyncio
from contextlib import aclosing, asynccontextmanager

from tts_server.config.settings import Settings
from tts_server.scheduling.probes import PROBE_TEXT
from tts_server.speech.request import UtteranceRequest
from tts_server.speech.service import Service


@asynccontextmanager
async def running_service(engine, *, calibrate=True, **settings):
    async with aclosing(Service(Settings(**settings), engine, calibrate=calibrate)) as service:
        service.start()
        await service.wait_until_ready()
        yield service


def speak(service, text, options, delivery, **request):
    return service.speak(UtteranceRequest(options, delivery, **request), text)


async def audio_of(utterance):
    async with utterance:
        return b"".join([event async for event in utterance if isinstance(event, bytes)])


def said_to(engine):
    """What a tone engine has been given since this was last asked, without its warm-up."""
    said = [request.text for request in engine.requests if request.text != PROBE_TEXT]
    engine.requests.clear()
    return said


async def until(condition, timeout=5.0):
    async with asyncio.timeout(timeout):
        while not condition():
            await asyncio.sleep(0.005)
