"""Start and stop segments as the policy says."""

import asyncio
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from tts_server.config.settings import Settings
from tts_server.engines.base import Capacity, Engine
from tts_server.scheduling.admission import Admission, StreamSlot
from tts_server.scheduling.meter import LoadMeter
from tts_server.scheduling.policy import Priority, SegmentClaim, choose
from tts_server.scheduling.stream_limit import CacheBudget

MIN_DEFAULT_QUEUE = 16
# A stalled engine is found by the watchdog. These multiples of its timeout only catch one lost request.
LISTENER_PATIENCE = 2
FILE_PATIENCE = 10
# For the second or so that two segments overlap, listeners have enough in hand to be served a little too slowly.
BEARABLE_COST = 1.1


class ScheduledTask(Protocol):
    async def run(self, meter: LoadMeter, timeout: float) -> None:
        """Speak one segment, waiting at most `timeout` for each chunk."""

    def interrupt(self) -> None:
        """Comes just before `run` is cancelled, which takes effect only later. It may be run again."""


class ServiceLoad(NamedTuple):
    """How busy a service is now."""

    listeners: int
    files: int
    waiting: int
    in_flight: int
    """Segments in the engine."""
    real_time_limit: int
    """Listeners that the measured speed and the engine's cache allow."""
    max_streams: int


def queue_size(settings: Settings, streams: int) -> int:
    return max(MIN_DEFAULT_QUEUE, 2 * streams) if settings.max_queue is None else settings.max_queue


class Scheduler:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self._settings = settings
        self._cache = CacheBudget(Capacity(streams=1, max_seconds=1))
        self._unfinished: dict[ScheduledTask, StreamSlot] = {}
        self._contending: dict[ScheduledTask, float] = {}
        """Those that the policy has a say in, in order of arrival. Each has its size in the cache."""
        self._settled: dict[StreamSlot, float] = {}
        """The slots whose first unfinished work already runs for a listener, with the size of that work."""
        self._running: dict[ScheduledTask, asyncio.Task[None]] = {}
        self._stopping: set[ScheduledTask] = set()
        """Cancelled, but each keeps its place until the engine has let go of it."""
        self._review_is_due = False
        self.meter = LoadMeter(engine, self._limit_changed)
        self.admission = Admission(settings.queue_timeout, self._real_time_limit, self._review)

    @property
    def load(self) -> ServiceLoad:
        admission = self.admission
        counts = admission.listeners, admission.files, len(admission.waiting), self.meter.in_flight
        return ServiceLoad(*counts, self._real_time_limit(), admission.max_streams)

    def size_for(self, capacity: Capacity) -> None:
        self.admission.max_streams = min(self._settings.max_streams or capacity.streams, capacity.streams)
        self.admission.max_queue = queue_size(self._settings, self.admission.max_streams)
        self._cache = CacheBudget(capacity)
        self.meter.capacity = capacity

    def add(self, work: ScheduledTask, slot: StreamSlot, max_seconds: float) -> None:
        """It runs only while `slot` is held, and ranks behind the slot's earlier work."""
        size = self._cache.size_of(max_seconds)
        self._unfinished[work], self._contending[work] = slot, size
        if slot.live:
            self._cache.live_segments.add(size)
        self._limit_changed()

    def remove(self, work: ScheduledTask) -> None:
        self._forget(work)
        self._stop(work)

    async def stopped(self, timeout: float) -> None:
        """Wait for the work that was removed to let go of the engine."""
        if self._running:
            await asyncio.wait(self._running.values(), timeout=timeout)

    def _real_time_limit(self) -> int:
        return int(min(self.admission.max_streams, self.meter.speed.limit, self._cache.streams))

    def _limit_changed(self) -> None:
        self.admission.advance()
        self._review()

    def _review(self) -> None:
        """Apply the policy again, once for all the changes of this turn of the loop."""
        if not self._review_is_due:
            self._review_is_due = True
            asyncio.get_running_loop().call_soon(self._step)

    def _step(self) -> None:
        self.admission.reclaim(self._unfinished.values())
        self._review_is_due = False
        for slot in self._settled.keys() - self.admission.held:
            self._unsettle(slot)
        limit, capacity = self._real_time_limit(), self.admission.max_streams
        chosen = choose(
            self._claims(),
            listeners=self.admission.listeners,
            real_time_limit=limit,
            capacity=capacity,
            cache=self._cache.total,
            can_stretch=self.meter.speed.cost(limit + 1) <= BEARABLE_COST,
            settled=self._settled.values(),
        )
        for work in (self._contending.keys() & self._running.keys()) - {claim.work for claim in chosen}:
            self._stop(work)
        for claim in chosen:
            if claim.work not in self._running and len(self._running) < capacity:
                self._start(claim.work, claim.priority)
            if claim.priority is Priority.PLAYING and self._is_running(claim.work):
                self._settled[self._unfinished[claim.work]] = self._contending.pop(claim.work)

    def _claims(self) -> Iterator[SegmentClaim[ScheduledTask]]:
        positions: dict[StreamSlot, int] = {}
        for work, size in self._contending.items():
            if (slot := self._unfinished[work]) in self.admission.held:
                position = positions[slot] = positions[slot] + 1 if slot in positions else int(slot in self._settled)
                priority = Priority.UP_NEXT if position and slot.live else slot.priority
                yield SegmentClaim(work, priority, position, self._is_running(work), size, slot.caller.identity)

    def _is_running(self, work: ScheduledTask) -> bool:
        return work in self._running and work not in self._stopping

    def _unsettle(self, slot: StreamSlot) -> None:
        first = next(work for work, its_slot in self._unfinished.items() if its_slot is slot)
        self._contending = {first: self._settled.pop(slot)} | self._contending

    def _forget(self, work: ScheduledTask) -> None:
        if (slot := self._unfinished.pop(work, None)) and self._contending.pop(work, None) is None:
            del self._settled[slot]

    def _start(self, work: ScheduledTask, priority: Priority) -> None:
        async def run() -> None:
            patience = LISTENER_PATIENCE if priority is Priority.PLAYING else FILE_PATIENCE
            await work.run(self.meter, patience * self._settings.stall_timeout)
            self._forget(work)

        self._running[work] = asyncio.create_task(run())
        self._running[work].add_done_callback(lambda _: self._ended(work))

    def _stop(self, work: ScheduledTask) -> None:
        if self._is_running(work):
            self._stopping.add(work)
            work.interrupt()
            self._running[work].cancel()

    def _ended(self, work: ScheduledTask) -> None:
        del self._running[work]
        self._stopping.discard(work)
        self._review()
