"""A WebSocket that is read and written at the same time, with bounded memory in each direction."""

import asyncio
import json
from collections import deque
from collections.abc import Coroutine, Mapping
from dataclasses import dataclass
from typing import Any

from starlette.websockets import WebSocket

from tts_server.api.errors import ClientGone
from tts_server.api.requests import parse_json_object
from tts_server.errors import InvalidInput
from tts_server.speech.signal import Signal

MOST_UNSENT_MESSAGES = 512
AUTH_TIMEOUT = 10.0
POLICY_VIOLATION = 1008


@dataclass(frozen=True)
class _Close:
    code: int


class Socket:
    """Messages leave in the order in which they were posted, whichever task posts them."""

    def __init__(self, websocket: WebSocket) -> None:
        self._websocket = websocket
        self._outbox: deque[str | bytes | _Close] = deque()
        self._changed = Signal()

    async def run(self, *tasks: Coroutine[Any, Any, None]) -> None:
        """Run `tasks` on the accepted socket until the client leaves or a posted close has been sent."""
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._write())
                for task in tasks:
                    group.create_task(task)
        except* ClientGone:
            pass

    async def receive(self) -> dict[str, Any]:
        """The next JSON object. Raises InvalidInput for anything else, after which the socket is still usable."""
        await self._changed.until(lambda: len(self._outbox) < MOST_UNSENT_MESSAGES)
        await asyncio.sleep(0)  # Messages that are already here would otherwise hold the loop.
        message = await self._websocket.receive()
        if message["type"] == "websocket.disconnect":
            raise ClientGone
        if message.get("text") is None:
            raise InvalidInput("A binary frame makes no sense here. Send JSON in text frames.", code="invalid_json")
        return parse_json_object(message["text"])

    async def receive_credentials(self, client_timeout: float) -> dict[str, Any]:
        """The message that should hold a key, or an empty one if it is late or makes no sense."""
        try:
            async with asyncio.timeout(min(AUTH_TIMEOUT, client_timeout)):
                return await self.receive()
        except (TimeoutError, InvalidInput):
            return {}

    def post(self, message: bytes | Mapping[str, Any]) -> None:
        self._enqueue(message if isinstance(message, bytes) else json.dumps(message))

    def close(self, code: int = 1000) -> None:
        self._enqueue(_Close(code))

    async def drained(self) -> None:
        """Wait until the client has taken all that was posted. Whoever posts audio must call this."""
        await self._changed.until(lambda: not self._outbox)

    def _enqueue(self, message: str | bytes | _Close) -> None:
        self._outbox.append(message)
        self._changed.notify()

    async def _write(self) -> None:
        while True:
            await self._changed.until(lambda: self._outbox)
            message = self._outbox[0]
            try:
                if isinstance(message, _Close):
                    await self._websocket.close(message.code)
                    raise ClientGone
                await self._websocket.send(
                    {"type": "websocket.send", "bytes" if isinstance(message, bytes) else "text": message}
                )
            except RuntimeError:  # The ASGI server has closed the socket, and the reader has yet to hear of it.
                raise ClientGone from None
            self._outbox.popleft()
            self._changed.notify()
