"""The replica's end of the link: it makes Ray's `send` and `receive` behave like those of a real connection."""

import asyncio
import contextlib
from collections import deque

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from tts_server.api.app import create_app
from tts_server.api.dialects.openai import is_background
from tts_server.api.errors import error_response
from tts_server.api.middleware import bytes_for_text
from tts_server.cluster.link import MAY_PASS, PASSED, RECEIPT, TAKEN, FlowWindow, disconnect, is_disconnect
from tts_server.engines.base import ServiceState
from tts_server.errors import InvalidSettings
from tts_server.speech.service import Service
from tts_server.utils.aio import Notifier

_NO_MIDDLEWARE = InvalidSettings(
    "Ray's proxy is not set up for tts-server, and would buffer audio without limit. Start Serve again with "
    "RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH=tts_server.cluster.proxy_middleware, as deploy/ray/serve.yaml does."
)


class Relay:
    """The ASGI application of one replica."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._app = create_app(service)
        self._sockets: set[_RelayedRequest] = set()
        self._background: set[_RelayedRequest] = set()

    @property
    def has_room(self) -> bool:
        """Whether one more utterance would be spoken at once, and slow no other."""
        load = self._service.load
        return load.listeners + load.files + load.waiting < load.real_time_limit and not self._is_full(socket=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif MAY_PASS not in scope:
            await error_response(_NO_MIDDLEWARE)(scope, receive, send)
        elif scope[MAY_PASS] and self._passes_on(scope):
            await send({"type": PASSED})
            await Response(status_code=503)(scope, receive, send)  # Ray needs a reply, though no client sees it.
        else:
            await self._serve(_RelayedRequest(scope, receive, send))

    def _passes_on(self, scope: Scope) -> bool:
        """Whether another replica should have this request. So /ready answers for the cluster, not for one replica."""
        if (socket := scope["type"] == "websocket") or scope["method"] == "POST":
            return self._is_full(socket=socket) or (is_background(Headers(scope=scope)) and not self._has_free_slot())
        return self._service.state is not ServiceState.READY

    def _has_free_slot(self) -> bool:
        """A book's requests come in a burst, and ask for their slots only once their bodies have been read."""
        load = self._service.load
        return load.listeners + max(load.files + load.waiting, len(self._background)) < load.max_streams

    def _is_full(self, *, socket: bool) -> bool:
        """Whether it is full for a live stream. Files do not count as load, since they give way to one."""
        load = self._service.load
        return (
            self._service.state is not ServiceState.READY
            or load.listeners >= load.real_time_limit
            or (socket and len(self._sockets) >= self._service.settings.max_sockets)
        )

    async def _serve(self, connection: "_RelayedRequest") -> None:
        settings = self._service.settings
        if connection.scope["type"] == "websocket":
            self._sockets.add(connection)
        elif is_background(Headers(scope=connection.scope)):
            self._background.add(connection)
        listening = asyncio.create_task(connection.listen())
        try:
            await connection.take(settings.client_timeout, bytes_for_text(settings.max_text_length))
            await self._app(connection.scope, connection.receive, connection.send)
        finally:
            listening.cancel()
            self._sockets.discard(connection)
            self._background.discard(connection)


class _RelayedRequest:
    """One request or socket, as the replica's application sees it."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope = scope
        self._receive = receive
        self._send = send
        self._window = FlowWindow()
        self._inbox: deque[Message] = deque()
        self._changed = Notifier()

    async def take(self, client_timeout: float, max_message_size: int) -> None:
        await self._send({"type": TAKEN, "client_timeout": client_timeout, "max_message_size": max_message_size})

    async def listen(self) -> None:
        """Read from Ray all the time, since receipts must get through while the application is not reading."""
        with contextlib.suppress(Exception):  # Ray raises errors of its own when the proxy has died.
            while not is_disconnect(message := await self._receive()):
                if message["type"] == RECEIPT:
                    self._window.confirm(message)
                else:
                    self._inbox.append(message)
                    self._changed.notify()
        self._window.close()
        self._changed.notify()

    async def receive(self) -> Message:
        await self._changed.until(lambda: self._inbox or self._window.closed)
        if self._window.closed:
            return disconnect(self.scope)
        message = self._inbox.popleft()
        if receipt := self._window.handed_on(message):
            await self._send(receipt)
        return message

    async def send(self, message: Message) -> None:
        await self._window.wait_for_room()
        if self._window.closed:
            raise ConnectionResetError
        self._window.sent(message)
        await self._send(message)
