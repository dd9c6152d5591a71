"""The batching of reads from a stream of tokens, since a wake-up costs more than all that is done with a token."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from tts_server.engines.base import MAX_READ_DELAY, read_delay
from tts_server.snac import FRAME_SECONDS
from tts_server.utils.aio import to_last_tick

# About 100 tokens. A fast server fills it before the delay is over, and so never finds the socket's buffer full.
WAKING_BYTES = 32_768


class ReadBatcher:
    """A switch that lets a stream's tokens gather in the socket until they are of use.

    During a delay the kernel reports the socket only when it holds enough bytes, or has been closed. A listener who
    cannot wait gets each frame the moment that it is whole, or after `frame_seconds` if its size was guessed too high.
    """

    def __init__(
        self,
        transport: asyncio.BaseTransport | None,
        slack: Callable[[], float],
        longest_delay: float = MAX_READ_DELAY,
        frame_seconds: float = FRAME_SECONDS,
    ) -> None:
        self._transport = transport
        self._slack = slack
        self._longest_delay = longest_delay
        self._frame_seconds = frame_seconds
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._waking_bytes = 1

    def delay(self, rest_of_frame: int = 1) -> None:
        """Call it before each wait for more. `rest_of_frame` is the bytes that must come before any is of use."""
        if self._timer:
            self._timer.cancel()
        seconds = read_delay(self._slack(), self._longest_delay)
        if seconds > self._frame_seconds:
            seconds, size = to_last_tick(seconds), WAKING_BYTES
        else:
            seconds, size = self._frame_seconds, rest_of_frame
        self._timer = self._loop.call_later(seconds, self.close) if size > 1 else None
        self._wake_at(size)

    def close(self) -> None:
        """End the delay."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
            self._wake_at(1)

    def _wake_at(self, size: int) -> None:
        if size != self._waking_bytes and self._transport and not self._transport.is_closing():
            self._waking_bytes = size
            with suppress(OSError):  # Windows has no such option, and there it wakes for each token.
                self._transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)
