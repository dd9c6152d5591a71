"""The operations that callers have on jobs. Each job route calls one of them."""

import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path

from tts_server.audio.cover import Cover
from tts_server.auth import ANONYMOUS, Caller
from tts_server.books.redo import Redo
from tts_server.books.report import BookReport
from tts_server.books.saved_text import saved_text
from tts_server.books.takes import KeptTake
from tts_server.errors import Conflict, Forbidden, NotFound, StorageError
from tts_server.jobs.chapters import ChapterTrack, all_tracks, one_track, track_file
from tts_server.jobs.dispatcher import Dispatcher
from tts_server.jobs.export import Export, draft_export
from tts_server.jobs.folder import CheckedFile, ResultKind
from tts_server.jobs.job import Job, JobDetails, JobStatus
from tts_server.jobs.limits import JobLimits
from tts_server.jobs.migrations import has_lost_its_files, segments_not_kept
from tts_server.jobs.proofing import SegmentQuery, found_segments, segment_as_wav, take_as_wav, takes_of
from tts_server.jobs.redo import RevisionDraft, draft_redo, speaks
from tts_server.jobs.results import intact_result
from tts_server.jobs.segments import ListedSegment
from tts_server.jobs.store import JobStore
from tts_server.jobs.uploads import Intake, Submission, UploadReader
from tts_server.jobs.workers import OwnerLock, in_own_thread, job_thread
from tts_server.speech.service import Service
from tts_server.utils.work import Value, WorkContext

logger = logging.getLogger(__name__)


