"""Watch every request to the engine: how fast it is, and whether it still answers."""

import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from tts_server.engines.base import BudgetExhausted, Engine, SegmentRequest
from tts_server.pcm import Samples, duration_of
from tts_server.speech.speed import SpeedModel

REFIT_INTERVAL = 0.1


class Meter:
    def __init__(self, engine: Engine, on_refit: Callable[[], None]) -> None:
        self._engine = engine
        self._on_refit = on_refit
        self._refitted_at = 0.0
        self._load = 0.0
        self._load_at = time.monotonic()
        self.speed = SpeedModel()
        self.in_flight = 0
        self.silent_since: float | None = None
        """Since when the engine has owed audio and given none."""

    async def speak(self, request: SegmentRequest) -> AsyncGenerator[Samples, None]:
        before, load_before = self._mark(+1)
        if self.silent_since is None:
            self.silent_since = before
        opening = None
        ended = False
        try:
            async with aclosing(self._engine.speak(request)) as chunks:
                async for chunk in chunks:
                    now, load = self._mark()
                    self.silent_since = now
                    elapsed = max(now - before, 1e-6)
                    reading = (load - load_before) / elapsed, elapsed, duration_of(chunk)
                    before, load_before = now, load
                    if opening is None:
                        opening = reading
                    else:
                        self._record(*reading)
                    yield chunk
            ended = True
        except BudgetExhausted:
            ended = True
            raise
        finally:
            # The first chunk is slow by the codec's look-ahead, which the last gives back: they count together.
            if opening is not None and ended:
                self._record(*opening)
            self._mark(-1)
            if opening is not None and not self.in_flight:
                self.silent_since = None

    def forget(self) -> None:
        self.speed = SpeedModel()

    def _mark(self, change: int = 0) -> tuple[float, float]:
        """The time, and the integral of requests in flight up to it."""
        now = time.monotonic()
        self._load += self.in_flight * (now - self._load_at)
        self._load_at = now
        self.in_flight += change
        return now, self._load

    def _record(self, in_flight: float, elapsed: float, audio: float) -> None:
        self.speed.record(in_flight, elapsed, audio)
        if self._load_at - self._refitted_at >= REFIT_INTERVAL:
            self._refitted_at = self._load_at
            limit = self.speed.limit
            self.speed.refit()
            if self.speed.limit != limit:
                self._on_refit()
