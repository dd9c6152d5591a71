"""Let a stream's tokens gather in the socket while its listener has audio in hand."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from tts_server.engines.naps import nap_seconds

# About 50 tokens. A fast server fills it before the nap is over, and so never finds the socket's buffer full.
WAKING_BYTES = 16_384


class Naps:
    """During a nap the kernel reports the socket only when it holds WAKING_BYTES or has been closed."""

    def __init__(self, transport: asyncio.BaseTransport | None, slack: Callable[[], float]) -> None:
        self._transport = transport
        self._slack = slack
        self._loop = asyncio.get_running_loop()
        self._alarm: asyncio.TimerHandle | None = None

    def take_one(self) -> None:
        """Call it before waiting for more."""
        if self._alarm is None and (seconds := nap_seconds(self._slack())):
            self._wake_at(WAKING_BYTES)
            self._alarm = self._loop.call_later(seconds, self.close)

    def close(self) -> None:
        """End the nap."""
        if self._alarm:
            self._alarm.cancel()
            self._alarm = None
            self._wake_at(1)

    def _wake_at(self, size: int) -> None:
        if self._transport and not self._transport.is_closing():
            with suppress(OSError):  # Windows has no such option, and there it wakes for each token.
                self._transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)
