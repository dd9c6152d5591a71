"""The cap on connections, and the deadline of those that have yet to ask for anything."""

import asyncio
import itertools
import logging
import math
import time
from collections.abc import Iterator

logger = logging.getLogger(__name__)

HEADER_TIMEOUT = 10.0
WARNING_INTERVAL = 60.0


class Gate:
    """Keeps the connections that the server owes nothing yet. They have a deadline, and make room for others."""

    def __init__(self, max_descriptors: int, header_timeout: float = HEADER_TIMEOUT) -> None:
        self._max_descriptors = max_descriptors
        self.plain: set[asyncio.Transport] = set()
        """The connections that are not WebSockets. Each may hold a file open too, so it counts twice."""
        self.header_timeout = header_timeout
        self._unproven: dict[asyncio.Transport, asyncio.TimerHandle] = {}
        self._warned_at = -math.inf

    def is_overfull(self, connections: int) -> bool:
        return connections + len(self.plain) > self._max_descriptors

    def expect(self, transport: asyncio.Transport, seconds: float) -> None:
        self.forget(transport)
        self._unproven[transport] = asyncio.get_running_loop().call_later(seconds, self._drop, transport)

    def forget(self, transport: asyncio.Transport) -> None:
        if deadline := self._unproven.pop(transport, None):
            deadline.cancel()

    def make_room(self, laggards: Iterator[asyncio.Transport], newcomer: asyncio.Transport) -> None:
        """Free a newcomer's two descriptors: close the oldest unproven connections, or else laggards, or else it."""
        self._warn()
        freed = 0
        for transport in itertools.chain(self._oldest_unproven(), laggards, [newcomer]):
            freed += 0 if transport.is_closing() else 1 + (transport in self.plain)
            self._drop(transport)
            if freed >= 2:
                return

    def _oldest_unproven(self) -> Iterator[asyncio.Transport]:
        """Each must be forgotten before the next is taken."""
        while self._unproven:
            yield next(iter(self._unproven))

    def _drop(self, transport: asyncio.Transport) -> None:
        self.forget(transport)
        transport.abort()

    def _warn(self) -> None:
        if (now := time.monotonic()) >= self._warned_at + WARNING_INTERVAL:
            self._warned_at = now
            logger.warning(
                "The %d descriptors for connections are in use, so idle and stalled ones are being closed. "
                "For more, raise the limit on open files (ulimit -n).",
                self._max_descriptors,
            )
