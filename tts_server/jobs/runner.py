"""Take one job from where it stands to its end: split, speak what is missing, then write the results."""

import asyncio
import logging
from contextlib import closing

from tts_server.books.keys import Keys
from tts_server.books.narrator import Narrator, with_repair
from tts_server.books.progress import Progress, Stage
from tts_server.books.recordings import Recording
from tts_server.books.script import Line, write_script
from tts_server.books.splitting import split
from tts_server.books.threads import new_throttle
from tts_server.callers import Caller
from tts_server.errors import EngineError, NotReady
from tts_server.jobs.job import Job
from tts_server.jobs.layout import lay_out
from tts_server.jobs.results import write_results
from tts_server.jobs.store import Store
from tts_server.jobs.threads import JobThread
from tts_server.jobs.turns import Turns
from tts_server.jobs.upgrade import upgrade
from tts_server.pcm import SAMPLE_RATE
from tts_server.speech.items import ItemSplitter, check_duration
from tts_server.speech.options import Options
from tts_server.speech.request import JOB, UtteranceRequest
from tts_server.speech.service import Service

logger = logging.getLogger(__name__)

# A segment that kills the engine would otherwise take the server down again after every restart.
MAX_SETBACKS = 5
RETRY_DELAY = 1.0
# Without a limit, one megabyte of pause marks would be 40 GB of silence.
MAX_TOTAL_PAUSE = 36_000.0


def job_splitter(service: Service, options: Options, caller: Caller) -> ItemSplitter:
    rules = service.rules_for(options, caller)
    return service.splitter(options, rules, max_pause=MAX_TOTAL_PAUSE, max_hours=service.settings.max_job_hours)


class JobRunner:
    """Works on one revision of one job."""

    def __init__(self, job: Job, service: Service, store: Store, turns: Turns, progress: Progress) -> None:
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

    async def run(self) -> None:
        """Returns when the job is done, or must go on later. Raises what the job fails with."""
        with closing(self._thread):
            try:
                await self._thread.run(self._prepare, stopping=self._throttle)
                await with_repair(self._book, self._thread, self._speak_and_write)
            except NotReady:
                pass
            except EngineError as error:
                if error.code == "no_audio":
                    raise
                await self._thread.run(self._suffer, error)
                await asyncio.sleep(RETRY_DELAY)

    def _prepare(self) -> None:
        job = self._job
        if not (job.revision or job.spoken.characters or self._book.script.exists()):
            self._split()
        self._store.check_script(job)
        if self._folder.speech.exists():
            upgrade(self._folder, self._book, self._store.old_times(job))

    def _split(self) -> None:
        job = self._job
        self._progress.begin(Stage.SPLITTING)
        splitter, keys = job_splitter(self._service, job.options, self._caller), Keys(self._service, job.options)
        entries = split(self._folder.document(job), splitter, keys, self._throttle, self._progress.reach)
        write_script(self._book.script, entries)
        self._store.record_script(job, splitter.seconds)

    async def _speak_and_write(self) -> None:
        job = self._job
        await self._thread.run(lambda: self._store.lay_out(job, lay_out(self._book, job)), stopping=self._throttle)
        request = UtteranceRequest(job.options, JOB, caller=self._caller, id=job.id)
        narrator = Narrator(self._book, self._service, request, self._thread, self._progress, self._record)
        await narrator.survey()
        while not narrator.is_done:
            async with self._turns.take():
                await narrator.speak(lambda: self._turns.is_over)
        await self._thread.run(self._write, stopping=self._throttle)

    def _record(self, line: Line, recording: Recording) -> None:
        with self._store.segments(self._job) as segments:
            samples = segments.record(line.key, recording)
        check_duration(samples / SAMPLE_RATE, self._service.settings.max_job_hours)

    def _suffer(self, error: EngineError) -> None:
        if self._store.count_setback(self._job.id) < MAX_SETBACKS:
            logger.warning("Job %s will go on from its last finished segment: %s", self._job.id, error)
            return
        with self._store.segments(self._job) as segments:
            place = f"on the text after character {segments.spoken_until()}"
        raise EngineError(f"The engine failed {MAX_SETBACKS} times in a row {place}. The last time: {error}")

    def _write(self) -> None:
        job = self._job
        self._progress.begin(Stage.WRITING)
        self._store.check_script(job)
        rules = self._service.rules_for(job.options)
        starts, seconds = write_results(job, self._folder, self._book, rules, self._progress.reach)
        self._store.complete(job, starts, round(seconds * SAMPLE_RATE))
        logger.info("Job %s is done: %.1f s of audio.", job.id, seconds)
