"""Wake the tasks that wait for some state to change."""

import asyncio
from collections.abc import Callable


class Notifier:
    """A condition variable for one event loop, which needs no lock."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def notify(self) -> None:
        self._event.set()
        self._event.clear()

    async def until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Wait until `condition` holds, checking at each notification. False if the time ran out first."""
        if condition():
            return True
        try:
            async with asyncio.timeout(timeout):
                while not condition():
                    await self._event.wait()
        except TimeoutError:
            return bool(condition())
        return True
