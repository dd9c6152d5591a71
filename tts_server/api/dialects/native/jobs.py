"""The routes of long documents."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from pydantic import BaseModel, Field
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse
from starlette.types import Message, Receive, Scope, Send

from tts_server.alignment.captions import CaptionFormat
from tts_server.alignment.timing import segment_in_json
from tts_server.api.dialects.native.rest import AUDIO_REPLY, SpeechRequest
from tts_server.api.errors import ErrorDetail, documented
from tts_server.api.transport.file_reply import outcome_headers
from tts_server.api.transport.json_input import parse_json_object
from tts_server.api.transport.requests import service_of
from tts_server.errors import Conflict, InvalidInput
from tts_server.jobs import Job, Jobs, Status
from tts_server.jobs.arrivals import Arrivals
from tts_server.jobs.threads import storage_failed
from tts_server.jobs.uploads import decode_upload
from tts_server.jobs.wholeness import results_lost
from tts_server.pcm import SAMPLE_RATE
from tts_server.speech.options import Options, parse

router = APIRouter(prefix="/v1/jobs", responses=documented(401, 403, 409, 413, 503, 507))

UNNAMED = "upload"
CAPTION_TYPES = {"srt": "application/x-subrip", "vtt": "text/vtt"}
# Also with the quotes that a shell may have eaten or left, so that broken JSON is refused and not read aloud.
_LOOKS_LIKE_JSON = re.compile(rb"""\s*'?\{\s*(["'}]|text\s*:)""")
_BYTE_ORDER_MARKS_AND_PADDING = b"\xef\xbb\xbf\xff\xfe\x00"

_OPTIONS = Options.model_json_schema()["properties"]
_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _FILE, **_OPTIONS}, "required": ["file"]}
_SUBMISSION = {
    "parameters": [{"name": name, "in": "query", "schema": schema} for name, schema in _OPTIONS.items()],
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {"schema": SpeechRequest.model_json_schema()},
            "text/plain": {"schema": {"type": "string"}},
            "multipart/form-data": {"schema": _FORM},
        },
    },
}
_RANGES: dict[int | str, dict[str, Any]] = {
    206: {"description": "The bytes that the Range header asked for"},
    416: {"description": "The range lies beyond the end of the file"},
}


class TruncatedSegment(BaseModel):
    text: str
    text_start: int
    text_end: int
    start_ms: int
    end_ms: int


class DoubtfulSegment(TruncatedSegment):
    takes: int
    doubt: str


class JobReply(BaseModel):
    id: str
    status: Status
    progress: float = Field(ge=0, le=1)
    audio_ms: int = Field(description="The length of the audio so far.")
    created_at: int = Field(description="Unix time.")
    expires_at: int | None = Field(description="Unix time, once the job has ended.")
    truncated_count: int
    truncated: list[TruncatedSegment] = Field(description="The first 1000 segments that the model did not finish.")
    doubtful_count: int
    doubtful: list[DoubtfulSegment] = Field(description="The first 1000 segments that still looked wrong in the end.")
    error: ErrorDetail | None


@asynccontextmanager
async def running_jobs(app: FastAPI) -> AsyncIterator[None]:
    """Without this, the app refuses every job route."""
    app.state.jobs = Jobs(app.state.service)
    app.state.arrivals = Arrivals(app.state.service.settings.queue_timeout)
    async with app.state.jobs.running():
        yield


async def _jobs_of(request: Request) -> Jobs:
    jobs: Jobs | None = getattr(request.app.state, "jobs", None)
    if jobs is None:
        message = "Jobs need a single server, and a cluster does not run them. Send them to a `tts-server serve`."
        raise Conflict(message, code="jobs_need_single_server")
    return jobs


ServerJobs = Annotated[Jobs, Depends(_jobs_of)]


@router.post("", status_code=202, openapi_extra=_SUBMISSION, responses=documented(400, 408, 429))
async def create_job(request: Request, response: Response, jobs: ServerJobs) -> JobReply:
    """Queue up to 2 million characters: JSON, a file as the body, or a form with the field `file`."""
    service_of(request).check_ready()
    caller = request.state.caller
    async with request.app.state.arrivals.received(caller.identity, partial(_receive_counted, request)) as read:
        job = await jobs.submit(caller, read)
    response.headers["Location"] = f"{request.url.path}/{job.id}"
    return _reply(job)


@router.get("/{id}", responses=documented(400, 404))
async def get_job(request: Request, id: str, jobs: ServerJobs) -> JobReply:
    """A job's status and progress."""
    return _reply(await jobs.get(request.state.caller, id))


@router.delete("/{id}", status_code=204, responses=documented(400, 404))
async def delete_job(request: Request, id: str, jobs: ServerJobs) -> None:
    """Stop a job if it is running, and remove all of it."""
    await jobs.delete(request.state.caller, id)


