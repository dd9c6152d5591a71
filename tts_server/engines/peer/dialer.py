"""Wait for a server, hold the link to it, and find it again after it was lost."""

import asyncio
import importlib
import logging
import math
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Generic, TypeVar

from tts_server.config.settings import Settings
from tts_server.engines.base import ReportState, ServiceState
from tts_server.engines.peer.address import Address
from tts_server.engines.peer.errors import Advice, Misdirected
from tts_server.engines.peer.link import Link
from tts_server.errors import EngineUnavailable, InvalidSettings, require_extra
from tts_server.utils.aio import in_daemon_thread

if TYPE_CHECKING:
    from tts_server.engines.peer.connection import Connection

logger = logging.getLogger(__name__)

LinkKind = TypeVar("LinkKind", bound=Link)

FIRST_START_MINUTES = 15.0
RETRY_INTERVAL = 0.5
LOG_INTERVAL = 30.0


class Dialer(Generic[LinkKind]):
    """`open_link` makes one attempt on the server at engine_url, and raises EngineUnavailable if that fails."""

    def __init__(
        self, settings: Settings, open_link: Callable[["Connection"], Awaitable[LinkKind]], advice: Advice
    ) -> None:
        self.address = Address.of(settings)
        self._read_timeout = settings.stall_timeout
        self._open_link = open_link
        self._advice = advice
        self._connection: Connection | None = None
        self._link: LinkKind | None = None

    @property
    def link(self) -> LinkKind:
        if self._link is None:
            raise EngineUnavailable("The remote engine is not running.")
        return self._link

    async def prepare(self, extra: str) -> None:
        require_extra(extra, "aiohttp")
        await in_daemon_thread(lambda: importlib.import_module("aiohttp"))

    def connection(self) -> "Connection":
        """Made on first use, which must come after `prepare`."""
        from tts_server.engines.peer.connection import Connection

        self._connection = self._connection or Connection(self.address, self._read_timeout, self._advice)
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

    async def _wait_for_server(self, connection: "Connection", is_first: bool) -> LinkKind:
        root = self.address.root
        deadline = time.monotonic() + FIRST_START_MINUTES * 60 if is_first else math.inf
        next_log = -math.inf
        while self._connection is connection:
            try:
                return await self._open_link(connection)
            except EngineUnavailable as error:
                # Later on, a wrong answer is likely a proxy's while the server behind it restarts.
                if is_first and isinstance(error, Misdirected):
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
