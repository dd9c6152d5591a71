"""The server process. It binds at once, announces itself only when ready, and stops without dropping anyone."""

import asyncio
import gc
import logging
import math
import signal
import socket
import time
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, nullcontext
from types import FrameType

import uvicorn

from tts_server.api.app import create_app
from tts_server.api.dialects.native.jobs import running_jobs
from tts_server.api.middleware import bytes_for_text
from tts_server.api.tls import use_tls
from tts_server.api.transport.http import ConnectionLimiter, limited_protocol
from tts_server.api.transport.listening import (
    ACCEPTED_AT_ONCE,
    BACKLOG,
    ConnectionBudget,
    is_loopback,
    listen,
    raise_descriptor_limit,
    set_client_timeout,
)
from tts_server.config.settings import Settings
from tts_server.engines.base import Engine, ServiceState
from tts_server.errors import require_extra
from tts_server.logs import set_log_format
from tts_server.speech.service import Service

logger = logging.getLogger(__name__)

# Time for the last messages to leave, and after a failure for a probe to see it.
LINGER = 0.5
# Ctrl-C waits only for running speech, and at most this long.
INTERRUPT_TIMEOUT = 5.0
PONG_TIMEOUT = 60.0
# With Python's thresholds, the collector walks each stream's futures and frames many times just before they are freed.
# Full collections come as often as they do by default, so no more garbage gathers.
GC_THRESHOLDS = (10_000, 2, 2)


Reloader = Callable[[Service], Coroutine[None, None, None]]


async def serve(settings: Settings, engine: Engine | None = None, *, reloader: Reloader | None = None) -> None:
    """Run until SIGTERM or SIGINT, with `reloader` beside the service. Raises the cause if the engine fails."""
    service = Service(settings, engine)
    app = create_app(service)
    budget = ConnectionBudget.within(raise_descriptor_limit(), settings)
    config = uvicorn.Config(
        app,
        http=limited_protocol(ConnectionLimiter(budget.http)),
        backlog=ACCEPTED_AT_ONCE,
        lifespan="off",
        log_config=None,
        access_log=False,
        ws_per_message_deflate=False,  # Audio does not compress, and trying delays it.
        ws_ping_timeout=PONG_TIMEOUT,
    )
    use_tls(config, service)
    server = _DrainingServer(config, service)

    def follow_settings() -> None:
        settings = service.settings
        config.ws_max_size = bytes_for_text(settings.max_text_length)
        set_client_timeout(listener, settings.client_timeout)
        app.state.sockets.limit = sockets = min(settings.max_sockets, budget.sockets)
        if sockets < settings.max_sockets:
            logger.warning("The limit on open files allows %d sockets. For max_sockets, raise ulimit -n.", sockets)

    with listen(settings.host, settings.port, settings.client_timeout, "host or port") as listener:
        if not settings.key_secrets and not is_loopback(listener):
            logger.warning("Listening beyond loopback without api_keys: anyone who can reach it can use this server.")
        follow_settings()
        service.on_reload += [follow_settings, lambda: set_log_format(service.settings)]
        try:
            async with running_jobs(app), wyoming_listener(service, budget.wyoming):
                service.start()
                beside = [asyncio.create_task(server.follow_service(_address_of(listener, is_tls=config.is_ssl)))]
                if reloader:
                    beside.append(asyncio.create_task(reloader(service)))
                await server.serve([listener])
                for task in beside:
                    task.cancel()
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
    """A server that keeps answering while it drains, so that new callers get 503 and open sockets are served."""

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
            self._draining = asyncio.create_task(self._drain(is_interrupt=sig == signal.SIGINT))
        elif sig == signal.SIGINT:
            self.should_exit = self.force_exit = True

    async def _drain(self, *, is_interrupt: bool) -> None:
        timeout = min(self._service.settings.drain_timeout, INTERRUPT_TIMEOUT if is_interrupt else math.inf)
        deadline = time.monotonic() + timeout
        self._end_keep_alive()
        await self._service.drain(timeout, waits_for_calls=not is_interrupt)
        await self._exit(within=deadline - time.monotonic())

    def _end_keep_alive(self) -> None:
        """Let each open HTTP connection make one more request, whose reply closes it.

        A balancer sends a client elsewhere only when it connects again. To close an idle connection here and now could
        cross a request that is on its way.
        """
        for headers in (self.config.encoded_headers, self.server_state.default_headers):
            headers.append((b"connection", b"close"))
        for connection in self.server_state.connections:
            connection.app_state = {**connection.app_state, "predates_drain": True}

    async def _exit(self, within: float) -> None:
        """`within` is the time left for replies that are still being read."""
        if self.server_state.connections or self._service.failure:
            await asyncio.sleep(LINGER)
        self.config.timeout_graceful_shutdown = max(1, int(within))
        self.should_exit = True


def _address_of(listener: socket.socket, *, is_tls: bool) -> str:
    scheme, (host, port) = "https" if is_tls else "http", listener.getsockname()[:2]
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def _tune_gc() -> None:
    gc.freeze()  # Or each full collection would walk all that was imported, and hold every stream up.
    gc.set_threshold(*GC_THRESHOLDS)
