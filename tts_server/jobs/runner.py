"""The running of one job: the book pipeline, with its progress stored and its faults retried."""

import asyncio
import logging
from contextlib import closing, suppress

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.books.book import Stage
from tts_server.books.builder import BookBuilder, background_work
from tts_server.books.narrator import RoundRobin
from tts_server.books.recordings import Recording, RecordingLost
from tts_server.books.script import ScriptLine
from tts_server.errors import EngineError, EngineUnavailable, NotReady, StorageError, TTSError
from tts_server.jobs.folder import recording_damaged
from tts_server.jobs.job import Job
from tts_server.jobs.limits import JobLimits, job_splitter
from tts_server.jobs.migrations import cut_into_recordings
from tts_server.jobs.results import write_results
from tts_server.jobs.reuse import EarlierResults
from tts_server.jobs.segments import segment_rows
from tts_server.jobs.store import JobStore
from tts_server.jobs.workers import is_transient, job_thread
from tts_server.speech.items import check_duration
from tts_server.speech.request import JOB, UtteranceRequest
from tts_server.speech.service import Service

logger = logging.getLogger(__name__)


class JobRunner(BookBuilder[None]):
    """The builder of one revision of one job. It splits the text once, and keeps that script from then on."""

    def __init__(self, job: Job, service: Service, store: JobStore, limits: JobLimits, round_robin: RoundRobin) -> None:
        self.work = background_work(service)
        self.fault: TTSError | None = None
        """The fault that it is waiting out, until the next segment is finished."""
        self._job = job
        self._store = store
        self._limits = limits
        self._folder = store.folder(job.id)
        self._caller = service.keys.owner(job.owner)
        self._faults_in_a_row = 0
        self._uncharged_characters = 0
        """What pronunciations have added to the text."""
        request = UtteranceRequest(job.options, JOB, caller=self._caller, id=f"job-{job.label}")
        super().__init__(service, store.book(job, self.work), request, job_thread("work", self.work), round_robin)

    async def run(self) -> None:
        """Returns when the job is done, or the server is not ready. Raises what the job fails with."""
        with closing(self._thread), suppress(NotReady):
            while True:
                try:
                    return await self.build()
                except Exception as error:
                    await self._wait_or_raise(error)

    def _split(self) -> None:
        job = self._job
        if not (job.revision or job.spoken.characters or self._book.script.exists()):
            added: list[int] = []
            splitter = job_splitter(
                self._service,
                self._limits,
                job.options,
                self._caller,
                added.append,
                manuscript=job.metadata.is_manuscript,
            )
            self._write_script(self._folder.document(job), splitter)
            self._store.record_script(job, splitter.seconds)
            self._uncharged_characters = sum(added)
        self._store.check_script(job)
        cut_into_recordings(self._folder, self._book, self._store.old_times(job))

    async def _speak(self) -> None:
        if not self._job.needs_engine:  # Not even for a damaged recording: a take that nobody has proofed would go in.
            return
        characters, self._uncharged_characters = self._uncharged_characters, 0
        self._service.quota.charge_more(self._caller, characters)
        await self._thread.run(lambda: self._store.replace_segments(self._job, segment_rows(self._book, self._job)))
        await super()._speak()

    def _on_recorded(self, line: ScriptLine, recording: Recording) -> None:
        with self._store.segments(self._job) as segments:
            samples = segments.record(line.key, recording)
        self._faults_in_a_row, self.fault = 0, None
        check_duration(samples / SAMPLE_RATE, self._service.settings.max_job_hours)

    def _write(self) -> None:
        job = self._job
        self.work.begin(Stage.WRITING)
        self._store.check_script(job)
        earlier = EarlierResults.of(self._store, job, self.work)
        written = write_results(job, self._folder, self._book, self._service, self._folder.parts, earlier)
        self._store.complete(job, written)
        logger.info("Job %s is done: %.1f s of audio.", job.label, written.samples / SAMPLE_RATE)

    async def _wait_or_raise(self, error: Exception) -> None:
        """Wait before the next try, or raise if the error is not worth one."""
        if isinstance(error, RecordingLost):
            raise recording_damaged() from error
        if isinstance(error, EngineError) and error.code == "no_audio":
            await self._thread.run(self._book.drop_empty_recordings)  # So that a resume tries them again.
            raise error
        if not (isinstance(error, EngineError) or is_transient(error)):
            raise error
        limits, faults = self._limits, await self._count_fault()
        if faults >= (limits.max_engine_losses if isinstance(error, EngineUnavailable) else limits.max_faults):
            raise await self._thread.run(self._with_segment_named, error) if isinstance(error, EngineError) else error
        if isinstance(error, EngineError) and faults >= limits.faults_before_postponing:
            self._narrator.postpone_next_line()
        delay = min(limits.retry_delay * 2 ** (faults - 1), limits.max_retry_delay)
        logger.warning("Job %s tries again in %g s: %s", self._job.label, delay, error)
        cause = error if isinstance(error, TTSError) else TTSError("The server is short of memory or files.")
        self.fault = TTSError(f"The job has met a fault, and tries again by itself. {cause.message}", code=cause.code)
        await asyncio.sleep(delay)

    async def _count_fault(self) -> int:
        self._faults_in_a_row += 1
        with suppress(StorageError):  # The stored count outlasts a restart, but a full disk cannot take it.
            stored = await self._thread.run(self._store.count_fault, self._job.id)
            self._faults_in_a_row = max(self._faults_in_a_row, stored)
        return self._faults_in_a_row

    def _with_segment_named(self, error: EngineError) -> EngineError:
        with self._store.segments(self._job) as segments:
            index, start = segments.first_with(self._narrator.next_key or "") or (0, 0)
        return EngineError(
            f"The engine failed {self._faults_in_a_row} times in a row, last on the segment with index {index}, "
            f"which begins at character {start}: {error} "
            "What was spoken is kept. Resume the job, or redo that segment with other text."
        )
