"""Bound the memory of uploads by the bytes that have come, so that a slow one holds no more than it has sent."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar
from weakref import WeakValueDictionary

from tts_server.errors import Overloaded

Body = TypeVar("Body")

MAX_WAITING_BYTES = 2**27
MAX_CHECKED_AT_ONCE = 8
SMALL_BYTES = 2**14
# What Python needs to keep a piece, however short it is.
BYTES_PER_PIECE = 64


@dataclass(eq=False)
class _Upload:
    owner: str
    began_at: float
    deadline: asyncio.Timeout
    size: int = 0


class Arrivals:
    """Uploads that are arriving, or wait to be checked. Each owner has one large and one small checked at a time."""

    def __init__(self, queue_timeout: float) -> None:
        self._queue_timeout = queue_timeout
        self._waiting: set[_Upload] = set()
        self._lanes: WeakValueDictionary[tuple[str, bool], asyncio.Lock] = WeakValueDictionary()
        # Large ones may wait for a reader, and must not take the places of the small.
        self._checks = {is_small: asyncio.Semaphore(MAX_CHECKED_AT_ONCE) for is_small in (False, True)}

    @contextlib.asynccontextmanager
    async def received(
        self, owner: str, read: Callable[[Callable[[int], None]], Awaitable[Body]]
    ) -> AsyncIterator[Body]:
        """What `read` returns, once it may be checked. `read` tells its argument the size of each piece."""
        now = asyncio.get_running_loop().time
        upload = _Upload(owner, now(), asyncio.timeout(None))
        async with contextlib.AsyncExitStack() as places:
            try:
                async with upload.deadline:
                    self._waiting.add(upload)
                    body = await read(lambda size: self._grow(upload, size))
                    async with asyncio.timeout(self._queue_timeout):
                        is_small = upload.size <= SMALL_BYTES
                        await places.enter_async_context(self._lanes.setdefault((owner, is_small), asyncio.Lock()))
                        await places.enter_async_context(self._checks[is_small])
            except TimeoutError:
                raise Overloaded("Too many jobs are being uploaded at once. Try again shortly.") from None
            finally:
                self._waiting.discard(upload)
            yield body

    def _grow(self, upload: _Upload, size: int) -> None:
        upload.size += size + BYTES_PER_PIECE
        while sum(each.size for each in self._waiting) > MAX_WAITING_BYTES:
            self._drop_one()

    def _drop_one(self) -> None:
        """Of the owner who holds the most, the upload that has held the most for the longest."""
        now = asyncio.get_running_loop().time()
        held: Counter[str] = Counter()
        for each in self._waiting:
            held[each.owner] += each.size
        dropped = max(self._waiting, key=lambda each: (held[each.owner], each.size * (now - each.began_at)))
        self._waiting.remove(dropped)
        dropped.deadline.reschedule(now)
