"""The cap on connections, and the deadline of those that have yet to ask for anything."""

import asyncio
import logging
import math
import time
from collections.abc import Iterator

logger = logging.getLogger(__name__)

HEADER_TIMEOUT = 10.0
WARNING_INTERVAL = 60.0


class Gate:
    """Keeps the connections that the server owes nothing yet. They have a deadline, and make room for others."""

    def __init__(self, max_connections: int, header_timeout: float = HEADER_TIMEOUT) -> None:
        self.max_connections = max_connections
        self.header_timeout = header_timeout
        self._unproven: dict[asyncio.Transport, asyncio.TimerHandle] = {}
        self._warned_at = -math.inf

    def expect(self, transport: asyncio.Transport, seconds: float) -> None:
        self.forget(transport)
        self._unproven[transport] = asyncio.get_running_loop().call_later(seconds, self._drop, transport)

    def forget(self, transport: asyncio.Transport) -> None:
        if deadline := self._unproven.pop(transport, None):
            deadline.cancel()

    def make_room(self, uploads: Iterator[asyncio.Transport], newcomer: asyncio.Transport) -> None:
        """Close one connection: the oldest unproven one, or else an unfinished upload, or else the newcomer."""
        self._warn()
        while oldest := next(iter(self._unproven), None):
            was_open = not oldest.is_closing()
            self._drop(oldest)
            if was_open:
                return
        self._drop(next((upload for upload in uploads if not upload.is_closing()), newcomer))

    def _drop(self, transport: asyncio.Transport) -> None:
        self.forget(transport)
        transport.abort()

    def _warn(self) -> None:
        if (now := time.monotonic()) >= self._warned_at + WARNING_INTERVAL:
            self._warned_at = now
            logger.warning(
                "All %d connections are in use, so those without a whole request are being closed. "
                "For more, raise the limit on open files (ulimit -n).",
                self.max_connections,
            )
