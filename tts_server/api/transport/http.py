"""uvicorn's HTTP protocols with what they lack: a gate, bounds on headers, and honest endings over HTTP/1.0."""

import asyncio
import itertools
import logging
import math
import re
import socket
import struct
import time
from collections.abc import Iterator
from typing import Any, cast

from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# MERGED gate: The cap on connections, and the deadline of those that have yet to ask for anything.

logger = logging.getLogger(__name__)

HEADER_TIMEOUT = 10.0
WARNING_INTERVAL = 60.0


class ConnectionLimiter:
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


# Longer than a socket has to log in, so that it is told why it is closed.
UPGRADE_TIMEOUT = 30.0
# When connections run short, a client that has read nothing of its reply for this long makes room.
STALL_SECONDS = 5.0
MAX_HEADER_BYTES = 2**16
MAX_HEADER_LINES = 256

_HTTP_1_0 = re.compile(rb"[^\n]* HTTP/1\.0\r?\n")
_END_OF_HEADERS = re.compile(rb"\n\r?\n")
_HEADERS_TOO_LARGE = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"
    b"The headers pass the limit of %d bytes or %d lines. Send fewer.\n" % (MAX_HEADER_BYTES, MAX_HEADER_LINES)
)


def limited_protocol(gate: ConnectionLimiter) -> type[asyncio.Protocol]:
    """For the `http` of uvicorn's configuration."""
    return type("Http", (_Http11,), {"gate": gate})


class _Guarded(asyncio.Protocol):
    """Goes before either of uvicorn's protocols, and uses only what the two have in common."""

    gate: ConnectionLimiter
    transport: asyncio.Transport
    connections: set[Any]
    app_state: dict[str, Any]
    cycle: Any
    _head = b""
    _stalled_since = math.inf

    @property
    def awaits_body(self) -> bool:
        return bool(self.cycle and self.cycle.more_body)

    @property
    def _is_between_requests(self) -> bool:
        return self.cycle is None or bool(self.cycle.response_complete)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.app_state = {**self.app_state, "keep_connection": lambda: self.gate.forget(self.transport)}
        self.gate.plain.add(self.transport)
        if self.gate.is_overfull(len(self.connections)):
            self.gate.make_room(self._laggards(), self.transport)
        self._note_progress()

    def connection_lost(self, exc: Exception | None) -> None:
        self.gate.forget(self.transport)
        self.gate.plain.discard(self.transport)
        super().connection_lost(exc)

    def pause_writing(self) -> None:
        self._stalled_since = time.monotonic()
        super().pause_writing()

    def resume_writing(self) -> None:
        self._stalled_since = math.inf
        super().resume_writing()

    def data_received(self, data: bytes) -> None:
        if self._is_between_requests and not self.awaits_body and not self._headers_fit(data):
            self.transport.write(_HEADERS_TOO_LARGE)
            self.transport.close()
            return
        super().data_received(data)
        if not self._is_between_requests:
            self._note_progress()

    def handle_websocket_upgrade(self, *event: object) -> None:
        self.gate.expect(self.transport, UPGRADE_TIMEOUT)
        self.gate.plain.discard(self.transport)
        cast(Any, super()).handle_websocket_upgrade(*event)

    def on_response_complete(self) -> None:
        cast(Any, super()).on_response_complete()
        self._expect_headers_once_sent(self.cycle)

    def _laggards(self) -> Iterator[asyncio.Transport]:
        """The connections whose reply is not being read, and then the unfinished uploads."""
        plain, long_ago = (
            [each for each in self.connections if isinstance(each, _Guarded)],
            time.monotonic() - STALL_SECONDS,
        )
        yield from (each.transport for each in plain if each._stalled_since < long_ago)
        yield from (each.transport for each in plain if each.awaits_body)

    def _note_progress(self) -> None:
        if not self._is_between_requests or self.transport.is_closing():
            self.gate.forget(self.transport)
        elif self.transport.get_write_buffer_size():  # The last reply is still leaving, and must not be cut.
            asyncio.get_running_loop().call_later(1, self._expect_headers_once_sent, self.cycle)
        else:
            self.gate.expect(self.transport, self.gate.header_timeout)

    def _expect_headers_once_sent(self, cycle: object) -> None:
        if self.cycle is cycle and self in self.connections:
            self._note_progress()

    def _headers_fit(self, data: bytes) -> bool:
        head, *body = _END_OF_HEADERS.split(self._head + data, maxsplit=1)
        self._head = b"" if body else head
        return len(head) <= MAX_HEADER_BYTES and head.count(b"\n") <= MAX_HEADER_LINES


class _Http11(_Guarded, HttpToolsProtocol):
    def data_received(self, data: bytes) -> None:
        if self.cycle or not _HTTP_1_0.match(data):
            super().data_received(data)
            return
        # The faster protocol would answer in chunks, which HTTP/1.0 does not have.
        self.connections.discard(self)
        successor = _Http10(self.config, self.server_state, self.app_state)
        successor.gate = self.gate
        self.transport.set_protocol(successor)
        successor.connection_made(self.transport)
        successor.data_received(data)


class _Http10(_Guarded, H11Protocol):
    """A streamed body ends where its connection does, so only a reset can say that it is broken."""

    def _note_progress(self) -> None:
        if self.cycle:
            linger = struct.pack("ii", not self.cycle.response_complete, 0)
            self.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        super()._note_progress()
