"""Wyoming events on one connection, with limits on size and time.

The package's own reader buffers whatever length an event declares, so events are read here.
"""

import asyncio
import contextlib

from wyoming.error import Error
from wyoming.event import Event, Eventable, async_write_event

from tts_server.api.errors import ClientGone
from tts_server.api.limits import check_body_size
from tts_server.api.requests import parse_json_object
from tts_server.errors import InvalidInput, TTSError

LINGER = 1.0
BLOCK = 2**16


class Wire:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, max_event_size: int, timeout: float
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._max_event_size = max_event_size
        self._timeout = timeout
        # A send then returns only when the kernel has all of it, so closing never loses audio.
        writer.transport.set_write_buffer_limits(0)

    async def receive(self) -> Event:
        """The next event. After an InvalidInput, nothing more may be read.

        Skipping what makes no sense would let any web page speak, by posting events after its HTTP headers.
        """
        await asyncio.sleep(0)  # Events that are already here would otherwise hold the loop.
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
        return Event(kind, {**data, **parse_json_object(more_data or "{}")})

    async def send(self, message: Eventable) -> None:
        """Raises ClientGone if the client has left, or has not read for too long."""
        try:
            async with asyncio.timeout(self._timeout):
                await async_write_event(message.event(), self._writer)
        except OSError:  # A TimeoutError is one too.
            raise ClientGone from None

    async def end_with(self, error: TTSError) -> None:
        """Send the error and hang up, since Home Assistant ignores errors and would wait on."""
        await self.send(Error(error.message, error.code))
        # Closing with input unread resets the connection, and the client may lose the error.
        with contextlib.suppress(OSError):
            self._writer.write_eof()
            async with asyncio.timeout(LINGER):
                while await self._reader.read(BLOCK):
                    pass

    def close(self) -> None:
        self._writer.transport.abort()

    async def _read_line(self) -> bytes:
        try:
            return await self._reader.readuntil()
        except asyncio.LimitOverrunError as overrun:
            check_body_size(overrun.consumed, self._max_event_size)
            raise
