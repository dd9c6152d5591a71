"""Long work that a request waits for, such as encoding a chapter."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from weakref import WeakValueDictionary

from tts_server.books.threads import Throttle, Value, new_throttle
from tts_server.errors import Overloaded
from tts_server.jobs.threads import JobThread
from tts_server.speech.service import Service


class Errands:
    """Those of one kind. Each owner has one at a time, in a thread of its own, and so waits for no other owner."""

    def __init__(self, service: Service, kind: str) -> None:
        self._service = service
        self._kind = kind
        self._lanes: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @contextlib.asynccontextmanager
    async def turn(self, owner: str) -> AsyncIterator[None]:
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
