import pytest

from tests.engines.http.timings import QUICK
from tts_server.config.settings import Settings
from tts_server.engines.speech_api.engine import SpeechApiEngine


@pytest.fixture
async def engine_for():
    """Has a stand-in listen, and makes an engine for it that is not started yet."""
    made = []

    async def make(peer, timings=QUICK, **settings):
        await peer.listen()
        settings = Settings(engine="speech-api", engine_url=peer.url, **settings)
        made.append((peer, engine := SpeechApiEngine(settings, timings)))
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
