"""Redos: the next script of a book, in which chosen segments have a new take, new text or new pronunciations."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from tts_server.books.book import Book
from tts_server.books.recordings import RecordingKeys
from tts_server.books.script import ScriptEntry, ScriptLine
from tts_server.books.splitting import split
from tts_server.documents import Document
from tts_server.errors import InvalidInput
from tts_server.speech.items import ItemSplitter
from tts_server.text import Segment

_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Redo:
    """A request to speak some of a book again."""

    segments: frozenset[int] = frozenset()
    text: str | None = None
    """The text that replaces those segments. Without it, each gets a new take."""
    pronunciations: Mapping[str, str] = field(default_factory=dict)
    revision: int | None = None
    """The revision in which the segments were chosen. If the book has another by now, the redo is refused."""


class RedoPlan:
    """The document and the script that a book has after a redo. Every method blocks.

    The lines that the redo does not touch stay as they are, even if the splitter or the settings have changed since.
    """

    def __init__(self, book: Book, document: Document, redo: Redo) -> None:
        """Raises InvalidInput."""
        self._book = book
        self._redo = redo
        self._pronounced_words = [_WORD.findall(_folded(written)) for written in redo.pronunciations]
        self._chosen = _chosen_spans(book.lines(), redo.segments)
        self._replaced, self._growth = range(0), 0
        self.document = document
        if redo.text is not None:
            self._replace_chosen(redo.text)

    def entries(self, splitter: ItemSplitter, keys: RecordingKeys, retake: int) -> Iterator[ScriptEntry]:
        """`splitter` and `keys` have the new pronunciations. `retake` is a number that this book has not used."""
        is_reworded = self._redo.text is not None or self._redo.pronunciations
        for entry in self._split_again(splitter, keys) if is_reworded else self._book.entries():
            if isinstance(entry, ScriptLine) and self._is_chosen(entry.segment):
                yield keys.line(entry.segment, retake)
            else:
                yield entry

    def _replace_chosen(self, text: str) -> None:
        document, indexes = self.document, self._redo.segments
        if not indexes or max(indexes) - min(indexes) >= len(indexes):
            raise InvalidInput("text replaces one segment, or several in a row. Name those in segments.", field="text")
        start, end = self._chosen[0].start, self._chosen[-1].stop
        if document.chapter_at(start) != document.chapter_at(end - 1):
            raise InvalidInput("text cannot replace segments of two chapters. Redo each by itself.", field="text")
        self._replaced, self._growth = range(start, end), len(text) - (end - start)
        self._chosen = [range(start, start + len(text))] if text else []
        chapters = tuple(replace(chapter, start=self._moved(chapter.start)) for chapter in document.chapters)
        self.document = replace(document, text=document.text[:start] + text + document.text[end:], chapters=chapters)

    def _moved(self, offset: int) -> int:
        return offset + self._growth if offset >= self._replaced.stop else offset

    def _surviving_lines(self) -> Iterator[ScriptLine]:
        for line in self._book.lines():
            if (start := line.segment.start) not in self._replaced:
                yield replace(line, segment=line.segment.moved_by(self._moved(start) - start))

    def _split_again(self, splitter: ItemSplitter, keys: RecordingKeys) -> Iterator[ScriptEntry]:
        splitter.keep_apart([self._replaced.start, *(line.segment.start for line in self._surviving_lines())])
        survivors = self._surviving_lines()
        earlier = next(survivors, None)
        for entry in split(self.document, splitter, keys, self._book.work):
            if isinstance(entry, ScriptLine):
                while earlier and earlier.segment.start < entry.segment.start:
                    earlier = next(survivors, None)
                yield earlier if earlier and self._is_unchanged(earlier.segment, entry.segment) else entry
            else:
                yield entry

    def _is_unchanged(self, earlier: Segment, fresh: Segment) -> bool:
        """Whether the earlier line can stay. Only the redo's own pronunciations may change how it is said."""
        if (earlier.start, earlier.end, earlier.style) != (fresh.start, fresh.end, fresh.style):
            return False
        if earlier.spoken == fresh.spoken:
            return True
        letters = "".join(_WORD.findall(_folded(earlier.text)))
        return not any(all(word in letters for word in words) for words in self._pronounced_words)

    def _is_chosen(self, segment: Segment) -> bool:
        following = bisect_right(self._chosen, segment.start, key=lambda span: span.stop)
        return following < len(self._chosen) and self._chosen[following].start < segment.end


def _chosen_spans(lines: Iterable[ScriptLine], indexes: frozenset[int]) -> list[range]:
    numbers = count()
    spans = [range(line.segment.start, line.segment.end) for line in lines if next(numbers) in indexes]
    if len(spans) < len(indexes):
        message = f"There is no segment {max(indexes)}: there are {next(numbers)}, and the first has the index 0."
        raise InvalidInput(message, field="segments")
    return spans


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
