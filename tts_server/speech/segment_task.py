"""One segment on its way through the engine, in as many takes as it needs."""

import logging
import time
from collections.abc import Callable
from contextlib import aclosing, closing
from dataclasses import dataclass
from enum import Enum, auto

from opentelemetry import trace

from tts_server.engines.base import BudgetExhausted, Feedback
from tts_server.errors import EngineError, EngineUnavailable, TTSError
from tts_server.scheduling.meter import LoadMeter
from tts_server.speech.cache import CallerCache
from tts_server.speech.checker import Checker
from tts_server.speech.take import SegmentSpec, Take
from tts_server.text import Segment, find_words
from tts_server.timing import to_ms
from tts_server.utils.aio import Deadline, Notifier

logger = logging.getLogger(__name__)
tracer = trace.get_tracer("tts_server")


class TaskState(Enum):
    """The stage that a segment task is in. The last three are final."""

    WAITING = auto()
    """Not started yet, or preempted. A preempted take starts again from its beginning."""
    RUNNING = auto()
    COMPLETE = auto()
    TRUNCATED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class TaskContext:
    """The things that all the tasks of an utterance share."""

    spec_for: Callable[[Segment], SegmentSpec]
    checker: Checker
    cache: CallerCache | None
    prebuffer: Callable[[], float]
    """Gives the seconds of audio that a take gathers before it offers any."""
    on_dropped_frame: Callable[[], None]
    span: trace.Span


class SegmentTask:
    """The making of one segment's audio, which the scheduler runs and may preempt.

    The audio waits in `take` until the playout reads it. Only the task changes its own state. A segment that is in the
    cache is complete from the start, and is never scheduled.
    """

    def __init__(
        self,
        segment: Segment,
        context: TaskContext,
        slack: Callable[[], float],
        on_audio: Callable[[], None],
        on_finish: Callable[[], None],
    ) -> None:
        self._context = context
        self.segment = segment
        self.spec = context.spec_for(segment)
        self.state = TaskState.WAITING
        self.error: TTSError | None = None
        self.take = self._new_take()
        """The take that is being made, and in the end the one that is kept."""
        self.takes = 1
        self.is_playing = False
        """Whether it has begun to go out to the caller, after which it cannot be tried again."""
        self._best: Take | None = None
        self._failures = 0
        self._slack = slack
        self._on_audio = on_audio
        self._on_finish = on_finish
        self._changed = Notifier()
        self.is_cached = False
        if stored := context.cache and context.cache.find(self.spec):
            self.take.replay(stored)
            self.state, self.is_cached = TaskState.COMPLETE, True

    @property
    def finished(self) -> bool:
        return self.state not in (TaskState.WAITING, TaskState.RUNNING)

    @property
    def holds_silence(self) -> bool:
        """Whether all its sound so far has been sent, and only silence that may be its end is held back."""
        return self.is_playing and not self.finished and not self.take.has_audio and self.take.held_seconds > 0

    @property
    def seconds_to_come(self) -> float:
        """About how much audio the engine has yet to make."""
        left = 0.0 if self.finished else self.segment.expected_seconds - self.take.generated_seconds
        return max(0.0, left) / self.spec.speed

    def begin_playing(self) -> None:
        self.is_playing = True
        self._changed.notify()

    async def run(self, meter: LoadMeter, timeout: float) -> None:
        with tracer.start_as_current_span("tts.segment", trace.set_span_in_context(self._context.span)) as span:
            try:
                await self._run(meter, timeout)
            finally:
                self._describe(span)

    def preempt(self) -> None:
        if self.state is TaskState.RUNNING:
            self.state = TaskState.WAITING
            if self.take.aligning:
                self.take.aligning.cancel()
            self.take = self._new_take()

    async def _run(self, meter: LoadMeter, timeout: float) -> None:
        self.state = TaskState.RUNNING
        while True:
            error = await self._attempt(meter, timeout)
            tries_again = self._should_retry(error) if error else await self._should_retake(timeout)
            if not tries_again:
                break
            self.take = self._new_take()
        if self._best and not self.is_playing:
            self.take, error = self._best, None
        self._best, self.error = None, error
        self.state = TaskState.FAILED if error else TaskState.TRUNCATED if self.take.truncated else TaskState.COMPLETE
        if self._context.cache and not error:
            self._context.cache.offer(self.spec, self.take)
        self._on_finish()

    def _new_take(self) -> Take:
        context = self._context
        keeps_raw, records = context.checker.needs_samples(self.segment), context.cache is not None
        return Take(self.segment, self.spec, context.prebuffer, keeps_raw=keeps_raw, records=records)

    def _should_retry(self, error: TTSError) -> bool:
        """A failed attempt is repeated once, unless some of it has been sent or the engine is gone."""
        if self._failures or self.is_playing or isinstance(error, EngineUnavailable):
            return False
        logger.warning("Trying a segment again: %s", error)
        self._failures += 1
        return True

    async def _should_retake(self, timeout: float) -> bool:
        """Check the take, keep the best so far, and tell whether to make another.

        A listener never waits for the aligner: it starts to play the take, which ends the wait here.
        """
        take = self.take
        self._context.checker.check(take, timeout)
        if take.aligning:
            take.aligning.add_done_callback(lambda _: self._changed.notify())
            await self._changed.until(lambda: self.is_playing or not take.is_being_aligned)
        if self._best is None or take.rank < self._best.rank:
            self._best = take
        if not take.verdict.doubt or self.is_playing or self.takes == self.spec.max_takes:
            return False
        self.takes += 1
        return True

    async def _attempt(self, meter: LoadMeter, timeout: float) -> TTSError | None:
        try:
            await self._speak(meter, self.take, timeout)
        except TTSError as error:
            return error
        except TimeoutError:
            return EngineError(f"The engine gave this segment no audio for {timeout:g} s. Try again.")
        except Exception as error:
            logger.exception("The engine failed on a segment.")
            return EngineError(f"The engine failed with {type(error).__name__}. The server's log has the details.")
        if not self.take.generated_seconds:
            return EngineError("The model ended without any audio. Try again, or reword the text.", code="no_audio")
        return None

    async def _speak(self, meter: LoadMeter, take: Take, timeout: float) -> None:
        request = self.spec.request_for_attempt(self.takes - 1 + self._failures)
        feedback = Feedback(self._slack, self._context.on_dropped_frame, find_words, take.timer.from_engine.extend)
        began, was_cut = time.monotonic(), False
        try:
            with closing(Deadline(timeout)) as deadline:
                async with aclosing(meter.speak(request, feedback)) as chunks:
                    while True:
                        with deadline:
                            chunk = await anext(chunks)
                        take.add(chunk)
                        if take.has_audio or take.held_seconds:
                            self._on_audio()
        except StopAsyncIteration:
            pass
        except BudgetExhausted:
            was_cut = True
        take.finish(time.monotonic() - began, was_cut=was_cut)
        self._on_audio()

    def _describe(self, span: trace.Span) -> None:
        place = {"tts.text_start": self.segment.start, "tts.text_end": self.segment.end}
        span.set_attributes({**place, "tts.audio_ms": to_ms(self.take.generated_seconds)})
        span.set_attribute("tts.reason", self.state.name.lower() if self.finished else "interrupted")
        if self.error:
            span.set_status(trace.StatusCode.ERROR, self.error.code)
