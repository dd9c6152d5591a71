"""Admission control: which utterances get a stream slot, which wait for one, and which are refused."""

import asyncio
import copy
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from tts_server.auth import Caller
from tts_server.errors import Overloaded, TTSError
from tts_server.scheduling.host_budget import HostBudget, StreamKind
from tts_server.scheduling.policy import Priority
from tts_server.scheduling.shares import Shares
from tts_server.utils.aio import Notifier

Revoke = Callable[[TTSError], None]
"""A callback that fails a slot's utterance with an error. It must call `Admission.leave`."""

_arrival_numbers = itertools.count()


@dataclass(eq=False)
class StreamSlot:
    """An utterance's right to have segments in the engine. It can be released between them, and requested again."""

    priority: Priority
    counted: bool
    """Whether it counts against max_streams. A slot that does not is granted at once."""
    caller: Caller
    connection: int
    kind: StreamKind
    gives_way: bool = False
    """Whether a newer utterance of the same connection may have it."""
    resumes: bool = False
    """Whether it has been held before. Its utterance has then begun, and is not refused for a full queue."""
    changed: Notifier = field(default_factory=Notifier)
    number: int = field(default_factory=_arrival_numbers.__next__)

    @property
    def live(self) -> bool:
        return self.priority is Priority.PLAYING


