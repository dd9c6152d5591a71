"""How much of an engine's KV cache segments take, in seconds of audio."""

import math

from tts_server.engines.base import Capacity

MEMORY = 0.98
"""The weight that the segments so far keep in the typical size, as each new one comes."""


class CacheBudget:
    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self.total = capacity.cache_seconds
        # Until live segments have been seen, each is taken to be the longest.
        self._sizes = self.size_of(math.inf)
        self._squares = self._sizes**2

    def size_of(self, max_seconds: float) -> float:
        """The most that a segment with this budget can take."""
        return min(max_seconds, self._capacity.max_seconds) + self._capacity.overhead_seconds

    def note_live_segment(self, size: float) -> None:
        self._sizes = MEMORY * self._sizes + size
        self._squares = MEMORY * self._squares + size**2

    @property
    def streams(self) -> float:
        """Live streams that fit. A long segment stays for longer, so the mean size is weighted by size."""
        return max(1.0, self.total * self._sizes / self._squares)
