import pytest

from tts_server.jobs import performance, queue
from tts_server.speech import service


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(queue, "CHORE_INTERVAL", 0.02)
    monkeypatch.setattr(performance, "RETRY_DELAY", 0.005)
    monkeypatch.setattr(service, "RECONNECT_INTERVAL", 0.01)
