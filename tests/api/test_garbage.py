"""A full garbage collection holds every stream up, for longer the more is kept. So a turn leaves little behind."""

import gc
from contextlib import contextmanager

import pytest

from testbed.miniature.layout import audio_ids
from testbed.scripted import ScriptedSource
from testbed.sockets import socket_client
from tests.engines.orpheus.speaking import CODEC_SETTINGS, FRAMES
from tests.support.live_app import live_app
from tests.support.service import until
from tts_server.config.settings import Settings
from tts_server.engines.orpheus.engine import OrpheusEngine
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.speech.utterance import Utterance

TEXT = "*sighs* It is $4.50, Dr. Who. [pause 0.1s] Thank you for **waiting**."


@contextmanager
def collected():
    """Gives the kinds of this package's objects that became garbage, and that only the collector could free."""
    kinds = set()
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        yield kinds
        gc.collect()
        kinds.update(type(each) for each in gc.garbage if str(type(each).__module__).startswith("tts_server"))
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


async def turn(client, *, interrupt):
    await client.send("speak", text=TEXT * (20 if interrupt else 1), timestamps=True, takes=1)
    if interrupt:
        await client.until("audio")
        await client.send("cancel")
    return (await client.until("done")).done["reason"]


def utterances():
    return sum(type(each) is Utterance for each in gc.get_objects())


@pytest.mark.slow
async def test_a_turn_that_is_over_is_freed_at_once(miniature):
    settings = Settings(tokenizer=miniature / "orpheus", **CODEC_SETTINGS)
    source = ScriptedSource(audio_ids(FRAMES["Good morning to you."]), speed=4)
    engine = OrpheusEngine(settings, ORPHEUS, source, "scripted")
    engine.requests = []
    async with live_app(engine) as app, socket_client(app) as client:
        with collected() as garbage:
            before = utterances()
            assert await turn(client, interrupt=True) == "cancelled"
            assert await turn(client, interrupt=False) == "complete"
            await until(lambda: utterances() <= before)
        assert not garbage
