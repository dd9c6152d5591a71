"""A connection that is read and written at the same time, with bounded memory in each direction."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Generic, NoReturn, TypeVar

from tts_server.api.errors import ClientGone
from tts_server.utils.aio import Notifier

Incoming = TypeVar("Incoming")
Outgoing = TypeVar("Outgoing")

MAX_UNSENT_MESSAGES = 512
NORMAL_CLOSURE = 1000


class Connection(ABC, Generic[Incoming, Outgoing]):
    """Messages leave in the order in which they were posted, whichever task posts them."""

    def __init__(self) -> None:
        self._outbox: deque[Outgoing] = deque()
        self._changed = Notifier()
        self._wanted = Notifier()
        """Wakes `write_until_closed`."""
        self._is_writing = False
        self.close_code: int | None = None

    @abstractmethod
    async def _read(self) -> Incoming:
        """Raises ClientGone, or InvalidInput for a message that makes no sense."""

    @abstractmethod
    async def _write(self, message: Outgoing) -> None:
        """Raises ClientGone if the client has left, or has not read for too long."""

    @abstractmethod
    async def _close(self, code: int) -> None: ...

    async def receive(self) -> Incoming:
        await self._changed.until(lambda: len(self._outbox) < MAX_UNSENT_MESSAGES)
        await asyncio.sleep(0)  # Messages that are already here would otherwise hold the loop.
        return await self._read()

    def post(self, *messages: Outgoing) -> None:
        if messages and self.close_code is None:
            self._outbox += messages
            self._call_the_writer()

    def close(self, code: int = NORMAL_CLOSURE) -> None:
        """What has been posted is still sent, and nothing after it."""
        self.close_code = self.close_code or code
        self._call_the_writer()

    async def send(self, post: Callable[[], None]) -> None:
        """Call `post`, and return when all has left. It writes by itself if it can, which saves two task switches."""
        if self._is_writing:
            post()
            await self._changed.until(lambda: not self._outbox)
            return
        self._is_writing = True
        try:
            post()
            while self._outbox:
                await self._write(self._outbox[0])
                self._outbox.popleft()
                self._changed.notify()
        finally:
            self._is_writing = False
            self._call_the_writer()

    async def write_until_closed(self) -> NoReturn:
        """Ends by raising ClientGone."""
        while self._outbox or self.close_code is None:
            await self._wanted.until(self._wants_the_writer)
            await self.send(lambda: None)
        await self._close(self.close_code)
        raise ClientGone

    def _wants_the_writer(self) -> bool:
        return bool(self._outbox or self.close_code) and not self._is_writing

    def _call_the_writer(self) -> None:
        if self._wants_the_writer():
            self._wanted.notify()
