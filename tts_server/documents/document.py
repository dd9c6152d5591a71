"""A document, and the draft that it is made from.

The reader of a format gives a draft: all of a file's words, with a label on those that a narrator skips.
"""

import sys
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto

from tts_server.audio.cover import Cover
from tts_server.documents.refusals import text_too_long

CHAPTER_PAUSE = 2.0
"""Seconds of silence before a chapter."""


@dataclass(frozen=True)
class Chapter:
    """A chapter, which runs from `start`, an offset in the document's text, to the start of the next one."""

    title: str
    start: int


@dataclass(frozen=True)
class Omission:
    """Something in a file that is not spoken."""

    kind: str
    """A value of `Skipped` or `Unspoken`."""
    place: str
    """Such as "page 3", "line 12" or a file of an EPUB, with the title of the chapter where one is known."""
    words: int
    text: str
    """The words, cut short with "…" in a huge report. A picture without words gives its file's name, if it has one."""


@dataclass(frozen=True)
class Document:
    """A file's words to read aloud, and what is known about them."""

    text: str = field(repr=False)
    """Markdown with pause marks."""
    title: str | None = None
    author: str | None = None
    language: str | None = None
    cover: Cover | None = None
    chapters: tuple[Chapter, ...] = ()
    """Text may come before the first one, such as a title page."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """How many words of each `Skipped` kind are not in `text`."""
    unchosen: Mapping[int, str] = field(default_factory=dict)
    """The titles of the chapters that were not chosen, by their place from 1. Text before the first counts as one."""
    omissions: tuple[Omission, ...] = ()
    encoding: str | None = None
    """The encoding that a text file was read in, unless that was Unicode."""
    is_manuscript: bool = False
    """Whether it is a book or a file, and so no chat model's reply."""
    is_converted: bool = False
    """Whether the markup in `text` is a reader's own, which stands for the layout of the file."""
    narrator: str | None = None
    source: bytes | None = field(default=None, repr=False, compare=False)
    """The file's bytes, where it is an EPUB."""

    @property
    def chapter_edges(self) -> list[int]:
        """The text's start, each chapter's, and the text's end. The first two are equal if there is no opening."""
        return [0, *(chapter.start for chapter in self.chapters), len(self.text)]

    def chapter_at(self, offset: int) -> Chapter | None:
        begun = bisect_right(self.chapters, offset, key=lambda chapter: chapter.start)
        return self.chapters[begun - 1] if begun else None


class Skipped(StrEnum):
    """The kinds of text that are left out unless the caller keeps them."""

    CONTENTS = auto()
    NOTES = auto()
    PAGE_NUMBERS = auto()
    LINE_NUMBERS = auto()
    RUNNING_HEADS = auto()
    GUTENBERG = auto()
    FRONT_MATTER = auto()
    """A book's copyright page, imprint and colophon, at either end of it."""
    BOILERPLATE = auto()
    """What a web site puts around its article."""
    REFERENCES = auto()
    CITATIONS = auto()
    TABLES = auto()
    """Those of a paper, and the labels in its charts. Any other document's tables are text."""


class Unspoken(StrEnum):
    """The kinds of content that are never spoken, and only reported."""

    PAGES_WITHOUT_TEXT = auto()
    PICTURES = auto()
    FORMULAS = auto()
    HIDDEN = auto()
    COMMENTS = auto()
    DELETIONS = auto()
    MARKS = auto()
    """The marks of notes, citations and pages in plain text, and a note's link back to its mark."""
    RUBY = auto()
    METADATA = auto()


@dataclass(frozen=True)
class DraftPiece:
    """A stretch of a draft's text. The pieces that are kept are joined with nothing between them."""

    text: str
    kind: Skipped | Unspoken | None = None
    chapter: str | None = None
    """The title of the chapter that starts here."""
    pause: float = 0.0
    """Seconds of silence before it. Of pauses that meet, the longest is made; at either end of the text, none."""
    place: str = ""
    source: str | None = None
    """The words as the file has them, where `text` has markup of the reader's."""


@dataclass(frozen=True)
class DocumentDraft:
    """The text and metadata that a reader found in a file, before anything is left out."""

    pieces: list[DraftPiece]
    title: str | None = None
    author: str | None = None
    language: str | None = None
    cover: Cover | None = None
    encoding: str | None = None
    is_converted: bool = True


@dataclass
class TextLimit:
    """A counter that stops a reader once it has found more text than its caller can take. By default it never does."""

    kept: int = sys.maxsize
    """The characters that the caller can take."""
    read: int = sys.maxsize
    """The characters at which reading stops, among them those that may yet be left out."""
    _found: int = 0

    def count(self, text: str) -> None:
        self._found += len(text)
        if self._found > self.read:
            raise text_too_long(f"over {self.read}", self.kept)
