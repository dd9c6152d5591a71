"""Who speaks, who waits, and who is refused."""

import asyncio
import copy
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from tts_server.errors import Overloaded, TTSError
from tts_server.notifier import Notifier
from tts_server.scheduling.policy import Priority

_ages = itertools.count()


@dataclass(eq=False)
class Slot:
    """An utterance's right to have segments in the engine. It can be released between them, and requested again."""

    priority: Priority
    counted: bool
    """It counts against max_streams. Any other is granted at once."""
    connection: int
    on_revoked: Callable[[TTSError], None]
    """Must release the slot."""
    gives_way: bool = False
    """A newer utterance of the same connection may have it."""
    changed: Notifier = field(default_factory=Notifier)
    number: int = field(default_factory=_ages.__next__)

    @property
    def live(self) -> bool:
        return self.priority is Priority.PLAYING


class Admission:
    """A live stream waits only for other live streams: files give way to it, segment by segment."""

    def __init__(self, queue_timeout: float, real_time_limit: Callable[[], int], on_change: Callable[[], None]) -> None:
        self.queue_timeout = queue_timeout
        self._real_time_limit = real_time_limit
        self._on_change = on_change
        self._released = Notifier()
        self.held: set[Slot] = set()
        self.waiting: dict[Slot, asyncio.TimerHandle] = {}
        self.refusal: TTSError | None = None
        """While it is set, every request gets this answer."""
        self.max_streams = 1
        self.max_queue = 0
        self.listeners = 0
        self.files = 0

    def check_open(self) -> None:
        if self.refusal:
            raise copy.copy(self.refusal)  # One that is raised again and again keeps all its tracebacks.

    def request(self, slot: Slot) -> None:
        """Grant the slot or queue it, unless it is already either. Raises at once if the queue is full."""
        if slot in self.held or slot in self.waiting:
            return
        self.check_open()
        if not slot.counted:
            self._grant(slot)
            return
        self.waiting[slot] = asyncio.get_running_loop().call_later(self.queue_timeout, self._time_out, slot)
        self.advance()
        if slot in self.waiting and len(self.waiting) > self.max_queue:
            self.release(slot)
            raise Overloaded(
                f"The server is at capacity: {self.listeners + self.files} speaking and {len(self.waiting)} waiting. "
                "Try again shortly."
            )

    async def take(self, slot: Slot) -> None:
        """Request the slot, and wait until it is granted, revoked or released."""
        self.request(slot)
        await slot.changed.until(lambda: slot not in self.waiting)

    def release(self, slot: Slot) -> None:
        if slot in self.held:
            self.held.remove(slot)
            self._count(slot, -1)
        elif slot in self.waiting:
            self.waiting.pop(slot).cancel()
            slot.changed.notify()
        else:
            return
        self._released.notify()
        self.advance()

    def is_wanted(self, slot: Slot) -> bool:
        """Whether this slot should give way now."""
        rivals = self.waiting if slot.gives_way and slot in self.held else ()
        return any(rival.connection == slot.connection and rival.number > slot.number for rival in rivals)

    def revoke(self, error: TTSError, *, spare_counted_holders: bool = False) -> None:
        # Those who wait go first, or they would be granted what the others release.
        for slot in [*self.waiting, *(slot for slot in self.held if not (spare_counted_holders and slot.counted))]:
            slot.on_revoked(error)

    async def emptied(self, timeout: float) -> None:
        await self._released.until(lambda: not self.held, timeout)

    def advance(self) -> None:
        while self.waiting and self.listeners < self._real_time_limit():
            slot = next((slot for slot in self.waiting if slot.live), next(iter(self.waiting)))
            if not slot.live and self.listeners + self.files >= self.max_streams:
                return
            self.waiting.pop(slot).cancel()
            self._grant(slot)

    def _grant(self, slot: Slot) -> None:
        self.held.add(slot)
        self._count(slot, +1)
        slot.changed.notify()

    def _count(self, slot: Slot, change: int) -> None:
        if slot.counted and slot.live:
            self.listeners += change
        elif slot.counted:
            self.files += change
        self._on_change()

    def _time_out(self, slot: Slot) -> None:
        cause = f"The server is at capacity, and no turn came within {self.queue_timeout:g} s."
        slot.on_revoked(Overloaded(f"{cause} Try again shortly."))
