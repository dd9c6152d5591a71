"""The timer after which streamed text is spoken although its sentence has not ended."""

import math
import re
import time

# Text that looks like a finished sentence is spoken after this many seconds without more.
# That is longer than a chat model takes between two tokens, and too short for a listener to mind.
FINISHED_IDLE = 0.3
# The same for text that may stop inside a number or an address. To cut that would change what is said.
MID_TOKEN_IDLE = 2.0
# After this many seconds without more, text that ends in a letter is assumed to end in a whole word.
WORD_IDLE = 0.15
# A number stays with the word after it, which may be its unit.
_PLACE_TO_CUT = re.compile(r"(?<!\d)(?<!\d[.,:])\s")


class IdleTimer:
    """The clock of the text that waits in one utterance.

    A sentence that looks finished waits a moment, or longer if its stop may be that of `2.5`. Other text waits without
    end. `max_buffer` replaces those two longer waits, and bounds the short one.
    """

    def __init__(self, max_buffer: float | None) -> None:
        self._max_buffer = math.inf if max_buffer is None else max_buffer
        self._waiting_since = math.inf
        self._fed_at = 0.0
        self._waiting = ""

    def note_release(self) -> None:
        """The waiting text has been spoken."""
        self._waiting_since, self._waiting = math.inf, ""

    def note_waiting(self, text: str) -> None:
        """`text` is all that waits now. A piece that adds nothing, as inside a tool call, restarts no timer."""
        now = time.monotonic()
        self._waiting_since = min(self._waiting_since, now)
        if text != self._waiting:
            self._fed_at, self._waiting = now, text

    def due_at(self, *, looks_finished: bool, may_be_mid_token: bool) -> float:
        """When the waiting text is to be spoken if no more comes, by `time.monotonic`."""
        grace = MID_TOKEN_IDLE if may_be_mid_token else WORD_IDLE if self._waiting[-1:].isalnum() else 0.0
        due = max(self._waiting_since + self._max_buffer, self._fed_at + min(self._max_buffer, grace))
        if looks_finished and not may_be_mid_token:
            return min(due, self._fed_at + FINISHED_IDLE)
        return self._fed_at + MID_TOKEN_IDLE if looks_finished and due == math.inf else due

    def overdue_until(self, piece: str) -> int | None:
        """If text has waited too long although more keeps coming, the offset in `piece` at which to cut it."""
        if time.monotonic() < self._waiting_since + self._max_buffer:
            return None
        before = self._waiting[-2:]
        space = _PLACE_TO_CUT.search(before + piece, len(before))
        return space.start() - len(before) if space else None
