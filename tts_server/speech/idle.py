"""When streamed text that waits for the end of its sentence is spoken without it."""

import math
import re
import time

# Longer than a chat model takes between two tokens, and too short for a listener to mind.
FINISHED_IDLE = 0.3
# After this, text that ends in a letter is taken to end in a whole word.
WORD_IDLE = 0.15
_SPACE = re.compile(r"\s")


class IdleRule:
    """A sentence that looks finished waits a moment. Other text waits `max_buffer` seconds, or without it for ever."""

    def __init__(self, max_buffer: float | None) -> None:
        self._max_buffer = math.inf if max_buffer is None else max_buffer
        self._waiting_since = math.inf
        self._fed_at = 0.0
        self._waiting = ""

    def note_release(self) -> None:
        """What waited has been spoken."""
        self._waiting_since, self._waiting = math.inf, ""

    def note_waiting(self, text: str) -> None:
        """All that waits after a piece. One that adds nothing to it, as inside a tool call, keeps nobody waiting."""
        now = time.monotonic()
        self._waiting_since = min(self._waiting_since, now)
        if text != self._waiting:
            self._fed_at, self._waiting = now, text

    def time_left(self, *, looks_finished: bool) -> float:
        """Until what waits is spoken, if no more comes."""
        due = self._waiting_since + self._max_buffer
        if self._waiting[-1:].isalnum():
            due = max(due, self._fed_at + min(self._max_buffer, WORD_IDLE))
        if looks_finished:
            due = min(due, self._fed_at + FINISHED_IDLE)
        return max(0.0, due - time.monotonic())

    def overdue_until(self, piece: str) -> int | None:
        """If text has waited too long although more keeps coming: where its last word ends in this piece."""
        is_overdue = time.monotonic() >= self._waiting_since + self._max_buffer
        return space.start() if is_overdue and (space := _SPACE.search(piece)) else None
