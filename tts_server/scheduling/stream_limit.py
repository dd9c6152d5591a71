"""The two limits on the number of live streams: the engine's measured speed, and the size of its KV cache.

*Cost* is the seconds that one segment takes for a second of its audio. It is close to a straight line in the number of
segments in flight: a fixed price for each model step, and a price for each row of the batch.

A row's price grows with its *context*, the audio that its segment has made so far, whose cache each step reads. Probes
and a burst of new callers have almost none, so each timing is raised to what it would be at a typical context.

Sizes in the KV cache are in seconds of audio.
"""

import math
import time
from dataclasses import dataclass

import numpy as np

from tts_server.engines.base import TARGET_COST, Capacity, target_cost

# A batch size counts once each of its segments has given this many seconds of audio.
MIN_EVIDENCE = 0.3
WINDOW_SECONDS = 3.0
HALF_LIFE = 5.0
# A batch size that was too slow is never tried again, so without this one bad moment would count for ever.
SLOW_TIMING_LIFE = 30.0
SIZE_DECAY = 0.98
"""The weight that the segments so far keep in the typical size, as each new one comes."""


@dataclass
class _BatchTiming:
    """The recent time taken and audio made at one batch size."""

    elapsed: float = 0.0
    audio: float = 0.0
    context: float = 0.0
    """Seconds, as a mean over that audio."""
    at: float = 0.0

    @property
    def cost(self) -> float:
        return self.elapsed / self.audio


class SpeedModel:
    """A line of cost against segments in flight, fitted to timings, and the most that still outrun playback."""

    def __init__(self, weights_seconds: float = math.inf, longest_segment: float = 1.0) -> None:
        """`weights_seconds` is that of the engine's Capacity."""
        self._weights_seconds = weights_seconds
        self.live_segments = TypicalSize(longest_segment)
        self._timings: dict[int, _BatchTiming] = {}
        self._base = TARGET_COST
        self._slope = 0.0
        self.limit: float = 1
        """The most segments in flight. Infinite if even one is slower than playback, since no limit can help."""

    def cost(self, in_flight: int) -> float:
        """The seconds that a second of audio takes, with so many segments in flight."""
        return self._base + self._slope * in_flight

    def record(self, in_flight: float, elapsed: float, audio: float, context: float = 0.0) -> None:
        """One segment took `elapsed` seconds for `audio` seconds, with `in_flight` segments running on average."""
        batch = max(1, round(in_flight))
        now = time.monotonic()
        timing = self._timings.setdefault(batch, _BatchTiming())
        kept = min(1.0, WINDOW_SECONDS * batch / (timing.audio or 1.0))
        timing.elapsed = timing.elapsed * kept + elapsed
        timing.audio = timing.audio * kept + audio
        timing.context += (context - timing.context) * audio / timing.audio
        timing.at = now

    def refit(self) -> None:
        now = time.monotonic()
        self._timings = {
            batch: timing
            for batch, timing in self._timings.items()
            if timing.cost <= self._target() or now - timing.at < SLOW_TIMING_LIFE
        }
        known = {batch: timing for batch, timing in self._timings.items() if timing.audio >= MIN_EVIDENCE * batch}
        if known:
            self._fit(known, now)
            self.limit = self._limit(known)

    def _fit(self, known: dict[int, _BatchTiming], now: float) -> None:
        batches = np.array(list(known), dtype=float)
        costs = np.array([timing.cost for timing in known.values()])
        # The quickest steps did little but read the weights, so they tell how fast the engine reads its cache.
        lacking = np.maximum(0, self.live_segments.mean / 2 - np.array([timing.context for timing in known.values()]))
        costs += batches * lacking * costs.min() / self._weights_seconds
        if len(known) == 1:
            self._base, self._slope = 0.0, float(costs[0] / batches[0])
            return
        # Fresh timings say where the line is, and old ones still give it its slope.
        weights = np.array([0.02 + 0.5 ** ((now - timing.at) / HALF_LIFE) for timing in known.values()])
        weights *= [min(1.0, timing.audio / (WINDOW_SECONDS * batch)) for batch, timing in known.items()]
        weights /= weights.sum()
        mean_batch, mean_cost = weights @ batches, weights @ costs
        offsets = batches - mean_batch
        slope = (weights * offsets) @ (costs - mean_cost) / (weights @ offsets**2)
        self._slope = float(min(max(slope, 0.0), mean_cost / mean_batch))
        self._base = float(mean_cost - self._slope * mean_batch)

    def _target(self) -> float:
        return target_cost(self.cost(1))

    def _limit(self, known: dict[int, _BatchTiming]) -> float:
        if self.cost(1) >= 1:
            return math.inf
        largest = max(known)
        fitting = (self._target() - self._base) / self._slope if self._slope else math.inf
        if len(known) == 1 and self.cost(largest) <= self._target():
            fitting = max(fitting, largest + 1)  # One point gives no slope: try one more to learn it.
        # The line is trusted only some way beyond what was measured.
        return max(1, math.floor(min(fitting, 4 * largest)))


class KvCacheBudget:
    """The size of the engine's KV cache, and how many live streams fit in it."""

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self.total = capacity.cache_seconds
        self.live_segments = TypicalSize(self.size_of(math.inf))

    def size_of(self, max_seconds: float) -> float:
        """The most of the cache that a segment with this budget can fill."""
        return min(max_seconds, self._capacity.max_seconds) + self._capacity.overhead_seconds

    @property
    def streams(self) -> float:
        """The number of live streams that fit."""
        return max(1.0, self.total / self.live_segments.mean)


class TypicalSize:
    """A moving mean of the sizes of live segments. Until some have been seen, each is assumed to be the longest."""

    def __init__(self, longest: float) -> None:
        self._sizes = longest
        self._squares = longest**2

    def add(self, size: float) -> None:
        self._sizes = SIZE_DECAY * self._sizes + size
        self._squares = SIZE_DECAY * self._squares + size**2

    @property
    def mean(self) -> float:
        """A long segment stays for longer, so the mean is weighted by size."""
        return self._squares / self._sizes
