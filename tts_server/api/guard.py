"""What every request passes before a route sees it or its body is read.

It is plain ASGI, because Starlette's BaseHTTPMiddleware hides a client's leaving from the route.
"""

import contextlib
import logging
import re
from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tts_server.api.access import authenticate, check_origin, presented_key
from tts_server.api.errors import ClientGone
from tts_server.api.limits import bytes_for_text, check_body_size, limit_body, limit_wait
from tts_server.errors import NotReady, Overloaded, TTSError
from tts_server.jobs import MAX_JOB_LENGTH
from tts_server.speech.service import Service, new_request_id

logger = logging.getLogger(__name__)

# Probes, the page and lists. Open WebUI asks for voices and models without its key.
OPEN_PATHS = re.compile(
    r"/(health|ready|metrics|openapi\.json|web/.*|v[12]/voices|v1/models|v1/audio/(voices|models))?"
)
JOBS_PATH = "/v1/jobs"
SAFE_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_OPENING_MESSAGES = {"http.response.start", "websocket.accept", "websocket.http.response.start"}


def route_path(scope: Scope) -> str:
    return str(scope["path"]).removeprefix(scope.get("root_path", "").rstrip("/"))


class Guard:
    """Gives routes `state.request_id`, and `state.owner`, which is None on a socket that has yet to send its key."""

    def __init__(self, app: ASGIApp, service: Service, refuse: Callable[[Scope, TTSError], Response]) -> None:
        self._app = app
        self._service = service
        self._settings = service.settings
        self._refuse = refuse
        self._sockets = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        given_id = headers.get("x-request-id", "")
        request_id = given_id if SAFE_REQUEST_ID.fullmatch(given_id) else new_request_id()
        scope["state"] = {**scope.get("state", {}), "request_id": request_id, "owner": None}
        send = limit_wait(send, self._settings.client_timeout)
        opened = False

        async def send_with_id(message: Message) -> None:
            nonlocal opened
            if message["type"] in _OPENING_MESSAGES:
                opened = True
                message["headers"] = [*(message.get("headers") or []), (b"x-request-id", request_id.encode())]
            await send(message)

        with contextlib.suppress(ClientGone, ClientDisconnect):
            try:
                check_origin(self._settings, headers)
                handle = self._handle_socket if scope["type"] == "websocket" else self._handle_request
                await handle(scope, headers, receive, send_with_id)
            except TTSError as error:
                if not isinstance(error, NotReady):  # Probes would fill the log while the model loads.
                    logger.info("%s: %s", request_id, error.code)
                # Once a reply has begun, ending without its last chunk is the only way to say that it failed.
                if not opened:
                    await self._turn_away(scope, error, receive, send_with_id)

    async def _handle_request(self, scope: Scope, headers: Headers, receive: Receive, send: Send) -> None:
        path = route_path(scope)
        if not OPEN_PATHS.fullmatch(path):
            scope["state"]["owner"] = authenticate(self._settings, presented_key(headers))
        limit = bytes_for_text(MAX_JOB_LENGTH if path == JOBS_PATH else self._settings.max_text_length)
        declared = headers.get("content-length", "")
        check_body_size(int(declared) if declared.isdecimal() else 0, limit)
        await self._app(scope, limit_body(receive, limit, self._settings.client_timeout), send)

    async def _handle_socket(self, scope: Scope, headers: Headers, receive: Receive, send: Send) -> None:
        key = presented_key(headers)
        if key or not self._settings.api_keys:
            scope["state"]["owner"] = authenticate(self._settings, key)
        self._service.check_ready()
        if self._sockets >= self._settings.max_sockets:
            raise Overloaded(f"All {self._sockets} sockets are in use. Try again shortly.", code="too_many_sockets")
        self._sockets += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._sockets -= 1

    async def _turn_away(self, scope: Scope, error: TTSError, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket" and "websocket.http.response" not in scope.get("extensions", {}):
            await send({"type": "websocket.close", "code": 1013 if error.retry_after else 1008})
        else:
            await self._refuse(scope, error)(scope, receive, send)
