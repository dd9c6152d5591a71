"""The job routes. Each translates a request into one method of `JobService`."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from pathlib import PureWindowsPath
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from tts_server.alignment.captions import CaptionFormat
from tts_server.api.dialects.native.jobs.bodies import (
    JOB_OPTIONS,
    ExportRequest,
    RedoRequest,
    receive_export,
    receive_submission,
    submission_schema,
)
from tts_server.api.dialects.native.jobs.downloads import ASK_EACH_TIME, CheckedFileResponse, download_headers, zipped
from tts_server.api.dialects.native.jobs.preview import Preview
from tts_server.api.dialects.native.jobs.replies import (
    JobPage,
    JobReply,
    SegmentPage,
    SegmentTakes,
    reply_of,
    segment_of,
    summary_of,
)
from tts_server.api.errors import documented
from tts_server.api.transport.replies import AUDIO_REPLY, BOOK_REPLY, outcome_headers
from tts_server.api.transport.requests import json_body, read_json, service_of
from tts_server.errors import Conflict
from tts_server.export.pieces import file_name
from tts_server.jobs import MAX_JOB_LENGTH, Job, JobService
from tts_server.jobs.job import JobDetails
from tts_server.jobs.limits import DEFAULT_LIMITS, JobLimits
from tts_server.jobs.proofing import SegmentQuery
from tts_server.jobs.uploads import Body, Submission, UploadLimiter
from tts_server.logs import job_label
from tts_server.timing import WordTimings

router = APIRouter(prefix="/v1/jobs", responses=documented(400, 401, 403, 409, 413, 503, 507))

CAPTION_TYPES = {"srt": "application/x-subrip", "vtt": "text/vtt"}
PAGE_LENGTH = 100
MAX_PAGE_LENGTH = 1_000
MAX_SEARCH_LENGTH = 1_000
_NOT_FOUND = documented(404)
_A_FILE: dict[int | str, dict[str, Any]] = {
    206: {"description": "The bytes that the Range header asked for"},
    416: {"description": "The range lies beyond the end of the file"},
    **_NOT_FOUND,
}


@asynccontextmanager
async def running_jobs(app: FastAPI, limits: JobLimits = DEFAULT_LIMITS) -> AsyncIterator[None]:
    """Run jobs within the block. Without this, the app refuses every job route."""
    app.state.jobs = JobService(app.state.service, limits)
    app.state.upload_limiter = UploadLimiter(lambda: app.state.service.settings.queue_timeout, limits.max_upload_bytes)
    async with app.state.jobs.running():
        yield


async def _jobs_of(request: Request) -> JobService:
    jobs: JobService | None = getattr(request.app.state, "jobs", None)
    if jobs is None:
        message = "Jobs need a single server, and a cluster does not run them. Send them to a `tts-server serve`."
        raise Conflict(message, code="jobs_need_single_server")
    return jobs


ServerJobs = Annotated[JobService, Depends(_jobs_of)]
PathIndex = Annotated[int, Path(ge=0, le=MAX_JOB_LENGTH)]
Offset = Annotated[int, Query(ge=0, le=2**31)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_LENGTH)]


@router.post("", status_code=202, openapi_extra=submission_schema(JOB_OPTIONS), responses=documented(408, 429))
async def create_job(request: Request, response: Response, jobs: ServerJobs) -> JobReply:
    """Queue up to 2 million characters: JSON, a file as the body, or a form with the field `file`."""
    async with _received(request) as submission:
        job = await jobs.submit(request.state.caller, submission)
    response.headers["Location"] = f"{request.url.path}/{job.id}"
    return reply_of(job, JobDetails())


@router.post(
    "/preview",
    openapi_extra=submission_schema(["keep", "chapters", "encoding", "markup", "speed", "voice", "cast", "loudness"]),
    responses=documented(408, 429),
)
async def preview_job(request: Request, jobs: ServerJobs) -> Preview:
    """A document's chapters, omissions, names and problems. Takes what `POST /v1/jobs` does, and keeps nothing."""
    async with _received(request) as submission:
        return Preview.of(await jobs.preview(request.state.caller, submission))


@router.get("")
async def list_jobs(request: Request, jobs: ServerJobs, offset: Offset = 0, limit: Limit = PAGE_LENGTH) -> JobPage:
    """The caller's jobs, newest first."""
    found = await jobs.listed(request.state.caller, offset, limit + 1)
    return JobPage(jobs=[*map(summary_of, found[:limit])], next_offset=_next_offset(found, offset, limit))


@router.get("/{id}", responses=_NOT_FOUND)
async def get_job(request: Request, id: str, jobs: ServerJobs) -> JobReply:
    """A job's status and progress."""
    return await _reply(jobs, await jobs.get(request.state.caller, id))


