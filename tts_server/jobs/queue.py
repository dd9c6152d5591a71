"""The jobs of one server: take them in, run them one at a time, and let them expire."""

import asyncio
import contextlib
import dataclasses
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from tts_server.callers import Caller
from tts_server.engines.base import ServiceState
from tts_server.errors import Conflict, NotFound, StorageError, TTSError
from tts_server.jobs.folder import Folder
from tts_server.jobs.intake import checked_text
from tts_server.jobs.job import Job, Status
from tts_server.jobs.runner import JobRunner
from tts_server.jobs.store import Store
from tts_server.jobs.threads import Throttle, WorkerThread
from tts_server.notifier import Notifier
from tts_server.speech.options import Options
from tts_server.speech.service import Service, text_rules

logger = logging.getLogger(__name__)

CHORE_INTERVAL = 2.0


@dataclass(frozen=True)
class _Running:
    """The job that is being spoken, with the means to stop it."""

    job_id: str
    task: asyncio.Task[None]
    throttle: Throttle


class Jobs:
    """A server's queue of jobs, which the routes add to, look at and cancel from."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._store = Store(service.settings.data_dir, service.settings.job_ttl_hours)
        self._intake, self._records, self._work = WorkerThread("intake"), WorkerThread("records"), WorkerThread("work")
        self._running: _Running | None = None
        self._turn = asyncio.Lock()
        """Held to start a job or to end one from outside, so that none starts while it is being removed."""
        self._changed = Notifier()
        self._may_have_work = False
        self._unrecorded: dict[str, TTSError] = {}
        """Failures that a full disk has kept out of the database so far."""
        self._last_trouble = ""

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(self._repeat(step)) for step in (self._run_next, self._do_chores)]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self._interrupt()
            await self._records.run(self._store.close)
            for thread in (self._intake, self._records, self._work):
                thread.close()

    async def submit(self, caller: Caller, read: Callable[[], tuple[str, Options]]) -> Job:
        """`read` makes a text and options of what was sent. It runs in a thread, since there may be megabytes."""
        text, characters, options = await self._intake.run(self._check, read)
        job = await self._records.run(self._store.add, caller.identity, text, characters, options)
        logger.info("Job %s is queued: %d characters.", job.id, characters)
        self._may_have_work = True
        self._changed.notify()
        return job

    async def get(self, caller: Caller, job_id: str) -> Job:
        # Noted before the row is read: a job that ends meanwhile must not look queued again.
        running, failure = self._running, self._unrecorded.get(job_id)
        job = await self._records.run(self._store.find, job_id)
        if job is None or job.owner != caller.identity:
            raise NotFound("There is no such job. It may have expired, been deleted, or been made with another key.")
        if job.has_ended:
            return job
        if failure := failure or self._unrecorded.get(job_id):
            return dataclasses.replace(job, status=Status.FAILED, error=failure)
        if any(one and one.job_id == job_id for one in (running, self._running)):
            return dataclasses.replace(job, status=Status.RUNNING)
        if str(job.options.voice) not in self._service.engine.voices:
            message = f"The job waits for a server with the voice {job.options.voice!r}. Start one, or cancel the job."
            return dataclasses.replace(job, error=TTSError(message, code="unknown_voice"))
        return job

    async def results(self, caller: Caller, job_id: str) -> tuple[Job, Folder]:
        job = await self.get(caller, job_id)
        if job.status is not Status.DONE:
            advice = "Send it again." if job.has_ended else "Ask again when it is done."
            raise Conflict(f"The job's status is '{job.status}', so it has no results. {advice}", code="job_not_done")
        return job, self._store.folder(job_id)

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

    def _new_throttle(self) -> Throttle:
        return Throttle(lambda: self._service.load.listeners > 0)

    def _check(self, read: Callable[[], tuple[str, Options]]) -> tuple[bytes, int, Options]:
        text, given = read()
        voices, encoding = self._service.engine.voices, given.encoding("wav")
        chosen = {"voice": voices.find(given.voice).name, "format": encoding.name, "sample_rate": encoding.sample_rate}
        options = Options.model_validate(given.model_dump(include=set(Options.model_fields)) | chosen)
        rules = text_rules(self._service.settings, voices, options)
        return checked_text(text, rules, self._new_throttle()), len(text), options

    @contextlib.asynccontextmanager
    async def _halted(self, caller: Caller, job_id: str) -> AsyncIterator[Job]:
        await self.get(caller, job_id)
        async with self._turn:
            if self._running and self._running.job_id == job_id:
                await self._interrupt()
            yield await self.get(caller, job_id)

    async def _interrupt(self) -> None:
        if running := self._running:
            running.task.cancel()
            running.throttle.stop()
            await asyncio.wait([running.task])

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

    async def _run_next(self) -> None:
        await self._service.wait_for(ServiceState.READY)
        self._may_have_work = False
        async with self._turn:
            if job := await self._records.run(self._find_next):
                throttle = self._new_throttle()
                self._running = _Running(job.id, asyncio.create_task(self._run(job, throttle)), throttle)
        if self._running:
            await asyncio.wait([self._running.task])
            self._running = None
        else:
            # Another server may have left jobs behind, and it tells nobody.
            await self._changed.until(lambda: self._may_have_work, CHORE_INTERVAL)

    def _find_next(self) -> Job | None:
        for job_id, voice in self._store.unfinished():
            if job_id not in self._unrecorded and voice in self._service.engine.voices:
                return self._store.find(job_id)
        return None

    async def _run(self, job: Job, throttle: Throttle) -> None:
        try:
            await JobRunner(job, self._service, self._store, self._work, throttle).run()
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
