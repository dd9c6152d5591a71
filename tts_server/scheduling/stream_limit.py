"""How many segments the engine can speak at once and still outrun playback, from what it was seen to do.

Cost is the seconds that one segment takes for a second of its audio. It is close to a straight line in the
number of segments in flight: a fixed price for each model step, and a price for each row of the batch.

A row's price grows with its context, the audio that its segment has made so far, whose cache each step reads. Probes
and a burst of new callers have almost none, so each reading is raised to what it would be at the context of service.
"""

import math
import time
from dataclasses import dataclass

import numpy as np

from tts_server.engines.base import TARGET_COST, Capacity, target_cost

# MERGED cache: How much of an engine's KV cache segments take, in seconds of audio.

SIZE_DECAY = 0.98
"""The weight that the segments so far keep in the typical size, as each new one comes."""


class TypicalSize:
    """The size of recent live segments. Until some have been seen, each is taken to be the longest."""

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


class CacheBudget:
    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self.total = capacity.cache_seconds
        self.live_segments = TypicalSize(self.size_of(math.inf))

    def size_of(self, max_seconds: float) -> float:
        """The most that a segment with this budget can take."""
        return min(max_seconds, self._capacity.max_seconds) + self._capacity.overhead_seconds

    @property
    def streams(self) -> float:
        """Live streams that fit."""
        return max(1.0, self.total / self.live_segments.mean)


MIN_EVIDENCE = 0.3
WINDOW_SECONDS = 3.0
HALF_LIFE = 5.0
# A batch size that was too slow is never tried again, so without this one bad moment would count for ever.
SLOW_READING_LIFE = 30.0


@dataclass
class _BatchTiming:
    elapsed: float = 0.0
    audio: float = 0.0
    context: float = 0.0
    """Seconds, as a mean over that audio."""
    at: float = 0.0

    @property
    def cost(self) -> float:
        return self.elapsed / self.audio


class SpeedModel:
    def __init__(self, weights_seconds: float = math.inf, longest_segment: float = 1.0) -> None:
        """`weights_seconds` is that of the engine's Capacity."""
        self._weights_seconds = weights_seconds
        self.live_segments = TypicalSize(longest_segment)
        self._readings: dict[int, _BatchTiming] = {}
        self._base = TARGET_COST
        self._slope = 0.0
        self.limit: float = 1
        """Infinite if even one segment is slower than playback, since no limit can help then."""

    def cost(self, in_flight: int) -> float:
        return self._base + self._slope * in_flight

    def record(self, in_flight: float, elapsed: float, audio: float, context: float = 0.0) -> None:
        """One segment took `elapsed` seconds for `audio` seconds, with `in_flight` segments running on average."""
        batch = max(1, round(in_flight))
        now = time.monotonic()
        reading = self._readings.setdefault(batch, _BatchTiming())
        kept = min(1.0, WINDOW_SECONDS * batch / (reading.audio or 1.0))
        reading.elapsed = reading.elapsed * kept + elapsed
        reading.audio = reading.audio * kept + audio
        reading.context += (context - reading.context) * audio / reading.audio
        reading.at = now

    def refit(self) -> None:
        now = time.monotonic()
        self._readings = {
            batch: reading
            for batch, reading in self._readings.items()
            if reading.cost <= self._target() or now - reading.at < SLOW_READING_LIFE
        }
        known = {batch: reading for batch, reading in self._readings.items() if reading.audio >= MIN_EVIDENCE * batch}
        if known:
            self._fit(known, now)
            self.limit = self._limit(known)

    def _fit(self, known: dict[int, _BatchTiming], now: float) -> None:
        batches = np.array(list(known), dtype=float)
        costs = np.array([reading.cost for reading in known.values()])
        # The quickest steps did little but read the weights, so they tell how fast the engine reads its cache.
        lacking = np.maximum(0, self.live_segments.mean / 2 - np.array([reading.context for reading in known.values()]))
        costs += batches * lacking * costs.min() / self._weights_seconds
        if len(known) == 1:
            self._base, self._slope = 0.0, float(costs[0] / batches[0])
            return
        # Fresh readings say where the line is, and old ones still give it its slope.
        weights = np.array([0.02 + 0.5 ** ((now - reading.at) / HALF_LIFE) for reading in known.values()])
        weights *= [min(1.0, reading.audio / (WINDOW_SECONDS * batch)) for batch, reading in known.items()]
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
