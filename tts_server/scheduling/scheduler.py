"""The scheduler, which starts and preempts segments in the engine as the policy chooses."""

import asyncio
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from tts_server.config.settings import Settings
from tts_server.engines.base import Capacity, Engine
from tts_server.scheduling.admission import Admission, StreamSlot
from tts_server.scheduling.host_budget import HostBudget
from tts_server.scheduling.meter import LoadMeter
from tts_server.scheduling.policy import Priority, SegmentClaim, choose
from tts_server.scheduling.stream_limit import KvCacheBudget

MIN_DEFAULT_QUEUE = 16
# A stalled engine is found by the watchdog. These multiples of its timeout only catch one lost request.
LISTENER_TIMEOUTS = 2
FILE_TIMEOUTS = 10
# For the second or so that two segments overlap, listeners have enough buffered to be served a little too slowly.
MAX_STRETCHED_COST = 1.1


class ScheduledTask(Protocol):
    """A segment, as the scheduler sees it."""

    async def run(self, meter: LoadMeter, timeout: float) -> None:
        """Speak one segment, waiting at most `timeout` for each chunk."""

    def preempt(self) -> None:
        """Called just before `run` is cancelled, which has effect only later. The task may be run again."""


class ServiceLoad(NamedTuple):
    """A snapshot of how busy a service is."""

    listeners: int
    files: int
    waiting: int
    in_flight: int
    """Segments in the engine."""
    real_time_limit: int
    """Listeners that the measured speed, the engine's cache and the host's CPU allow."""
    max_streams: int
    host: float
    """The share of the host's CPU budget that the listeners take."""


def queue_size(settings: Settings, streams: int) -> int:
    return max(MIN_DEFAULT_QUEUE, 2 * streams) if settings.max_queue is None else settings.max_queue


