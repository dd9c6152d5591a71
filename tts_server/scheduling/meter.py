"""The measuring of every request to the engine: how fast the engine is, and whether it still answers."""

import math
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import NamedTuple, NoReturn

from tts_server.audio.pcm import SAMPLE_RATE, Samples, duration_of
from tts_server.engines.base import BudgetExhausted, Capacity, Engine, Feedback, SegmentRequest
from tts_server.errors import EngineUnavailable
from tts_server.scheduling.stream_limit import SpeedModel
from tts_server.utils.aio import Notifier

REFIT_INTERVAL = 0.1
# A little more than the codec's look-ahead.
TAIL_SECONDS = 0.22


class _ChunkTiming(NamedTuple):
    """The time that one chunk of audio took to come."""

    load: float
    """The integral of requests in flight over that time."""
    elapsed: float
    audio: float
    context: float
    """The segment's audio before it."""


class LoadMeter:
    """The wrapper through which every request reaches the engine. It times the chunks for the `SpeedModel`."""

    def __init__(self, engine: Engine, on_new_limit: Callable[[], None]) -> None:
        self.engine = engine
        self._on_new_limit = on_new_limit
        self._refitted_at = 0.0
        self._load = 0.0
        self._load_at = time.monotonic()
        self._loss: EngineUnavailable | None = None
        self._lost = Notifier()
        self.capacity = Capacity(streams=1, max_seconds=1)
        """The engine's capacity. A new one has effect from `reset`, which ends each warm-up."""
        self.speed = SpeedModel()
        self.in_flight = 0
        self.silent_since: float | None = None
        """Since when the engine has had a request and given no audio."""

    async def speak(
        self, request: SegmentRequest, feedback: Feedback, *, is_probe: bool = False
    ) -> AsyncGenerator[Samples, None]:
        before, load_before = self._advance_clock(+1)
        if self.silent_since is None:
            self.silent_since = before
        steady = _SteadyChunks(self._record)
        made = request.beginning.samples / SAMPLE_RATE if request.beginning else 0.0
        try:
            async with aclosing(self.engine.speak(request, feedback)) as chunks:
                async for chunk in chunks:
                    now, load = self._advance_clock()
                    steady.add(_ChunkTiming(load - load_before, now - before, duration_of(chunk), made))
                    made += duration_of(chunk)
                    self.silent_since, before, load_before = now, now, load
                    yield chunk
            steady.end()
            if made and not is_probe and math.isfinite(feedback.slack()):
                self.speed.live_segments.add(made)
        except BudgetExhausted:
            steady.end()
            raise
        except EngineUnavailable as error:
            self._loss = error
            self._lost.notify()
            raise
        finally:
            self._advance_clock(-1)
            if steady.opening and not self.in_flight:
                self.silent_since = None

    async def watch(self) -> NoReturn:
        """Wait until a request finds the engine gone, and raise what it found."""
        while self._loss is None:
            await self._lost.until(lambda: self._loss)
        raise self._loss

    def reset(self) -> None:
        """Forget all measurements, and any loss of the engine."""
        longest = min(self.engine.segment_seconds, self.capacity.max_seconds)
        self.speed, self._loss = SpeedModel(self.capacity.weights_seconds, longest), None

    def _advance_clock(self, change: int = 0) -> tuple[float, float]:
        """Add `change` to the requests in flight. Returns the time, and the integral of those requests up to it."""
        now = time.monotonic()
        self._load += self.in_flight * (now - self._load_at)
        self._load_at = now
        self.in_flight += change
        return now, self._load

    def _record(self, timing: _ChunkTiming) -> None:
        in_flight = timing.load / timing.elapsed if timing.elapsed else self.in_flight
        self.speed.record(in_flight, timing.elapsed, timing.audio, timing.context + timing.audio / 2)
        if self._load_at - self._refitted_at >= REFIT_INTERVAL:
            self._refitted_at = self._load_at
            limit = self.speed.limit
            self.speed.refit()
            if self.speed.limit != limit:
                self._on_new_limit()


class _SteadyChunks:
    """A filter for the chunks of one segment that show the engine's steady pace.

    The first is slow by the prompt and the codec's look-ahead, and the tail is quick by that look-ahead. So only the
    middle counts, or the whole of a segment that is too short to have one.
    """

    def __init__(self, record: Callable[[_ChunkTiming], None]) -> None:
        self._record = record
        self._tail: deque[_ChunkTiming] = deque()
        self._had_middle = False
        self.opening: _ChunkTiming | None = None

    def add(self, timing: _ChunkTiming) -> None:
        if self.opening is None:
            self.opening = timing
            return
        self._tail.append(timing)
        while sum(later.audio for later in self._tail) - self._tail[0].audio >= TAIL_SECONDS:
            self._had_middle = True
            self._record(self._tail.popleft())

    def end(self) -> None:
        if self.opening and not self._had_middle:
            load, elapsed, audio, _ = map(sum, zip(self.opening, *self._tail, strict=True))
            self._record(_ChunkTiming(load, elapsed, audio, 0.0))
