"""Sizes and deadlines on what passes between the server and a client."""

import asyncio

from starlette.types import Message, Receive, Send

from tts_server.api.errors import ClientGone, RequestTimeout
from tts_server.errors import TooLarge

# JSON may write a character as \uXXXX.
BYTES_PER_CHARACTER = 6
ROOM_FOR_OPTIONS = 2**16


def bytes_for_text(characters: int) -> int:
    """The largest body or message that a text of this length needs."""
    return characters * BYTES_PER_CHARACTER + ROOM_FOR_OPTIONS


def check_body_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"The request is larger than the limit of {limit} bytes. Send less text at a time.")


def limit_body(receive: Receive, limit: int, timeout: float) -> Receive:
    size = 0
    arriving = True

    async def limited() -> Message:
        nonlocal size, arriving
        if not arriving:
            return await receive()
        try:
            async with asyncio.timeout(timeout):
                message = await receive()
        except TimeoutError:
            raise RequestTimeout(f"The request's body stopped arriving for {timeout:g} s. Send it again.") from None
        arriving = message.get("more_body", False)
        size += len(message.get("body", b""))
        check_body_size(size, limit)
        return message

    return limited


def limit_wait(send: Send, timeout: float) -> Send:
    """A `send` that raises ClientGone if the client has left, or has not read for `timeout` seconds."""

    async def limited(message: Message) -> None:
        try:
            async with asyncio.timeout(timeout):
                await send(message)
        except OSError:  # A TimeoutError is one too.
            raise ClientGone from None

    return limited
