"""The two kinds of HTTP reply with audio: a stream that is sent as it is made, and a finished file."""

import base64
import json
import os
import tempfile
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import ExitStack, aclosing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from starlette.requests import Request
from starlette.responses import FileResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from tts_server.api.transport.format_fields import check_format_fields
from tts_server.api.transport.requests import speak, while_connected
from tts_server.audio.formats import FORMATS, PLAIN_PCM, Encoding
from tts_server.books.saving import save
from tts_server.errors import StorageError
from tts_server.speech.options import Options
from tts_server.speech.request import HTTP_FILE, HTTP_STREAM, Delivery
from tts_server.speech.text_input import WholeText
from tts_server.speech.utterance import Utterance
from tts_server.utils.scratch import own_folder

AUDIO_REPLY: dict[str, Any] = {
    "description": "Audio",
    "content": {each.media_type: {} for name, each in FORMATS.items() if name != "epub"},
}
"""An audio reply, as the OpenAPI schema describes it."""
BOOK_REPLY: dict[str, Any] = {"description": "A book", "content": {each.media_type: {} for each in FORMATS.values()}}
# Blocks of base64 can be joined if each encodes a multiple of three bytes.
BASE64_BLOCK_SIZE = 3 * 2**16
# Chat programs send a reply piece by piece, and one such as "---" must not stop the reading.
_VENDOR_FILE = replace(HTTP_FILE, silence_for_nothing=True)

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
    """A reply that streams the speech, in the pieces that `render` makes of it.

    The status goes out with the first piece, so a failure before that is an ordinary error reply.
    """
    _check_format(request, encoding)
    utterance = speak(request, text, options, HTTP_STREAM, encoding)
    return _SpokenStream(request, utterance, render, media_type or encoding.format.media_type)


class _SpokenStream(Response):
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


class TemporaryFileResponse(FileResponse):
    """A reply with an audio file, whose temporary folder is removed once it has been sent."""

    def __init__(
        self,
        folder: tempfile.TemporaryDirectory[str],
        path: Path,
        encoding: Encoding,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(path, headers=headers, media_type=encoding.format.media_type)
        self._folder = folder

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._folder:
            await super().__call__(scope, receive, send)


class SpokenFile(TemporaryFileResponse):
    """A reply with an utterance's finished file."""

    def __init__(
        self, folder: tempfile.TemporaryDirectory[str], path: Path, utterance: Utterance, encoding: Encoding
    ) -> None:
        self._outcome_headers = outcome_headers(str(utterance.reason), utterance.output.timeline.doubtful)
        super().__init__(folder, path, encoding, self._outcome_headers)
        self.utterance = utterance

    def as_json(self, audio_field: str, other_fields: Callable[[], Mapping[str, object]]) -> Response:
        """The reply as an object with the audio in base64. `other_fields` runs off the event loop."""
        with self._folder:  # The file stays readable after its folder has gone.
            audio = Path(self.path).open("rb")  # noqa: SIM115
        pieces = _json_pieces(audio, audio_field, other_fields)
        return StreamingResponse(pieces, headers=self._outcome_headers, media_type="application/json")


async def spoken_file(
    request: Request, text: WholeText, options: Options, encoding: Encoding, delivery: Delivery = _VENDOR_FILE
) -> SpokenFile:
    """A reply with the finished speech. It goes through a temporary file, so that a long text costs no memory."""
    _check_format(request, encoding)
    utterance = speak(request, text, options, delivery, PLAIN_PCM)
    with reply_folder() as folder:
        path = Path(folder.name, "speech")
        await while_connected(request, save(utterance, path, encoding))
    return SpokenFile(folder, path, utterance, encoding)


@contextmanager
def reply_folder() -> Iterator[tempfile.TemporaryDirectory[str]]:
    """A folder for a reply's file. It is removed if the block fails, and a failure to write names no path."""
    try:
        with ExitStack() as on_failure:
            folder = tempfile.TemporaryDirectory(dir=own_folder())
            on_failure.callback(folder.cleanup)
            yield folder
            on_failure.pop_all()
    except OSError as error:
        raise _storage_error(error) from error
    except StorageError as error:
        raise _storage_error(error.__cause__) from error


def outcome_headers(reason: str, doubtful_segments: int) -> dict[str, str]:
    return {"X-Finish-Reason": reason, "X-Doubtful-Segments": str(doubtful_segments)}


def _check_format(request: Request, encoding: Encoding) -> None:
    encoding.check_is_audio()
    check_format_fields(encoding, request.query_params, getattr(request.state, "body_fields", {}))


def _json_pieces(audio: BinaryIO, name: str, other_fields: Callable[[], Mapping[str, object]]) -> Iterator[bytes]:
    with audio:
        yield f'{{"{name}": "'.encode()
        while piece := audio.read(BASE64_BLOCK_SIZE):
            yield base64.b64encode(piece)
    yield f'", {json.dumps(other_fields()).removeprefix("{")}'.encode()


def _storage_error(cause: BaseException | None) -> StorageError:
    """An error that shows the client no path. Python's "no usable directory" would list some."""
    number = getattr(cause, "errno", None)
    return StorageError(
        f"The server cannot write its temporary file: {os.strerror(number) if number else 'the write failed'}. "
        "Its disk may be full. Ask for a stream, which needs no file, or try again later."
    )
