"""One server as it was found at a start: how much it may be sent, and whether it is still there."""

import asyncio
import importlib
import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Generic, NoReturn, TypeVar

from tts_server.config.settings import Settings
from tts_server.engines.base import ReportState, ServiceState
from tts_server.engines.http.address import Address
from tts_server.engines.http.errors import Advice, RemoteTimeout, WrongServer
from tts_server.errors import EngineError, EngineUnavailable, InvalidSettings, require_extra
from tts_server.utils.aio import in_daemon_thread

CHECK_INTERVAL = 1.0
RECHECK_DELAY = 0.25
CHECK_TIMEOUT = 5.0


class Link(ABC):
    """Keeps requests within a server's limit, and notices when the server is lost.

    A subclass makes each request inside `_turn`, and counts what arrives in `_pieces_received`.
    """

    def __init__(self, streams: int) -> None:
        self._turns = asyncio.Semaphore(streams)
        self._running = 0
        self._pieces_received = 0

    async def watch(self) -> NoReturn:
        while True:
            await asyncio.sleep(CHECK_INTERVAL)
            pieces_before = self._pieces_received
            try:
                await self._check()
            except RemoteTimeout:
                # A busy server may be slow to answer. If it has frozen, the deadlines of its streams tell.
                if not self._running and self._pieces_received == pieces_before:
                    raise

    @abstractmethod
    async def _look(self, timeout: float) -> None:
        """Ask the server something cheap. Raises EngineUnavailable unless it is still the one that was found."""

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Requests beyond the limit wait here, under their caller's deadline. One that fails has the server checked."""
        self._running += 1
        try:
            async with self._turns:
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
            await self._look(CHECK_TIMEOUT)
        except RemoteTimeout:
            raise
        except EngineUnavailable:
            await asyncio.sleep(RECHECK_DELAY)
            await self._look(CHECK_TIMEOUT)


# MERGED dialer: Wait for a server, hold the link to it, and find it again after it was lost.

if TYPE_CHECKING:
    from tts_server.engines.http.connection import HttpConnection

logger = logging.getLogger(__name__)

LinkKind = TypeVar("LinkKind", bound=Link)

FIRST_START_MINUTES = 15.0
RETRY_INTERVAL = 0.5
LOG_INTERVAL = 30.0


class Reconnector(Generic[LinkKind]):
    """`open_link` makes one attempt on the server at engine_url, and raises EngineUnavailable if that fails."""

    def __init__(
        self, settings: Settings, open_link: Callable[["HttpConnection"], Awaitable[LinkKind]], advice: Advice
    ) -> None:
        self.address = Address.of(settings)
        self._read_timeout = settings.stall_timeout
        self._open_link = open_link
        self._advice = advice
        self._connection: HttpConnection | None = None
        self._link: LinkKind | None = None

    @property
    def link(self) -> LinkKind:
        if self._link is None:
            raise EngineUnavailable("The remote engine is not running.")
        return self._link

    async def prepare(self, extra: str) -> None:
        require_extra(extra, "aiohttp")
        await in_daemon_thread(lambda: importlib.import_module("aiohttp"))

    def connection(self) -> "HttpConnection":
        """Made on first use, which must come after `prepare`."""
        from tts_server.engines.http.connection import HttpConnection

        self._connection = self._connection or HttpConnection(self.address, self._read_timeout, self._advice)
        return self._connection

    async def connect(self, report: ReportState) -> LinkKind:
        is_first = self._link is None
        report(ServiceState.LOADING if is_first else ServiceState.RECONNECTING)
        self._link = await self._wait_for_server(self.connection(), is_first)
        return self._link

    async def close(self) -> None:
        connection, self._connection, self._link = self._connection, None, None
        if connection is not None:
            await connection.close()

    async def _wait_for_server(self, connection: "HttpConnection", is_first: bool) -> LinkKind:
        root = self.address.root
        deadline = time.monotonic() + FIRST_START_MINUTES * 60 if is_first else math.inf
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
                        f"Gave up on {root} after {FIRST_START_MINUTES:g} minutes. {error} "
                        "Start it, or correct engine_url."
                    ) from None
                if time.monotonic() >= next_log:
                    limit = f" for up to {FIRST_START_MINUTES:g} minutes" if is_first else ""
                    logger.warning("Waiting%s for %s. %s", limit, root, error)
                    next_log = time.monotonic() + LOG_INTERVAL
            await asyncio.sleep(RETRY_INTERVAL)
        raise EngineUnavailable("The remote engine was closed.")
