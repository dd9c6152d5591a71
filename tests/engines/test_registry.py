import importlib.metadata
import importlib.util
import logging
import re
import subprocess
import sys

import pytest

from tts_server import Synthesizer
from tts_server.cli import main
from tts_server.cli.doctor.checks import checks_before_loading
from tts_server.config.settings import Settings
from tts_server.engines.base import Engine
from tts_server.engines.preflight import Finding
from tts_server.engines.registry import ENGINES, choose_engine, create_engine, on_offer
from tts_server.engines.voices import Voice, Voices
from tts_server.errors import InvalidSettings, MissingExtra


@pytest.mark.parametrize(
    ("settings", "vllm_version", "engine"),
    [
        ({"engine_url": "http://127.0.0.1:1", "model": "a/b"}, "0.32.0", "remote"),
        ({"model": "a/b"}, "0.32.0+cpu", "vllm"),
        ({}, "0.32.0", "vllm"),
        ({}, "0.32.0+cpu", "piper"),
        ({"engine": "piper"}, "0.32.0", "piper"),
    ],
)
def test_the_choice_of_engine(monkeypatch, settings, vllm_version, engine):
    monkeypatch.setattr(importlib.metadata, "version", lambda _: vllm_version)
    assert choose_engine(Settings(**settings))[0] == engine


def test_auto_says_what_it_chose_and_why(caplog):
    with caplog.at_level(logging.INFO):
        create_engine(Settings(model="a/b"))
    engine, profile = caplog.messages
    assert engine == "Using the vllm engine, because a model is named."
    assert profile.startswith("Using the orpheus profile, because b is no known model, so it is assumed to be")


def test_the_remote_engine_needs_an_address():
    with pytest.raises(InvalidSettings, match="engine_url"):
        create_engine(Settings(engine="remote"))


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(MissingExtra, match=r'pip install "\.\[vllm\]"'):
        Synthesizer(engine="vllm")


def test_a_wrong_name_is_answered_with_the_right_ones():
    with pytest.raises(
        InvalidSettings, match=r"setting engine .* 'auto', 'vllm', 'remote', 'speech-api', 'piper', 'kokoro'\.$"
    ):
        create_engine(Settings(engine="vlm"))


def test_the_help_lists_every_engine(capsys):
    with pytest.raises(SystemExit):
        main(["serve", "--help"])
    listed = re.search(r"What speaks:(.*?)\.", capsys.readouterr().out, re.DOTALL)[1]
    assert [name for name in ENGINES if name not in "".join(listed.split())] == []


@pytest.mark.parametrize("name", ENGINES)
def test_an_engine_has_the_name_that_it_is_registered_under(name):
    assert create_engine(Settings(engine=name, engine_url="http://127.0.0.1:1")).name == name


class Beep(Engine):
    segment_seconds = 3.0

    def __init__(self, settings):
        self.voices = Voices([Voice("beeper")])


def test_one_line_adds_an_engine(monkeypatch):
    monkeypatch.setitem(ENGINES, "beep", f"{__name__}:Beep")
    settings = Settings(engine="Beep")
    offer = on_offer(settings)
    assert (type(create_engine(settings)), offer.voices.default.name, offer.segment_seconds) == (Beep, "beeper", 3)
    assert checks_before_loading(settings, "beep") == [Finding("settings", "the voice is beeper")]


def test_making_an_engine_imports_nothing_heavy():
    script = """
import sys
from tts_server.config.settings import Settings
from tts_server.engines.registry import ENGINES, create_engine
for name in ENGINES:
    create_engine(Settings(engine=name, engine_url="http://127.0.0.1:1"))
print(*sys.modules.keys() & {"torch", "vllm", "aiohttp", "piper", "onnxruntime", "tokenizers", "huggingface_hub"})
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
