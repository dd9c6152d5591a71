from dataclasses import replace

import pytest

from tests.engines.http.timings import QUICK
from tests.engines.orpheus.remote.fake import FakeServer
from tts_server.config.settings import Settings
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.remote.source import RemoteSource


@pytest.fixture
async def fake():
    server = FakeServer()
    await server.listen()
    yield server
    await server.stop()


@pytest.fixture
async def connect(fake, small_tokenizer):
    """Starts a source on the fake server, and returns it with its limits."""
    sources = []

    async def start(profile=ORPHEUS, timings=None, **settings):
        settings = Settings(**{"engine_url": fake.url, "tokenizer": small_tokenizer, **settings})
        remote = RemoteSource(settings, profile, replace(QUICK, **timings or {}))
        sources.append(remote)
        await remote.prepare()
        return remote, await remote.start(lambda state: None)

    yield start
    for remote in sources:
        await remote.close()
