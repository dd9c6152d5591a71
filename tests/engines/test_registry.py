import importlib.metadata
import importlib.util
import logging

import pytest

from tts_server import Synthesizer
from tts_server.config.settings import Settings
from tts_server.engines.registry import choose_engine, create_engine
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
