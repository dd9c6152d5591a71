"""The pace at which a speech server is asked for its voices again, however many callers want that."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import NoReturn

from tts_server.engines.http.link import LinkTimings

MAX_WAITS = 3
"""Some clients send a name with every request that is no voice, such as a model's. They must not always wait."""
MAX_COUNTED_NAMES = 256


class VoiceLookup:
    """The caller of `refresh`, which runs once for all who wait, and never twice within `lookup_interval`."""

    def __init__(self, refresh: Callable[[], Awaitable[None]], timings: LinkTimings) -> None:
        self._refresh = refresh
        self._timings = timings
        self._lock = asyncio.Lock()
        self._next_at = self._fresh_as_of = -math.inf
        self._lookups: Counter[int] = Counter()

    async def look_for(self, names: Collection[str]) -> None:
        """Wait for a list that was asked for after this call, or until `lookup_timeout` is over."""
        if len(self._lookups) > MAX_COUNTED_NAMES:
            self._lookups.clear()
        self._lookups[wanted := hash(frozenset(names))] += 1
        if names and self._lookups[wanted] > MAX_WAITS and (self._lock.locked() or time.monotonic() < self._next_at):
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(self._timings.lookup_timeout):
                await self._look()

    async def poll(self) -> NoReturn:
        """Callers ask only for names that are new. This finds the voices that were replaced or removed."""
        while True:
            await asyncio.sleep(self._timings.list_interval)
            await self._look()

    async def _look(self) -> None:
        wanted_at = time.monotonic()
        async with self._lock:
            if self._fresh_as_of <= wanted_at:
                await asyncio.sleep(max(0, self._next_at - time.monotonic()))
                asked_at = time.monotonic()
                self._next_at = asked_at + self._timings.lookup_interval
                await self._refresh()
                self._fresh_as_of = asked_at
