"""uvicorn's HTTP protocols, with what they lack.

That is a cap on connections, a deadline and size limits for headers, and a way to tell an HTTP/1.0 client that a
streamed reply is broken.
"""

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

logger = logging.getLogger(__name__)

HEADER_TIMEOUT = 10.0
# Longer than a socket has to log in, so that it is told why it is closed.
UPGRADE_TIMEOUT = 30.0
# When connections run short, a client that has read nothing of its reply for this long makes room.
STALL_SECONDS = 5.0
MAX_HEADER_BYTES = 2**16
MAX_HEADER_LINES = 256
WARNING_INTERVAL = 60.0

_HTTP_1_0 = re.compile(rb"[^\n]* HTTP/1\.0\r?\n")
_END_OF_HEADERS = re.compile(rb"\n\r?\n")
_HEADERS_TOO_LARGE = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"
    b"The headers pass the limit of %d bytes or %d lines. Send fewer.\n" % (MAX_HEADER_BYTES, MAX_HEADER_LINES)
)


class ConnectionLimiter:
    """The cap on connections, and the deadlines of the idle ones.

    A connection is idle until it has sent a request's headers, or has logged in if it is a socket. Idle connections are
    the first to be closed when a new one needs their descriptors.
    """

    def __init__(self, max_descriptors: int, header_timeout: float = HEADER_TIMEOUT) -> None:
        self._max_descriptors = max_descriptors
        self.http_connections: set[asyncio.Transport] = set()
        """The connections that are not WebSockets. Each may hold a file open too, so it counts twice."""
        self.header_timeout = header_timeout
        self._idle: dict[asyncio.Transport, asyncio.TimerHandle] = {}
        self._warned_at = -math.inf

    def is_overfull(self, connections: int) -> bool:
        return connections + len(self.http_connections) > self._max_descriptors

    def start_deadline(self, transport: asyncio.Transport, seconds: float) -> None:
        self.clear_deadline(transport)
        self._idle[transport] = asyncio.get_running_loop().call_later(seconds, self._drop, transport)

    def clear_deadline(self, transport: asyncio.Transport) -> None:
        if deadline := self._idle.pop(transport, None):
            deadline.cancel()

    def make_room(self, stalled: Iterator[asyncio.Transport], newcomer: asyncio.Transport) -> None:
        """Free two descriptors. Close the oldest idle connections, or else stalled ones, or else the newcomer."""
        self._warn()
        freed = 0
        for transport in itertools.chain(self._oldest_idle(), stalled, [newcomer]):
            freed += 0 if transport.is_closing() else 1 + (transport in self.http_connections)
            self._drop(transport)
            if freed >= 2:
                return

    def _oldest_idle(self) -> Iterator[asyncio.Transport]:
        """The caller must drop each connection before it takes the next."""
        while self._idle:
            yield next(iter(self._idle))

    def _drop(self, transport: asyncio.Transport) -> None:
        self.clear_deadline(transport)
        transport.abort()

    def _warn(self) -> None:
        if (now := time.monotonic()) >= self._warned_at + WARNING_INTERVAL:
            self._warned_at = now
            logger.warning(
                "The %d descriptors for connections are in use, so idle and stalled ones are being closed. "
                "For more, raise the limit on open files (ulimit -n).",
                self._max_descriptors,
            )


def limited_protocol(limiter: ConnectionLimiter) -> type[asyncio.Protocol]:
    """The protocol class to give as the `http` of uvicorn's configuration."""
    return type("Http", (_Http11,), {"limiter": limiter})


class _LimitedProtocol(asyncio.Protocol):
    """A mixin for either of uvicorn's protocols, which uses only what the two have in common."""

    limiter: ConnectionLimiter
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
        self.app_state = {**self.app_state, "keep_connection": lambda: self.limiter.clear_deadline(self.transport)}
        self.limiter.http_connections.add(self.transport)
        if self.limiter.is_overfull(len(self.connections)):
            self.limiter.make_room(self._stalled_connections(), self.transport)
        self._update_deadline()

    def connection_lost(self, exc: Exception | None) -> None:
        self.limiter.clear_deadline(self.transport)
        self.limiter.http_connections.discard(self.transport)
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
            self._update_deadline()

    def handle_websocket_upgrade(self, *event: object) -> None:
        self.limiter.start_deadline(self.transport, UPGRADE_TIMEOUT)
        self.limiter.http_connections.discard(self.transport)
        cast(Any, super()).handle_websocket_upgrade(*event)

    def on_response_complete(self) -> None:
        cast(Any, super()).on_response_complete()
        self._expect_headers_once_sent(self.cycle)

    def _stalled_connections(self) -> Iterator[asyncio.Transport]:
        """The connections whose reply is not being read, and then the unfinished uploads."""
        protocols = [each for each in self.connections if isinstance(each, _LimitedProtocol)]
        long_ago = time.monotonic() - STALL_SECONDS
        yield from (each.transport for each in protocols if each._stalled_since < long_ago)
        yield from (each.transport for each in protocols if each.awaits_body)

    def _update_deadline(self) -> None:
        if not self._is_between_requests or self.transport.is_closing():
            self.limiter.clear_deadline(self.transport)
        elif self.transport.get_write_buffer_size():  # The last reply is still leaving, and must not be cut.
            asyncio.get_running_loop().call_later(1, self._expect_headers_once_sent, self.cycle)
        else:
            self.limiter.start_deadline(self.transport, self.limiter.header_timeout)

    def _expect_headers_once_sent(self, cycle: object) -> None:
        if self.cycle is cycle and self in self.connections:
            self._update_deadline()

    def _headers_fit(self, data: bytes) -> bool:
        head, *body = _END_OF_HEADERS.split(self._head + data, maxsplit=1)
        self._head = b"" if body else head
        return len(head) <= MAX_HEADER_BYTES and head.count(b"\n") <= MAX_HEADER_LINES


class _Http11(_LimitedProtocol, HttpToolsProtocol):
    """The usual protocol. It hands a connection that speaks HTTP/1.0 over to `_Http10`."""

    def data_received(self, data: bytes) -> None:
        if self.cycle or not _HTTP_1_0.match(data):
            super().data_received(data)
            return
        # The faster protocol would answer in chunks, which HTTP/1.0 does not have.
        self.connections.discard(self)
        protocol = _Http10(self.config, self.server_state, self.app_state)
        protocol.limiter = self.limiter
        self.transport.set_protocol(protocol)
        protocol.connection_made(self.transport)
        protocol.data_received(data)


class _Http10(_LimitedProtocol, H11Protocol):
    """HTTP/1.0, in which a streamed body ends where its connection does. Only a reset can say that it is broken."""

    def _update_deadline(self) -> None:
        if self.cycle:
            linger = struct.pack("ii", not self.cycle.response_complete, 0)
            self.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        super()._update_deadline()
