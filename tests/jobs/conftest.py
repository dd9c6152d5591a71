import pytest

from tests.jobs.support import copy_of, job_client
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
    monkeypatch.setattr(supervisor, "RECONNECT_INTERVAL", 0.01)
