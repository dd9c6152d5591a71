"""Sizes, counts and deadlines on what passes between the server and a client."""

import asyncio
import contextlib
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from tts_server.api.errors import ClientGone, RequestTimeout
from tts_server.api.middleware.base import Middleware, route_path
from tts_server.errors import InvalidInput, TooLarge
from tts_server.jobs import MAX_JOB_LENGTH
from tts_server.speech.service import Service
from tts_server.utils.aio import Deadline

DOCUMENT_PATHS = ("/v1/jobs", "/v1/jobs/preview")
# JSON may write a character as a surrogate pair, \uXXXX\uXXXX.
BYTES_PER_CHARACTER = 12
MAX_QUERY_FIELDS = 256
ROOM_FOR_OPTIONS = 2**16
# A quarter of what a dial-up modem sends.
MIN_BYTES_PER_SECOND = 1_000


def bytes_for_text(characters: int) -> int:
    """The largest body or message that a text of this length needs."""
    return characters * BYTES_PER_CHARACTER + ROOM_FOR_OPTIONS


def check_body_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"The request is larger than the limit of {limit} bytes. Send less text at a time.")


@dataclass
class SendDeadline(Middleware):
    """Makes `send` raise ClientGone if the client has left or stopped reading, and ends such a request quietly."""

    timeout: float

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            try:
                with deadline:
                    await send(message)
            except OSError:  # A TimeoutError is one too.
                raise ClientGone from None

        with contextlib.closing(Deadline(self.timeout)) as deadline, contextlib.suppress(ClientGone, ClientDisconnect):
            await self.app(scope, receive, send_in_time)


@dataclass
class RequestLimits(Middleware):
    """Bounds a query, the size of a body and the wait for it.

    A body may fall `client_timeout` behind the slowest rate. Bytes that came early earn it no more than that.
    """

    service: Service

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["query_string"].count(b"&") >= MAX_QUERY_FIELDS:
            raise InvalidInput(f"The query has more than {MAX_QUERY_FIELDS} fields. Send only the options.")
        if scope["type"] == "websocket":
            self.service.check_ready()
        else:
            receive = self._limit_body(scope, receive)
        await self.app(scope, receive, send)

    def _limit_body(self, scope: Scope, receive: Receive) -> Receive:
        settings = self.service.settings
        limit = bytes_for_text(MAX_JOB_LENGTH if route_path(scope) in DOCUMENT_PATHS else settings.max_text_length)
        declared = Headers(scope=scope).get("content-length", "")
        check_body_size(int(declared) if declared.isdecimal() else 0, limit)
        size, arriving, timeout = 0, True, settings.client_timeout
        time_left, now = timeout, asyncio.get_running_loop().time

        async def limited() -> Message:
            nonlocal size, arriving, time_left
            if not arriving:
                return await receive()
            began_at = now()
            try:
                async with asyncio.timeout(time_left):
                    message = await receive()
            except TimeoutError:
                raise RequestTimeout(
                    f"The request's body stopped arriving, or fell {timeout:g} s behind the slowest rate allowed, "
                    f"{MIN_BYTES_PER_SECOND:,} bytes a second. Send it again, all at once."
                ) from None
            arriving = message.get("more_body", False)
            length = len(message.get("body", b""))
            size += length
            time_left = min(timeout, time_left - (now() - began_at) + length / MIN_BYTES_PER_SECOND)
            check_body_size(size, limit)
            return message

        return limited
