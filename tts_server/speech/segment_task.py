"""One segment on its way through the engine, in as many takes as it needs."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from opentelemetry import trace

from tts_server.alignment.envelope import closing_silence
from tts_server.engines.base import BudgetExhausted, Feedback
from tts_server.errors import EngineError, EngineUnavailable, TTSError
from tts_server.scheduling.meter import LoadMeter
from tts_server.snac import FRAME_SECONDS
from tts_server.speech.cache import CallerCache
from tts_server.speech.checker import Checker
from tts_server.speech.mending import Mender
from tts_server.speech.take import SegmentSpec, Take
from tts_server.text import Segment, find_words
from tts_server.timing import to_ms
from tts_server.utils.aio import Deadline, Notifier

logger = logging.getLogger(__name__)
tracer = trace.get_tracer("tts_server")

# A take that fails a second time goes on only if it has gained this many seconds since the first.
MIN_PROGRESS = 1.0


class TaskState(Enum):
    """The stage that a segment task is in. The last three are final."""

    WAITING = auto()
    """Not started yet, or preempted. A preempted take goes on where it stopped, if its engine can."""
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


class TaskListener(NamedTuple):
    """The callbacks between a task and the queue that waits for its audio."""

    slack: Callable[[], float]
    """Seconds until more of the task's audio is needed. They are infinite for a file."""
    patience: Callable[[], float | None]
    """Seconds for which the task may wait for the aligner before it asks again. None for a file."""
    on_audio: Callable[[], None]
    on_progress: Callable[[], None]
    """Called when the engine has ended a take, and when the task has finished."""


