import pytest

from tests.engines.orpheus.remote.fake import FakeServer
from tts_server.config.settings import Settings
from tts_server.engines.http import link
from tts_server.engines.http import link as dialer
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.remote import llama, source


@pytest.fixture
async def fake(monkeypatch):
    monkeypatch.setattr(link, "CHECK_INTERVAL", 0.01)
    monkeypatch.setattr(link, "RECHECK_DELAY", 0.01)
    monkeypatch.setattr(dialer, "RETRY_INTERVAL", 0.01)
    monkeypatch.setattr(llama, "IDLE_CHECK_INTERVAL", 0.001)
    server = FakeServer()
    await server.listen()
    yield server
    await server.stop()


@pytest.fixture
async def connect(fake, small_tokenizer):
    """Starts a source on the fake server, and returns it with its limits."""
    sources = []

    async def start(profile=ORPHEUS, **settings):
        remote = source.RemoteSource(
            Settings(**{"engine_url": fake.url, "tokenizer": small_tokenizer, **settings}), profile
        )
        sources.append(remote)
        await remote.prepare()
        return remote, await remote.start(lambda state: None)

    yield start
    for remote in sources:
        await remote.close()
