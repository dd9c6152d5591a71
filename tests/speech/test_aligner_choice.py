"""Which aligner a service loads, and what it says if it has none."""

import logging
from dataclasses import replace

import pytest

from testbed.tone import ToneEngine
from tests.support.service import running_service
from tts_server.config.settings import DEFAULT_ALIGNER
from tts_server.engines.voices import Voice, Voices
from tts_server.errors import ModelUnavailable


class Fallible(ToneEngine):
    """An engine whose words need a check."""

    verbatim = False
    has_started = False

    def __init__(self, name="vllm", languages=("en",)):
        super().__init__()
        self.name, self.voices = name, Voices([Voice(code, language=code) for code in languages])

    async def start(self, report):
        self.has_started = True
        return replace(await super().start(report), aligner_device="cuda:1")


@pytest.fixture
def loaded(monkeypatch):
    """The model and the device of each aligner that was started."""
    started = []

    async def start(aligner):
        started.append((aligner._model, aligner._device))

    async def fetch(model):
        pass

    monkeypatch.setattr("tts_server.alignment.aligner.Aligner.start", start)
    monkeypatch.setattr("tts_server.speech.supervisor.fetch_aligner", fetch)
    return started


@pytest.mark.parametrize(
    ("engine", "settings", "model", "levels"),
    [
        (Fallible(), {}, DEFAULT_ALIGNER, []),
        (Fallible(languages=["de", "en-GB"]), {}, DEFAULT_ALIGNER, []),
        (Fallible(languages=["de"]), {}, None, ["WARNING"]),
        (Fallible("remote"), {}, None, ["WARNING"]),
        (Fallible("speech-api"), {}, None, ["WARNING"]),
        (Fallible("remote"), {"aligner": "some/model"}, "some/model", []),
        (Fallible(), {"aligner": "off"}, None, ["INFO"]),
        (ToneEngine(), {}, None, []),
    ],
)
async def test_words_are_checked_or_one_line_says_that_they_are_not(loaded, caplog, engine, settings, model, levels):
    caplog.set_level(logging.INFO, "tts_server")
    async with running_service(engine, calibrate=False, **settings) as service:
        assert (service.aligner is not None, loaded) == ((True, [(model, "cuda:1")]) if model else (False, []))
    assert [record.levelname for record in caplog.records if "Words go unchecked" in record.message] == levels


async def test_a_default_aligner_that_cannot_be_had_does_not_stop_the_start(monkeypatch, caplog, tmp_path):
    monkeypatch.setattr("tts_server.config.settings.DEFAULT_ALIGNER", str(tmp_path / "absent"))
    async with running_service(Fallible(), calibrate=False) as service:
        assert service.aligner is None
    (line,) = caplog.messages
    assert line.startswith("Words go unchecked, since the aligner cannot be had. There is no model folder at")


async def test_a_named_aligner_that_cannot_be_had_stops_the_start_before_the_engine_loads(tmp_path):
    with pytest.raises(ModelUnavailable, match="absent"):
        async with running_service(engine := Fallible(), aligner=tmp_path / "absent"):
            pass
    assert not engine.has_started
