"""Wyoming events on one connection, with limits on size and time.

The package's own reader buffers whatever length an event declares, so events are read here.
"""

import asyncio
import contextlib

from wyoming.event import Event, Eventable, async_write_event

from tts_server.api.errors import ClientGone
from tts_server.api.middleware import check_body_size
from tts_server.api.transport.conversation import DuplexConnection
from tts_server.api.transport.requests import parse_json_object
from tts_server.errors import InvalidInput

LINGER = 1.0
BLOCK = 2**16
# A TimeoutError is an OSError, and uvloop raises RuntimeError for a connection that it has closed.
_WRITE_FAILURES = (OSError, RuntimeError)


class _WyomingConnection(DuplexConnection[Event, Eventable]):
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, max_event_size: int, timeout: float
    ) -> None:
        super().__init__()
        self._reader = reader
        self._writer = writer
        self._max_event_size = max_event_size
        self._timeout = timeout
        self.is_silent = True
        """No whole event has come yet."""
        # A send then returns only when the kernel has all of it, so closing never loses audio.
        writer.transport.set_write_buffer_limits(0)

    async def _read(self) -> Event:
        """The next event. After an InvalidInput, nothing more may be read.

        Skipping what makes no sense would let any web page speak, by posting events after its HTTP headers.
        """
        try:
            line = await self._read_line()
            header = parse_json_object(line)
            kind, data = header.get("type"), header.get("data") or {}
            lengths = [header.get(name) or 0 for name in ("data_length", "payload_length")]
            whole_numbers = all(type(length) is int and length >= 0 for length in lengths)
            if not (isinstance(kind, str) and isinstance(data, dict) and whole_numbers):
                raise InvalidInput("This is not a Wyoming event. Check its type, data and lengths.")
            check_body_size(len(line) + sum(lengths), self._max_event_size)
            more_data, _payload = [await self._reader.readexactly(length) for length in lengths]
        except (asyncio.IncompleteReadError, OSError):
            raise ClientGone from None
        self.is_silent = False
        return Event(kind, {**data, **parse_json_object(more_data or "{}")})

    async def _write(self, message: Eventable) -> None:
        try:
            async with asyncio.timeout(self._timeout):
                await async_write_event(message.event(), self._writer)
        except _WRITE_FAILURES:
            raise ClientGone from None

    async def _close(self, code: int) -> None:
        with contextlib.suppress(*_WRITE_FAILURES):
            self._writer.write_eof()

    def abort(self) -> None:
        self._writer.transport.abort()

    async def linger(self) -> None:
        """Closing with input unread resets the connection, and the client may lose the last event."""
        with contextlib.suppress(OSError):
            async with asyncio.timeout(LINGER):
                while self.close_code and await self._reader.read(BLOCK):
                    pass

    async def _read_line(self) -> bytes:
        try:
            return await self._reader.readuntil()
        except asyncio.LimitOverrunError as overrun:
            check_body_size(overrun.consumed, self._max_event_size)
            raise
