"""The jobs of one server: take them in, run one of each owner at a time, and let them expire."""

import asyncio
import contextlib
import dataclasses
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from tts_server.callers import Caller
from tts_server.engines.base import ServiceState
from tts_server.engines.voices import VoicesUnknown
from tts_server.errors import Conflict, NotFound, StorageError, TTSError
from tts_server.jobs.folder import ResultKind
from tts_server.jobs.intake import WINDOW, checked_text, measure
from tts_server.jobs.job import Job, Status
from tts_server.jobs.room import guess_seconds
from tts_server.jobs.runner import JobRunner, job_splitter
from tts_server.jobs.store import Store
from tts_server.jobs.threads import Throttle, WorkerThread
from tts_server.jobs.turns import Turns
from tts_server.jobs.wholeness import check_result
from tts_server.notifier import Notifier
from tts_server.speech.options import Options
from tts_server.speech.service import Service

logger = logging.getLogger(__name__)

CHORE_INTERVAL = 2.0


@dataclass(frozen=True)
class _Running:
    """A job that is being worked on, with the means to stop it."""

    owner: str
    task: asyncio.Task[None]
    throttle: Throttle


class Jobs:
    """A server's queue of jobs, which the routes add to, look at and cancel from."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._store = Store(service.settings.data_dir, service.settings.job_ttl_hours)
        self._intake, self._records = WorkerThread("intake"), WorkerThread("records")
        self._long_intake = WorkerThread("long-intake")
        """Measuring a book takes seconds, which a short text should not wait for."""
        self._running: dict[str, _Running] = {}
        self._turns = Turns()
        self._starting = asyncio.Lock()
        """Held to start a job or to end one from outside, so that none starts while it is being removed."""
        self._changed = Notifier()
        self._may_have_work = False
        self._unrecorded: dict[str, TTSError] = {}
        """Failures that a full disk has kept out of the database so far."""
        self._last_trouble = ""

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(self._repeat(step)) for step in (self._start_next, self._do_chores)]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self._interrupt(*self._running)
            await self._records.run(self._store.close)
            for thread in (self._intake, self._long_intake, self._records):
                thread.close()

    async def submit(self, caller: Caller, read: Callable[[], tuple[str, Options]]) -> Job:
        """`read` makes a text and options of what was sent. It runs in a thread, since there may be megabytes."""
        text, options = await self._intake.run(self._check, read)
        with self._service.metrics.usage.charged(caller, len(text)):
            thread = self._intake if len(text) <= WINDOW else self._long_intake
            seconds = await thread.run(self._expected_seconds, text, options, caller)
            job = await self._records.run(self._store.add, caller.identity, text, options, seconds)
        logger.info("Job %s is queued: %d characters.", job.id, job.characters)
        self._look_for_work()
        return job

    async def get(self, caller: Caller, job_id: str) -> Job:
        # Noted before the row is read: a job that ends meanwhile must not look queued again.
        was_running, failure = job_id in self._running, self._unrecorded.get(job_id)
        job = await self._records.run(self._store.find, job_id)
        if job is None or not job.belongs_to(caller.identity):
            raise NotFound("There is no such job. It may have expired, been deleted, or been made with another key.")
        if job.has_ended:
            return job
        if failure := failure or self._unrecorded.get(job_id):
            return dataclasses.replace(job, status=Status.FAILED, error=failure)
        if was_running or job_id in self._running:
            return dataclasses.replace(job, status=Status.RUNNING)
        if self._lacks_voice_of(job):
            message = f"The job waits for a server with the voice {job.options.voice!r}. Start one, or cancel the job."
            return dataclasses.replace(job, error=TTSError(message, code="unknown_voice"))
        return job

    async def result(self, caller: Caller, job_id: str, kind: ResultKind = "audio") -> tuple[Job, Path]:
        """Raises unless the file is whole."""
        job = await self.get(caller, job_id)
        if job.status is not Status.DONE:
            advice = "Send it again." if job.has_ended else "Ask again when it is done."
            raise Conflict(f"The job's status is '{job.status}', so it has no results. {advice}", code="job_not_done")
        if kind == "words" and not job.options.timestamps:
            raise NotFound("The job has no word times. Send it with the option timestamps.")
        folder = self._store.folder(job_id)
        path = folder.results[kind]
        await self._records.run(lambda: check_result(job, folder, path, self._store.recorded_size(job_id, path)))
        return job, path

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

    def _lacks_voice_of(self, job: Job) -> bool:
        try:
            return str(job.options.voice) not in self._service.engine.voices
        except VoicesUnknown:
            return False

    def _new_throttle(self) -> Throttle:
        return Throttle(lambda: self._service.load.listeners > 0)

    def _check(self, read: Callable[[], tuple[str, Options]]) -> tuple[str, Options]:
        text, given = read()
        voice, encoding = given.voice_among(self._service.engine.voices), given.encoding("wav")
        chosen = {"voice": voice.name, "format": encoding.name, "sample_rate": encoding.sample_rate}
        chosen |= vars(given.sampling_for(voice))
        options = Options.model_validate(given.model_dump(include=set(Options.model_fields)) | chosen)
        return checked_text(text, self._new_throttle()), options

    def _expected_seconds(self, text: str, options: Options, caller: Caller) -> float:
        splitter = job_splitter(self._service, options, caller)
        unmeasured = measure(text, splitter, self._new_throttle())
        return min(splitter.seconds + guess_seconds(unmeasured, options), 3600 * self._service.settings.max_job_hours)

    def _look_for_work(self) -> None:
        self._may_have_work = True
        self._changed.notify()

    @contextlib.asynccontextmanager
    async def _halted(self, caller: Caller, job_id: str) -> AsyncIterator[Job]:
        await self.get(caller, job_id)
        async with self._starting:
            await self._interrupt(job_id)
            yield await self.get(caller, job_id)

    async def _interrupt(self, *job_ids: str) -> None:
        stopped = [self._running[job_id] for job_id in job_ids if job_id in self._running]
        for running in stopped:
            running.task.cancel()
            running.throttle.stop()
        if stopped:
            await asyncio.wait([running.task for running in stopped])

    async def _repeat(self, step: Callable[[], Awaitable[None]]) -> None:
        """Trouble with the store never stops the server, and may pass: the other server exits, or room is made."""
        while True:
            try:
                await step()
            except Exception as error:
                if str(error) != self._last_trouble:
                    where, unforeseen = self._service.settings.data_dir, not isinstance(error, TTSError)
                    logger.warning("Jobs cannot run in %s: %s", where, error, exc_info=unforeseen)
                self._last_trouble = str(error)
                await asyncio.sleep(CHORE_INTERVAL)

    async def _do_chores(self) -> None:
        await self._records.run(self._store.delete_expired)
        for job_id, error in list(self._unrecorded.items()):
            await self._record_failure(job_id, error)
        await asyncio.sleep(CHORE_INTERVAL)

    async def _start_next(self) -> None:
        await self._service.wait_for(ServiceState.READY)
        self._may_have_work = False
        async with self._starting:
            busy = {running.owner for running in self._running.values()}
            for job in await self._records.run(self._find_next, busy):
                self._start(job)
        # Another server may have left jobs behind, and it tells nobody.
        await self._changed.until(lambda: self._may_have_work, CHORE_INTERVAL)

    def _find_next(self, busy_owners: set[str]) -> list[Job]:
        """The oldest job that can run, of each owner who has none running."""
        oldest: dict[str, Job] = {}
        for job in self._store.unfinished():
            can_run = job.id not in self._unrecorded and not self._lacks_voice_of(job)
            if can_run and job.owner not in busy_owners:
                oldest.setdefault(job.owner, job)
        return list(oldest.values())

    def _start(self, job: Job) -> None:
        def forget(_: object) -> None:
            del self._running[job.id]
            self._look_for_work()

        throttle = self._new_throttle()
        task = asyncio.create_task(self._run(job, throttle))
        task.add_done_callback(forget)
        self._running[job.id] = _Running(job.owner, task, throttle)

    async def _run(self, job: Job, throttle: Throttle) -> None:
        try:
            await JobRunner(job, self._service, self._store, self._turns, throttle).run()
        except TTSError as error:
            logger.warning("Job %s failed: %s", job.id, error)
            await self._record_failure(job.id, error)
        except Exception:
            logger.exception("Job %s failed in an unforeseen way.", job.id)
            await self._record_failure(job.id, TTSError("The job failed. The server's log has the details."))

    async def _record_failure(self, job_id: str, error: TTSError) -> None:
        try:
            await self._records.run(self._store.abandon, job_id, error)
        except StorageError:
            self._unrecorded[job_id] = error
        else:
            self._unrecorded.pop(job_id, None)
