"""A conversation over a WebSocket, whose client sends JSON objects and may log in with the first."""

import asyncio
import contextlib
import json
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from starlette.websockets import WebSocket

from tts_server.api.errors import ClientGone
from tts_server.api.middleware.auth import key_subprotocol
from tts_server.api.transport.connection import Connection
from tts_server.api.transport.conversation import AnyTurn, Conversation
from tts_server.api.transport.json_input import parse_json_object
from tts_server.api.transport.requests import service_of, trace_headers_of
from tts_server.api.transport.socket_shares import SocketShares
from tts_server.auth import Caller
from tts_server.errors import InvalidInput, Unauthorized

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
        self._shares: SocketShares = websocket.app.state.sockets

    @abstractmethod
    def key_in(self, message: JsonObject) -> str:
        """The API key in the first message of a client that sent none in a header. Raises Unauthorized."""

    async def run(self) -> None:
        try:
            if self.caller is None:
                self._shares.enter_stranger(self)
            else:
                self._admit(self.caller)
            scheme, _ = key_subprotocol(self._websocket.headers)
            await self._websocket.accept(subprotocol=scheme)
            await super().run()
        finally:
            self._shares.leave(self)

    def _admit(self, caller: Caller) -> None:
        self._shares.enter(self, caller.identity)
        self.caller = caller
        if keep_connection := getattr(self._websocket.state, "keep_connection", None):  # A cluster has no gate.
            keep_connection()

    async def _receive(self) -> JsonObject:
        if self.caller is not None:
            return await self.connection.receive()
        message: JsonObject = {}
        with contextlib.suppress(TimeoutError, InvalidInput):
            async with asyncio.timeout(min(LOGIN_TIMEOUT, self.service.settings.client_timeout)):
                message = await self.connection.receive()
        if self.connection.close_code is None:
            self._admit(self.service.keys.authenticate(self.key_in(message)))
        return message


class KeyedConversation(WebSocketConversation[AnyTurn]):
    """For a protocol that has no message to log in with: a handshake without a key is refused."""

    def __init__(self, websocket: WebSocket) -> None:
        super().__init__(websocket)
        self.caller = self.caller or self.service.keys.authenticate(None)

    def key_in(self, message: JsonObject) -> str:
        raise Unauthorized("This server needs an API key. Send it in a header.")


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
