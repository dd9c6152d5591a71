"""Keep the jobs' disk and CPU work away from live streams."""

import asyncio
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar, TypeVar, TypeVarTuple

from tts_server.errors import StorageError

Value = TypeVar("Value")
Arguments = TypeVarTuple("Arguments")

BURST_SECONDS = 0.002
MAX_REST = 0.5
REST_PER_WORK_BESIDE_LISTENERS = 5.0
REST_PER_WORK_ALONE = 0.2


class WorkerThread:
    """A thread that works in turn. It is not one of the loop's own, where live streams are encoded."""

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, f"tts-job-{name}")

    async def run(self, work: Callable[[*Arguments], Value], *arguments: *Arguments) -> Value:
        """A cancel waits for `work` to end, so that whoever cleans up afterwards has the files to itself."""
        future = asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
        try:
            return await asyncio.shield(future)
        except asyncio.CancelledError:
            await asyncio.gather(future, return_exceptions=True)
            raise
        except (OSError, sqlite3.Error) as error:
            raise storage_failed(error) from error
        except StorageError as error:
            # Those of the audio writers name a path, which is no business of a client.
            if isinstance(error.__cause__, OSError):
                raise storage_failed(error.__cause__) from error
            if os.sep in error.message:
                raise storage_failed(OSError("a folder is where a file should be")) from error
            raise

    def close(self) -> None:
        self._thread.shutdown(wait=False)


def storage_failed(cause: Exception) -> StorageError:
    return StorageError(
        f"The server could not store or read the job: {getattr(cause, 'strerror', None) or cause}. "
        "Check that its data_dir is a writable folder on a disk with room, then send the job again."
    )


class Stopped(Exception):
    """Ends the work in a thread whose throttle was stopped."""


class Throttle:
    """Makes long work in a thread rest often. Python runs one thread at a time, so the loop would wait for it."""

    _at_work: ClassVar[set[object]] = set()
    """All threads together get the share of the CPU that one would."""

    def __init__(self, has_listeners: Callable[[], bool]) -> None:
        self._has_listeners = has_listeners
        self._stop = threading.Event()

    def stop(self) -> None:
        self._stop.set()

    def over(self, steps: Iterable[Value]) -> Iterator[Value]:
        """Each step should take about a millisecond. Raises Stopped after `stop`."""
        rested_at, work = time.thread_time(), object()
        self._at_work.add(work)
        try:
            for step in steps:
                if (worked := time.thread_time() - rested_at) >= BURST_SECONDS:
                    self._stop.wait(min(worked * self._rest_per_work(), MAX_REST))
                    rested_at = time.thread_time()
                if self._stop.is_set():
                    raise Stopped
                yield step
        finally:
            self._at_work.remove(work)

    def _rest_per_work(self) -> float:
        alone = REST_PER_WORK_BESIDE_LISTENERS if self._has_listeners() else REST_PER_WORK_ALONE
        return (alone + 1) * len(self._at_work) - 1
