"""The threads and locks of jobs, and the storage errors that clients get from those threads."""

import contextlib
import errno
import os
import sqlite3
from collections.abc import AsyncIterator, Callable

from tts_server.books.builder import background_work
from tts_server.errors import Overloaded, StorageError
from tts_server.speech.service import Service
from tts_server.utils.aio import KeyedLock
from tts_server.utils.work import Value, WorkContext, WorkerThread

# The system is short of room, descriptors or memory, or a disk does not answer.
_TRANSIENT_ERRORS = ("ENOSPC", "EDQUOT", "EMFILE", "ENFILE", "ENOMEM", "EAGAIN", "EBUSY", "EIO", "ESTALE", "ETIMEDOUT")


class OwnerLock:
    """A lock for each owner on one kind of long request, such as a redo, so that no owner waits for another."""

    def __init__(self, service: Service, kind: str) -> None:
        self._service = service
        self._kind = kind
        self._locks = KeyedLock()

    @contextlib.asynccontextmanager
    async def hold(self, owner: str, *, may_refuse: bool = True) -> AsyncIterator[None]:
        """Raises Overloaded if the owner's earlier requests take longer than `queue_timeout`, and it `may_refuse`."""
        timeout = self._service.settings.queue_timeout if may_refuse else None
        async with contextlib.AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(self._locks.hold(owner, timeout))
            except TimeoutError:
                raise Overloaded(f"An earlier {self._kind} is still being prepared. Try again shortly.") from None
            yield


def job_thread(name: str, work: WorkContext | None = None) -> WorkerThread:
    """A thread whose failures of storage are fit to be sent to a client."""
    return WorkerThread(f"job-{name}", work, _explain)


async def in_own_thread(service: Service, name: str, function: Callable[[WorkContext], Value]) -> Value:
    """Do long work that a request waits for, such as encoding a chapter, without holding up live streams."""
    work = background_work(service)
    with contextlib.closing(job_thread(name, work)) as thread:
        return await thread.run(function, work)


def _explain(error: Exception) -> Exception | None:
    if isinstance(error, OSError | sqlite3.Error):
        return storage_failed(error)
    # The audio writers' errors name a path, which a client should not see.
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


def is_transient(error: BaseException | None) -> bool:
    """Whether a failure of storage, or one of its causes, is of a kind that waiting can mend."""
    if isinstance(error, OSError) and errno.errorcode.get(error.errno or 0) in _TRANSIENT_ERRORS:
        return True
    if isinstance(error, sqlite3.OperationalError | MemoryError):
        return True
    return error is not None and is_transient(error.__cause__)
