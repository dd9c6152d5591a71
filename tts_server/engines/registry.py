"""Choose and make the engine that the settings ask for."""

import asyncio
import importlib.metadata
import logging
from typing import NamedTuple

from tts_server.config.settings import Settings
from tts_server.engines.base import Engine
from tts_server.engines.orpheus.profiles.choice import choose_profile, voices_for
from tts_server.engines.orpheus.profiles.profile import Profile
from tts_server.engines.speech_api.engine import SpeechApiEngine
from tts_server.engines.voices import Voices
from tts_server.errors import InvalidSettings

logger = logging.getLogger(__name__)


class Offer(NamedTuple):
    """What text needs to know of an engine."""

    voices: Voices
    segment_seconds: float
    profile: Profile | None = None


def choose_engine(settings: Settings) -> tuple[str, str]:
    """The engine's name, and why it is the one."""
    if settings.engine != "auto":
        return settings.engine, "the settings name it"
    if settings.engine_url:
        return "remote", "engine_url is set"
    if settings.model:
        return "vllm", "a model is named"
    if settings.adapters:
        return "vllm", "adapters are named"
    if _has_vllm_gpu_build():
        return "vllm", "vLLM's GPU build is installed"
    return "piper", "no model or engine_url is set and vLLM's GPU build is not installed"


def create_engine(settings: Settings) -> Engine:
    name, reason = choose_engine(settings)
    if settings.engine == "auto":
        logger.info("Using the %s engine, because %s.", name, reason)
    if settings.adapters and name not in ("vllm", "remote"):
        raise InvalidSettings(f"The {name} engine cannot load adapters. Set engine to vllm, or take adapters out.")
    if name == "piper":
        from tts_server.engines.piper.engine import PiperEngine

        return PiperEngine(settings)
    if name == "speech-api":
        return SpeechApiEngine(settings)

    from tts_server.engines.orpheus.engine import OrpheusEngine

    profile = choose_profile(settings)
    level = logging.WARNING if profile.is_doubtful else logging.INFO
    logger.log(level, "Using the %s profile, because %s.", profile.name, profile.why)
    if name == "vllm":
        from tts_server.engines.orpheus.vllm.source import VllmSource

        return OrpheusEngine(settings, profile, VllmSource(settings, profile), name)

    from tts_server.engines.orpheus.remote.source import RemoteSource

    return OrpheusEngine(settings, profile, RemoteSource(settings, profile), name)


def on_offer(settings: Settings) -> Offer:
    """What the engine would offer, also where its extra or its address is missing. Only speech-api needs both."""
    name = choose_engine(settings)[0]
    if name == "speech-api":
        return Offer(asyncio.run(SpeechApiEngine(settings).fetch_voices()), SpeechApiEngine.segment_seconds)
    if name == "piper":
        piper = create_engine(settings.model_copy(update={"engine": "piper"}))
        return Offer(piper.voices, piper.segment_seconds)
    profile = choose_profile(settings)
    return Offer(voices_for(settings, profile), profile.segment_seconds, profile)


def _has_vllm_gpu_build() -> bool:
    try:
        return "cpu" not in importlib.metadata.version("vllm")
    except importlib.metadata.PackageNotFoundError:
        return False
