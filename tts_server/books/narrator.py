"""The speaking of a book's lines that have no recording yet."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from dataclasses import replace
from itertools import takewhile

from tts_server.books.book import Book, Stage
from tts_server.books.recordings import Recording
from tts_server.books.script import ScriptLine
from tts_server.errors import EngineError
from tts_server.speech.events import SegmentEnded
from tts_server.speech.items import SpeechItem
from tts_server.speech.options import MAX_SEED
from tts_server.speech.request import UtteranceRequest
from tts_server.speech.service import Service
from tts_server.timing import SpokenSegment, TimedSegment
from tts_server.utils.work import WorkerThread

# Each attempt at a segment takes the next seed, so this must be more than a segment's attempts.
SEEDS_PER_RETAKE = 100
# The engine runs half empty while a slice's last segments end, so slices are not made shorter.
TIME_SLICE = 10.0


class RoundRobin:
    """The sharing of the engine among books, in time slices. A book that asks again goes behind all that wait."""

    def __init__(self, slice_seconds: float = TIME_SLICE) -> None:
        self._slice_seconds = slice_seconds
        self._lock = asyncio.Lock()
        self._books = 0
        self._began_at = 0.0

    @contextlib.asynccontextmanager
    async def time_slice(self) -> AsyncIterator[None]:
        self._books += 1
        try:
            async with self._lock:
                self._began_at = time.monotonic()
                yield
        finally:
            self._books -= 1

    @property
    def is_slice_over(self) -> bool:
        """Whether the book that has the engine should give it up."""
        return self._books > 1 and time.monotonic() - self._began_at >= self._slice_seconds


class Narrator:
    """The speaker of one book, which sends its lines to the engine and keeps each as a recording."""

    def __init__(
        self,
        book: Book,
        service: Service,
        request: UtteranceRequest,
        thread: WorkerThread,
        round_robin: RoundRobin,
        on_recorded: Callable[[ScriptLine, Recording], None],
    ) -> None:
        """`on_recorded` runs in `thread`, once a recording is safe on the disk."""
        self._book = book
        self._service = service
        self._request = request
        self._thread = thread
        self._round_robin = round_robin
        self._on_recorded = on_recorded
        self._missing: dict[str, ScriptLine] = {}
        self._postponed: list[str] = []
        self._total_seconds = self._missing_seconds = 0.0

    async def speak_missing_lines(self) -> None:
        await self._thread.run(self._find_missing)
        self._book.work.begin(Stage.SPEAKING, self._share_spoken())
        while self._missing:
            async with self._round_robin.time_slice():
                await self._speak_utterance()

    @property
    def next_key(self) -> str | None:
        """The key of the line to be spoken next. After an engine's error, that is the line that failed."""
        return next(iter(self._missing), None)

    def postpone_next_line(self) -> None:
        """From the next `speak_missing_lines` on, that line comes after all the others."""
        if key := self.next_key:
            self._postponed.append(key)

    async def _speak_utterance(self) -> None:
        """Speak the next lines as one utterance. When the time slice is over, only those that have begun finish."""
        retake = next(iter(self._missing.values())).retake
        lines = list(takewhile(lambda line: line.retake == retake, self._missing.values()))
        begun: deque[ScriptLine] = deque()
        pcm = bytearray()

        async def segments() -> AsyncGenerator[SpeechItem, None]:
            for line in lines:
                begun.append(line)
                yield line.segment
                if self._round_robin.is_slice_over:
                    return

        try:
            async with self._service.speak(self._request_for(retake), segments()) as utterance:
                async for event in utterance:
                    if isinstance(event, bytes):
                        pcm += event
                    elif isinstance(event, SegmentEnded):
                        # A very short segment can lose all its samples to a high speed, and then has no event.
                        while begun[0].segment.start != event.segment.text_start:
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
        self._missing, self._total_seconds, self._missing_seconds = {}, 0.0, 0.0
        for line in self._book.lines():
            if line.key in self._missing:
                continue
            self._total_seconds += line.segment.expected_seconds
            if not self._book.recordings.find(line.key):
                self._missing[line.key] = line
                self._missing_seconds += line.segment.expected_seconds
        for key in self._postponed:
            if key in self._missing:
                self._missing[key] = self._missing.pop(key)

    def _share_spoken(self) -> float:
        return 1 - self._missing_seconds / self._total_seconds if self._missing else 1.0

    def _request_for(self, retake: int) -> UtteranceRequest:
        """A retake needs another seed, since the same one would give the same take."""
        options = self._request.options
        if not retake or (options.seed is None and self._service.engine.varies_unseeded):
            return self._request
        seed = ((options.seed or 0) + retake * SEEDS_PER_RETAKE) % MAX_SEED
        return replace(self._request, options=options.model_copy(update={"seed": seed}))

    async def _leave_out(self, line: ScriptLine) -> None:
        """Keep an empty recording for the line, marked as truncated."""
        segment = line.segment
        unsaid = SpokenSegment(segment.text, segment.start, segment.end, 0.0, 0.0, truncated=True)
        await self._keep(line, TimedSegment(unsaid), b"")

    async def _keep(self, line: ScriptLine, timed: TimedSegment, pcm: bytes) -> None:
        await self._thread.run(lambda: self._on_recorded(line, self._book.recordings.add(line, timed, pcm)))
        del self._missing[line.key]
        self._missing_seconds -= line.segment.expected_seconds
        self._book.work.report(self._share_spoken())
