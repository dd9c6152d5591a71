"""A place in text that is still arriving."""

import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import TypeVar

from tts_server.text.clean.stand_ins import GAP
from tts_server.text.traced import CharRange

_Result = TypeVar("_Result")
Resumable = Generator[None, None, _Result]
"""Work that yields whenever it needs more text. No result depends on how that text is cut."""

_MEMORY = 600
_NEARBY = 60


class FlushReason(Enum):
    """Why text is wanted now, although more could change how it is read."""

    FLUSH = auto()
    END = auto()


class Cursor:
    """Looks ahead in the text, and passes it on with as many characters as it takes."""

    def __init__(self, offset: int = 0) -> None:
        # One character that has been passed on is kept, for patterns that look behind.
        self._text = "\n"
        self._position = 1
        self._passed: list[str] = []
        self.before = "\n\n"
        """The end of what has been passed on. A long address or tag counts as one gap."""
        self.offset = offset
        self._urge: FlushReason | None = None
        self._outlasts_flush = False
        self._step: int | None = None
        self.is_resting = False
        """Its reader has stopped after a step, with more to read."""

    @property
    def waiting_text(self) -> str:
        """What is held, if a flush would release it."""
        return "" if self._outlasts_flush else self._text[self._position :]

    def run_through(self, reading: Resumable[None], text: str, urge: FlushReason | None, step: int | None) -> str:
        """Give the reader of this cursor more text, and return what it passes on. It may rest after `step` of that."""
        self._text = self._text[self._position - 1 :] + text
        self._position, self._urge, self._step = 1, urge, step
        next(reading)
        passed, self._passed = self._passed, []
        return "".join(passed)

    @contextmanager
    def despite_flushes(self) -> Iterator[None]:
        """In here, only the text's end cuts a wait short: half of what is awaited would be spoken wrongly."""
        before, self._outlasts_flush = self._outlasts_flush, True
        yield
        self._outlasts_flush = before

    def pass_on(self, shown: str) -> None:
        """Move past as many characters as `shown` has, and pass it on in their place."""
        self._passed.append(shown)
        self.before = (self.before + (shown.rstrip(GAP) + GAP if shown.endswith(GAP) else shown))[-_MEMORY:]
        self._position += len(shown)
        self.offset += len(shown)

    def pass_on_until(self, pattern: re.Pattern[str]) -> str:
        """Gives the match's first character, or nothing if the text has run out."""
        match = pattern.search(self._text, self._position)
        self.pass_on(self._text[self._position : match.start() if match else None])
        return match[0][0] if match else ""

    def follows(self, ending: re.Pattern[str]) -> bool:
        return ending.search(self.before[-_NEARBY:]) is not None

    def rest_if_due(self) -> Resumable[None]:
        if self._step is not None and self._step < self._position < len(self._text):
            self.is_resting = True
            yield
            self.is_resting = False

    def wait_for_text(self) -> Resumable[None]:
        while self._position == len(self._text):
            yield

    def peek(self, length: int, start: int = 0) -> Resumable[str]:
        while not self._has(start + length):
            yield
        return self._text[self._position + start : self._position + start + length]

    def run(self, pattern: re.Pattern[str], limit: int, start: int = 0) -> Resumable[str]:
        """What the pattern matches, up to `limit` characters ahead. It must match every beginning of that too."""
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
        is_urged = self._urge is FlushReason.END or (self._urge is FlushReason.FLUSH and not self._outlasts_flush)
        return is_urged or self._position + length <= len(self._text)
