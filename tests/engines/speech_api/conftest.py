import pytest

from tts_server.config.settings import Settings
from tts_server.engines.http import link
from tts_server.engines.http import link as dialer
from tts_server.engines.registry import create_engine
from tts_server.speech import supervisor


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(link, "CHECK_INTERVAL", 0.02)
    monkeypatch.setattr(link, "RECHECK_DELAY", 0.001)
    monkeypatch.setattr(dialer, "RETRY_INTERVAL", 0.01)
    monkeypatch.setattr(supervisor, "RECONNECT_INTERVAL", 0.01)


@pytest.fixture
async def engine_for():
    """Has a stand-in listen, and makes an engine for it that is not started yet."""
    made = []

    async def make(peer, **settings):
        await peer.listen()
        made.append((peer, engine := create_engine(Settings(engine="speech-api", engine_url=peer.url, **settings))))
        return engine

    yield make
    for peer, engine in made:
        await engine.close()
        await peer.stop()


@pytest.fixture
def started(engine_for):
    async def start(peer, **settings):
        engine = await engine_for(peer, **settings)
        await engine.start(lambda state: None)
        peer.bodies.clear()
        return engine

    return start
