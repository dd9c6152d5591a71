"""How much of an engine's KV cache segments take, in seconds of audio."""

import math

from tts_server.engines.base import Capacity

MEMORY = 0.98
"""The weight that the segments so far keep in the typical size, as each new one comes."""


class TypicalSize:
    """The size of recent live segments. Until some have been seen, each is taken to be the longest."""

    def __init__(self, longest: float) -> None:
        self._sizes = longest
        self._squares = longest**2

    def add(self, size: float) -> None:
        self._sizes = MEMORY * self._sizes + size
        self._squares = MEMORY * self._squares + size**2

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
