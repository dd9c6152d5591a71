import pytest

from tests.jobs.support import copy_of, job_client
from tts_server.jobs import dispatcher, runner
from tts_server.speech import supervisor


@pytest.fixture
async def client(tmp_path):
    async with job_client(tmp_path) as client:
        yield client


@pytest.fixture
def version_1(tmp_path):
    return copy_of("version_1", tmp_path)


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(dispatcher, "CHORE_INTERVAL", 0.02)
    monkeypatch.setattr(runner, "RETRY_DELAY", 0.002)
    monkeypatch.setattr(supervisor, "RECONNECT_INTERVAL", 0.01)
