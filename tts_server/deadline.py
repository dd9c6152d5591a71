"""A time limit for each of many short waits."""

import asyncio
from types import TracebackType


class Deadline:
    """`with deadline: await ...` raises TimeoutError like `asyncio.timeout`, for one wait at a time.

    Setting and cancelling a timer for each chunk would cost more than the chunk. This keeps one timer for all its
    waits, and looks at the clock when that rings. `close` stops it.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._waiter: asyncio.Task[object] | None = None
        self._ends_at = 0.0
        self._has_passed = False

    def __enter__(self) -> None:
        self._waiter = asyncio.current_task(self._loop)
        self._ends_at = self._loop.time() + self._seconds
        if self._timer is None:
            self._set_timer()

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None) -> None:
        waiter, self._waiter = self._waiter, None
        if self._has_passed and waiter:
            self._has_passed = False
            if waiter.uncancel() == 0 and kind is asyncio.CancelledError:
                raise TimeoutError

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _set_timer(self) -> None:
        self._timer = self._loop.call_at(self._ends_at, self._ring, self._ends_at)

    def _ring(self, set_for: float) -> None:
        self._timer = None
        if self._waiter and self._ends_at > set_for:
            self._set_timer()
        elif self._waiter:
            self._has_passed = True
            self._waiter.cancel()