@router.post("/{id}/cancel", responses=documented(400, 404))
async def cancel_job(request: Request, id: str, jobs: ServerJobs) -> JobReply:
    """Stop a job and drop its audio. It stays visible as cancelled until it expires."""
    return _reply(await jobs.cancel(request.state.caller, id))


@router.head("/{id}/audio", include_in_schema=False)
@router.get("/{id}/audio", response_class=Response, responses={200: AUDIO_REPLY, **_RANGES, **documented(400, 404)})
async def get_job_audio(request: Request, id: str, jobs: ServerJobs) -> Response:
    """The audio of a job that is done. Takes range requests, and X-Finish-Reason says complete or truncated."""
    job, path = await jobs.result(request.state.caller, id)
    format = job.options.encoding().format
    headers = outcome_headers("truncated" if job.truncated.count else "complete", job.doubtful.count)
    return _Result(path, headers=headers, media_type=format.media_type, filename=job.id + format.extensions[0])


@router.get(
    "/{id}/captions",
    response_class=Response,
    responses={200: {"content": {kind: {} for kind in CAPTION_TYPES.values()}}, **_RANGES, **documented(400, 404)},
)
async def get_job_captions(request: Request, id: str, jobs: ServerJobs, format: CaptionFormat = "srt") -> Response:
    """The captions of a job that is done, as SRT or WebVTT."""
    job, path = await jobs.result(request.state.caller, id, format)
    media_type = f"{CAPTION_TYPES[format]}; charset=utf-8"
    return _Result(path, media_type=media_type, filename=f"{job.id}.{format}")


@router.get(
    "/{id}/words",
    response_class=Response,
    responses={200: {"content": {"application/json": {}}}, **_RANGES, **documented(400, 404)},
)
async def get_job_words(request: Request, id: str, jobs: ServerJobs) -> Response:
    """The time of each word, for a job that is done and was sent with `timestamps`."""
    _, path = await jobs.result(request.state.caller, id, "words")
    return _Result(path, media_type="application/json")


class _Result(FileResponse):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        except (RuntimeError, OSError) as error:  # Starlette reports a missing file as a RuntimeError.
            raise results_lost() from error


async def _receive_counted(request: Request, count: Callable[[int], None]) -> Callable[[], tuple[str, Options]]:
    async def receive() -> Message:
        message = await request.receive()
        count(len(message.get("body", b"")))
        return message

    return await _receive(Request(request.scope, receive))


async def _receive(request: Request) -> Callable[[], tuple[str, Options]]:
    """Read the body, and leave the slow part, making a text of it, to the caller's thread."""
    options = parse(Options, dict(request.query_params), from_strings=True)
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "multipart/form-data":
        data, name, fields = await _read_form(request)
        options = parse(Options, {**request.query_params, **fields}, from_strings=True)
        return lambda: (decode_upload(data, name), options)
    # `curl -d` and `curl --data-binary` call anything a form, so the body itself has to say what it is.
    body = await request.body()
    if kind.endswith("json") or _LOOKS_LIKE_JSON.match(body[:256].translate(None, _BYTE_ORDER_MARKS_AND_PADDING)):
        return lambda: _read_json(body, options)
    if kind == "application/x-www-form-urlencoded" and re.match(rb"(\w+=[^\s&]*&)*(text|file)=", body[:1024]):
        raise InvalidInput('This is a URL-encoded form. Send JSON as in {"text": "..."}, or a file as the body.')
    return lambda: (decode_upload(body, UNNAMED), options)


async def _read_form(request: Request) -> tuple[bytes, str, dict[str, object]]:
    try:
        async with request.form(max_files=1, max_fields=len(_OPTIONS)) as form:
            fields: dict[str, object] = dict(form)
            if isinstance(file := fields.pop("file", None), UploadFile):
                return await file.read(), file.filename or UNNAMED, fields
    except OSError as error:
        raise storage_failed(error) from error
    except (HTTPException, ValueError, LookupError):
        pass
    raise InvalidInput(
        "A form must hold one file in the field 'file', as `curl -F file=@book.md` sends it.", field="file"
    )


def _read_json(body: bytes, from_query: Options) -> tuple[str, Options]:
    request = parse(SpeechRequest, from_query.model_dump(exclude_unset=True) | parse_json_object(body))
    return request.text, request


def _reply(job: Job) -> JobReply:
    return JobReply(
        id=job.id,
        status=job.status,
        progress=round(job.progress, 4),
        audio_ms=round(job.checkpoint.samples * 1000 / SAMPLE_RATE),
        created_at=int(job.created_at),
        expires_at=None if job.expires_at is None else int(job.expires_at),
        truncated_count=job.truncated.count,
        truncated=[TruncatedSegment.model_validate(segment_in_json(segment)) for segment in job.truncated.first],
        doubtful_count=job.doubtful.count,
        doubtful=[DoubtfulSegment.model_validate(segment_in_json(segment)) for segment in job.doubtful.first],
        error=ErrorDetail(code=job.error.code, message=job.error.message) if job.error else None,
    )
