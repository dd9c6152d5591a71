"""Wake the tasks that wait for some state to change."""

import asyncio
from collections.abc import Callable
from functools import cached_property


class Notifier:
    """A condition variable for one event loop, which needs no lock."""

    def __init__(self) -> None:
        self._waiters: dict[asyncio.Future[bool], None] = {}

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """Asking for it is a system call."""
        return asyncio.get_running_loop()

    def notify(self) -> None:
        for waiter in self._waiters:
            _wake(waiter, in_time=True)

    async def until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Wait until `condition` holds, checking at each notification. False if the time ran out first."""
        if condition():
            return True
        loop = self._loop
        ends_at = None if timeout is None else loop.time() + timeout
        while True:
            self._waiters[waiter := loop.create_future()] = None
            timer = None if ends_at is None else loop.call_at(ends_at, _wake, waiter)
            try:
                in_time = await waiter
            finally:
                del self._waiters[waiter]
                if timer:
                    timer.cancel()
            if condition():
                return True
            if not in_time or (ends_at is not None and loop.time() >= ends_at):
                return False


def _wake(waiter: asyncio.Future[bool], in_time: bool = False) -> None:
    if not waiter.done():
        waiter.set_result(in_time)
