"""Tools for asyncio: waiting for a condition, time limits, locks by key, and work in a thread."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable, Hashable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from functools import cached_property
from types import TracebackType
from typing import TypeVar
from weakref import WeakValueDictionary

Result = TypeVar("Result")

TICK_SECONDS = 1 / 16
# A timer may ring this much before its time.
_TIMER_ERROR = 0.002


def to_last_tick(seconds: float) -> float:
    """A delay, cut short so that it ends on a *tick*, which all streams share. 0 if there is none within it.

    The same work for many streams in one turn of the loop costs far less than a turn for each.
    """
    on_tick = seconds - (time.monotonic() + seconds) % TICK_SECONDS
    return on_tick if on_tick > _TIMER_ERROR else 0.0


class Notifier:
    """A condition variable for one event loop, which needs no lock."""

    def __init__(self) -> None:
        self._waiters: dict[asyncio.Future[bool], None] = {}

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """Cached, since asking for the running loop is a system call."""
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


class Deadline:
    """A time limit for each of many short waits: `with deadline: await ...` raises TimeoutError when it is passed.

    `asyncio.timeout` sets and cancels a timer for each wait, which would cost more than a chunk of audio does. This
    keeps one timer for all its waits, and looks at the clock when that rings. `close` stops the timer.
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

    def expire(self) -> None:
        """End the wait that is going on, if there is one, as if its time were over."""
        if self._waiter and not self._has_passed:
            self._has_passed = True
            self._waiter.cancel()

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
        else:
            self.expire()


class KeyedLock:
    """A lock for each key, so that one caller's work waits only for that caller's. Unused locks are forgotten."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def hold(self, key: Hashable, timeout: float | None = None) -> AsyncIterator[None]:
        """Raises TimeoutError if the lock is not free within `timeout` seconds."""
        lock = self._locks.setdefault(key, asyncio.Lock())
        async with asyncio.timeout(timeout):
            await lock.acquire()
        try:
            yield
        finally:
            lock.release()


async def in_daemon_thread(work: Callable[[], Result]) -> Result:
    """Like asyncio.to_thread, but a download or load that was given up on does not delay the exit."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="tts-load", daemon=True).start()
    return await asyncio.wrap_future(future)