class JobService:
    """The jobs of one server. A caller can see and change only their own."""

    def __init__(self, service: Service, limits: JobLimits) -> None:
        self._service = service
        self._limits = limits
        self._store = JobStore(service.settings.data_dir, service.settings.job_ttl_hours, self._quota_of, limits)
        service.on_reload.append(lambda: self._store.set_ttl(service.settings.job_ttl_hours))
        self._store_thread = job_thread("store")
        """For short calls to the store."""
        self._intake = Intake(service, limits)
        self._dispatcher = Dispatcher(service, self._store, self._store_thread, limits)
        self._redo_lock, self._chapter_lock = OwnerLock(service, "redo or export"), OwnerLock(service, "chapter")
        self._search_lock, self._text_lock = OwnerLock(service, "search"), OwnerLock(service, "text")

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with contextlib.closing(self._store_thread):
            try:
                async with self._dispatcher.running():
                    yield
            finally:
                await self._store_thread.run(self._store.close)

    async def preview(self, caller: Caller, submission: Submission) -> BookReport:
        return await self._intake.report(submission, caller)

    async def submit(self, caller: Caller, submission: Submission) -> Job:
        document, options, origin = await self._intake.read(submission, caller)
        with self._service.quota.charged(caller, len(document.text)):
            seconds = await self._intake.expected_seconds(document, options, caller)
            job = await self._store_thread.run(self._store.add, caller.identity, document, options, seconds, origin)
        logger.info("Job %s is queued: %d characters.", job.label, job.characters)
        self._dispatcher.look_for_work()
        return job

    async def get(self, caller: Caller, job_id: str) -> Job:
        found = await self._dispatcher.current(lambda: [job] if (job := self._store.find(job_id)) else [])
        if not (found and found[0].belongs_to(caller.identity)):
            raise NotFound("There is no such job. It may have expired, been deleted, or been made with another key.")
        return found[0]

    async def with_details(self, job: Job) -> tuple[Job, JobDetails]:
        return await self._store_thread.run(self._store.with_details, job)

    async def listed(self, caller: Caller, offset: int, limit: int) -> list[Job]:
        if caller.identity == ANONYMOUS.identity and not self._service.settings.list_jobs:
            raise Forbidden(
                "Without API keys a job's id is its only secret, so jobs are not listed. "
                "Give the server keys, or start it with --list-jobs to show every job to everyone.",
                code="listing_disabled",
            )
        return await self._dispatcher.current(partial(self._store.of_owner, caller.identity, offset, limit))

    async def result(self, caller: Caller, job_id: str, kind: ResultKind = "audio") -> tuple[Job, CheckedFile]:
        """The job as it was when its results were written, and one of them. If that is damaged, it is written again."""
        job, finished, path = await self._find_result(caller, job_id, kind)
        if file := await self._store_thread.run(self._untouched, job, path):
            return finished, file
        async with self._redo_lock.hold(job.owner):  # No redo can then begin on the same files.
            job, finished, path = await self._find_result(caller, job_id, kind)
            check = partial(intact_result, self._store, job, path, self._service)
            return finished, await in_own_thread(self._service, "result", check)

    async def note_damaged(self, job: Job, file: CheckedFile) -> None:
        """Take note of damage that a download has met, and that did not show before it began."""
        logger.warning(
            "The file %s of job %s is damaged. Check the disk that holds data_dir.", file.path.name, job.label
        )
        await self._store_thread.run(self._store.note_damaged, job, file.path)

    async def segments(self, caller: Caller, job_id: str, query: SegmentQuery) -> tuple[Job, list[ListedSegment]]:
        """A page of the job's segments, and the job with the revision that they belong to."""
        if query.search:
            return await self._read(caller, job_id, lambda job, work: found_segments(self._store, job, query, work))
        job = await self._get_with_segments(caller, job_id)
        return await self._store_thread.run(found_segments, self._store, job, query, WorkContext())

    async def takes(self, caller: Caller, job_id: str, index: int) -> list[KeptTake]:
        return await self._read(caller, job_id, lambda job, work: takes_of(self._store, job, index, work))

    async def segment_audio(self, caller: Caller, job_id: str, index: int, take: int | None = None) -> bytes:
        """One take of a segment as WAV, by default the one in the book."""
        if take is not None:
            return await self._read(caller, job_id, lambda job, work: take_as_wav(self._store, job, index, take, work))
        job = await self._get_with_segments(caller, job_id)
        return await self._store_thread.run(segment_as_wav, self._store, job, index)

    async def text(self, caller: Caller, job_id: str) -> tuple[Job, str]:
        """The text with the corrections of all redos, as a file that a new job reads as the same book."""

        def read(job: Job, work: WorkContext) -> tuple[Job, str]:
            self._store.check_script(job)
            book, document = self._store.book(job, work), self._store.folder(job.id).document(job)
            return job, saved_text(book, document, self._service, job.options, caller)

        return await self._read(caller, job_id, read, self._text_lock)

    async def cover(self, caller: Caller, job_id: str) -> Cover:
        job = await self.get(caller, job_id)
        if not (cover := await self._store_thread.run(self._store.folder(job.id).cover, job.metadata)):
            raise NotFound("The job has no cover. An export can give it one.")
        return cover

    async def chapter_audio(self, caller: Caller, job_id: str, index: int) -> tuple[Job, str, CheckedFile]:
        """The job, and the name and the file of one chapter as it is now."""
        job = await self._get_with_segments(caller, job_id)
        if index >= (count := len(job.metadata.chapters)):
            raise NotFound(f"There is no chapter {index}: the job has {count}, and the first is 0.")
        async with self._chapter_lock.hold(job.owner):
            job = await self._get_with_segments(caller, job_id)
            track = await in_own_thread(self._service, "chapter", partial(one_track, self._store, job, index))
            return job, track.name, await self._file_of(job, track)

    async def all_chapters(self, caller: Caller, job_id: str) -> tuple[Job, AsyncIterator[tuple[str, CheckedFile]]]:
        """The job as it was finished, and its chapters' names and files. Each is encoded when its turn comes."""

        async def files() -> AsyncIterator[tuple[str, CheckedFile]]:
            for track in tracks:
                async with self._chapter_lock.hold(job.owner, may_refuse=False):
                    file = await self._file_of(job, track)
                yield track.name, file

        _check_has_results(await self.get(caller, job_id))
        async with self._chapter_lock.hold((await self._get_with_segments(caller, job_id)).owner):
            _, job, _ = await self._find_result(caller, job_id, "audio")
            tracks = await in_own_thread(self._service, "chapter", partial(all_tracks, self._store, job, self._limits))
        return job, files()

    async def redo(self, caller: Caller, job_id: str, redo: Redo) -> Job:
        def draft(job: Job, work: WorkContext) -> RevisionDraft:
            return draft_redo(job, redo, caller, self._service, self._store, self._limits, work)

        job = await self._get_with_segments(caller, job_id)
        if speaks(redo):
            self._service.check_ready()
            await self._service.look_for_voices([redo.voice])
        return await self._revise(caller, job, redo.revision, draft)

    async def export(self, caller: Caller, job_id: str, parse: Callable[[UploadReader], Awaitable[Export]]) -> Job:
        """Give the results another form, also before the job is done. `parse` reads the request, which may be large."""
        job, export = await self._get_with_segments(caller, job_id), await parse(self._intake.reader)
        return await self._revise(
            caller, job, export.revision, lambda job, work: draft_export(job, export, self._store, work)
        )

    async def pause(self, caller: Caller, job_id: str) -> Job:
        async with self._halted(caller, job_id) as job:
            return await self._set_status(caller, job, JobStatus.PAUSED)

    async def resume(self, caller: Caller, job_id: str) -> Job:
        job = await self.get(caller, job_id)
        if not job.has_ended:
            job = await self._set_status(caller, job, JobStatus.QUEUED)
            self._dispatcher.look_for_work()
            return job
        async with self._halted(caller, job_id) as job:
            if job.has_ended:
                await self._store_thread.run(self._resume, job)
                self._dispatcher.forget_failure(job_id)
            return await self.get(caller, job_id)

    async def cancel(self, caller: Caller, job_id: str) -> Job:
        async with self._halted(caller, job_id) as job:
            if not job.has_ended:
                await self._store_thread.run(self._store.stop, job_id)
            elif job.status is not JobStatus.CANCELLED:
                raise Conflict(f"The job has ended as '{job.status}'. Delete it instead.", code="job_ended")
            return await self.get(caller, job_id)

    async def delete(self, caller: Caller, job_id: str) -> None:
        async with self._halted(caller, job_id):
            await self._store_thread.run(self._store.delete, job_id)
            self._dispatcher.forget_failure(job_id)

    def _quota_of(self, owner: str) -> float | None:
        return self._service.keys.owner(owner).max_storage_gb

    async def _find_result(self, caller: Caller, job_id: str, kind: ResultKind) -> tuple[Job, Job, Path]:
        """The job as it is, the job as it was finished, and where the result lies."""
        job = await self.get(caller, job_id)
        _check_has_results(job)
        if kind == "words" and not job.options.timestamps:
            raise NotFound("The job has no word times. Send it with the option timestamps.")
        finished = await self._store_thread.run(self._store.finished, job)
        return job, finished, self._store.files(finished).results[kind]

    def _untouched(self, job: Job, path: Path) -> CheckedFile | None:
        file = self._store.checked_file(job, path)
        return file if file and file.looks_untouched() else None

    def _resume(self, job: Job) -> None:
        self._check_has_work(job)
        if not job.can_resume:
            raise Conflict("The job is done, so there is nothing to resume.", code="job_ended")
        self._store.resume(job)

    def _check_has_work(self, job: Job) -> None:
        if job.is_damaged or has_lost_its_files(job, self._store.files(job)):
            raise Conflict(
                f"The job has ended as '{job.status}', and its work is lost. Send it again.", code="job_ended"
            )

    @contextlib.asynccontextmanager
    async def _halted(self, caller: Caller, job_id: str) -> AsyncIterator[Job]:
        await self.get(caller, job_id)
        async with self._dispatcher.halted(job_id):
            yield await self.get(caller, job_id)

    async def _set_status(self, caller: Caller, job: Job, status: JobStatus) -> Job:
        if job.has_ended:
            raise Conflict(f"The job has ended as '{job.status}', so it cannot pause.", code="job_ended")
        await self._store_thread.run(self._store.set_status, job, status)
        return await self.get(caller, job.id)

    async def _get_with_segments(self, caller: Caller, job_id: str) -> Job:
        """Like `get`, but raises Conflict for a job that has no segments yet, or no longer."""
        job = await self.get(caller, job_id)
        await self._store_thread.run(self._check_has_segments, job)
        return job

    def _check_has_segments(self, job: Job) -> None:
        self._check_has_work(job)
        is_done = job.status is JobStatus.DONE
        with self._store.segments(job) as segments:
            if segments.count() or (is_done and self._store.files(job).script.exists()):
                return
        if not is_done:
            raise Conflict("The job has no segments until it has begun to run. Ask again then.", code="not_spoken")
        raise segments_not_kept()

    async def _read(
        self, caller: Caller, job_id: str, read: Callable[[Job, WorkContext], Value], lock: OwnerLock | None = None
    ) -> Value:
        """Go through a job's whole script or text. If a redo removes those meanwhile, the new ones are read."""
        job = await self._get_with_segments(caller, job_id)
        async with (lock or self._search_lock).hold(job.owner):
            while True:
                try:
                    return await in_own_thread(self._service, "read", partial(read, job))
                except StorageError:
                    failed, job = job, await self._get_with_segments(caller, job_id)
                    if job.revision == failed.revision:
                        raise

    async def _file_of(self, job: Job, track: ChapterTrack) -> CheckedFile:
        return await in_own_thread(self._service, "chapter", partial(track_file, self._store, job, track, self._limits))

    async def _revise(
        self, caller: Caller, job: Job, named: int | None, write_draft: Callable[[Job, WorkContext], RevisionDraft]
    ) -> Job:
        """Queue the job's next revision. If that is refused, nothing has changed."""
        async with self._redo_lock.hold(job.owner):
            job = await self._get_with_segments(caller, job.id)
            _check_revision(job, named)
            records = await self._store_thread.run(self._store.folder(job.id).undo_records)
            try:
                draft = await in_own_thread(self._service, "draft", partial(write_draft, job))
                with self._service.quota.charged(caller, draft.new_characters):
                    return await self._adopt(caller, draft, job.revision)
            except Exception:
                with contextlib.suppress(StorageError):
                    await self._store_thread.run(self._store.discard_draft, job, records)
                raise

    async def _adopt(self, caller: Caller, draft: RevisionDraft, drafted_from: int) -> Job:
        async with self._halted(caller, draft.job.id) as job:
            _check_revision(job, drafted_from)
            await self._store_thread.run(self._store.revise, job, draft.job, draft.rows)
            self._dispatcher.forget_failure(job.id)
            return await self.get(caller, job.id)


def _check_has_results(job: Job) -> None:
    if job.finished_revision is None:
        advice = "Resume it." if job.can_resume else "Send it again." if job.has_ended else "Ask when it is done."
        raise Conflict(f"The job's status is '{job.status}', so it has no results. {advice}", code="job_not_done")


def _check_revision(job: Job, named: int | None) -> None:
    if named not in (None, job.revision):
        raise Conflict(
            f"The request was made for revision {named} of the job, which is now at revision {job.revision}, so its "
            "segments may have moved. List them again, and send it with the new revision.",
            code="stale_revision",
        )
