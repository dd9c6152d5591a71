import shutil
from pathlib import Path

import pytest

from tts_server.jobs import dispatcher, runner
from tts_server.speech import supervisor


@pytest.fixture
def version_1(tmp_path):
    return shutil.copytree(Path(__file__).with_name("version_1"), tmp_path / "data")


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(dispatcher, "CHORE_INTERVAL", 0.02)
    monkeypatch.setattr(runner, "RETRY_DELAY", 0.005)
    monkeypatch.setattr(supervisor, "RECONNECT_INTERVAL", 0.01)
