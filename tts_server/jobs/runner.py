"""Take one job from its last checkpoint to its end: split, speak, then write the results."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncGenerator, Generator
from contextlib import closing

from tts_server.alignment.timing import SpokenSegment, TimedSegment
from tts_server.callers import Caller
from tts_server.errors import EngineError, NotReady
from tts_server.jobs.folder import BYTES_PER_SAMPLE, work_lost
from tts_server.jobs.job import Checkpoint, Job
from tts_server.jobs.results import timed_segments, write_audio, write_captions, write_words
from tts_server.jobs.script import offset_after, read_some, write_script
from tts_server.jobs.store import Store
from tts_server.jobs.threads import Throttle, WorkerThread
from tts_server.jobs.turns import Turns
from tts_server.pcm import SAMPLE_RATE
from tts_server.speech.events import SegmentEnded
from tts_server.speech.items import Item, ItemSplitter, check_duration
from tts_server.speech.options import Options
from tts_server.speech.request import JOB, UtteranceRequest
from tts_server.speech.service import Service, text_rules
from tts_server.text import Segment

logger = logging.getLogger(__name__)

MAX_UNWRITTEN_BYTES = 2**20
# A segment that kills the engine would otherwise take the server down again after every restart.
MAX_SETBACKS = 5
RETRY_DELAY = 1.0
# Without a limit, one megabyte of pause marks would be 40 GB of silence.
MAX_TOTAL_PAUSE = 36_000.0


def job_splitter(service: Service, options: Options, caller: Caller) -> ItemSplitter:
    rules = text_rules(service.settings, service.engine.voices, options, caller)
    return service.splitter(options, rules, max_pause=MAX_TOTAL_PAUSE, max_hours=service.settings.max_job_hours)


class JobRunner:
    """Speaks one job from its last checkpoint on, and saves a new one after each segment."""

    def __init__(self, job: Job, service: Service, store: Store, turns: Turns, throttle: Throttle) -> None:
        self._job = job
        self._service = service
        self._store = store
        self._turns = turns
        self._thread = WorkerThread("work")
        self._throttle = throttle
        self._folder = store.folder(job.id)
        self._rules = text_rules(service.settings, service.engine.voices, job.options)
        self._checkpoint = job.checkpoint
        self._samples = 0
        self._gave_way = False
        self._unwritten = bytearray()
        self._unfinished: deque[Segment] = deque()

    async def run(self) -> None:
        """Returns when the job is done, or must go on later. Raises what the job fails with."""
        with closing(self._thread):
            await self._run()

    async def _run(self) -> None:
        await self._thread.run(self._prepare)
        try:
            is_spoken = False
            while not is_spoken:
                async with self._turns.take():
                    is_spoken = await self._speak()
        except NotReady:
            return
        except EngineError as error:
            await self._suffer(error)
            return
        await self._thread.run(self._finish)

    def _prepare(self) -> None:
        if not self._checkpoint.segments and not self._folder.script.exists():
            splitter = job_splitter(self._service, self._job.options, self._service.keys.owner(self._job.owner))
            write_script(self._folder, self._job.characters, splitter, self._throttle)
            self._store.record_script(self._job, splitter.seconds)
        self._check_script()

    def _check_script(self) -> None:
        """One that was cut at the end of a line would pass for a shorter text."""
        script = self._folder.script
        if self._store.recorded_size(self._job.id, script) not in (None, script.stat().st_size):
            raise work_lost("text")

    async def _speak(self) -> bool:
        """Speak from the checkpoint on. False if the turn ended or a segment was left out, and there is more to do."""
        await self._thread.run(self._folder.rewind_speech, self._checkpoint.samples)
        offset = await self._thread.run(offset_after, self._folder.script, self._checkpoint.segments, self._throttle)
        self._samples = self._checkpoint.samples
        start = self._samples / SAMPLE_RATE
        self._unfinished.clear()
        self._gave_way = False
        try:
            request = UtteranceRequest(
                self._job.options, JOB, caller=self._service.keys.owner(self._job.owner), id=self._job.id
            )
            async with self._service.speak(request, self._items(offset)) as utterance:
                async for event in utterance:
                    if isinstance(event, bytes):
                        await self._add_audio(event)
                    elif isinstance(event, SegmentEnded):
                        await self._end_segment(utterance.output.timeline.latest().later_by(start))
        except EngineError as error:
            if error.code != "no_audio":
                raise
            # One segment that the model will not say must not cost a whole book.
            segment, time = self._unfinished[0], self._samples / SAMPLE_RATE
            unsaid = SpokenSegment(segment.text, segment.start, segment.end, time, time, truncated=True)
            await self._end_segment(TimedSegment(unsaid))
            return False
        await self._write()
        return not self._gave_way

    async def _items(self, offset: int) -> AsyncGenerator[Item, None]:
        while True:
            items, offset = await self._thread.run(read_some, self._folder.script, offset)
            if not items:
                return
            for item in items:
                if isinstance(item, Segment):
                    self._unfinished.append(item)
                yield item
                # The segments that the engine has begun are finished, so no work is lost.
                if isinstance(item, Segment) and self._turns.is_over:
                    self._gave_way = True
                    return

    async def _add_audio(self, pcm: bytes) -> None:
        self._unwritten += pcm
        self._samples += len(pcm) // BYTES_PER_SAMPLE
        check_duration(self._samples / SAMPLE_RATE, self._service.settings.max_job_hours)
        if len(self._unwritten) >= MAX_UNWRITTEN_BYTES:
            await self._write()

    async def _write(self) -> None:
        pcm = bytes(self._unwritten)
        self._unwritten.clear()
        await self._thread.run(self._folder.append_speech, pcm)

    async def _end_segment(self, timed: TimedSegment) -> None:
        await self._write()
        self._checkpoint = Checkpoint(self._checkpoint.segments + 1, self._samples, self._unfinished.popleft().end)
        await self._thread.run(self._store.advance, self._job.id, self._checkpoint, timed)

    async def _suffer(self, error: EngineError) -> None:
        if await self._thread.run(self._store.count_setback, self._job.id) >= MAX_SETBACKS:
            raise EngineError(
                f"The engine failed {MAX_SETBACKS} times in a row on the text after character "
                f"{self._checkpoint.text_end}. The last time: {error}"
            )
        logger.warning("Job %s will go on from its last finished segment: %s", self._job.id, error)
        await asyncio.sleep(RETRY_DELAY)

    def _finish(self) -> None:
        self._check_script()
        self._folder.rewind_speech(self._samples)
        if self._checkpoint.segments and not any(end > start for start, end, _ in self._store.times(self._job.id)):
            raise EngineError("The model gave no audio for any of the text. Try another voice.", code="no_audio")
        with self._timed_segments() as segments:
            write_captions(self._folder, segments, self._rules)
        if self._job.options.timestamps:
            with self._timed_segments() as segments:
                write_words(self._folder, segments)
        write_audio(self._folder, self._job.options.encoding(), self._throttle)
        self._store.complete(self._job.id, self._samples)
        logger.info("Job %s is done: %.1f s of audio.", self._job.id, self._samples / SAMPLE_RATE)

    def _timed_segments(self) -> closing[Generator[TimedSegment, None, None]]:
        return closing(timed_segments(self._folder, self._store.times(self._job.id), self._throttle))
