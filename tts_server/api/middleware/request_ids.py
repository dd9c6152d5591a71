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


class RequestIds(Middleware):
    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if SAFE_REQUEST_ID.fullmatch(given) else new_request_id()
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
