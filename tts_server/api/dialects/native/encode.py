"""`POST /v1/encode`, which makes a file of speech that a client has already been sent."""

import contextlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from tts_server.api.errors import documented
from tts_server.api.transport.replies import AUDIO_REPLY, TemporaryFileResponse, reply_folder
from tts_server.api.transport.requests import service_of, while_connected
from tts_server.audio.formats import FormatName
from tts_server.audio.pcm import BYTES_PER_SAMPLE, SAMPLE_RATE
from tts_server.books.builder import background_work
from tts_server.errors import InvalidInput
from tts_server.export import BookWriter
from tts_server.export.pieces import AudioPiece
from tts_server.jobs.uploads import UploadLimiter
from tts_server.speech.options import Options, parse
from tts_server.utils.work import WorkerThread

router = APIRouter()

_PIECE_BYTES = 10 * SAMPLE_RATE * BYTES_PER_SAMPLE
_FILE_SIGNATURES = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"ID3\x03", b"ID3\x04")
_PCM = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.post(
    "/v1/encode",
    response_class=Response,
    openapi_extra={"requestBody": {"required": True, "content": _PCM}},
    responses={200: AUDIO_REPLY, **documented(400, 401, 403, 408, 413, 429, 507)},
)
async def encode_audio(
    request: Request,
    format: FormatName = "wav",
    sample_rate: Annotated[int | None, Query(description="That of the file.")] = None,
    bitrate: Annotated[int | None, Query(description="In kbit/s.")] = None,
) -> Response:
    """A finished file of the body, which is mono 16-bit PCM at 24 kHz, as /v1/stream sends it. Speaks nothing."""
    encoding = parse(Options, {"format": format, "sample_rate": sample_rate, "bitrate": bitrate}).encoding()
    encoding.check_is_audio()
    uploads: UploadLimiter = request.app.state.audio_uploads
    work = background_work(service_of(request))
    with reply_folder() as folder, contextlib.closing(WorkerThread("encode", work)) as thread:
        source, result = Path(folder.name, "pcm"), Path(folder.name, "speech")
        async with uploads.received(request.state.caller.identity, partial(_receive, request, source)):
            write = BookWriter(encoding, work=work).write
            await while_connected(request, thread.run(lambda: write(result, _pieces_of(source))))
    return TemporaryFileResponse(folder, result, encoding)


async def _receive(request: Request, path: Path, count: Callable[[int], None]) -> None:
    with path.open("wb") as file:
        async for data in request.stream():
            count(len(data))
            await run_in_threadpool(file.write, data)


def _pieces_of(path: Path) -> list[AudioPiece]:
    def read(start: int) -> bytes:
        with path.open("rb") as file:
            file.seek(start)
            return file.read(_PIECE_BYTES)

    size = path.stat().st_size
    if not size or size % BYTES_PER_SAMPLE or read(0).startswith(_FILE_SIGNATURES):
        raise InvalidInput("The body is not plain samples. Send mono 16-bit PCM at 24 kHz, without a header.")
    return [
        AudioPiece(min(_PIECE_BYTES, size - start) // BYTES_PER_SAMPLE, f"at {start}", partial(read, start))
        for start in range(0, size, _PIECE_BYTES)
    ]
