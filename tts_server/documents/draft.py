"""What the reader of a format hands on: all of a file's words, with a label on those that a narrator skips."""

import sys
from dataclasses import dataclass
from enum import StrEnum, auto

from tts_server.audio.cover import Cover
from tts_server.documents.refusals import text_too_long


class Skipped(StrEnum):
    """The kinds of text that are left out unless the caller keeps them."""

    CONTENTS = auto()
    NOTES = auto()
    PAGE_NUMBERS = auto()
    LINE_NUMBERS = auto()
    RUNNING_HEADS = auto()
    GUTENBERG = auto()


@dataclass(frozen=True)
class Piece:
    """A stretch of the text. The pieces that are kept are joined with nothing between them."""

    text: str
    kind: Skipped | None = None
    chapter: str | None = None
    """The title of the chapter that starts here."""
    pause: float = 0.0
    """Seconds of silence before it. Of pauses that meet, the longest is made; at either end of the text, none."""


@dataclass(frozen=True)
class Draft:
    pieces: list[Piece]
    title: str | None = None
    author: str | None = None
    language: str | None = None
    cover: Cover | None = None


@dataclass
class TextLimit:
    """Stops a reader as soon as it has found more text than its caller can take. By default there is no limit."""

    kept: int = sys.maxsize
    """The characters that the caller can take."""
    read: int = sys.maxsize
    """The characters at which reading stops, among them those that may yet be left out."""
    _found: int = 0

    def count(self, text: str) -> None:
        self._found += len(text)
        if self._found > self.read:
            raise text_too_long(f"over {self.read}", self.kept)
