"""Keep a book's disk and CPU work away from live streams."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar, TypeVar, TypeVarTuple

from tts_server.speech.service import Service

Value = TypeVar("Value")
Arguments = TypeVarTuple("Arguments")

BURST_SECONDS = 0.002
MAX_REST = 0.5
REST_PER_WORK_BESIDE_LISTENERS = 5.0
REST_PER_WORK_ALONE = 0.2


class Stopped(Exception):
    """Ends the work in a thread whose throttle was stopped."""


class Throttle:
    """Makes long work in a thread rest often. Python runs one thread at a time, so the loop would wait for it.

    `rest_alone` is the rest for each second of work while nobody listens. A server needs some to answer requests.
    """

    _at_work: ClassVar[set[object]] = set()
    """All threads together get the share of the CPU that one would."""

    def __init__(self, has_listeners: Callable[[], bool], rest_alone: float = REST_PER_WORK_ALONE) -> None:
        self._has_listeners = has_listeners
        self._rest_alone = rest_alone
        self._stop = threading.Event()
        self._own = threading.local()

    def stop(self) -> None:
        self._stop.set()

    def over(self, steps: Iterable[Value]) -> Iterator[Value]:
        """Each step should take about a millisecond. Raises Stopped after `stop`. One loop may lie within another."""
        is_outermost = (thread := threading.current_thread()) not in self._at_work
        if is_outermost:
            self._at_work.add(thread)
            self._own.rested_at = time.thread_time()
        try:
            for step in steps:
                self._rest_if_due()
                yield step
        finally:
            if is_outermost:
                self._at_work.discard(thread)

    def _rest_if_due(self) -> None:
        now = time.thread_time()
        if (worked := now - vars(self._own).setdefault("rested_at", now)) >= BURST_SECONDS:
            self._stop.wait(min(worked * self._rest_per_work(), MAX_REST))
            self._own.rested_at = time.thread_time()
        if self._stop.is_set():
            raise Stopped

    def _rest_per_work(self) -> float:
        alone = REST_PER_WORK_BESIDE_LISTENERS if self._has_listeners() else self._rest_alone
        return (alone + 1) * max(1, len(self._at_work)) - 1


def new_throttle(service: Service, rest_alone: float = REST_PER_WORK_ALONE) -> Throttle:
    return Throttle(lambda: service.load.listeners > 0, rest_alone)


class WorkerThread:
    """A thread that works in turn. It is not one of the loop's own, where live streams are encoded."""

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, f"tts-{name}")

    async def run(
        self, work: Callable[[*Arguments], Value], *arguments: *Arguments, stopping: Throttle | None = None
    ) -> Value:
        """A cancel waits for `work` to end, so that whoever cleans up afterwards has the files to itself.

        It first stops `stopping`, the throttle of work that would take long.
        """
        future = asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
        try:
            return await asyncio.shield(future)
        except asyncio.CancelledError:
            if stopping:
                stopping.stop()
            await asyncio.gather(future, return_exceptions=True)
            raise
        except Exception as error:
            if (explained := self.explain(error)) is None:
                raise
            raise explained from error

    def explain(self, error: Exception) -> Exception | None:
        """What a subclass raises in place of a failure of the work."""
        return None

    def close(self) -> None:
        self._thread.shutdown(wait=False)
