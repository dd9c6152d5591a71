"""A place in text that is still arriving."""

import re
from collections.abc import Generator
from typing import TypeVar

from tts_server.text.clean.stand_ins import GAP
from tts_server.text.traced import Span

_Result = TypeVar("_Result")
Waiting = Generator[None, None, _Result]
"""Work that yields whenever it needs more text. No result depends on how that text is cut."""

_MEMORY = 600
_NEARBY = 60


class Cursor:
    """Looks ahead in the text, and passes it on with as many characters as it takes."""

    def __init__(self) -> None:
        # One character that has been passed on is kept, for patterns that look behind.
        self._text = "\n"
        self._position = 1
        self._passed: list[str] = []
        self.before = "\n\n"
        """The end of what has been passed on. A long address or tag counts as one gap."""
        self.offset = 0
        self.ended = False
        """While this is set, nothing waits for more text."""

    def add(self, text: str) -> None:
        self._text = self._text[self._position - 1 :] + text
        self._position = 1

    def take_passed(self) -> str:
        passed, self._passed = self._passed, []
        return "".join(passed)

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

    def wait_for_text(self) -> Waiting[None]:
        while self._position == len(self._text):
            yield

    def peek(self, length: int, start: int = 0) -> Waiting[str]:
        while not self._has(start + length):
            yield
        return self._text[self._position + start : self._position + start + length]

    def run(self, pattern: re.Pattern[str], limit: int, start: int = 0) -> Waiting[str]:
        """What the pattern matches, up to `limit` characters ahead. It must match every beginning of that too."""
        while True:
            match = pattern.match(self._text, self._position + start, self._position + limit)
            if match is None or match.end() < len(self._text) or self._has(limit):
                return match[0] if match else ""
            yield

    def find(self, pattern: re.Pattern[str], limit: int, start: int = 0) -> Waiting[Span | None]:
        """How far ahead the next match of a pattern for something short starts and ends."""
        while True:
            match = pattern.search(self._text, self._position + start, self._position + limit)
            if match and (match.end() < len(self._text) or self._has(limit)):
                return match.start() - self._position, match.end() - self._position
            if self._has(limit):
                return None
            start = max(start, len(self._text) - self._position - _NEARBY)
            yield

    def _has(self, length: int) -> bool:
        return self.ended or self._position + length <= len(self._text)
