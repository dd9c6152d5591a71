"""Turn a TTSError from anything further in into a reply."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from tts_server.api.errors import POLICY_VIOLATION, TRY_AGAIN_LATER
from tts_server.api.middleware.base import OPENING_MESSAGES, Middleware
from tts_server.errors import NotReady, TTSError

logger = logging.getLogger(__name__)


@dataclass
class Refusals(Middleware):
    reply: Callable[[Scope, TTSError], Response]

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        opened = False

        async def send_and_note(message: Message) -> None:
            nonlocal opened
            opened = opened or message["type"] in OPENING_MESSAGES
            await send(message)

        try:
            await self.app(scope, receive, send_and_note)
        except TTSError as error:
            if not isinstance(error, NotReady):  # Probes would fill the log while the model loads.
                logger.info("%s: %s", scope["state"]["request_id"], error.code)
            if opened:  # Ending without the last chunk is now the only way to say that it failed.
                return
            if scope["type"] == "websocket" and "websocket.http.response" not in scope.get("extensions", {}):
                await send(
                    {"type": "websocket.close", "code": TRY_AGAIN_LATER if error.retry_after else POLICY_VIOLATION}
                )
            else:
                await self.reply(scope, error)(scope, receive, send)
