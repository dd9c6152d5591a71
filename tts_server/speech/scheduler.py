"""Start and stop takes as the policy says."""

import asyncio
from collections.abc import Callable

from tts_server.engines.base import Capacity, Engine
from tts_server.errors import EngineUnavailable
from tts_server.speech.admission import Admission
from tts_server.speech.cache import CacheBudget
from tts_server.speech.meter import Meter
from tts_server.speech.policy import Rank, choose
from tts_server.speech.take import Take

# A stalled engine is found by the watchdog. These multiples of its timeout only catch one lost request.
LISTENER_PATIENCE = 2
FILE_PATIENCE = 10
# For the second or so that two segments overlap, listeners have enough in hand to be served a little too slowly.
BEARABLE_COST = 1.1


class Scheduler:
    def __init__(self, engine: Engine, stall_timeout: float, on_lost: Callable[[EngineUnavailable], None]) -> None:
        self._stall_timeout = stall_timeout
        self._on_lost = on_lost
        self._takes: dict[Take, None] = {}  # A set in order of arrival.
        self._tasks: dict[Take, asyncio.Task[None]] = {}
        self._review_is_due = False
        self.cache = CacheBudget(Capacity(streams=1, max_seconds=1))
        self.meter = Meter(engine, self._limit_changed)
        self.admission = Admission(self.real_time_limit)

    def real_time_limit(self) -> int:
        return int(min(self.admission.max_streams, self.meter.speed.limit, self.cache.streams))

    def add(self, take: Take) -> None:
        take.size = self.cache.size_of(take.request.max_seconds)
        if take.rank <= Rank.UP_NEXT:
            self.cache.note_live_segment(take.size)
            self.admission.advance()
        self._takes[take] = None
        self.review()

    def remove(self, take: Take) -> None:
        self._takes.pop(take, None)
        self._stop(take)
        self.review()

    def review(self) -> None:
        """Apply the policy again, once for all the changes of this turn of the loop."""
        if not self._review_is_due:
            self._review_is_due = True
            asyncio.get_running_loop().call_soon(self._apply_policy)

    async def stopped(self, timeout: float) -> None:
        """Wait for the takes that were removed to let go of the engine."""
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=timeout)

    def _limit_changed(self) -> None:
        self.admission.advance()
        self.review()

    def _apply_policy(self) -> None:
        self._review_is_due = False
        capacity = self.admission.max_streams
        chosen = choose(
            (take for take in self._takes if not take.finished),
            listeners=self.admission.listeners,
            real_time_limit=self.real_time_limit(),
            capacity=capacity,
            cache=self.cache.total,
            can_stretch=self.meter.speed.cost(self.real_time_limit() + 1) <= BEARABLE_COST,
        )
        for take in self._tasks.keys() - chosen:
            self._stop(take)
        for take in chosen:
            # A stopped take keeps its place until the engine has let go of it.
            if take not in self._tasks and len(self._tasks) < capacity:
                self._start(take)

    def _start(self, take: Take) -> None:
        patience = LISTENER_PATIENCE if take.rank is Rank.PLAYING else FILE_PATIENCE
        take.running = True
        self._tasks[take] = asyncio.create_task(take.run(self.meter, patience * self._stall_timeout))
        self._tasks[take].add_done_callback(lambda _: self._ended(take))

    def _stop(self, take: Take) -> None:
        if take.running and not take.finished:
            take.running = False
            take.reset()
            self._tasks[take].cancel()

    def _ended(self, take: Take) -> None:
        take.running = False
        del self._tasks[take]
        if take.finished:
            self._takes.pop(take, None)
        if isinstance(take.error, EngineUnavailable):
            self._on_lost(take.error)
        self.review()
