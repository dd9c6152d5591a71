"""Long, blocking work beside the event loop: the thread it runs in, and how it rests, reports and is cancelled."""

import asyncio
import copy
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar, Self, TypeVar, TypeVarTuple

Step = TypeVar("Step")
Value = TypeVar("Value")
Arguments = TypeVarTuple("Arguments")

# Python runs one thread at a time, so the event loop may have to wait for a whole burst.
BURST_SECONDS = 0.002
MAX_REST = 0.5


class WorkCancelled(Exception):
    """The exception that ends work whose context was cancelled."""


class WorkContext:
    """The handle that a caller gives to long work, to slow it down, cancel it and follow its progress.

    The work runs its loops through `steps` and calls `report`, from one thread at a time. Any thread may cancel it or
    read its progress.
    """

    _resting_threads: ClassVar[set[threading.Thread]] = set()
    """The threads in a loop that rests. Together they get the share of the CPU that one would."""

    def __init__(
        self,
        *,
        report: Callable[[float], object] = lambda _: None,
        rest_ratio: Callable[[], float] | None = None,
    ) -> None:
        """`report` gets each new share. `rest_ratio` gives the seconds to rest, for now, after each second of work."""
        self._on_report = report
        self._rest_ratio = rest_ratio
        self._cancelled = threading.Event()
        self._per_thread = threading.local()
        self.stage: str | None = None
        self.share = 0.0
        """How much of the stage is done, from 0 to 1."""
        self._began = 0.0, 0.0
        self._reported_at = 0.0

    def cancel(self) -> None:
        self._cancelled.set()

    def steps(self, steps: Iterable[Step]) -> Iterator[Step]:
        """Yield the steps of a loop, with rests between them. Raises WorkCancelled after `cancel`.

        Each step should take about a millisecond. Loops may be nested.
        """
        thread = threading.current_thread()
        is_outermost = self._rest_ratio is not None and thread not in self._resting_threads
        if is_outermost:
            self._resting_threads.add(thread)
            self._per_thread.rested_at = time.thread_time()
        try:
            for step in steps:
                if self._rest_ratio:
                    self._rest_if_due(self._rest_ratio)
                if self._cancelled.is_set():
                    raise WorkCancelled
                yield step
        finally:
            if is_outermost:
                self._resting_threads.discard(thread)

    def begin(self, stage: str, share: float = 0.0) -> None:
        """Start a stage. `share` of it was done earlier, and so does not count towards its speed."""
        self.stage, self.share, self._began = stage, share, (time.monotonic(), share)
        self._on_report(share)

    def report(self, share: float) -> None:
        self.share, self._reported_at = min(share, 1.0), time.monotonic()
        self._on_report(self.share)

    def part(self, start: float, end: float) -> Self:
        """The context for a part of the work, which takes the whole from one share to another."""
        part = copy.copy(self)
        part._on_report = lambda share: self.report(min(start + (end - start) * share, end))
        return part

    @property
    def seconds_left(self) -> float | None:
        """The time that this stage still needs, at its mean speed so far. None until something has been done."""
        (began_at, first_share), share = self._began, self.share
        if share <= first_share:
            return None
        return (1 - share) * (self._reported_at - began_at) / (share - first_share)

    def _rest_if_due(self, rest_ratio: Callable[[], float]) -> None:
        now = time.thread_time()
        if (worked := now - vars(self._per_thread).setdefault("rested_at", now)) >= BURST_SECONDS:
            ratio = (rest_ratio() + 1) * max(1, len(self._resting_threads)) - 1
            self._cancelled.wait(min(worked * ratio, MAX_REST))
            self._per_thread.rested_at = time.thread_time()


class WorkerThread:
    """A thread that makes blocking calls one after another, apart from the loop's pool, which encodes live streams."""

    def __init__(
        self,
        name: str,
        work: WorkContext | None = None,
        explain: Callable[[Exception], Exception | None] = lambda _: None,
    ) -> None:
        """`work` is the context of its calls. `explain` gives the error to raise in place of a call's own, if any."""
        self._executor = ThreadPoolExecutor(1, f"tts-{name}")
        self._work = work
        self._explain = explain

    async def run(self, function: Callable[[*Arguments], Value], *arguments: *Arguments) -> Value:
        """A cancel passes to the context and waits for the call, so whoever cleans up has the files to itself."""
        future = asyncio.get_running_loop().run_in_executor(self._executor, function, *arguments)
        try:
            return await asyncio.shield(future)
        except asyncio.CancelledError:
            if self._work:
                self._work.cancel()
            await asyncio.gather(future, return_exceptions=True)
            raise
        except Exception as error:
            if (explained := self._explain(error)) is None:
                raise
            raise explained from error

    def close(self) -> None:
        self._executor.shutdown(wait=False)
