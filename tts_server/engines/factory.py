"""Choose and make the engine that the settings ask for."""

import importlib.metadata
import logging
from typing import NamedTuple

from tts_server.engines.base import Engine
from tts_server.engines.orpheus.profiles.catalog import choose_profile, voices_for
from tts_server.engines.voices import Voices
from tts_server.settings import Settings

logger = logging.getLogger(__name__)


class Offer(NamedTuple):
    """What text needs to know of an engine."""

    voices: Voices
    segment_seconds: float


def choose_engine(settings: Settings) -> tuple[str, str]:
    """The engine's name, and why it is the one."""
    if settings.engine != "auto":
        return settings.engine, "the settings name it"
    if settings.engine_url:
        return "remote", "engine_url is set"
    if settings.model:
        return "vllm", "a model is named"
    if _has_vllm_gpu_build():
        return "vllm", "vLLM's GPU build is installed"
    return "piper", "no model or engine_url is set and vLLM's GPU build is not installed"


def create_engine(settings: Settings) -> Engine:
    name, reason = choose_engine(settings)
    if settings.engine == "auto":
        logger.info("Using the %s engine, because %s.", name, reason)
    if name == "piper":
        from tts_server.engines.piper.engine import PiperEngine

        return PiperEngine(settings)

    from tts_server.engines.orpheus.engine import OrpheusEngine

    profile = choose_profile(settings)
    if name == "vllm":
        from tts_server.engines.orpheus.vllm.source import VllmSource

        return OrpheusEngine(settings, profile, VllmSource(settings, profile), name)

    from tts_server.engines.orpheus.remote.source import RemoteSource

    return OrpheusEngine(settings, profile, RemoteSource(settings, profile), name)


def on_offer(settings: Settings) -> Offer:
    """What the engine would offer, also where its extra or its address is missing."""
    if choose_engine(settings)[0] == "piper":
        piper = create_engine(settings.model_copy(update={"engine": "piper"}))
        return Offer(piper.voices, piper.segment_seconds)
    profile = choose_profile(settings)
    return Offer(voices_for(settings, profile), profile.segment_seconds)


def _has_vllm_gpu_build() -> bool:
    try:
        return "cpu" not in importlib.metadata.version("vllm")
    except importlib.metadata.PackageNotFoundError:
        return False
