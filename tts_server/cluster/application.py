"""The Ray Serve application, with its deployment's options taken from our settings."""

from collections.abc import Mapping
from typing import Any

from ray import serve

from tts_server.cluster.replica import HEALTH_CHECK_PERIOD, SpeechReplica
from tts_server.config.settings import Settings, load_settings
from tts_server.engines.orpheus.sizing.device import is_cpu_build
from tts_server.engines.orpheus.sizing.options import read_options, stream_ceiling
from tts_server.engines.registry import choose_engine
from tts_server.errors import InvalidSettings
from tts_server.scheduling.scheduler import queue_size

# Probes, lists, refusals, and replies that are still being read.
SPARE_REQUESTS = 64
MAX_UNROUTED_REQUESTS = 1024
# Time for a replica to learn that it is stopping, and after its drain to close its engine.
STOPPING_MARGIN = 15.0


def application(args: Mapping[str, Any]) -> serve.Application:
    overrides = dict(args)
    config = overrides.pop("config", None)
    settings = load_settings(config, **overrides)
    if settings.wyoming_port is not None:
        raise InvalidSettings("A cluster has no Wyoming listener. Remove wyoming_port, or run 'tts-server serve'.")
    if settings.tls_cert:
        raise InvalidSettings("Ray's proxy owns a cluster's port. Remove tls_cert, and give it to the ingress instead.")
    # The cards are reserved for this engine, so no node may choose another.
    overrides["engine"] = engine = choose_engine(settings)[0]
    deployment = serve.deployment(
        name="speech",
        ray_actor_options={"num_gpus": _cards(settings, engine)},
        max_ongoing_requests=_max_requests(settings),
        max_queued_requests=MAX_UNROUTED_REQUESTS,
        backpressure_config={"status_code": 429},
        health_check_period_s=HEALTH_CHECK_PERIOD,
        graceful_shutdown_wait_loop_s=HEALTH_CHECK_PERIOD,
        graceful_shutdown_timeout_s=settings.drain_timeout + STOPPING_MARGIN,
        logging_config={"enable_access_log": False},
    )(serve.ingress()(SpeechReplica))
    # Each replica reads the settings again, so that keys from a file or a variable stay out of Ray's store.
    return deployment.bind(config, overrides, bool(settings.key_secrets))


def _cards(settings: Settings, engine: str) -> int:
    if engine == "vllm" and not is_cpu_build():
        return read_options(settings).cards
    uses_device = engine in ("vllm", "remote") or (engine == "speech-api" and settings.named_aligner is not None)
    return int(uses_device and settings.codec_device.startswith("cuda"))


def _max_requests(settings: Settings) -> int:
    """The most that a replica can hold. Its own admission refuses first, so that idle sockets never keep speech out."""
    streams = stream_ceiling(settings)
    return streams + queue_size(settings, streams) + settings.max_sockets + SPARE_REQUESTS
