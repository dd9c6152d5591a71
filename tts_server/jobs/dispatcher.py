"""The background tasks of jobs, which start queued jobs and delete expired ones."""

import asyncio
import contextlib
import dataclasses
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from tts_server.books.book import Stage
from tts_server.books.narrator import RoundRobin
from tts_server.engines.base import ServiceState
from tts_server.engines.voices import VoicesUnknown
from tts_server.errors import StorageError, TTSError
from tts_server.jobs.job import Job, JobStatus
from tts_server.jobs.limits import JobLimits
from tts_server.jobs.runner import JobRunner
from tts_server.jobs.store import JobStore
from tts_server.speech.service import Service
from tts_server.utils.aio import Notifier
from tts_server.utils.work import WorkerThread

logger = logging.getLogger(__name__)

_Lane = tuple[str, bool]
"""An owner, and whether the job needs the engine."""


@dataclass(frozen=True)
class _RunningJob:
    lane: _Lane
    task: asyncio.Task[None]
    runner: JobRunner


class Dispatcher:
    """The scheduler of jobs. It runs one job of each owner at a time, the oldest first.

    Jobs that only write their results have a queue of their own, so an export waits for no speech and no engine.
    """

    def __init__(self, service: Service, store: JobStore, store_thread: WorkerThread, limits: JobLimits) -> None:
        self._service = service
        self._store = store
        self._store_thread = store_thread
        self._limits = limits
        self._running: dict[str, _RunningJob] = {}
        self._round_robin = RoundRobin(limits.time_slice)
        self._starting = asyncio.Lock()
        """Held to start a job or to change one from outside, so that none starts while it is being removed."""
        self._changed = Notifier()
        self._may_have_work = False
        self._unrecorded: dict[str, TTSError] = {}
        """Failures that a full disk has kept out of the database so far."""
        self._last_warning = ""

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = [
            asyncio.create_task(self._repeat(step)) for step in (self._start_next, self._follow_engine, self._tidy)
        ]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self._interrupt(*self._running)

    def look_for_work(self) -> None:
        self._may_have_work = True
        self._changed.notify()

    @contextlib.asynccontextmanager
    async def halted(self, job_id: str) -> AsyncIterator[None]:
        """Stop the job if it runs, and keep it from starting within the block."""
        async with self._starting:
            await self._interrupt(job_id)
            yield
        self.look_for_work()

    def forget_failure(self, job_id: str) -> None:
        """Call this for a job that was resumed, redone or deleted while it was `halted`."""
        self._unrecorded.pop(job_id, None)

    async def current(self, read: Callable[[], list[Job]]) -> list[Job]:
        """The jobs that `read` finds in the store, with what only this process knows of them."""
        # Noted before the rows are read: a job that ends meanwhile must not look queued again.
        running, failures = dict(self._running), dict(self._unrecorded)
        jobs = await self._store_thread.run(read)
        running, failures = running | self._running, failures | self._unrecorded
        return [self._with_live_state(job, running.get(job.id), failures.get(job.id)) for job in jobs]

    def _with_live_state(self, job: Job, running: _RunningJob | None, failure: TTSError | None) -> Job:
        if job.status is not JobStatus.QUEUED:
            return job
        if failure:
            return dataclasses.replace(job, status=JobStatus.FAILED, error=failure)
        if running:
            work, fault = running.runner.work, running.runner.fault
            stage = Stage(work.stage) if work.stage else None
            return dataclasses.replace(
                job, status=JobStatus.RUNNING, stage=stage, seconds_left=work.seconds_left, error=fault
            )
        if voice := self._missing_voice(job):
            message = f"The job waits for a server with the voice {voice!r}. Start one, or cancel the job."
            return dataclasses.replace(job, error=TTSError(message, code="unknown_voice"))
        return job

    def _missing_voice(self, job: Job) -> str | None:
        with contextlib.suppress(VoicesUnknown):
            offered = self._service.engine.voices
            return next((voice for voice in job.needed_voices if voice not in offered), None)
        return None

    async def _interrupt(self, *job_ids: str) -> None:
        tasks = [self._running[job_id].task for job_id in job_ids if job_id in self._running]
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)

    async def _repeat(self, step: Callable[[], Awaitable[None]]) -> None:
        """Trouble with the store never stops the server, and may pass: the other server exits, or room is made."""
        while True:
            try:
                await step()
            except Exception as error:
                if str(error) != self._last_warning:
                    where, unforeseen = self._service.settings.data_dir, not isinstance(error, TTSError)
                    logger.warning("Jobs cannot run in %s: %s", where, error, exc_info=unforeseen)
                self._last_warning = str(error)
                await asyncio.sleep(self._limits.poll_interval)

    async def _tidy(self) -> None:
        await self._store_thread.run(self._store.delete_expired)
        await self._store_thread.run(self._store.drop_replaced_revisions)
        async with self._starting:
            for job_id, error in list(self._unrecorded.items()):
                await self._record_failure(job_id, error)
        await asyncio.sleep(self._limits.poll_interval)

    async def _follow_engine(self) -> None:
        await self._service.wait_for(ServiceState.READY)
        self.look_for_work()
        await self._service.wait_for(*set(ServiceState) - {ServiceState.READY})

    async def _start_next(self) -> None:
        self._may_have_work = False
        async with self._starting:
            busy = {running.lane for running in self._running.values()}
            for job in await self._store_thread.run(self._find_next, busy, set(self._running)):
                self._start(job)
        # Another server may have left jobs behind, and it tells nobody.
        await self._changed.until(lambda: self._may_have_work, self._limits.poll_interval)

    def _find_next(self, busy: set[_Lane], running: set[str]) -> list[Job]:
        """The oldest job that can run, of each lane that has none running."""
        oldest: dict[_Lane, Job] = {}
        for job in self._store.unfinished():
            is_waiting = job.status is JobStatus.QUEUED and job.id not in self._unrecorded and job.id not in running
            if is_waiting and (lane := _lane_of(job)) not in busy and self._has_what_it_needs(job):
                oldest.setdefault(lane, job)
        return list(oldest.values())

    def _has_what_it_needs(self, job: Job) -> bool:
        return not job.needs_engine or (self._service.state is ServiceState.READY and not self._missing_voice(job))

    def _start(self, job: Job) -> None:
        def forget(_: object) -> None:
            del self._running[job.id]
            self.look_for_work()

        runner = JobRunner(job, self._service, self._store, self._limits, self._round_robin)
        task = asyncio.create_task(self._run(job, runner))
        task.add_done_callback(forget)
        self._running[job.id] = _RunningJob(_lane_of(job), task, runner)

    async def _run(self, job: Job, runner: JobRunner) -> None:
        try:
            await runner.run()
        except TTSError as error:
            logger.warning("Job %s failed, and keeps its work: %s", job.label, error)
            await self._record_failure(job.id, error)
        except Exception:
            logger.exception("Job %s failed in an unforeseen way, and keeps its work.", job.label)
            message = f"The job failed. The server's log has the details, under {job.label}. Resume it to try again."
            await self._record_failure(job.id, TTSError(message))

    async def _record_failure(self, job_id: str, error: TTSError) -> None:
        try:
            await self._store_thread.run(self._store.stop, job_id, error)
        except StorageError:
            self._unrecorded[job_id] = error
        else:
            self._unrecorded.pop(job_id, None)


def _lane_of(job: Job) -> _Lane:
    return job.owner, job.needs_engine
