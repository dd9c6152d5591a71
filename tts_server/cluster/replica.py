"""A replica: how it starts, tells Ray of its load and health, and stops. Ray runs it on an event loop of its own."""

import asyncio
import logging
import math
import time
from functools import partial
from typing import Any

import ray
from prometheus_client import CollectorRegistry
from ray import serve
from ray.serve._private.constants import SERVE_CONTROLLER_NAME, SERVE_NAMESPACE
from ray.serve.metrics import Gauge

from tts_server.cluster.config_watch import ConfigWatch
from tts_server.cluster.link import BUSY, ROOM
from tts_server.cluster.relay import Relay
from tts_server.config.settings import load_settings
from tts_server.engines.base import ServiceState
from tts_server.errors import InvalidSettings
from tts_server.logs import configure_server_log, set_log_format
from tts_server.speech.service import Service

logger = logging.getLogger(__name__)

HEALTH_CHECK_PERIOD = 1.0
ADVERTISE_PERIOD = 0.05
EXPORT_PERIOD = 5.0
CONTROLLER_TIMEOUT = 5.0
COUNT_PERIOD = 1.0


class SpeechReplica:
    """The Ray Serve deployment: a whole service, with its own engine."""

    async def __init__(self, config: str | None, overrides: dict[str, Any], needs_keys: bool) -> None:  # type: ignore[misc]
        """Ray sends no request until this has returned."""
        load = partial(load_settings, config, **overrides)
        config_watch = ConfigWatch(config, load)
        settings = load()
        configure_server_log(settings)
        if needs_keys and not settings.key_secrets:
            raise InvalidSettings("The application has keys, but this node has none. Give every node the same.")
        self._service = Service(settings)
        self._service.on_reload.append(lambda: set_log_format(self._service.settings))
        self._service.count_replicas = _ReplicaCount().current
        self._relay = Relay(self._service)
        self._service.start()
        try:
            await self._service.wait_until_ready()
        except BaseException:
            await self._service.aclose()
            raise
        await self._hold(ROOM)
        self._checked_at = time.monotonic()
        loops = (
            self._advertise(),
            self._drain_when_stopping(),
            _export_metrics(self._service.metrics.registry),
            config_watch.run(self._service),
        )
        self._tasks = [asyncio.create_task(loop) for loop in loops]

    def __serve_build_asgi_app__(self) -> Relay:
        return self._relay

    async def check_health(self) -> None:
        """An engine that is being started again is no failure: the replica passes new callers on until it is back."""
        self._checked_at = time.monotonic()
        if self._service.failure:
            raise RuntimeError(self._service.failure.message)

    async def __del__(self) -> None:
        if hasattr(self, "_tasks"):  # Ray calls this after a failed start too.
            for task in self._tasks:
                task.cancel()
            await self._service.aclose()

    @serve.multiplexed(max_num_models_per_replica=1)  # type: ignore[untyped-decorator]
    async def _hold(self, model: str) -> None:
        """Tell Ray that this replica holds the model ROOM or BUSY.

        Ray's router counts an idle socket as work and knows nothing of speed, but it does follow models.
        """

    async def _advertise(self) -> None:
        held = ROOM
        while True:
            await asyncio.sleep(ADVERTISE_PERIOD)
            if held != (model := ROOM if self._relay.has_room else BUSY):
                await self._hold(held := model)

    async def _drain_when_stopping(self) -> None:
        """Ray gives no sign when it stops a replica. It waits for sockets to close, and in the end kills them."""
        while not await self._service.wait_for(ServiceState.FAILED, timeout=HEALTH_CHECK_PERIOD):
            # Ray stops checking a replica that it is stopping, so there is no need to ask until then.
            if time.monotonic() - self._checked_at > 2 * HEALTH_CHECK_PERIOD and await _is_stopping():
                break
        await self._service.drain()


class _ReplicaCount:
    """The number of running replicas, which is 0 until Ray has told it. Ray is asked at most once in COUNT_PERIOD."""

    def __init__(self) -> None:
        self._count = 0
        self._asked_at = -math.inf
        self._lock = asyncio.Lock()

    async def current(self) -> int:
        async with self._lock:
            if time.monotonic() - self._asked_at > COUNT_PERIOD:
                self._count = [*(await _replica_states(COUNT_PERIOD)).values()].count("RUNNING") or self._count
                self._asked_at = time.monotonic()
        return self._count


async def _is_stopping() -> bool:
    states = await _replica_states(CONTROLLER_TIMEOUT)
    return states.get(serve.get_replica_context().replica_id.unique_id) == "STOPPING"


async def _replica_states(timeout: float) -> dict[str, str]:
    """The state of each replica by its id, or nothing if Ray does not answer."""
    context = serve.get_replica_context()
    try:
        async with asyncio.timeout(timeout):
            controller = await asyncio.to_thread(ray.get_actor, SERVE_CONTROLLER_NAME, SERVE_NAMESPACE)
            details = await controller.get_deployment_details.remote(context.app_name, context.deployment)
    except Exception as error:  # Replicas go on serving while the controller is away.
        logger.warning("Cannot ask Ray about its replicas: %s", type(error).__name__)
        return {}
    return {replica.replica_id: replica.state for replica in details.replicas}


async def _export_metrics(registry: CollectorRegistry) -> None:
    """Copy the metrics to the node's Ray endpoint, because /metrics reaches a different replica each time.

    Ray puts `ray_` before each name. All are gauges, which Prometheus can query as counters and histograms.
    """
    gauges: dict[str, Gauge] = {}
    while True:
        for family in registry.collect():
            for sample in family.samples:
                if sample.name.startswith("tts_") and not sample.name.endswith("_created"):
                    if sample.name not in gauges:
                        labels: Any = tuple(sample.labels)  # Ray's annotation allows only one.
                        gauges[sample.name] = Gauge(sample.name, family.documentation, labels)
                    gauges[sample.name].set(sample.value, dict(sample.labels))
        await asyncio.sleep(EXPORT_PERIOD)
