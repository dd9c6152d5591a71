"""All that a caller can do with the jobs of one server."""

import contextlib
import dataclasses
import logging
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from tts_server.books.redo import Redo
from tts_server.callers import ANONYMOUS, Caller
from tts_server.documents import Document
from tts_server.errors import Conflict, Forbidden, NotFound, StorageError
from tts_server.jobs.dispatcher import Dispatcher
from tts_server.jobs.drafts import Draft, write_draft
from tts_server.jobs.errands import Errands
from tts_server.jobs.excerpts import chapter_file, segment_as_wav
from tts_server.jobs.folder import ResultKind
from tts_server.jobs.intake import Intake, Submission
from tts_server.jobs.job import Details, Job, Status
from tts_server.jobs.segments import ListedSegment
from tts_server.jobs.store import Store
from tts_server.jobs.threads import JobThread
from tts_server.jobs.wholeness import check_result
from tts_server.speech.options import Options
from tts_server.speech.service import Service

logger = logging.getLogger(__name__)


class Jobs:
    """A caller meets only their own."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._store = Store(service.settings.data_dir, service.settings.job_ttl_hours)
        self._records = JobThread("records")
        self._intake = Intake(service)
        self._dispatcher = Dispatcher(service, self._store, self._records)
        self._redos, self._chapters = Errands(service, "redo"), Errands(service, "chapter")

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with contextlib.closing(self._records), contextlib.closing(self._intake):
            try:
                async with self._dispatcher.running():
                    yield
            finally:
                await self._records.run(self._store.close)

    async def preview(self, submission: Submission) -> tuple[Document, Options]:
        return await self._intake.read(submission)

    async def submit(self, caller: Caller, submission: Submission) -> Job:
        document, options = await self._intake.read(submission)
        with self._service.metrics.usage.charged(caller, len(document.text)):
            seconds = await self._intake.expected_seconds(document.text, options, caller)
            job = await self._records.run(self._store.add, caller.identity, document, options, seconds)
        logger.info("Job %s is queued: %d characters.", job.id, job.characters)
        self._dispatcher.look_for_work()
        return job

    async def get(self, caller: Caller, job_id: str) -> Job:
        found = await self._dispatcher.current(lambda: [job] if (job := self._store.find(job_id)) else [])
        if not (found and found[0].belongs_to(caller.identity)):
            raise NotFound("There is no such job. It may have expired, been deleted, or been made with another key.")
        return found[0]

    async def described(self, job: Job) -> tuple[Job, Details]:
        return await self._records.run(self._store.described, job)

    async def own(self, caller: Caller, offset: int, limit: int) -> list[Job]:
        if caller.identity == ANONYMOUS.identity and not self._service.settings.list_jobs:
            raise Forbidden(
                "Without API keys a job's id is its only secret, so jobs are not listed. "
                "Give the server keys, or start it with --list-jobs to show every job to everyone.",
                code="listing_disabled",
            )
        return await self._dispatcher.current(partial(self._store.of_owner, caller.identity, offset, limit))

    async def result(self, caller: Caller, job_id: str, kind: ResultKind = "audio") -> tuple[Job, Path]:
        """The job as it was when its results were written, and one of them. Raises unless that is whole."""
        job = await self.get(caller, job_id)
        if job.finished_revision is None:
            advice = "Send it again." if job.has_ended else "Ask again when it is done."
            raise Conflict(f"The job's status is '{job.status}', so it has no results. {advice}", code="job_not_done")
        if kind == "words" and not job.options.timestamps:
            raise NotFound("The job has no word times. Send it with the option timestamps.")
        job = dataclasses.replace(job, status=Status.DONE, revision=job.finished_revision)
        files = self._store.files(job)
        path = files.results[kind]
        await self._records.run(lambda: check_result(job, files, path, self._store.recorded_size(job, path)))
        return job, path

    async def segments(
        self, caller: Caller, job_id: str, offset: int, limit: int, *, only_flawed: bool
    ) -> tuple[Job, list[ListedSegment]]:
        def read() -> list[ListedSegment]:
            with self._store.segments(job) as segments:
                return segments.page(offset, limit, only_flawed=only_flawed)

        job = await self._with_segments(caller, job_id)
        return job, await self._records.run(read)

    async def segment_audio(self, caller: Caller, job_id: str, index: int) -> bytes:
        return await self._records.run(segment_as_wav, self._store, await self._with_segments(caller, job_id), index)

    async def chapter_audio(self, caller: Caller, job_id: str, index: int) -> tuple[Job, Path]:
        job = await self._with_segments(caller, job_id)
        if index >= (count := len(job.about.chapters)):
            raise NotFound(f"There is no chapter {index}: the job has {count}, and the first is 0.")
        async with self._chapters.turn(job.owner):
            job = await self._with_segments(caller, job_id)
            return job, await self._chapters.run(partial(chapter_file, self._store, job, index))

    async def redo(self, caller: Caller, job_id: str, redo: Redo) -> Job:
        """If it is refused, nothing has changed."""
        job = await self._with_segments(caller, job_id)
        self._service.check_ready()
        async with self._redos.turn(job.owner):
            job = await self._with_segments(caller, job_id)
            try:
                draft = await self._redos.run(partial(write_draft, job, redo, self._service, self._store))
                with self._service.metrics.usage.charged(caller, draft.new_characters):
                    return await self._adopt(caller, draft)
            except Exception:
                with contextlib.suppress(StorageError):
                    await self._records.run(self._store.discard_draft, job)
                raise

    async def pause(self, caller: Caller, job_id: str) -> Job:
        async with self._halted(caller, job_id) as job:
            return await self._set_status(caller, job, Status.PAUSED)

    async def resume(self, caller: Caller, job_id: str) -> Job:
        job = await self._set_status(caller, await self.get(caller, job_id), Status.QUEUED)
        self._dispatcher.look_for_work()
        return job

    async def cancel(self, caller: Caller, job_id: str) -> Job:
        async with self._halted(caller, job_id) as job:
            if not job.has_ended:
                await self._records.run(self._store.abandon, job_id)
            elif job.status is not Status.CANCELLED:
                raise Conflict(f"The job has ended as '{job.status}'. Delete it instead.", code="job_ended")
            return await self.get(caller, job_id)

    async def delete(self, caller: Caller, job_id: str) -> None:
        async with self._halted(caller, job_id):
            await self._records.run(self._store.delete, job_id)

    @contextlib.asynccontextmanager
    async def _halted(self, caller: Caller, job_id: str) -> AsyncIterator[Job]:
        await self.get(caller, job_id)
        async with self._dispatcher.halted(job_id):
            yield await self.get(caller, job_id)

    async def _set_status(self, caller: Caller, job: Job, status: Status) -> Job:
        if job.has_ended:
            raise Conflict(f"The job has ended as '{job.status}', so it cannot pause or resume.", code="job_ended")
        await self._records.run(self._store.set_status, job, status)
        return await self.get(caller, job.id)

    async def _with_segments(self, caller: Caller, job_id: str) -> Job:
        job = await self.get(caller, job_id)
        await self._records.run(self._check_has_segments, job)
        return job

    def _check_has_segments(self, job: Job) -> None:
        if job.was_given_up:
            raise Conflict(f"The job has ended as '{job.status}', and has no audio. Send it again.", code="job_ended")
        with self._store.segments(job) as segments:
            if segments.count() or (job.has_ended and self._store.files(job).script.exists()):
                return
        if not job.has_ended:
            raise Conflict("The job has no segments until it has begun to run. Ask again then.", code="not_spoken")
        raise Conflict(
            "An earlier release finished this job, and kept its results but not its segments. "
            "To list, hear or redo segments, send the text again.",
            code="old_job_format",
        )

    async def _adopt(self, caller: Caller, draft: Draft) -> Job:
        async with self._halted(caller, draft.job.id) as job:
            if job.was_given_up or job.revision + 1 != draft.job.revision:
                raise Conflict("The job failed or was cancelled meanwhile. Look at it again.", code="job_ended")
            await self._records.run(self._store.revise, job, draft.job, draft.rows)
            return await self.get(caller, job.id)
