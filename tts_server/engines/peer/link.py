"""One server as it was found at a start: how much it may be sent, and whether it is still there."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NoReturn

from tts_server.engines.peer.errors import Silent
from tts_server.errors import EngineError, EngineUnavailable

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
            except Silent:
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
            with suppress(Silent):
                await self._check()
            raise
        finally:
            self._running -= 1

    async def _check(self) -> None:
        """Raise EngineUnavailable if the server is gone. One failed connection is not proof of that."""
        try:
            await self._look(CHECK_TIMEOUT)
        except Silent:
            raise
        except EngineUnavailable:
            await asyncio.sleep(RECHECK_DELAY)
            await self._look(CHECK_TIMEOUT)
