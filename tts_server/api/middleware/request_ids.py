"""A name for each request, in `state.request_id`, the log and the reply's X-Request-Id."""

import logging
import re

from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from tts_server.api.middleware.base import OPENING_MESSAGES, Middleware
from tts_server.speech.request import new_request_id

logger = logging.getLogger(__name__)

MAX_ID_LENGTH = 256
SAFE_REQUEST_ID = re.compile(rf"[ -~]{{1,{MAX_ID_LENGTH}}}")
REPLACED_HEADER = "X-Request-Id-Replaced"
_ADVICE = f"Send an id of at most {MAX_ID_LENGTH} printable ASCII characters."


def request_id_for(scope: Scope) -> str:
    """The caller's own, if it is safe to repeat, or else a new one."""
    return given if SAFE_REQUEST_ID.fullmatch(given := _given_id(scope)) else new_request_id()


def _given_id(scope: Scope) -> str:
    return Headers(scope=scope).get("x-request-id", "")


class RequestIds(Middleware):
    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        given, request_id = _given_id(scope), request_id_for(scope)
        scope["state"] = {**scope.get("state", {}), "request_id": request_id}
        headers = [(b"x-request-id", request_id.encode())]
        if given and given != request_id:
            logger.info("%s: replaces the caller's X-Request-Id. %s", request_id, _ADVICE)
            headers.append((REPLACED_HEADER.lower().encode(), _ADVICE.encode()))

        async def send_with_id(message: Message) -> None:
            if message["type"] in OPENING_MESSAGES:
                message["headers"] = [*(message.get("headers") or []), *headers]
            await send(message)

        await self.app(scope, receive, send_with_id)
