"""The chapters of a book, as its listener counts them."""

from collections.abc import Iterable, Iterator

from tts_server.books.script import Entry, Line
from tts_server.documents import Chapter, Document


def has_opening(document: Document) -> bool:
    """Whether text comes before the first chapter, such as a title page."""
    return bool(document.chapters and document.text[: document.chapters[0].start].strip())


def all_chapters(document: Document) -> tuple[Chapter, ...]:
    """An opening is a chapter too."""
    return (Chapter(document.title or "", 0), *document.chapters) if has_opening(document) else document.chapters


def by_chapter(entries: Iterable[Entry], chapters: Iterable[Chapter]) -> Iterator[tuple[int, Entry]]:
    """Each entry with its chapter's index. A pause belongs to the line before it."""
    later_starts = [chapter.start for chapter in chapters][1:]
    index = 0
    for entry in entries:
        while isinstance(entry, Line) and index < len(later_starts) and entry.segment.start >= later_starts[index]:
            index += 1
        yield index, entry