class SegmentTask:
    """The making of one segment's audio, which the scheduler runs and may preempt. `_run` is the whole loop.

    The audio waits in `mender` until the playout reads it. Only the task changes its own state. A segment that is in
    the cache is complete from the start, and is never scheduled.
    """

    def __init__(self, segment: Segment, context: TaskContext, listener: TaskListener) -> None:
        self._context = context
        self._listener = listener
        self.segment = segment
        self.spec = spec = context.spec_for(segment)
        self.state = TaskState.WAITING
        self.error: TTSError | None = None
        is_checked, records = not context.checker.verbatim, context.cache is not None
        self.mender = Mender(Take(segment, spec, context.prebuffer, keeps_raw=is_checked, records=records))
        self.is_playing = False
        """Whether it has begun to go out to the caller."""
        self._mends = is_checked and spec.max_takes > 1
        self._failures = 0
        self._failed_at = -math.inf
        self._deadline: Deadline | None = None
        self._watching: asyncio.Task[None] | None = None
        self._changed = Notifier()
        self.is_cached = False
        if stored := context.cache and context.cache.find(spec):
            self.take.replay(stored)
            self.state, self.is_cached = TaskState.COMPLETE, True

    @property
    def take(self) -> Take:
        """The take that is sent."""
        return self.mender.take

    @property
    def finished(self) -> bool:
        return self.state not in (TaskState.WAITING, TaskState.RUNNING)

    @property
    def may_be_mended(self) -> bool:
        """Whether its unsent audio may yet be replaced."""
        return self._mends and not self.finished

    @property
    def needs_engine(self) -> bool:
        return not (self.finished or self.mender.draft.is_complete)

    @property
    def holds_silence(self) -> bool:
        """Whether all its sound so far has been sent, and only silence that may be its end is held back."""
        return self.is_playing and not self.finished and not self.take.has_audio and self.take.held_seconds > 0

    @property
    def seconds_to_come(self) -> float:
        """About how much audio the engine has yet to make."""
        left = self.segment.expected_seconds - self.mender.draft.generated_seconds if self.needs_engine else 0.0
        return max(0.0, left) / self.spec.speed

    def begin_playing(self) -> None:
        self.is_playing = True
        self._changed.notify()

    def drop_retake(self) -> None:
        """Go on with the take as it is, since the listener cannot wait for a better one."""
        self.mender.drop_retake()
        self._interrupt()

    async def run(self, meter: LoadMeter, timeout: float) -> None:
        with tracer.start_as_current_span("tts.segment", trace.set_span_in_context(self._context.span)) as span:
            try:
                await self._run(meter, timeout)
            finally:
                self._describe(span)

    def preempt(self) -> None:
        if self.state is TaskState.RUNNING:
            self.state = TaskState.WAITING
            if self.needs_engine and not self.mender.draft.frames:
                self.mender.resume()

    async def _run(self, meter: LoadMeter, timeout: float) -> None:
        self.state, mender = TaskState.RUNNING, self.mender
        while True:
            draft = mender.draft
            if draft.is_complete:
                await self._check(draft, timeout)
                if draft is mender.draft and not mender.judge():
                    break
            else:
                error = await self._attempt(meter, draft, timeout)
                if error and draft is mender.draft and not self._resume_after(error):
                    self.error = None if mender.retake else error
                    mender.retake = None
                    break
            self._listener.on_audio()
        self.state = (
            TaskState.FAILED if self.error else TaskState.TRUNCATED if self.take.truncated else TaskState.COMPLETE
        )
        self.take.raw = None
        if self._context.cache and not self.error:
            self._context.cache.offer(self.spec, self.take)
        self._listener.on_progress()

    def _resume_after(self, error: TTSError) -> bool:
        """Try a failed draft again, unless the engine is gone, or it has got no further since its last failure."""
        draft = self.mender.draft
        reached = len(draft.frames) * FRAME_SECONDS
        if isinstance(error, EngineUnavailable) or not draft.can_continue or reached < self._failed_at + MIN_PROGRESS:
            return False
        logger.warning("Trying a segment again: %s", error)
        self._failures, self._failed_at = self._failures + 1, reached
        self.mender.resume()
        return True

    async def _check(self, take: Take, timeout: float) -> None:
        """Get a complete take its verdict, and wait for the aligner's part of that while the listener can."""
        if not take.is_checked:
            self._context.checker.check(take, timeout)
        if take.aligning:
            take.aligning.add_done_callback(lambda _: self._changed.notify())

        def is_over() -> bool:
            return not take.is_being_aligned or take is not self.mender.draft or (self.is_playing and not self._mends)

        while not is_over() and (patience := self._listener.patience()) != 0:
            await self._changed.until(is_over, patience)

    async def _attempt(self, meter: LoadMeter, take: Take, timeout: float) -> TTSError | None:
        try:
            await meter.engine.prepare(self.spec.request.voice)
            await self._speak(meter, take, timeout)
        except TTSError as error:
            return error
        except TimeoutError:
            return EngineError(f"The engine gave this segment no audio for {timeout:g} s. Try again.")
        except Exception as error:
            logger.exception("The engine failed on a segment.")
            return EngineError(f"The engine failed with {type(error).__name__}. The server's log has the details.")
        return None

    async def _speak(self, meter: LoadMeter, take: Take, timeout: float) -> None:
        request, listener = take.request(self.mender.takes - 1 + self._failures), self._listener
        on_dropped_frame, on_word_times = self._context.on_dropped_frame, take.timer.from_engine.extend
        feedback = Feedback(listener.slack, on_dropped_frame, find_words, on_word_times, take.frames.extend)
        began, reached_budget = time.monotonic() - take.elapsed, False
        is_watched = self._mends and math.isfinite(listener.slack())
        self._deadline = deadline = Deadline(timeout)
        try:
            async with aclosing(meter.speak(request, feedback)) as chunks:
                while take is self.mender.draft:
                    with deadline:
                        chunk = await anext(chunks)
                    take.add(chunk)
                    take.elapsed = time.monotonic() - began
                    if take.has_audio or take.held_seconds:
                        listener.on_audio()
                    if is_watched and not self._watching and self.mender.is_overdue:
                        self._watching = asyncio.create_task(self._check_so_far(take, timeout))
                return
        except StopAsyncIteration:
            pass
        except BudgetExhausted:
            reached_budget = True
        finally:
            deadline.close()
            if self._watching:
                self._watching.cancel()
            self._deadline = self._watching = None
        if not take.generated_seconds:
            raise EngineError("The model ended without any audio. Try again, or reword the text.", code="no_audio")
        take.finish(reached_budget=reached_budget)
        listener.on_progress()

    async def _check_so_far(self, take: Take, timeout: float) -> None:
        seconds, silence = take.generated_seconds, closing_silence(take.timer.envelope)
        verdict = await self._context.checker.verdict_so_far(take, timeout)
        self._watching = None
        if take is self.mender.draft:
            self.mender.judge_so_far(verdict, seconds, silence)
            if take is not self.mender.draft:
                self._interrupt()

    def _interrupt(self) -> None:
        """End the wait for a draft that has been replaced."""
        self._changed.notify()
        if self._deadline:
            self._deadline.expire()

    def _describe(self, span: trace.Span) -> None:
        place = {"tts.text_start": self.segment.start, "tts.text_end": self.segment.end}
        span.set_attributes({**place, "tts.audio_ms": to_ms(self.take.generated_seconds)})
        span.set_attribute("tts.reason", self.state.name.lower() if self.finished else "interrupted")
        if self.error:
            span.set_status(trace.StatusCode.ERROR, self.error.code)
