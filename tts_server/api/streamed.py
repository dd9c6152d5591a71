"""Reply over HTTP with audio as it is made."""

import base64
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from tts_server.api.dialect import SILENCE_FOR_NOTHING, is_nothing_to_say
from tts_server.api.requests import service_of, while_connected
from tts_server.audio.formats import Encoding
from tts_server.errors import InvalidInput
from tts_server.speech.delivery import HTTP_STREAM
from tts_server.speech.options import Options
from tts_server.speech.script import Line, Script
from tts_server.speech.utterance import Utterance
from tts_server.text import Pause

Render = Callable[[Utterance], AsyncGenerator[bytes, None]]


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


async def audio_bytes(utterance: Utterance) -> AsyncGenerator[bytes, None]:
    async for event in utterance:
        if isinstance(event, bytes):
            yield event


def spoken_stream(
    request: Request,
    text: str,
    options: Options,
    encoding: Encoding,
    render: Render = audio_bytes,
    media_type: str | None = None,
) -> Response:
    """The status goes out with the first piece from `render`, so a failure before that is an ordinary error reply."""
    service = service_of(request)
    script = service.whole_script(text, options, HTTP_STREAM)
    utterance = service.perform(_lines_or_silence(script), options, HTTP_STREAM, encoding, request.state.request_id)
    return _SpokenResponse(request, utterance, render, media_type or encoding.format.media_type)


async def _lines_or_silence(script: Script) -> AsyncGenerator[Line, None]:
    try:
        async with aclosing(script.lines()) as lines:
            async for line in lines:
                yield line
    except InvalidInput as error:
        if not is_nothing_to_say(error):
            raise
        yield Pause(SILENCE_FOR_NOTHING)


class _SpokenResponse(Response):
    def __init__(self, request: Request, utterance: Utterance, render: Render, media_type: str) -> None:
        # The second header keeps nginx from holding the audio back.
        super().__init__(media_type=media_type, headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})
        del self.headers["Content-Length"]
        self._request = request
        self._utterance = utterance
        self._render = render

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await while_connected(self._request, self._relay(send))
        await send({"type": "http.response.body"})

    async def _relay(self, send: Send) -> None:
        async with self._utterance, aclosing(self._render(self._utterance)) as pieces:
            first = await anext(pieces, b"")
            await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
            await send({"type": "http.response.body", "body": first, "more_body": True})
            async for piece in pieces:
                await send({"type": "http.response.body", "body": piece, "more_body": True})
