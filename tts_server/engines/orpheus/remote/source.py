"""Orpheus on another server: wait for it, stream from it, and find it again after it was lost."""

import asyncio
import importlib
import logging
import math
import time
from collections.abc import AsyncGenerator, Sequence
from typing import TYPE_CHECKING, NoReturn

from tts_server.engines.base import ReportState, ServiceState
from tts_server.engines.orpheus.profiles.profile import Profile
from tts_server.engines.orpheus.prompt import Prompter
from tts_server.engines.orpheus.remote.address import Address
from tts_server.engines.orpheus.remote.errors import Misdirected
from tts_server.engines.orpheus.source import Slack, SourceLimits, TokenRequest, no_slack
from tts_server.engines.threads import in_daemon_thread
from tts_server.errors import EngineUnavailable, InvalidSettings, require_extra
from tts_server.settings import Settings

if TYPE_CHECKING:
    from tts_server.engines.orpheus.remote.connection import Connection
    from tts_server.engines.orpheus.remote.link import Link

logger = logging.getLogger(__name__)

FIRST_START_MINUTES = 15.0
RETRY_INTERVAL = 0.5
LOG_INTERVAL = 30.0


class RemoteSource:
    remote = True

    def __init__(self, settings: Settings, profile: Profile) -> None:
        self._settings = settings
        self._profile = profile
        self._address = Address.of(settings)
        self._connection: Connection | None = None
        self._link: Link | None = None
        self._prompter: Prompter | None = None

    async def prepare(self) -> None:
        require_extra("orpheus", "aiohttp")
        await in_daemon_thread(lambda: importlib.import_module("aiohttp"))

    async def start(self, report: ReportState) -> SourceLimits:
        from tts_server.engines.orpheus.remote.connection import Connection

        is_first = self._link is None
        report(ServiceState.LOADING if is_first else ServiceState.RECONNECTING)
        self._connection = self._connection or Connection(self._address, self._settings.stall_timeout)
        self._link = await self._wait_for_server(self._connection, is_first)
        server = self._link.server
        logger.info(
            "%s is %s. Streams at once: %d, of %d tokens each.",
            self._address.root,
            server.kind,
            server.limits.streams,
            server.limits.context,
        )
        return server.limits

    def generate(self, request: TokenRequest, slack: Slack = no_slack) -> AsyncGenerator[Sequence[int], None]:
        return self._started_link().generate(request, slack)

    async def watch(self) -> NoReturn:
        await self._started_link().watch()

    async def close(self) -> None:
        connection, self._connection, self._link = self._connection, None, None
        if connection is not None:
            await connection.close()

    async def _wait_for_server(self, connection: "Connection", is_first: bool) -> "Link":
        from tts_server.engines.orpheus.remote.link import Link

        root = self._address.root
        deadline = time.monotonic() + FIRST_START_MINUTES * 60 if is_first else math.inf
        next_log = -math.inf
        while self._connection is connection:
            try:
                return await Link.open(connection, self._settings, self._profile, self._load_prompter)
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

    async def _load_prompter(self) -> Prompter:
        """Only a server that takes text needs it, to turn a prompt's ids back into text."""
        if self._prompter is None:
            self._prompter = await in_daemon_thread(lambda: Prompter.load(self._settings, self._profile.prompt))
        return self._prompter

    def _started_link(self) -> "Link":
        if self._link is None:
            raise EngineUnavailable("The remote engine is not running.")
        return self._link
