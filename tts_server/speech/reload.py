"""The reloading of a running service's settings, and the one list of those that need a restart."""

import asyncio
import logging
from collections.abc import Callable

from tts_server.config.settings import Settings
from tts_server.errors import InvalidSettings
from tts_server.speech.service import Service

logger = logging.getLogger(__name__)

NEEDS_RESTART = frozenset(
    {
        # The model, and what it is known to do.
        *("engine", "model", "tokenizer", "profile", "profiles", "adapters", "voices", "custom_voices"),
        *("tags", "language"),
        # How and where it runs.
        *("engine_url", "engine_api_key", "engine_args", "max_model_len", "gpu_memory_utilization", "dtype"),
        *("quantization", "skip_opening", "codec", "codec_device", "codec_precision", "codec_compile", "aligner"),
        # What the process holds open.
        *("host", "port", "wyoming_host", "wyoming_port", "data_dir"),
    }
)
"""A reload takes every other setting. So read one from `Service.settings` at each use, or in `Service.on_reload`."""


async def reload_settings(service: Service, load: Callable[[], Settings]) -> None:
    """Take the settings that `load` reads, and log what has changed and what could not. Wrong ones change nothing."""
    old = service.settings
    try:
        wanted = await asyncio.to_thread(load)
        of_keys = (voice for key in wanted.keys.values() for voice in key.voices or ())
        await service.look_for_voices([wanted.voice, *wanted.aliases.values(), *of_keys])
        changed = [name for name, value in wanted if value != getattr(old, name)]
        kept = [name for name in changed if _needs_restart(name, wanted, service)]
        service.use_settings(wanted.model_copy(update={name: getattr(old, name) for name in kept}))
    except InvalidSettings as error:
        logger.error("Kept the old keys and settings. %s", error)
        return
    if kept:
        logger.warning("These changes need a restart, and were not taken: %s.", ", ".join(kept))
    taken = ", ".join(name for name in changed if name not in kept)
    logger.info("Reloaded the keys and settings. Changed: %s.", taken or "nothing")


def _needs_restart(name: str, wanted: Settings, service: Service) -> bool:
    match name:
        case "voice":  # Any but a voice on offer would have the engine choose or load one.
            return not (wanted.voice and service.capacity and wanted.voice in service.engine.voices)
        case "stall_timeout":  # It is the read timeout of the connections to a remote engine.
            return service.engine.remote
        case "tls_cert" | "tls_key":  # A certificate can be replaced, but a port cannot begin or cease to speak TLS.
            return (wanted.tls_cert is None) != (service.settings.tls_cert is None)
    return name in NEEDS_RESTART
