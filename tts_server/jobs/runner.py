"""Take one job from where it stands to its end: split, speak what is missing, then write the results."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.auth import Caller
from tts_server.books.narrator import Narrator, RoundRobin, with_repair
from tts_server.books.progress import Progress, Stage
from tts_server.books.recordings import Recording, RecordingKeys
from tts_server.books.script import ScriptLine, write_script
from tts_server.books.splitting import split
from tts_server.books.threads import new_throttle
from tts_server.errors import EngineError, EngineUnavailable, NotReady, StorageError, TTSError
from tts_server.jobs.job import Job
from tts_server.jobs.migrations import upgrade
from tts_server.jobs.results import write_results
from tts_server.jobs.segments import lay_out
from tts_server.jobs.store import JobStore
from tts_server.jobs.workers import JobThread, may_pass
from tts_server.speech.items import ItemSplitter, check_duration
from tts_server.speech.options import Options
from tts_server.speech.request import JOB, UtteranceRequest
from tts_server.speech.service import Service

logger = logging.getLogger(__name__)

# Faults in a row, with no segment finished in between. The waits between them double, and come to two minutes.
MAX_SETBACKS = 8
RETRY_DELAY = 1.0
MAX_RETRY_DELAY = 60.0
# A segment that kills the engine takes every other listener down with it.
MAX_ENGINE_LOSSES = 5
# By then the fault may well be the segment's own, which should not hold up the rest of a book.
SETBACKS_BEFORE_POSTPONING = 5
# Without a limit, one megabyte of pause marks would be 40 GB of silence.
MAX_TOTAL_PAUSE = 36_000.0


def job_splitter(
    service: Service, options: Options, caller: Caller, on_growth: Callable[[int], None] = lambda _: None
) -> ItemSplitter:
    rules = replace(service.rules_for(options, caller), on_growth=on_growth)
    return service.splitter(options, rules, max_pause=MAX_TOTAL_PAUSE, max_hours=service.settings.max_job_hours)


class JobRunner:
    """Works on one revision of one job."""

    def __init__(self, job: Job, service: Service, store: JobStore, turns: RoundRobin, progress: Progress) -> None:
        self._job = job
        self._service = service
        self._store = store
        self._turns = turns
        self._progress = progress
        self._caller = service.keys.owner(job.owner)
        self._thread = JobThread("work")
        self._throttle = new_throttle(service)
        self._folder = store.folder(job.id)
        self._book = store.book(job, self._throttle)
        self._setbacks = 0
        self._failed_key: str | None = None
        self._postponed: list[str] = []
        self.fault: TTSError | None = None
        """What it is waiting out, until the next segment is finished."""

    async def run(self) -> None:
        """Returns when the job is done, or the server is not ready. Raises what the job fails with."""
        with closing(self._thread), suppress(NotReady):
            while True:
                try:
                    growth = await self._thread.run(self._prepare, stopping=self._throttle)
                    self._service.quota.charge_more(self._caller, growth)
                    return await with_repair(self._book, self._thread, self._speak_and_write)
                except Exception as error:
                    await self._wait_out(error)

    async def _wait_out(self, error: Exception) -> None:
        """Raises unless it is worth trying again."""
        if isinstance(error, EngineError) and error.code == "no_audio":  # So that a resume tries them again.
            await self._thread.run(self._book.drop_empty_recordings, stopping=self._throttle)
            raise error
        if not (isinstance(error, EngineError) or may_pass(error)):
            raise error
        self._setbacks += 1
        with suppress(StorageError):  # The stored count outlasts a restart, but a full disk cannot take it.
            self._setbacks = max(self._setbacks, await self._thread.run(self._store.count_setback, self._job.id))
        if self._setbacks >= (MAX_ENGINE_LOSSES if isinstance(error, EngineUnavailable) else MAX_SETBACKS):
            raise await self._thread.run(self._named, error) if isinstance(error, EngineError) else error
        if isinstance(error, EngineError) and self._failed_key and self._setbacks >= SETBACKS_BEFORE_POSTPONING:
            self._postponed = [*(key for key in self._postponed if key != self._failed_key), self._failed_key]
        delay = min(RETRY_DELAY * 2 ** (self._setbacks - 1), MAX_RETRY_DELAY)
        logger.warning("Job %s tries again in %g s: %s", self._job.label, delay, error)
        cause = error if isinstance(error, TTSError) else TTSError("The server is short of memory or files.")
        self.fault = TTSError(f"The job has met a fault, and tries again by itself. {cause.message}", code=cause.code)
        await asyncio.sleep(delay)

    def _prepare(self) -> int:
        """Returns the characters that pronunciations added, if the text had yet to be split."""
        job = self._job
        growths: list[int] = []
        if not (job.revision or job.spoken.characters or self._book.script.exists()):
            self._split(job_splitter(self._service, job.options, self._caller, growths.append))
        self._store.check_script(job)
        if self._folder.speech.exists():
            upgrade(self._folder, self._book, self._store.old_times(job))
        return sum(growths)

    def _split(self, splitter: ItemSplitter) -> None:
        job = self._job
        self._progress.begin(Stage.SPLITTING)
        keys = RecordingKeys(self._service, job.options)
        entries = split(self._folder.document(job), splitter, keys, self._throttle, self._progress.reach)
        write_script(self._book.script, entries)
        self._store.record_script(job, splitter.seconds)

    async def _speak_and_write(self) -> None:
        job = self._job
        await self._thread.run(lambda: self._store.lay_out(job, lay_out(self._book, job)), stopping=self._throttle)
        request = UtteranceRequest(job.options, JOB, caller=self._caller, id=f"job-{job.label}")
        narrator = Narrator(self._book, self._service, request, self._thread, self._progress, self._record)
        await narrator.survey()
        narrator.postpone(self._postponed)
        try:
            while not narrator.is_done:
                async with self._turns.take():
                    await narrator.speak(lambda: self._turns.is_over)
        finally:
            self._failed_key = narrator.next_key
        await self._thread.run(self._write, stopping=self._throttle)

    def _record(self, line: ScriptLine, recording: Recording) -> None:
        with self._store.segments(self._job) as segments:
            samples = segments.record(line.key, recording)
        self._setbacks, self.fault = 0, None
        check_duration(samples / SAMPLE_RATE, self._service.settings.max_job_hours)

    def _named(self, error: EngineError) -> EngineError:
        """The error with the segment that met it, and what can be done."""
        with self._store.segments(self._job) as segments:
            index, start = segments.first_with(self._failed_key or "") or (0, 0)
        return EngineError(
            f"The engine failed {self._setbacks} times in a row, last on the segment with index {index}, which begins "
            f"at character {start}: {error} "
            "What was spoken is kept. Resume the job, or redo that segment with other text."
        )

    def _write(self) -> None:
        job = self._job
        self._progress.begin(Stage.WRITING)
        self._store.check_script(job)
        rules = self._service.rules_for(job.options)
        written = write_results(job, self._folder, self._book, rules, self._progress.reach, self._folder.parts)
        self._store.complete(job, written)
        logger.info("Job %s is done: %.1f s of audio.", job.label, written.samples / SAMPLE_RATE)
