"""The server process. It binds at once, announces itself only when ready, and stops without dropping anyone."""

import asyncio
import gc
import logging
import signal
import socket
import time
from contextlib import AbstractAsyncContextManager, nullcontext
from types import FrameType

import uvicorn

from tts_server.api.app import create_app
from tts_server.api.dialects.native.jobs import running_jobs
from tts_server.api.middleware import bytes_for_text
from tts_server.api.transport.http import ConnectionLimiter, limited_protocol
from tts_server.api.transport.listening import (
    ACCEPTED_AT_ONCE,
    BACKLOG,
    ConnectionBudget,
    is_loopback,
    listen,
    raise_descriptor_limit,
)
from tts_server.auth import Keyring
from tts_server.config.settings import Settings
from tts_server.engines.base import Engine, ServiceState
from tts_server.errors import require_extra
from tts_server.speech.service import Service

logger = logging.getLogger(__name__)

# Time for the last messages to leave, and after a failure for a probe to see it.
LINGER = 0.5
PONG_TIMEOUT = 60.0
# With Python's thresholds, the collector walks each stream's futures and frames many times just before they are freed.
# Full collections come as often as they do by default, so no more garbage gathers.
GC_THRESHOLDS = (10_000, 2, 2)


async def serve(settings: Settings, engine: Engine | None = None, *, keys: Keyring | None = None) -> None:
    """Run until SIGTERM or SIGINT. Raises the cause if the engine fails."""
    service = Service(settings, engine)
    service.keys = keys or service.keys  # The caller may keep them, to reload them.
    app = create_app(service)
    budget = ConnectionBudget.within(raise_descriptor_limit(), settings)
    app.state.sockets.limit = budget.sockets
    if budget.sockets < settings.max_sockets:
        logger.warning("The limit on open files allows %d sockets. For max_sockets, raise ulimit -n.", budget.sockets)
    config = uvicorn.Config(
        app,
        http=limited_protocol(ConnectionLimiter(budget.http)),
        backlog=ACCEPTED_AT_ONCE,
        lifespan="off",
        log_config=None,
        access_log=False,
        ws_max_size=bytes_for_text(settings.max_text_length),
        ws_per_message_deflate=False,  # Audio does not compress, and trying delays it.
        ws_ping_timeout=PONG_TIMEOUT,
    )
    server = _DrainingServer(config, service)
    with listen(settings.host, settings.port, settings.client_timeout, "host or port") as listener:
        if not settings.key_secrets and not is_loopback(listener):
            logger.warning("Listening beyond loopback without api_keys: anyone who can reach it can use this server.")
        try:
            async with running_jobs(app), wyoming_listener(service, budget.wyoming):
                service.start()
                following = asyncio.create_task(server.follow_service(_address_of(listener)))
                await server.serve([listener])
                following.cancel()
        finally:
            await service.aclose()
    if service.failure:
        raise service.failure


def wyoming_listener(service: Service, max_connections: int) -> AbstractAsyncContextManager[object]:
    """A context in which Wyoming is served, if it is on. Only then is the `wyoming` package imported."""
    if service.settings.wyoming_port is None:
        return nullcontext()
    require_extra("wyoming", "wyoming")
    from tts_server.api.dialects.wyoming import WyomingListener

    return WyomingListener(service, max_connections)


class _DrainingServer(uvicorn.Server):
    """A server that keeps answering while it drains, so that new callers get 503 and open sockets are not cut."""

    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service
        self._loop = asyncio.get_running_loop()
        self._draining: asyncio.Task[None] | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(BACKLOG)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._loop.call_soon_threadsafe(self._stop, sig)

    async def follow_service(self, address: str) -> None:
        """Announce each state of the service, and exit if it fails."""
        while self._service.state is not ServiceState.FAILED:
            state = self._service.state
            if state is ServiceState.READY:
                _tune_gc()
                limit = self._service.load.max_streams
                print(f"ready: {address} ({self._service.engine.name}, up to {limit} streams)", flush=True)
            else:
                logger.info("Stage: %s", state)
            await self._service.wait_for(*set(ServiceState) - {state})
        await self._exit(within=0)

    def _stop(self, sig: int) -> None:
        if self._draining is None:
            self._draining = asyncio.create_task(self._drain())
        elif sig == signal.SIGINT:
            self.should_exit = self.force_exit = True

    async def _drain(self) -> None:
        deadline = time.monotonic() + self._service.settings.drain_timeout
        await self._service.drain()
        await self._exit(within=deadline - time.monotonic())

    async def _exit(self, within: float) -> None:
        """`within` is the time left for replies that are still being read."""
        if self.server_state.connections or self._service.failure:
            await asyncio.sleep(LINGER)
        self.config.timeout_graceful_shutdown = max(1, int(within))
        self.should_exit = True


def _address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _tune_gc() -> None:
    gc.freeze()  # Or each full collection would walk all that was imported, and hold every stream up.
    gc.set_threshold(*GC_THRESHOLDS)
