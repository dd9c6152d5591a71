"""The registry of engines, and the choice of one for the settings."""

import importlib.metadata
import logging
import pkgutil
import re

from tts_server.config.settings import Settings
from tts_server.engines.base import Engine, Offer
from tts_server.errors import InvalidSettings

logger = logging.getLogger(__name__)

ENGINES = {
    "vllm": "tts_server.engines.orpheus.vllm.source:VllmEngine",
    "remote": "tts_server.engines.orpheus.remote.source:RemoteEngine",
    "speech-api": "tts_server.engines.speech_api.engine:SpeechApiEngine",
    "piper": "tts_server.engines.piper.engine:PiperEngine",
    "kokoro": "tts_server.engines.kokoro.engine:KokoroEngine",
}
"""Each engine's class, by the name that the setting engine takes. Only the chosen one is imported."""

_KOKORO_MODEL = re.compile(r"kokoro[^/\\]*[/\\]?\Z", re.IGNORECASE)
_KOKORO_VOICE = re.compile(r"[abefhijpz][fm]_[a-z]+(?:\Z|[ +(])", re.IGNORECASE)


def choose_engine(settings: Settings) -> tuple[str, str]:
    """The engine's name, and why it is the one. Raises InvalidSettings for a name that is not in the registry."""
    if settings.engine in ENGINES:
        return settings.engine, "the settings name it"
    if settings.engine != "auto":
        names = ", ".join(map(repr, ["auto", *ENGINES]))
        raise InvalidSettings(f"The setting engine is wrong: it must be one of {names}.")
    if settings.engine_url:
        return "remote", "engine_url is set"
    if _KOKORO_MODEL.search(settings.model or ""):
        return "kokoro", "the model is named after it"
    if settings.model:
        return "vllm", "a model is named"
    if settings.adapters:
        return "vllm", "adapters are named"
    if any(map(_KOKORO_VOICE.match, (settings.voice or "", *(settings.voices or ())))):
        return "kokoro", "one of its voices is named"
    if _has_vllm_gpu_build():
        return "vllm", "vLLM's GPU build is installed"
    return "piper", "no model or engine_url is set and vLLM's GPU build is not installed"


def engine_class(name: str) -> type[Engine]:
    found: type[Engine] = pkgutil.resolve_name(ENGINES[name])
    return found


def create_engine(settings: Settings) -> Engine:
    name, reason = choose_engine(settings)
    if settings.engine == "auto":
        logger.info("Using the %s engine, because %s.", name, reason)
    return _checked_class(name, settings)(settings)


def on_offer(settings: Settings) -> Offer:
    """What the chosen engine would offer, without starting it."""
    return _checked_class(choose_engine(settings)[0], settings).offer(settings)


def _checked_class(name: str, settings: Settings) -> type[Engine]:
    engine = engine_class(name)
    if settings.adapters and not engine.takes_adapters:
        raise InvalidSettings(f"The {name} engine cannot load adapters. Set engine to vllm, or take adapters out.")
    return engine


def _has_vllm_gpu_build() -> bool:
    try:
        return "cpu" not in importlib.metadata.version("vllm")
    except importlib.metadata.PackageNotFoundError:
        return False
