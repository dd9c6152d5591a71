"""Let the running jobs, one of each owner, take turns at the engine."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

# The engine runs half empty while a turn's last segments end, so turns are not made shorter.
TURN_SECONDS = 10.0


class Turns:
    """First come, first served, so a job that asks again goes behind all who wait."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._jobs = 0
        self._began_at = 0.0

    @property
    def is_over(self) -> bool:
        """Whether the job that has the turn should give it up."""
        return self._jobs > 1 and time.monotonic() - self._began_at >= TURN_SECONDS

    @contextlib.asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        self._jobs += 1
        try:
            async with self._lock:
                self._began_at = time.monotonic()
                yield
        finally:
            self._jobs -= 1
