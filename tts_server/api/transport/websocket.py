"""A conversation over a WebSocket, whose client sends JSON objects and may log in with the first."""

import asyncio
import contextlib
import json
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from starlette.websockets import WebSocket

from tts_server.api.errors import ClientGone
from tts_server.api.transport.connection import Connection
from tts_server.api.transport.conversation import AnyTurn, Conversation
from tts_server.api.transport.requests import parse_json_object, service_of, trace_headers_of
from tts_server.errors import InvalidInput

LOGIN_TIMEOUT = 10.0

JsonObject = dict[str, Any]
Frame = bytes | Mapping[str, Any]


class WebSocketConversation(Conversation[JsonObject, Frame, AnyTurn]):
    """A TTSError from a subclass's constructor refuses the handshake."""

    def __init__(self, websocket: WebSocket) -> None:
        state = websocket.state
        super().__init__(_Socket(websocket), service_of(websocket), state.caller, state.request_id)
        self.trace_headers = trace_headers_of(websocket)
        self._websocket = websocket

    @abstractmethod
    def key_in(self, message: JsonObject) -> str:
        """The API key in the first message of a client that sent none in a header. Raises Unauthorized."""

    async def run(self) -> None:
        await self._websocket.accept()
        await super().run()

    async def _receive(self) -> JsonObject:
        if self.caller is not None:
            return await self.connection.receive()
        message: JsonObject = {}
        with contextlib.suppress(TimeoutError, InvalidInput):
            async with asyncio.timeout(min(LOGIN_TIMEOUT, self.service.settings.client_timeout)):
                message = await self.connection.receive()
        self.caller = self.service.keys.authenticate(self.key_in(message))
        return message


class _Socket(Connection[JsonObject, Frame]):
    def __init__(self, websocket: WebSocket) -> None:
        super().__init__()
        self._websocket = websocket

    async def _read(self) -> JsonObject:
        message = await self._websocket.receive()
        if message["type"] == "websocket.disconnect":
            raise ClientGone
        if message.get("text") is None:
            raise InvalidInput("A binary frame makes no sense here. Send JSON in text frames.", code="invalid_json")
        return parse_json_object(message["text"])

    async def _write(self, message: Frame) -> None:
        content = {"bytes": message} if isinstance(message, bytes) else {"text": json.dumps(message)}
        await self._send({"type": "websocket.send", **content})

    async def _close(self, code: int) -> None:
        await self._send({"type": "websocket.close", "code": code, "reason": ""})

    async def _send(self, message: JsonObject) -> None:
        try:
            await self._websocket.send(message)
        except RuntimeError:  # The ASGI server has closed the socket, and the reader has yet to hear of it.
            raise ClientGone from None