@router.delete("/{id}", status_code=204, responses=_NOT_FOUND)
async def delete_job(request: Request, id: str, jobs: ServerJobs) -> None:
    """Stop a job if it is running, and remove all of it."""
    await jobs.delete(request.state.caller, id)


@router.post("/{id}/cancel", responses=_NOT_FOUND)
async def cancel_job(request: Request, id: str, jobs: ServerJobs) -> JobReply:
    """End a job as cancelled, and keep its work. During a redo, the job goes back to its last finished state."""
    return await _reply(jobs, await jobs.cancel(request.state.caller, id))


@router.post("/{id}/pause", responses=_NOT_FOUND)
async def pause_job(request: Request, id: str, jobs: ServerJobs) -> JobReply:
    """Stop a job and keep its work, so that the caller's next job runs."""
    return await _reply(jobs, await jobs.pause(request.state.caller, id))


@router.post("/{id}/resume", responses=documented(404, 429))
async def resume_job(request: Request, id: str, jobs: ServerJobs) -> JobReply:
    """Put a job or a redo that was paused, was cancelled or has failed back in its place in the queue."""
    return await _reply(jobs, await jobs.resume(request.state.caller, id))


@router.post("/{id}/redo", status_code=202, openapi_extra=json_body(RedoRequest), responses=documented(404, 408, 429))
async def redo_job(request: Request, id: str, jobs: ServerJobs) -> JobReply:
    """Speak chosen or respelled segments again, put a take back, or undo a redo. The old results stay until then."""
    await jobs.get(request.state.caller, id)
    body = await read_json(request, RedoRequest)
    return await _reply(jobs, await jobs.redo(request.state.caller, id, body.redo))


@router.post(
    "/{id}/export", status_code=202, openapi_extra=json_body(ExportRequest), responses=documented(404, 408, 429)
)
async def export_job(request: Request, id: str, jobs: ServerJobs) -> JobReply:
    """Write the results in another format or under other tags, and speak nothing. The old ones stay until then."""
    await jobs.get(request.state.caller, id)
    async with _within_upload_limit(request, receive_export) as parse:
        return await _reply(jobs, await jobs.export(request.state.caller, id, parse))


@router.get("/{id}/segments", responses=documented(404, 429))
async def list_segments(
    request: Request,
    id: str,
    jobs: ServerJobs,
    offset: Offset = 0,
    limit: Limit = PAGE_LENGTH,
    doubtful: bool = False,
    search: Annotated[str, Query(max_length=MAX_SEARCH_LENGTH)] = "",
) -> SegmentPage:
    """A job's segments, spoken or not. `doubtful` keeps the flawed ones, and `search` those with its words."""
    query = SegmentQuery(offset, limit + 1, doubtful, search.strip())
    job, found = await jobs.segments(request.state.caller, id, query)
    segments = [segment_of(each, job) for each in found[:limit]]
    return SegmentPage(revision=job.revision, segments=segments, next_offset=_next_offset(found, offset, limit))


@router.get("/{id}/segments/{index}/takes", responses=documented(404, 429))
async def list_takes(request: Request, id: str, index: PathIndex, jobs: ServerJobs) -> SegmentTakes:
    """All the takes that redos have made of a segment. A redo with `take` puts one back."""
    takes = await jobs.takes(request.state.caller, id, index)
    return SegmentTakes.model_validate({"takes": takes}, from_attributes=True)


@router.get(
    "/{id}/segments/{index}/audio",
    response_class=Response,
    responses={200: {"content": {"audio/wav": {}}}, **documented(404, 429)},
)
async def get_segment_audio(
    request: Request, id: str, index: PathIndex, jobs: ServerJobs, take: Annotated[int | None, Query(ge=0)] = None
) -> Response:
    """One segment as WAV, as soon as it has been spoken. `take` chooses another than the one in the book."""
    wav = await jobs.segment_audio(request.state.caller, id, index, take)
    return Response(wav, headers=ASK_EACH_TIME, media_type="audio/wav")


@router.get(
    "/{id}/chapters/{index}/audio", response_class=Response, responses={200: AUDIO_REPLY, **_A_FILE, **documented(429)}
)
async def get_chapter_audio(request: Request, id: str, index: PathIndex, jobs: ServerJobs) -> Response:
    """One chapter in the job's format, as soon as it has been spoken."""
    job, name, file = await jobs.chapter_audio(request.state.caller, id, index)
    media_type = job.encoding.audio.format.media_type
    return CheckedFileResponse(file, partial(jobs.note_damaged, job, file), media_type, name)


