"""Redos: the next edition of a book, in which chosen segments have another take, text, voice or pronunciation."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tts_server.books.book import Book
from tts_server.books.changes import BookChange, Hunk, RedoHistory, TextEdit
from tts_server.books.headings import title_after
from tts_server.books.name_case import with_corrections
from tts_server.books.respeaking import Respeaking
from tts_server.books.script import ScriptEntry, ScriptLine, write_script
from tts_server.books.takes import NewTake, put_back, take_numbered
from tts_server.documents import Document
from tts_server.errors import InvalidInput
from tts_server.speech.items import ItemSplitter
from tts_server.speech.options import Options, parse
from tts_server.speech.service import Service


@dataclass(frozen=True)
class Redo:
    """A request to change some of a book. Raises InvalidInput for fields that do not go together."""

    segments: frozenset[int] = frozenset()
    text: str | None = None
    """The text that replaces those segments. Without it, each gets a new take."""
    pronunciations: Mapping[str, str] = field(default_factory=dict)
    revision: int | None = None
    """The revision in which the segments were chosen. If the book has another by now, the redo is refused."""
    take: int | None = None
    """The number of an earlier take of the one segment, which is put back with its wording."""
    voice: str | None = None
    speed: float | None = None
    """The voice and the speed that those segments have from now on."""
    undo: bool = False
    """Take back the last redo that has not been undone."""

    def __post_init__(self) -> None:
        sets_style = self.voice is not None or self.speed is not None
        speaks = sets_style or self.text is not None or self.pronunciations
        if self.undo and (speaks or self.segments or self.take is not None):
            raise InvalidInput("undo takes back the whole last redo. Send it by itself.", field="undo")
        if self.take is not None and (speaks or len(self.segments) != 1):
            message = "take puts an earlier take of one segment back as it was. Name that segment, and no other change."
            raise InvalidInput(message, field="take")
        if self.text is not None and not (
            self.segments and max(self.segments) - min(self.segments) < len(self.segments)
        ):
            raise InvalidInput("text replaces one segment, or several in a row. Name those in segments.", field="text")
        if sets_style and not self.segments:
            raise InvalidInput("A voice or a speed is for chosen segments. Name those in segments.", field="segments")
        if self.speed is not None:
            parse(Options, {"speed": self.speed})


@dataclass(frozen=True)
class Edition:
    """A book's text and options, as a redo finds them and leaves them."""

    document: Document
    options: Options
    last_redo: str | None = None
    """The name of the record from which the last redo is undone. None if there is nothing to undo."""


def revise(
    book: Book,
    edition: Edition,
    redo: Redo,
    *,
    script: Path,
    history: Path,
    service: Service,
    splitter_for: Callable[[Options], ItemSplitter],
    retake: int,
) -> Edition:
    """Write the book's script after a redo to `script`, and return what goes with it. Blocks, and raises InvalidInput.

    `history` is the folder of the book's undo records. `retake` is a number that this book has not used. An undo, and
    a take that is put back, use neither `service` nor `splitter_for`.
    """
    entries, document, table = list(book.entries()), edition.document, edition.options.pronunciations
    records, last_redo = RedoHistory(history), edition.last_redo
    if redo.undo:
        if last_redo is None:
            raise nothing_to_undo()
        change, last_redo = records.read(last_redo)
    else:
        plan = _RedoPlan(entries, edition, redo)
        if redo.take is None:
            change = plan.speaking(book, service, splitter_for, retake)
        else:
            change = plan.putting_back(redo.take)
        last_redo = records.add(change.reversed_for(entries, document, table), last_redo)
    write_script(script, book.work.steps(change.script_from(entries)))
    options = edition.options.model_copy(update={"pronunciations": change.pronunciations_from(table)})
    return Edition(change.edit.applied_to(document), options, last_redo)


def nothing_to_undo() -> InvalidInput:
    return InvalidInput("This book has no redo to undo.", field="undo")


class _RedoPlan:
    """The maker of the change that one redo asks for. A place is an index among the script's entries."""

    def __init__(self, entries: Sequence[ScriptEntry], edition: Edition, redo: Redo) -> None:
        self._entries = entries
        self._document = edition.document
        self._options = edition.options
        self._redo = redo
        self._lines = {place: entry for place, entry in enumerate(entries) if isinstance(entry, ScriptLine)}
        places = list(self._lines)
        if redo.segments and (last := max(redo.segments)) >= len(places):
            message = f"There is no segment {last}: there are {len(places)}, and the first has the index 0."
            raise InvalidInput(message, field="segments")
        self._chosen = [places[index] for index in sorted(redo.segments)]

    def speaking(
        self, book: Book, service: Service, splitter_for: Callable[[Options], ItemSplitter], retake: int
    ) -> BookChange:
        redo, old = self._redo, self._options.pronunciations
        new = with_corrections(old, redo.pronunciations, self._document.text)
        options = parse(Options, self._options.model_dump() | {"pronunciations": new})
        edit = TextEdit() if redo.text is None else self._edit_of(self._chosen, redo.text)
        edited, new_take = edit.applied_to(self._document), NewTake(retake, redo.voice, redo.speed)
        respeaking = Respeaking(
            service, options, splitter_for(options), self._entries, edit, edited, new_take, book.work
        )
        hunks = [*respeaking.with_same_text(set(self._chosen), redo.pronunciations)]
        if redo.text is not None:
            hunks.append(respeaking.with_new_text(self._chosen))
        if not hunks:
            message = "These pronunciations change no segment. Check their spelling and letter case against the text."
            raise InvalidInput(message, field="pronunciations")
        differing = {written: new.get(written) for written in (*old, *new) if old.get(written) != new.get(written)}
        return BookChange(sorted(hunks, key=lambda hunk: hunk.start), edit, differing)

    def putting_back(self, number: int) -> BookChange:
        """A take of a text that has since become several lines replaces them all."""
        places, line = self._chosen, self._lines[self._chosen[0]]
        if passage := take_numbered(line, number).passage:
            places = [at for at, each in self._lines.items() if any(take.passage == passage for take in each.takes)]
        line = put_back(line, number, self._lines[places[0]].segment.start)
        return BookChange([Hunk(places[0], places[-1] + 1, [line])], self._edit_of(places, line.segment.text))

    def _edit_of(self, places: Sequence[int], text: str) -> TextEdit:
        document = self._document
        start, stop = self._lines[places[0]].segment.start, self._lines[places[-1]].segment.end
        if document.chapter_at(start) != document.chapter_at(stop - 1):
            raise InvalidInput("text cannot replace segments of two chapters. Redo each by itself.", field="text")
        later_chapters = bisect_right(document.chapters, start, key=lambda chapter: chapter.start)
        title = title_after(document, start, stop, text, markup=self._options.markup != "none")
        return TextEdit(start, stop, text, later_chapters, title)
