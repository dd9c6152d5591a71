"""A reply that is still coming in, read as bytes or as events."""

import json
from http import HTTPStatus
from typing import TypeVar

import aiohttp
from pydantic import BaseModel, ValidationError

from tts_server.engines.peer.errors import Advice, Interrupted, Refused
from tts_server.utils.aio import Deadline

Shape = TypeVar("Shape", bound=BaseModel)

# One event may hold all of a segment's audio.
MAX_REPLY_BYTES = 16 * 2**20


class Reply:
    """Each read has a deadline."""

    def __init__(self, response: aiohttp.ClientResponse, deadline: Deadline, advice: Advice) -> None:
        self.headers = response.headers
        self.content_type = response.content_type
        self.transport = response.connection.transport if response.connection else None
        self._content = response.content
        self._deadline = deadline
        self._advice = advice
        self._unfinished = b""

    async def read(self) -> bytes:
        """The next bytes, and none at the end."""
        with self._deadline:
            return await self._content.readany()

    async def read_events(self) -> list[bytes]:
        """The data of at least one server-sent event, or of Ollama's lines of JSON.

        Keep-alive comments are not events, so they extend no deadline.
        """
        with self._deadline:
            while True:
                received = await self._content.readany()
                if not (received or self._unfinished) or len(self._unfinished) > MAX_REPLY_BYTES:
                    raise Interrupted
                *lines, self._unfinished = (self._unfinished + (received or b"\n")).split(b"\n")
                if events := self._data_in(lines):
                    return events

    def parse(self, data: bytes, shape: type[Shape]) -> Shape:
        """Raises if the event reports an error, or has another shape."""
        if b'"error"' not in data:  # Nearly every event, so it is parsed only once.
            try:
                return shape.model_validate_json(data)
            except ValidationError:
                pass
        try:
            event = json.loads(data)
        except ValueError:  # Half an event, or a [DONE] that no reason for ending came before.
            raise Interrupted from None
        try:
            if isinstance(event, dict) and not event.get("error"):
                return shape.model_validate(event)
        except ValidationError:
            pass
        raise Refused(f"The remote server failed in mid-reply. {self._advice(HTTPStatus.OK, data)}", HTTPStatus.OK)

    def _data_in(self, lines: list[bytes]) -> list[bytes]:
        if self.content_type == "application/x-ndjson":
            return [line for line in lines if line.strip()]
        return [line.partition(b":")[2].strip() for line in lines if line.startswith((b"data:", b"error:"))]
