"""What is read from a file."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field

from tts_server.audio.cover import Cover

CHAPTER_PAUSE = 2.0
"""Seconds of silence before a chapter."""


@dataclass(frozen=True)
class Chapter:
    """A chapter runs from `start`, an offset in the document's text, to the start of the next one."""

    title: str
    start: int


@dataclass(frozen=True)
class Document:
    """The words to read aloud, and what is known about them."""

    text: str = field(repr=False)
    """Markdown with pause marks."""
    title: str | None = None
    author: str | None = None
    language: str | None = None
    cover: Cover | None = None
    chapters: tuple[Chapter, ...] = ()
    """Text may come before the first one, such as a title page."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """How many words of each kind are not in `text`."""
    unchosen: Mapping[int, str] = field(default_factory=dict)
    """The titles of the chapters that were not chosen, by their place from 1. Text before the first counts as one."""

    def chapter_at(self, offset: int) -> Chapter | None:
        begun = bisect_right(self.chapters, offset, key=lambda chapter: chapter.start)
        return self.chapters[begun - 1] if begun else None
