"""Reply over HTTP with audio as it is made."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from tts_server.api.transport.requests import speak, while_connected
from tts_server.audio.formats import Encoding
from tts_server.speech.options import Options
from tts_server.speech.request import HTTP_STREAM
from tts_server.speech.text_input import WholeText
from tts_server.speech.utterance import Utterance

Render = Callable[[Utterance], AsyncGenerator[bytes, None]]


async def audio_bytes(utterance: Utterance) -> AsyncGenerator[bytes, None]:
    async for event in utterance:
        if isinstance(event, bytes):
            yield event


def spoken_stream(
    request: Request,
    text: WholeText,
    options: Options,
    encoding: Encoding,
    render: Render = audio_bytes,
    media_type: str | None = None,
) -> Response:
    """The status goes out with the first piece from `render`, so a failure before that is an ordinary error reply."""
    utterance = speak(request, text, options, HTTP_STREAM, encoding)
    return _SpokenResponse(request, utterance, render, media_type or encoding.format.media_type)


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