class Scheduler:
    """The set of all unfinished segments, of which it keeps the most urgent running. `_step` is the whole loop.

    A task that runs for a listener is *pinned*: it stays in the engine while its slot is held, so the policy is not
    asked about it again. All the others contend at each step.
    """

    def __init__(self, engine: Engine, settings: Settings, cores: int) -> None:
        self._settings = settings
        self._kv_cache = KvCacheBudget(Capacity(streams=1, max_seconds=1))
        self._unfinished: dict[ScheduledTask, StreamSlot] = {}
        self._contending: dict[ScheduledTask, float] = {}
        """The unfinished tasks that are not pinned, in order of arrival, each with its size in the KV cache."""
        self._pinned: dict[StreamSlot, float] = {}
        """The slots whose first unfinished task already runs for a listener, with that task's size."""
        self._running: dict[ScheduledTask, asyncio.Task[None]] = {}
        self._preempted: set[ScheduledTask] = set()
        """Running tasks that have been cancelled. Each keeps its place until the engine has let go of it."""
        self._step_is_due = False
        self.meter = LoadMeter(engine, self._limit_changed)
        self.host = HostBudget(cores, self._limit_changed)
        self.admission = Admission(settings.queue_timeout, self.host, self._real_time_limit, self._schedule_step)

    @property
    def load(self) -> ServiceLoad:
        admission = self.admission
        counts = admission.listeners, admission.files, len(admission.waiting), self.meter.in_flight
        return ServiceLoad(*counts, self._real_time_limit(), admission.max_streams, self.host.load)

    def use_settings(self, settings: Settings) -> None:
        self._settings = settings
        self.admission.queue_timeout = settings.queue_timeout
        self._set_limits(self.meter.capacity)
        self._limit_changed()

    def size_for(self, capacity: Capacity) -> None:
        self._set_limits(capacity)
        self._kv_cache = KvCacheBudget(capacity)
        self.meter.capacity = capacity
        self._limit_changed()

    def add(self, task: ScheduledTask, slot: StreamSlot, max_seconds: float) -> None:
        """Add a task, which runs only while `slot` is held, and ranks behind the slot's earlier tasks."""
        size = self._kv_cache.size_of(max_seconds)
        self._unfinished[task], self._contending[task] = slot, size
        if slot.live:
            self._kv_cache.live_segments.add(size)
        self._limit_changed()

    def remove(self, task: ScheduledTask) -> None:
        self._forget(task)
        self._preempt(task)

    async def stopped(self, timeout: float) -> None:
        """Wait for the tasks that were removed to let go of the engine."""
        if self._running:
            await asyncio.wait(self._running.values(), timeout=timeout)

    def _set_limits(self, capacity: Capacity) -> None:
        self.admission.max_streams = min(self._settings.max_streams or capacity.streams, capacity.streams)
        self.admission.max_queue = queue_size(self._settings, self.admission.max_streams)

    def _real_time_limit(self) -> int:
        return int(min(self._engine_limit(), self.host.limit))

    def _engine_limit(self) -> float:
        return min(self.admission.max_streams, self.meter.speed.limit, self._kv_cache.streams)

    def _limit_changed(self) -> None:
        self.admission.advance()
        self._schedule_step()

    def _schedule_step(self) -> None:
        """Apply the policy again, once for all the changes in this iteration of the event loop."""
        if not self._step_is_due:
            self._step_is_due = True
            asyncio.get_running_loop().call_soon(self._step)

    def _step(self) -> None:
        self.admission.reclaim(self._unfinished.values())
        self._step_is_due = False
        for slot in self._pinned.keys() - self.admission.held:
            self._unpin(slot)
        claims, capacity = list(self._claims()), self.admission.max_streams
        # A listener's next segment costs the host the same whenever it runs, so only the engine can make it wait.
        committed = self.admission.listeners + sum(claim.priority is Priority.UP_NEXT for claim in claims)
        limit = int(min(self._engine_limit(), max(self.host.limit, committed)))
        chosen = choose(
            claims,
            listeners=self.admission.listeners,
            real_time_limit=limit,
            capacity=capacity,
            cache=self._kv_cache.total,
            can_stretch=self.meter.speed.cost(limit + 1) <= MAX_STRETCHED_COST,
            pinned=self._pinned.values(),
        )
        for task in (self._contending.keys() & self._running.keys()) - {claim.task for claim in chosen}:
            self._preempt(task)
        self.admission.time_out_unless_run(self._background_slots(claims) - self._background_slots(chosen))
        for claim in chosen:
            if claim.task not in self._running and len(self._running) < capacity:
                self._start(claim.task, claim.priority)
            if claim.priority is Priority.PLAYING and self._is_running(claim.task):
                self._pinned[self._unfinished[claim.task]] = self._contending.pop(claim.task)

    def _claims(self) -> Iterator[SegmentClaim[ScheduledTask]]:
        positions: dict[StreamSlot, int] = {}
        for task, size in self._contending.items():
            if (slot := self._unfinished[task]) in self.admission.held:
                position = positions[slot] = positions[slot] + 1 if slot in positions else int(slot in self._pinned)
                priority = Priority.UP_NEXT if position and slot.live else slot.priority
                yield SegmentClaim(task, priority, position, self._is_running(task), size, slot.caller.identity)

    def _background_slots(self, claims: list[SegmentClaim[ScheduledTask]]) -> set[StreamSlot]:
        slots = (self._unfinished[claim.task] for claim in claims if claim.priority is Priority.JOB)
        return {slot for slot in slots if slot.counted}

    def _is_running(self, task: ScheduledTask) -> bool:
        return task in self._running and task not in self._preempted

    def _unpin(self, slot: StreamSlot) -> None:
        """Put a slot's running task back among the contending, ahead of the slot's later tasks."""
        first = next(task for task, its_slot in self._unfinished.items() if its_slot is slot)
        self._contending = {first: self._pinned.pop(slot)} | self._contending

    def _forget(self, task: ScheduledTask) -> None:
        if (slot := self._unfinished.pop(task, None)) and self._contending.pop(task, None) is None:
            del self._pinned[slot]

    def _start(self, task: ScheduledTask, priority: Priority) -> None:
        async def run() -> None:
            multiple = LISTENER_TIMEOUTS if priority is Priority.PLAYING else FILE_TIMEOUTS
            await task.run(self.meter, multiple * self._settings.stall_timeout)
            self._forget(task)

        self._running[task] = asyncio.create_task(run())
        self._running[task].add_done_callback(lambda _: self._ended(task))

    def _preempt(self, task: ScheduledTask) -> None:
        if self._is_running(task):
            self._preempted.add(task)
            task.preempt()
            self._running[task].cancel()

    def _ended(self, task: ScheduledTask) -> None:
        del self._running[task]
        self._preempted.discard(task)
        self._schedule_step()
