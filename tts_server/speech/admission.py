"""Who speaks, who waits, and who is refused."""

from collections.abc import Callable
from dataclasses import dataclass

from tts_server.errors import Overloaded


@dataclass(eq=False)
class Ticket:
    live: bool
    on_admitted: Callable[[], None]
    admitted: bool = False


class Admission:
    """A live stream waits only for other live streams: files give way to it, segment by segment."""

    def __init__(self, real_time_limit: Callable[[], int]) -> None:
        self._real_time_limit = real_time_limit
        self._waiting: list[Ticket] = []
        self.max_streams = 1
        self.max_queue = 0
        self.listeners = 0
        self.files = 0

    @property
    def queue_depth(self) -> int:
        return len(self._waiting)

    def request(self, ticket: Ticket) -> None:
        """Admit the ticket or queue it. Raises Overloaded at once if the queue is full."""
        self._waiting.append(ticket)
        self.advance()
        if not ticket.admitted and len(self._waiting) > self.max_queue:
            self._waiting.remove(ticket)
            raise Overloaded(
                f"The server is at capacity: {self.listeners + self.files} speaking and {self.queue_depth} waiting. "
                "Try again shortly."
            )

    def release(self, ticket: Ticket) -> None:
        if ticket.admitted:
            self._count(ticket, -1)
        elif ticket in self._waiting:
            self._waiting.remove(ticket)
        self.advance()

    def advance(self) -> None:
        while self._waiting and self.listeners < self._real_time_limit():
            ticket = next((ticket for ticket in self._waiting if ticket.live), self._waiting[0])
            if not ticket.live and self.listeners + self.files >= self.max_streams:
                return
            self._waiting.remove(ticket)
            ticket.admitted = True
            self._count(ticket, +1)
            ticket.on_admitted()

    def _count(self, ticket: Ticket, change: int) -> None:
        if ticket.live:
            self.listeners += change
        else:
            self.files += change