class Admission:
    """The stream slots of a service, and the queue for them.

    A live stream waits only for other live streams, since the scheduler preempts the segments of files for it.
    """

    def __init__(
        self, queue_timeout: float, host: HostBudget, real_time_limit: Callable[[], int], on_change: Callable[[], None]
    ) -> None:
        self.queue_timeout = queue_timeout
        self._host = host
        self._real_time_limit = real_time_limit
        self._on_change = on_change
        self._shares = Shares()
        self._entered: dict[StreamSlot, Revoke] = {}
        self._left = Notifier()
        self.held: set[StreamSlot] = set()
        self.waiting: dict[StreamSlot, asyncio.TimerHandle] = {}
        self._idle: dict[StreamSlot, asyncio.TimerHandle] = {}
        self.refusal: TTSError | None = None
        """The error that every new utterance gets, before the service is first ready and once it has stopped."""
        self.outage: TTSError | None = None
        """Why the engine is away. Counted slots wait for it, and get this error if they can wait no longer."""
        self.max_streams = 1
        self.max_queue = 0
        self.listeners = 0
        """The counted slots that live streams hold."""
        self.files = 0

    def check_open(self) -> None:
        if self.refusal:
            raise copy.copy(self.refusal)  # An error that is raised again and again keeps all its tracebacks.

    def enter(self, slot: StreamSlot, revoke: Revoke) -> None:
        """Register a slot. Until it leaves, `revoke` reaches it and a drain may wait for it, whether held or not."""
        self.check_open()
        self._entered[slot] = revoke

    def leave(self, slot: StreamSlot) -> None:
        self.release(slot)
        self._entered.pop(slot, None)
        self._left.notify()

    def request(self, slot: StreamSlot, extra_time: float = 0.0) -> None:
        """Grant the slot or queue it, unless it is already either. Raises at once if it may not wait."""
        if slot in self.held or slot in self.waiting:
            return
        if not slot.counted:
            self._grant(slot)
            return
        account = self._shares.touch(slot.caller)
        if not slot.resumes and (limit := slot.caller.max_streams) and account.demand >= limit:
            message = f"This key's limit is {limit} streams at once. Wait for one of them to end."
            raise Overloaded(message, code="too_many_streams")
        timeout = self.queue_timeout + extra_time
        self.waiting[slot] = asyncio.get_running_loop().call_later(timeout, self._time_out, slot)
        account.waiting += 1
        self._host.waiting[slot.kind] += slot.live
        self.advance()
        if slot in self.waiting and len(self.waiting) > self.max_queue:
            self._shorten_queue(slot)
        self._on_change()

    async def acquire(self, slot: StreamSlot) -> None:
        """Request the slot, and wait until it is granted, revoked or released."""
        self.request(slot)
        await slot.changed.until(lambda: slot not in self.waiting)

    def release(self, slot: StreamSlot) -> None:
        if slot in self.held:
            self.held.remove(slot)
            if timer := self._idle.pop(slot, None):
                timer.cancel()
            self._count(slot, -1)
        elif slot in self.waiting:
            self._dequeue(slot)
        else:
            return
        self.advance()

    def should_give_way(self, slot: StreamSlot) -> bool:
        """Whether to release this slot when its segment ends: to a key below its share, or to a newer turn."""
        rivals = self.waiting if slot.gives_way and slot in self.held else ()
        newer = (rival.connection == slot.connection and rival.number > slot.number for rival in rivals)
        return self._is_over_share(slot) or any(newer)

    def reclaim(self, busy: Iterable[StreamSlot]) -> None:
        """Release the slots that are over their key's share and not `busy`, as when a client has stopped reading."""
        for slot in self.held.difference(busy) if self.waiting else ():
            if self._is_over_share(slot):
                self.release(slot)

    def time_out_unless_run(self, idle: set[StreamSlot]) -> None:
        """Name the held slots of background requests that other speech keeps out of the engine.

        One that stays so for the queue's timeout is refused, so that its caller can take it to another replica.
        """
        for slot in self._idle.keys() - idle:
            self._idle.pop(slot).cancel()
        for slot in idle - self._idle.keys():
            self._idle[slot] = asyncio.get_running_loop().call_later(self.queue_timeout, self._time_out, slot)

    def revoke(self, error: TTSError) -> None:
        """Fail every utterance with this error."""
        # The waiting go first, or they would be granted the slots that the others release.
        for _, revoke in sorted(self._entered.items(), key=lambda entry: entry[0] not in self.waiting):
            revoke(copy.copy(error))

    def suspend(self, loss: TTSError) -> None:
        """Begin an outage, and fail the utterances that were using the engine or cannot queue for it."""
        self.outage = loss
        for slot, revoke in self._entered.copy().items():
            if slot in self.held or not slot.counted:
                revoke(copy.copy(loss))

    def resume(self) -> None:
        self.outage = None
        self.advance()

    async def emptied(self) -> None:
        """Wait until every counted slot has left."""
        await self._left.until(lambda: not any(slot.counted for slot in self._entered))

    def advance(self) -> None:
        """Grant waiting slots for as long as there is room."""
        while self.waiting and not self.outage and self.listeners < (limit := self._real_time_limit()):
            self._shares.forget_inactive()
            fitting = (slot for slot in self.waiting if self._has_room_for(slot, limit))
            if (slot := min(fitting, key=self._precedence, default=None)) is None:
                return
            self._dequeue(slot)
            self._grant(slot)

    def _is_over_share(self, slot: StreamSlot) -> bool:
        is_listener = slot.counted and slot.live and slot in self.held
        return (
            is_listener
            and self._shares.is_over_share(self._shares[slot.caller])
            and self.listeners >= self._real_time_limit()
        )

    def _has_room_for(self, slot: StreamSlot, limit: int) -> bool:
        account = self._shares[slot.caller]
        if not account.may_hold_more:
            return False
        if slot.live:
            return self.listeners < limit - self._shares.slots_reserved_for_others(account, limit, resumes=slot.resumes)
        # The policy shares the engine among files, so a caller who is short of them need not wait for one to end.
        is_short = account.listeners + account.files < self._shares.fair_share(self.max_streams)
        return self.listeners + self.files < self.max_streams or is_short

    def _precedence(self, slot: StreamSlot) -> tuple[int, Priority, bool, int]:
        """A sort order: callers with the fewest streams first, then the most urgent, then those that have begun."""
        account = self._shares[slot.caller]
        return account.streams, slot.priority, not slot.resumes, 0 if slot.live else account.files

    def _shorten_queue(self, newcomer: StreamSlot) -> None:
        """Refuse the newest waiting utterance of the caller who holds and wants the most slots, background first."""
        new = [slot for slot in reversed(self.waiting) if not slot.resumes]
        # During an outage, those who would be speaking wait too.
        if len(new) <= self.max_queue + (self.max_streams if self.outage else 0):
            return
        loser = max(new, key=lambda slot: (slot.priority is Priority.JOB, self._shares[slot.caller].demand))
        advice = self._advice()
        self._dequeue(loser)
        counts = f"{self.listeners + self.files} speaking and {len(self.waiting)} waiting"
        refusal = copy.copy(self.outage) or Overloaded(f"The server is at capacity: {counts}. {advice}")
        if loser is newcomer:
            raise refusal
        self._entered[loser](refusal)

    def _dequeue(self, slot: StreamSlot) -> None:
        self.waiting.pop(slot).cancel()
        self._shares.touch(slot.caller).waiting -= 1
        self._host.waiting[slot.kind] -= slot.live
        slot.changed.notify()

    def _grant(self, slot: StreamSlot) -> None:
        self.held.add(slot)
        slot.resumes = True
        self._count(slot, +1)

    def _count(self, slot: StreamSlot, change: int) -> None:
        if slot.counted:
            self._host.held[slot.kind] += change if slot.live else 0
            for counts in (self, self._shares.touch(slot.caller)):
                counts.listeners += change if slot.live else 0
                counts.files += 0 if slot.live else change
        self._on_change()

    def _time_out(self, slot: StreamSlot) -> None:
        cause = f"The server is at capacity, and no slot became free within {self.queue_timeout:g} s."
        self._entered[slot](copy.copy(self.outage) or Overloaded(f"{cause} {self._advice()}"))

    def _advice(self) -> str:
        if self.listeners >= self._host.limit:
            return "Its CPU is the limit. Try again shortly. PCM without word times costs it least."
        return "Try again shortly."
