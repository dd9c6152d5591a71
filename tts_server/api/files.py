"""Reply with a finished audio file."""

import tempfile
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.types import Receive, Scope, Send

from tts_server.api.requests import service_of, while_connected
from tts_server.audio.atomic import cannot_write
from tts_server.audio.formats import Encoding
from tts_server.speech.delivery import HTTP_FILE
from tts_server.speech.options import Options
from tts_server.speech.saving import save


async def spoken_file(request: Request, text: str, options: Options, encoding: Encoding) -> FileResponse:
    """The audio goes through a temporary file, so that a long text costs no memory."""
    utterance = service_of(request).speak(text, options, HTTP_FILE, request_id=request.state.request_id)
    try:
        folder = tempfile.TemporaryDirectory(prefix="tts-server-")
    except OSError as error:
        raise cannot_write(Path("a temporary file"), error) from error
    path = Path(folder.name, "speech")
    try:
        await while_connected(request, save(utterance, path, encoding))
    except BaseException:
        folder.cleanup()
        raise
    response = _TemporaryFileResponse(path, media_type=encoding.format.media_type)
    response.headers["X-Finish-Reason"] = str(utterance.reason)
    response.folder = folder
    return response


class _TemporaryFileResponse(FileResponse):
    folder: tempfile.TemporaryDirectory[str]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self.folder:
            await super().__call__(scope, receive, send)
