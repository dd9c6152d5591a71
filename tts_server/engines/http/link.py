"""The link to a remote server: waiting for it, limiting the requests to it, and noticing when it is lost."""

import asyncio
import importlib
import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, NoReturn, TypeVar

from tts_server.config.settings import Settings
from tts_server.engines.base import ReportState, ServiceState
from tts_server.engines.http.address import Address
from tts_server.engines.http.errors import Advice, RemoteTimeout, WrongServer
from tts_server.errors import EngineError, EngineUnavailable, InvalidSettings, require_extra
from tts_server.utils.aio import in_daemon_thread

if TYPE_CHECKING:
    from tts_server.engines.http.connection import HttpConnection

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LinkTimings:
    """The intervals and limits for polling a remote server, in seconds unless a name says otherwise."""

    check_interval: float = 1.0
    check_timeout: float = 5.0
    recheck_delay: float = 0.25
    """Between a failed check and the one that confirms it."""
    retry_interval: float = 0.5
    """Between attempts to reach a server that is away."""
    log_interval: float = 30.0
    first_start_minutes: float = 15.0
    idle_check_interval: float = 0.1
    """Between looks at whether a server's slots have become idle."""
    renew_interval: float = 60.0
    """Between requests that keep a server from unloading its model."""
    list_interval: float = 2.0
    """Between requests for a speech server's voices and its limit, if no caller asks sooner."""
    lookup_interval: float = 0.5
    """The least time between two requests for its voices."""
    lookup_timeout: float = 2.0
    """The longest that a caller waits for those."""
    resend_interval: float = 0.05
    """Between any two requests that are sent again because the server was full."""
    background_timeout: float = 3_600.0
    """For a reply that comes only once it is whole, and gives way to other speech. Its caller has a shorter one."""


DEFAULT_TIMINGS = LinkTimings()


class Link(ABC):
    """One server as it was found at a start. It keeps requests within the server's limit, and checks its health.

    A subclass makes each request inside `_request_slot`, and counts what arrives in `_chunks_received`.
    """

    def __init__(self, streams: int, timings: LinkTimings) -> None:
        self._timings = timings
        self._slots = asyncio.Semaphore(streams)
        self._running = 0
        self._chunks_received = 0

    async def watch(self) -> NoReturn:
        while True:
            await asyncio.sleep(self._timings.check_interval)
            chunks_before = self._chunks_received
            try:
                await self._check()
            except RemoteTimeout:
                # A busy server may be slow to answer. If it has frozen, the deadlines of its streams tell.
                if not self._running and self._chunks_received == chunks_before:
                    raise

    @abstractmethod
    async def _probe(self, timeout: float) -> None:
        """Ask the server something cheap. Raises EngineUnavailable unless it is still the one that was found."""

    @asynccontextmanager
    async def _request_slot(self) -> AsyncIterator[None]:
        """Requests beyond the limit wait here, under their caller's deadline. A failed one has the server checked."""
        self._running += 1
        try:
            async with self._slots:
                yield
        except EngineUnavailable:
            raise
        except EngineError:
            with suppress(RemoteTimeout):
                await self._check()
            raise
        finally:
            self._running -= 1

    async def _check(self) -> None:
        """Raise EngineUnavailable if the server is gone. One failed connection is not proof of that."""
        try:
            await self._probe(self._timings.check_timeout)
        except RemoteTimeout:
            raise
        except EngineUnavailable:
            await asyncio.sleep(self._timings.recheck_delay)
            await self._probe(self._timings.check_timeout)


_AnyLink = TypeVar("_AnyLink", bound=Link)


class Reconnector(Generic[_AnyLink]):
    """The holder of the link to the server at engine_url, which waits for that server at each start.

    `open_link` makes one attempt, and raises EngineUnavailable if that fails.
    """

    def __init__(
        self,
        settings: Settings,
        open_link: Callable[["HttpConnection"], Awaitable[_AnyLink]],
        advice: Advice,
        timings: LinkTimings,
    ) -> None:
        self.address = Address.of(settings)
        self._read_timeout = settings.stall_timeout
        self._open_link = open_link
        self._advice = advice
        self._timings = timings
        self._connection: HttpConnection | None = None
        self._link: _AnyLink | None = None

    @property
    def link(self) -> _AnyLink:
        if self._link is None:
            raise EngineUnavailable("The remote engine is not running.")
        return self._link

    async def prepare(self, extra: str) -> None:
        """Import aiohttp off the event loop. Raises MissingExtra."""
        require_extra(extra, "aiohttp")
        await in_daemon_thread(lambda: importlib.import_module("aiohttp"))

    def connection(self) -> "HttpConnection":
        """Made on first use, which must come after `prepare`."""
        from tts_server.engines.http.connection import HttpConnection

        self._connection = self._connection or HttpConnection(self.address, self._read_timeout, self._advice)
        return self._connection

    async def connect(self, report: ReportState) -> _AnyLink:
        is_first = self._link is None
        report(ServiceState.LOADING if is_first else ServiceState.RECONNECTING)
        self._link = await self._wait_for_server(self.connection(), is_first)
        return self._link

    async def close(self) -> None:
        connection, self._connection, self._link = self._connection, None, None
        if connection is not None:
            await connection.close()

    async def _wait_for_server(self, connection: "HttpConnection", is_first: bool) -> _AnyLink:
        root, minutes = self.address.root, self._timings.first_start_minutes
        deadline = time.monotonic() + minutes * 60 if is_first else math.inf
        next_log = -math.inf
        while self._connection is connection:
            try:
                return await self._open_link(connection)
            except EngineUnavailable as error:
                # Later on, a wrong answer is likely a proxy's while the server behind it restarts.
                if is_first and isinstance(error, WrongServer):
                    raise InvalidSettings(f"Cannot use {root}. {error}") from None
                if time.monotonic() >= deadline:
                    raise EngineUnavailable(
                        f"Gave up on {root} after {minutes:g} minutes. {error} Start it, or correct engine_url."
                    ) from None
                if time.monotonic() >= next_log:
                    limit = f" for up to {minutes:g} minutes" if is_first else ""
                    logger.warning("Waiting%s for %s. %s", limit, root, error)
                    next_log = time.monotonic() + self._timings.log_interval
            await asyncio.sleep(self._timings.retry_interval)
        raise EngineUnavailable("The remote engine was closed.")
