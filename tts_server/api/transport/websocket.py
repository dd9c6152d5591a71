"""Conversations over a WebSocket, whose clients send JSON objects, and the sharing of sockets among keys."""

import asyncio
import contextlib
import json
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from starlette.websockets import WebSocket

from tts_server.api.errors import ClientGone, TooManySockets
from tts_server.api.middleware import key_subprotocol
from tts_server.api.refusals import route_of
from tts_server.api.transport.conversation import AnyTurn, Conversation, DuplexConnection
from tts_server.api.transport.requests import parse_json_object, service_of, trace_headers_of
from tts_server.auth import Caller
from tts_server.errors import InvalidInput, Unauthorized

LOGIN_TIMEOUT = 10.0
MIN_PENDING_LOGINS = 16

JsonObject = dict[str, Any]
SocketFrame = bytes | Mapping[str, Any]


class WebSocketConversation(Conversation[JsonObject, SocketFrame, AnyTurn]):
    """A conversation over a WebSocket, whose client may log in with its first message.

    A TTSError from a subclass's constructor refuses the handshake.
    """

    def __init__(self, websocket: WebSocket) -> None:
        state, route = websocket.state, route_of(websocket.scope)
        super().__init__(_WebSocketConnection(websocket), service_of(websocket), state.caller, state.request_id, route)
        self.trace_headers = trace_headers_of(websocket)
        self._websocket = websocket
        self._shares: SocketShares = websocket.app.state.sockets

    @abstractmethod
    def key_in(self, message: JsonObject) -> str:
        """The API key in the first message of a client that sent none in a header. Raises Unauthorized."""

    async def run(self) -> None:
        try:
            if self.caller is None:
                self._shares.enter_pending(self)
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
        # This ends the ConnectionLimiter's deadline. A cluster's replica has no limiter.
        if keep_connection := getattr(self._websocket.state, "keep_connection", None):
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
    """A conversation in a protocol that has no message to log in with. A handshake without a key is refused."""

    def __init__(self, websocket: WebSocket) -> None:
        super().__init__(websocket)
        self.caller = self.caller or self.service.keys.authenticate(None)

    def key_in(self, message: JsonObject) -> str:
        raise Unauthorized("This server needs an API key. Send it in a header.")


_OpenSocket = WebSocketConversation[Any]


class SocketShares:
    """The open WebSockets of each key, limited so that no caller keeps out another.

    One key may have every socket until another key wants some. Sockets that have not logged in are counted apart.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._pending_logins: dict[_OpenSocket, None] = {}
        self._identities: dict[_OpenSocket, str] = {}
        self._held: dict[str, dict[_OpenSocket, None]] = {}

    def enter_pending(self, socket: _OpenSocket) -> None:
        if len(self._pending_logins) >= max(self.limit, MIN_PENDING_LOGINS):
            self._evict(next(iter(self._pending_logins)), "Too many sockets have not logged in. Send the key at once.")
        self._pending_logins[socket] = None

    def enter(self, socket: _OpenSocket, identity: str) -> None:
        """Count a socket that has logged in. Raises TooManySockets if all are in use and this key has its share."""
        self.leave(socket)
        if len(self._identities) >= self.limit:
            largest_share = max(self._held.values(), key=len)
            if len(largest_share) <= len(self._held.get(identity, ())) + 1:
                raise TooManySockets(f"All {self.limit} sockets are in use. Try again shortly.")
            idle = (each for each in largest_share if not each.turns)
            message = "All sockets are in use, and this key had more than its share. Keep fewer open."
            self._evict(next(idle, next(reversed(largest_share))), message)
        self._identities[socket] = identity
        self._held.setdefault(identity, {})[socket] = None

    def leave(self, socket: _OpenSocket) -> None:
        self._pending_logins.pop(socket, None)
        if (identity := self._identities.pop(socket, None)) is not None:
            del self._held[identity][socket]
            if not self._held[identity]:
                del self._held[identity]

    def _evict(self, socket: _OpenSocket, message: str) -> None:
        self.leave(socket)
        socket.hang_up(TooManySockets(message))


class _WebSocketConnection(DuplexConnection[JsonObject, SocketFrame]):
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

    async def _write(self, message: SocketFrame) -> None:
        content = {"bytes": message} if isinstance(message, bytes) else {"text": json.dumps(message)}
        await self._send({"type": "websocket.send", **content})

    async def _close(self, code: int) -> None:
        await self._send({"type": "websocket.close", "code": code, "reason": ""})

    async def _send(self, message: JsonObject) -> None:
        try:
            await self._websocket.send(message)
        except RuntimeError:  # The ASGI server has closed the socket, and the reader has yet to hear of it.
            raise ClientGone from None
