"""One segment on its way through the engine. Its audio waits here until its utterance reaches it."""

import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import aclosing, closing
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Self

from opentelemetry import trace

from tts_server.audio.pace import OpeningHold
from tts_server.audio.stage import AudioStage, Chain
from tts_server.audio.trim import SilenceTrimmer
from tts_server.deadline import Deadline
from tts_server.engines.base import BudgetExhausted, Feedback, SegmentRequest
from tts_server.engines.voices import Voices
from tts_server.errors import EngineError, EngineUnavailable, TTSError
from tts_server.pcm import Samples, duration_of, in_chunks
from tts_server.scheduling.meter import LoadMeter
from tts_server.speech.options import MAX_SEED, Options
from tts_server.text import Segment

logger = logging.getLogger(__name__)
tracer = trace.get_tracer("tts_server")


def budget_for(segment: Segment) -> float:
    """Seconds of audio after which a segment is a runaway: ample for slow speech and for a laugh."""
    return 3.0 + 2.5 * segment.expected_seconds


@dataclass(frozen=True)
class SegmentWork:
    """All that decides a segment's samples, as a value that can be compared and hashed."""

    request: SegmentRequest
    speed: float
    trim_silence: bool

    @classmethod
    def of(cls, segment: Segment, options: Options, voices: Voices) -> Self:
        voice = voices.find(segment.voice or options.voice)
        request = SegmentRequest(segment.spoken, voice, budget_for(segment), options.sampling)
        return cls(request, segment.speed or options.speed, options.trim_silence)

    def stages(self) -> list[AudioStage]:
        stages: list[AudioStage] = [SilenceTrimmer()] if self.trim_silence else []
        if self.speed != 1:
            from tts_server.audio.tempo import Tempo

            stages.append(Tempo(self.speed))
        return stages


class TaskState(Enum):
    WAITING = auto()
    """Not started yet, or stopped to make room. It then starts again from the beginning."""
    RUNNING = auto()
    COMPLETE = auto()
    TRUNCATED = auto()
    FAILED = auto()


class SegmentTask:
    """It alone changes its state. `opening` gives the seconds of audio to gather before the first is offered."""

    def __init__(
        self,
        segment: Segment,
        work: SegmentWork,
        feedback: Feedback,
        opening: Callable[[], float],
        on_audio: Callable[[], None],
        on_finish: Callable[[], None],
        parent: trace.Span,
    ) -> None:
        self.segment = segment
        self.work = work
        self.state = TaskState.WAITING
        self.error: TTSError | None = None
        self.elapsed = 0.0
        self.generated_seconds = 0.0
        self.buffered_seconds = 0.0
        self.is_playing = False
        """Its listener has been told of it, so it cannot be tried again."""
        self._feedback = feedback
        self._opening = opening
        self._on_audio = on_audio
        self._on_finish = on_finish
        self._parent = trace.set_span_in_context(parent)
        self._chunks: deque[Samples] = deque()

    @property
    def finished(self) -> bool:
        return self.state not in (TaskState.WAITING, TaskState.RUNNING)

    @property
    def has_audio(self) -> bool:
        return bool(self._chunks)

    @property
    def seconds_to_come(self) -> float:
        """About how much audio the engine has yet to make."""
        left = 0.0 if self.finished else self.segment.expected_seconds - self.generated_seconds
        return max(0.0, left) / self.work.speed

    def begin_playing(self) -> None:
        self.is_playing = True

    def pop(self) -> Samples:
        samples = self._chunks.popleft()
        self.buffered_seconds -= duration_of(samples)
        return samples

    async def run(self, meter: LoadMeter, timeout: float) -> None:
        with tracer.start_as_current_span("tts.segment", self._parent) as span:
            try:
                await self._run(meter, timeout)
            finally:
                self._describe(span)

    async def _run(self, meter: LoadMeter, timeout: float) -> None:
        self.state = TaskState.RUNNING
        outcome = await self._attempt(meter, self.work.request, timeout)
        if isinstance(outcome, TTSError) and not (self.is_playing or isinstance(outcome, EngineUnavailable)):
            logger.warning("Trying a segment again: %s", outcome)
            self._drop_audio()
            outcome = await self._attempt(meter, _with_next_seed(self.work.request), timeout)
        self.state, self.error = (TaskState.FAILED, outcome) if isinstance(outcome, TTSError) else (outcome, None)
        self._on_finish()

    def interrupt(self) -> None:
        if self.state is TaskState.RUNNING:
            self.state = TaskState.WAITING
            self._drop_audio()

    async def _attempt(self, meter: LoadMeter, request: SegmentRequest, timeout: float) -> TaskState | TTSError:
        try:
            ending = await self._speak(meter, request, timeout)
        except TTSError as error:
            return error
        except TimeoutError:
            return EngineError(f"The engine gave this segment no audio for {timeout:g} s. Try again.")
        except Exception as error:
            logger.exception("The engine failed on a segment.")
            return EngineError(f"The engine failed with {type(error).__name__}. The server's log has the details.")
        if not self.generated_seconds:
            return EngineError("The model ended without any audio. Try again, or reword the text.", code="no_audio")
        return ending

    async def _speak(self, meter: LoadMeter, request: SegmentRequest, timeout: float) -> TaskState:
        shaper = Chain([*self.work.stages(), OpeningHold(self._opening)])
        began = time.monotonic()
        try:
            with closing(Deadline(timeout)) as deadline:
                async with aclosing(meter.speak(request, self._feedback)) as chunks:
                    while True:
                        with deadline:
                            chunk = await anext(chunks)
                        self.generated_seconds += duration_of(chunk)
                        self._keep(shaper.process(chunk))
        except StopAsyncIteration:
            ending = TaskState.COMPLETE
        except BudgetExhausted:
            ending = TaskState.TRUNCATED
        self.elapsed = time.monotonic() - began
        self._keep(shaper.flush())
        return ending

    def _keep(self, samples: Samples) -> None:
        if len(samples):
            self._chunks += in_chunks(samples)
            self.buffered_seconds += duration_of(samples)
            self._on_audio()

    def _describe(self, span: trace.Span) -> None:
        place = {"tts.text_start": self.segment.start, "tts.text_end": self.segment.end}
        span.set_attributes({**place, "tts.audio_ms": round(1000 * self.generated_seconds)})
        span.set_attribute("tts.reason", self.state.name.lower() if self.finished else "interrupted")
        if self.error:
            span.set_status(trace.StatusCode.ERROR, self.error.code)

    def _drop_audio(self) -> None:
        self._chunks.clear()
        self.generated_seconds = self.buffered_seconds = 0.0


def _with_next_seed(request: SegmentRequest) -> SegmentRequest:
    """The same seed would fail in the same way."""
    seed = request.sampling.seed
    return request if seed is None else replace(request, sampling=replace(request.sampling, seed=(seed + 1) % MAX_SEED))
