"""The cursor with which markup readers move through text that is still arriving."""

import re
from collections import deque
from collections.abc import Generator
from enum import Enum, auto
from typing import TypeVar

from tts_server.text.clean.stand_ins import GAP
from tts_server.text.traced import CharRange

_Found = TypeVar("_Found")
Resumable = Generator[None, None, _Found]
"""A generator that yields whenever it needs more text. No result depends on how that text is cut."""

_MEMORY = 600
_NEARBY = 60


class FlushReason(Enum):
    """The reason why held text is wanted now, although more text could change how it is read."""

    FLUSH = auto()
    END = auto()


class _Patience:
    """A context in which a flush ends no wait. It is entered at every tag, for which `contextmanager` is too slow."""

    depth = 0

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1


class Cursor:
    """A position in streamed text. A reader looks ahead from it, and passes on one character for each that it reads."""

    def __init__(self, offset: int = 0) -> None:
        # One character that has been passed on is kept, for patterns that look behind.
        self._text = "\n"
        self._position = 1
        self._passed: list[str] = []
        self.before = "\n\n"
        """The end of what has been passed on. A long address or tag counts as one gap."""
        self.offset = offset
        self.hidden: deque[CharRange] = deque()
        """The stretches that were blanked out because they are not for a listener, until someone takes them."""
        self._flush_reason: FlushReason | None = None
        self._patience = _Patience()
        self._step: int | None = None
        self.is_suspended = False
        """Whether its reader has stopped after a `step` of text, with more to read."""

    @property
    def waiting_text(self) -> str:
        """What is held, if a flush would release it."""
        return "" if self._patience.depth else self._text[self._position :]

    def run_through(self, reader: Resumable[None], text: str, reason: FlushReason | None, step: int | None) -> str:
        """Give `reader` more text, and return what it passes on. It may be suspended after `step` characters."""
        self._text = self._text[self._position - 1 :] + text
        self._position, self._flush_reason, self._step = 1, reason, step
        next(reader)
        passed, self._passed = self._passed, []
        return "".join(passed)

    def despite_flushes(self) -> "_Patience":
        """Keep waiting through a flush, where half a construct would be spoken wrongly. The text's end still counts."""
        return self._patience

    def pass_on(self, shown: str) -> None:
        """Move past as many characters as `shown` has, and pass it on in their place."""
        self._passed.append(shown)
        self.before = (self.before + (shown.rstrip(GAP) + GAP if shown.endswith(GAP) else shown))[-_MEMORY:]
        self._position += len(shown)
        self.offset += len(shown)

    def hide(self, length: int, filler: str = " ") -> None:
        self.pass_on(filler * length)
        self.note_hidden(self.offset - length)

    def note_hidden(self, start: int) -> None:
        """Record that all from `start` up to here was hidden text."""
        if start < self.offset:
            self.hidden.append((start, self.offset))

    def pass_on_until(self, pattern: re.Pattern[str]) -> str:
        """Pass on the text before the next match. Returns the match's first character, or nothing if text ran out."""
        match = pattern.search(self._text, self._position)
        if skipped := self._text[self._position : match.start() if match else None]:
            self.pass_on(skipped)
        return match[0][0] if match else ""

    def sees(self, start: re.Pattern[str]) -> bool:
        """Whether the text so far matches here. It waits for nothing, so the pattern must allow for the end."""
        return start.match(self._text, self._position) is not None

    def follows(self, ending: re.Pattern[str]) -> bool:
        return ending.search(self.before[-_NEARBY:]) is not None

    @property
    def has_made_its_step(self) -> bool:
        return self._step is not None and self._step < self._position < len(self._text)

    def suspend(self) -> Resumable[None]:
        self.is_suspended = True
        yield
        self.is_suspended = False

    def wait_for_text(self) -> Resumable[None]:
        while self._position == len(self._text):
            yield

    def peek(self, length: int, start: int = 0) -> Resumable[str]:
        while not self._has(start + length):
            yield
        return self._text[self._position + start : self._position + start + length]

    def run(self, pattern: re.Pattern[str], limit: int, start: int = 0) -> Resumable[str]:
        """What the pattern matches, up to `limit` characters ahead. The pattern must match every prefix of that too."""
        while True:
            match = pattern.match(self._text, self._position + start, self._position + limit)
            if match is None or match.end() < len(self._text) or self._has(limit):
                return match[0] if match else ""
            yield

    def find(self, pattern: re.Pattern[str], limit: int, start: int = 0) -> Resumable[CharRange | None]:
        """How far ahead the next match of a pattern for something short starts and ends."""
        while True:
            match = pattern.search(self._text, self._position + start, self._position + limit)
            # Only the end of a tag is sure not to grow.
            if match and (match.end() < len(self._text) or match[0].endswith(">") or self._has(limit)):
                return match.start() - self._position, match.end() - self._position
            if self._has(limit):
                return None
            start = max(start, len(self._text) - self._position - _NEARBY)
            yield

    def _has(self, length: int) -> bool:
        if self._position + length <= len(self._text):
            return True
        return self._flush_reason is not None and (self._flush_reason is FlushReason.END or not self._patience.depth)