@router.get(
    "/{id}/chapters",
    response_class=Response,
    responses={200: {"content": {"application/zip": {}}}, **documented(404, 429)},
)
async def get_job_chapters(request: Request, id: str, jobs: ServerJobs) -> Response:
    """A ZIP with a tagged file for each chapter of a job that is done. It is sent as the chapters are encoded."""
    job, files = await jobs.all_chapters(request.state.caller, id)
    headers = download_headers(f"{_name_of(job)}.zip")
    return StreamingResponse(zipped(files, partial(jobs.note_damaged, job)), 200, headers, "application/zip")


@router.get(
    "/{id}/cover",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}, "image/png": {}}}, **_NOT_FOUND},
)
async def get_job_cover(request: Request, id: str, jobs: ServerJobs) -> Response:
    """The picture on the book's front."""
    cover = await jobs.cover(request.state.caller, id)
    return Response(cover.data, headers=ASK_EACH_TIME, media_type=cover.media_type)


@router.head("/{id}/audio", include_in_schema=False)
@router.get("/{id}/audio", response_class=Response, responses={200: BOOK_REPLY, **_A_FILE})
async def get_job_audio(request: Request, id: str, jobs: ServerJobs) -> Response:
    """The audio of a job that is done. Takes range requests, and X-Finish-Reason says complete or truncated."""
    job, file = await jobs.result(request.state.caller, id)
    _, details = await jobs.with_details(job)
    format = job.encoding.format
    headers = outcome_headers("truncated" if details.truncated.count else "complete", details.doubtful.count)
    name = _name_of(job) + format.extensions[0]
    return CheckedFileResponse(file, partial(jobs.note_damaged, job, file), format.media_type, name, headers)


@router.get(
    "/{id}/captions",
    response_class=Response,
    responses={200: {"content": {kind: {} for kind in CAPTION_TYPES.values()}}, **_A_FILE},
)
async def get_job_captions(request: Request, id: str, jobs: ServerJobs, format: CaptionFormat = "srt") -> Response:
    """The captions of a job that is done, as SRT or WebVTT."""
    job, file = await jobs.result(request.state.caller, id, format)
    media_type = f"{CAPTION_TYPES[format]}; charset=utf-8"
    return CheckedFileResponse(file, partial(jobs.note_damaged, job, file), media_type, f"{_name_of(job)}.{format}")


@router.get(
    "/{id}/text", response_class=Response, responses={200: {"content": {"text/markdown": {}}}, **documented(404, 429)}
)
async def get_job_text(request: Request, id: str, jobs: ServerJobs) -> Response:
    """The corrected text, as a file that a new job or `say --file` reads as the same book."""
    job, text = await jobs.text(request.state.caller, id)
    return Response(text, headers=download_headers(f"{_name_of(job)}.md"), media_type="text/markdown")


@router.get("/{id}/pronunciations", responses=_NOT_FOUND)
async def get_job_pronunciations(request: Request, response: Response, id: str, jobs: ServerJobs) -> dict[str, str]:
    """The job's pronunciations with those of its redos, as the option `pronunciations` takes them."""
    job = await jobs.get(request.state.caller, id)
    response.headers.update(download_headers(f"{_name_of(job)}.pronunciations.json"))
    return dict(job.options.pronunciations)


@router.get("/{id}/words", response_class=Response, responses={200: {"model": WordTimings}, **_A_FILE})
async def get_job_words(request: Request, id: str, jobs: ServerJobs) -> Response:
    """The time of each word, for a job that is done and was sent with `timestamps`."""
    job, file = await jobs.result(request.state.caller, id, "words")
    return CheckedFileResponse(file, partial(jobs.note_damaged, job, file), "application/json")


def _received(request: Request) -> AbstractAsyncContextManager[Submission]:
    service_of(request).check_ready()
    return _within_upload_limit(request, receive_submission)


def _within_upload_limit(
    request: Request, receive: Callable[[Request, Callable[[int], None]], Awaitable[Body]]
) -> AbstractAsyncContextManager[Body]:
    upload_limiter: UploadLimiter = request.app.state.upload_limiter
    return upload_limiter.received(request.state.caller.identity, partial(receive, request))


async def _reply(jobs: JobService, job: Job) -> JobReply:
    return reply_of(*await jobs.with_details(job))


def _name_of(job: Job) -> str:
    """What its downloads are called. Never its id, since files are passed on and the id may be all that guards it."""
    source = PureWindowsPath(job.metadata.origin.file_name or "").stem  # That class knows both kinds of slash.
    return file_name(job.metadata.title, file_name(source, f"speech-{job_label(job.id)}"))


def _next_offset(found: Sequence[object], offset: int, limit: int) -> int | None:
    """One more than `limit` was looked for."""
    return offset + limit if len(found) > limit else None
