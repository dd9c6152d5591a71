"""Speak the lines of a book that have no recording yet."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import replace
from itertools import takewhile

from tts_server.books.book import Book
from tts_server.books.progress import Progress, Stage
from tts_server.books.recordings import Recording, RecordingLost
from tts_server.books.script import ScriptLine
from tts_server.books.threads import Value, WorkerThread
from tts_server.errors import EngineError
from tts_server.speech.events import SegmentEnded
from tts_server.speech.items import SpeechItem
from tts_server.speech.options import MAX_SEED
from tts_server.speech.request import UtteranceRequest
from tts_server.speech.service import Service
from tts_server.timing import SpokenSegment, TimedSegment

# More than a segment's attempts, each of which has the next seed.
SEEDS_PER_RETAKE = 100


class Narrator:
    """Call `survey`, then `speak` until `is_done`. `on_recorded` runs in the thread, once a recording is safe."""

    def __init__(
        self,
        book: Book,
        service: Service,
        request: UtteranceRequest,
        thread: WorkerThread,
        progress: Progress,
        on_recorded: Callable[[ScriptLine, Recording], None] = lambda *_: None,
    ) -> None:
        self._book = book
        self._service = service
        self._request = request
        self._thread = thread
        self._progress = progress
        self._on_recorded = on_recorded
        self._missing: dict[str, ScriptLine] = {}
        self._total_seconds = self._missing_seconds = 0.0
        self.reused = 0
        """How many of the book's lines had been spoken before."""

    @property
    def is_done(self) -> bool:
        return not self._missing

    @property
    def next_key(self) -> str | None:
        """That of the line to be spoken next. After an engine's error, it is the line that failed."""
        return next(iter(self._missing), None)

    def postpone(self, keys: Iterable[str]) -> None:
        """Speak these lines after all the others."""
        for key in keys:
            if line := self._missing.pop(key, None):
                self._missing[key] = line

    async def survey(self) -> None:
        await self._thread.run(self._find_missing, stopping=self._book.throttle)
        self._progress.begin(Stage.SPEAKING, self._share_spoken())

    async def speak(self, should_stop: Callable[[], bool] = lambda: False) -> None:
        """Speak one utterance. After `should_stop`, it finishes the lines that the engine has begun."""
        retake = next(iter(self._missing.values())).retake
        lines = list(takewhile(lambda line: line.retake == retake, self._missing.values()))
        begun: deque[ScriptLine] = deque()
        pcm = bytearray()

        async def segments() -> AsyncGenerator[SpeechItem, None]:
            for line in lines:
                begun.append(line)
                yield line.segment
                if should_stop():
                    return

        try:
            async with self._service.speak(self._request_for(retake), segments()) as utterance:
                async for event in utterance:
                    if isinstance(event, bytes):
                        pcm += event
                    elif isinstance(event, SegmentEnded):
                        while begun[0].segment.start != event.segment.text_start:  # Too short to outlast its speed.
                            await self._leave_out(begun.popleft())
                        await self._keep(begun.popleft(), utterance.output.timeline.latest(), bytes(pcm))
                        pcm.clear()
            while begun:
                await self._leave_out(begun.popleft())
        except EngineError as error:
            if error.code != "no_audio":
                raise
            await self._leave_out(begun[0])  # One segment that the model will not say must not cost a whole book.

    def _find_missing(self) -> None:
        for line in self._book.lines():
            if line.key in self._missing:
                continue
            self._total_seconds += line.segment.expected_seconds
            if self._book.recordings.find(line.key):
                self.reused += 1
            else:
                self._missing[line.key] = line
                self._missing_seconds += line.segment.expected_seconds

    def _share_spoken(self) -> float:
        return 1 - self._missing_seconds / self._total_seconds if self._missing else 1.0

    def _request_for(self, retake: int) -> UtteranceRequest:
        """The same seed would give the same take."""
        options = self._request.options
        if options.seed is None or not retake:
            return self._request
        seed = (options.seed + retake * SEEDS_PER_RETAKE) % MAX_SEED
        return replace(self._request, options=options.model_copy(update={"seed": seed}))

    async def _leave_out(self, line: ScriptLine) -> None:
        segment = line.segment
        unsaid = SpokenSegment(segment.text, segment.start, segment.end, 0.0, 0.0, truncated=True)
        await self._keep(line, TimedSegment(unsaid), b"")

    async def _keep(self, line: ScriptLine, timed: TimedSegment, pcm: bytes) -> None:
        await self._thread.run(lambda: self._on_recorded(line, self._book.recordings.add(line, timed, pcm)))
        del self._missing[line.key]
        self._missing_seconds -= line.segment.expected_seconds
        self._progress.reach(self._share_spoken())


async def with_repair(book: Book, thread: WorkerThread, speak_and_write: Callable[[], Awaitable[Value]]) -> Value:
    """Damage within a recording shows only when it is read. All that are damaged are then spoken again, once."""
    try:
        return await speak_and_write()
    except RecordingLost:
        await thread.run(book.drop_damaged_recordings, stopping=book.throttle)
    return await speak_and_write()


# MERGED turns: Let the running jobs, one of each owner, take turns at the engine.

# The engine runs half empty while a turn's last segments end, so turns are not made shorter.
TURN_SECONDS = 10.0


class RoundRobin:
    """First come, first served, so a job that asks again goes behind all who wait."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._jobs = 0
        self._began_at = 0.0

    @property
    def is_over(self) -> bool:
        """Whether the job that has the turn should give it up."""
        return self._jobs > 1 and time.monotonic() - self._began_at >= TURN_SECONDS

    @contextlib.asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        self._jobs += 1
        try:
            async with self._lock:
                self._began_at = time.monotonic()
                yield
        finally:
            self._jobs -= 1
