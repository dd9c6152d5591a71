"""Choose and make the engine that the settings ask for."""

import importlib.metadata
import logging

from tts_server.engines.base import Engine
from tts_server.engines.orpheus.catalog import voices_for
from tts_server.engines.voices import Voices
from tts_server.errors import InvalidSettings
from tts_server.settings import Settings

logger = logging.getLogger(__name__)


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
        from tts_server.engines.piper import PiperEngine

        return PiperEngine(settings)

    from tts_server.engines.orpheus.engine import OrpheusEngine

    if name == "vllm":
        from tts_server.engines.orpheus.vllm.source import VllmSource

        return OrpheusEngine(settings, VllmSource(settings), name)

    from tts_server.engines.orpheus.remote.source import RemoteSource

    if not settings.engine_url:
        raise InvalidSettings("The remote engine needs engine_url, such as http://127.0.0.1:8001.")
    return OrpheusEngine(settings, RemoteSource(settings), name)


def voices_on_offer(settings: Settings) -> Voices:
    """What the engine's voices would be, also where its extra or its address is missing."""
    if choose_engine(settings)[0] == "piper":
        return create_engine(settings.model_copy(update={"engine": "piper"})).voices
    return voices_for(settings)


def _has_vllm_gpu_build() -> bool:
    try:
        return "cpu" not in importlib.metadata.version("vllm")
    except importlib.metadata.PackageNotFoundError:
        return False
