"""Whose call to the model goes next."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field


@dataclass(eq=False)
class _Waiter:
    urgency: Callable[[], tuple[float, int]]
    turn: asyncio.Event = field(default_factory=asyncio.Event)


class Turns:
    """A lock that goes to the most urgent waiter, so that a listener never queues behind a file."""

    def __init__(self) -> None:
        self._waiters: list[_Waiter] = []

    @asynccontextmanager
    async def take(self, urgency: Callable[[], tuple[float, int]]) -> AsyncIterator[None]:
        waiter = _Waiter(urgency)
        self._waiters.append(waiter)
        self._pass_on()
        try:
            await waiter.turn.wait()
            yield
        finally:
            self._waiters.remove(waiter)
            # Deferred, so that the holder's next sentence can compete for the turn.
            asyncio.get_running_loop().call_soon(self._pass_on)

    def _pass_on(self) -> None:
        if self._waiters and not any(waiter.turn.is_set() for waiter in self._waiters):
            min(self._waiters, key=lambda waiter: waiter.urgency()).turn.set()
