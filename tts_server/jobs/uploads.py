"""Read what callers send as documents, each in a child process, where it can hold up no stream and no other key.

A small file can take gigabytes and minutes to parse, and nothing tells that beforehand. So a small upload first gets a
brief try at once, which is enough for nearly all. The others take turns at a few readers with higher limits.
"""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial
from weakref import WeakValueDictionary

from tts_server.documents import Document
from tts_server.documents.child import LimitReached, Value, call_in_child
from tts_server.documents.forkserver import ResourceLimits
from tts_server.documents.refusals import too_costly
from tts_server.documents.upload import DocumentBounds, Upload, prepare_for_files, prepare_for_texts
from tts_server.errors import Overloaded

MIB = 2**20
BRIEF_LIMITS = ResourceLimits(cpu_seconds=1, memory=64 * MIB)
MAX_BRIEF_BYTES = 2**19
MAX_LONG_READS = 2
TIMEOUT = 300.0


def limits_for(size: int) -> ResourceLimits:
    """What a file of `size` bytes may take. A Word file is the costliest real kind, at 19 s and 430 MiB for 1 MB."""
    return ResourceLimits(min(5 + 50 * size / MIB, 60), min(256 * MIB + 1024 * size, 1024 * MIB))


class UploadReader:
    """Each owner has one long read at a time, and its next goes behind all the owners who wait."""

    def __init__(self, limits: Callable[[int], ResourceLimits] = limits_for) -> None:
        self._limits_for = limits
        self._lanes: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._long_reads = asyncio.Semaphore(MAX_LONG_READS)

    async def read(self, owner: str, upload: Upload, bounds: DocumentBounds) -> Document:
        """Raises InvalidInput for a file that cannot be read aloud within the limits. A cancel stops the reading."""
        return await self.run(owner, upload, partial(upload.read, bounds))

    async def run(self, owner: str, upload: Upload, call: Callable[[], Value]) -> Value:
        """Make any call that parses `upload`, under the limits for its size."""
        try:
            async with asyncio.timeout(TIMEOUT):
                return await self._run_in_turn(owner, upload, call)
        except LimitReached as limit:
            raise too_costly(upload.name, str(limit)) from None
        except TimeoutError:
            raise Overloaded("The server is too busy to read the file. Try again shortly.") from None
        except OSError as error:
            message = f"The server could not read the file: {error.strerror or error}. Try again shortly."
            raise Overloaded(message) from error

    async def _run_in_turn(self, owner: str, upload: Upload, call: Callable[[], Value]) -> Value:
        size = len(upload.content)
        prepare = prepare_for_texts if isinstance(upload.content, str) else prepare_for_files
        if size <= MAX_BRIEF_BYTES:
            with contextlib.suppress(LimitReached):
                return await call_in_child(call, BRIEF_LIMITS, prepare)
        async with self._lanes.setdefault(owner, asyncio.Lock()), self._long_reads:
            return await call_in_child(call, self._limits_for(size), prepare)
