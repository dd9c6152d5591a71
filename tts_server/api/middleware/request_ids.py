"""A name for each request, in `state.request_id`, the log and the reply's X-Request-Id."""

import re

from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from tts_server.api.middleware.base import OPENING_MESSAGES, Middleware
from tts_server.speech.request import new_request_id

SAFE_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)


class RequestIds(Middleware):
    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if SAFE_REQUEST_ID.fullmatch(given) else new_request_id()
        scope["state"] = {**scope.get("state", {}), "request_id": request_id}

        async def send_with_id(message: Message) -> None:
            if message["type"] in OPENING_MESSAGES:
                message["headers"] = [*(message.get("headers") or []), (b"x-request-id", request_id.encode())]
            await send(message)

        await self.app(scope, receive, send_with_id)
