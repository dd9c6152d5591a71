"""The jobs' threads, whose failures are told to clients."""

import asyncio
import contextlib
import errno
import os
import sqlite3
from collections.abc import AsyncIterator, Callable
from weakref import WeakValueDictionary

from tts_server.books.threads import Throttle, Value, WorkerThread, new_throttle
from tts_server.errors import Overloaded, StorageError
from tts_server.speech.service import Service

# The system is short of room, descriptors or memory, or a disk does not answer.
_PASSING_ERRORS = ("ENOSPC", "EDQUOT", "EMFILE", "ENFILE", "ENOMEM", "EAGAIN", "EBUSY", "EIO", "ESTALE", "ETIMEDOUT")


class JobThread(WorkerThread):
    def __init__(self, name: str) -> None:
        super().__init__(f"job-{name}")

    def explain(self, error: Exception) -> Exception | None:
        if isinstance(error, OSError | sqlite3.Error):
            return storage_failed(error)
        # Those of the audio writers name a path, which is no business of a client.
        if isinstance(error, StorageError) and isinstance(error.__cause__, OSError):
            return storage_failed(error.__cause__)
        if isinstance(error, StorageError) and os.sep in error.message:
            return storage_failed(OSError("a folder is where a file should be"))
        return None


def storage_failed(cause: Exception) -> StorageError:
    return StorageError(
        f"The server could not store or read the job: {getattr(cause, 'strerror', None) or cause}. "
        "Check that its data_dir is a writable folder on a disk with room, then try again."
    )


def may_pass(error: BaseException | None) -> bool:
    """Whether a failure of storage, or one of its causes, is of a kind that waiting can mend."""
    if isinstance(error, OSError) and errno.errorcode.get(error.errno or 0) in _PASSING_ERRORS:
        return True
    if isinstance(error, sqlite3.OperationalError | MemoryError):
        return True
    return error is not None and may_pass(error.__cause__)


# MERGED errands: Long work that a request waits for, such as encoding a chapter.


class OwnerLock:
    """Those of one kind. Each owner has one at a time, in a thread of its own, and so waits for no other owner."""

    def __init__(self, service: Service, kind: str) -> None:
        self._service = service
        self._kind = kind
        self._lanes: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @contextlib.asynccontextmanager
    async def hold(self, owner: str) -> AsyncIterator[None]:
        lane = self._lanes.setdefault(owner, asyncio.Lock())
        try:
            await asyncio.wait_for(lane.acquire(), self._service.settings.queue_timeout)
        except TimeoutError:
            raise Overloaded(f"An earlier {self._kind} is still being prepared. Try again shortly.") from None
        try:
            yield
        finally:
            lane.release()

    async def run(self, work: Callable[[Throttle], Value]) -> Value:
        throttle = new_throttle(self._service)
        with contextlib.closing(JobThread(self._kind)) as thread:
            return await thread.run(work, throttle, stopping=throttle)
