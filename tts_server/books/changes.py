"""The changes that redos make to a book, and the history from which they are undone. Everything here blocks.

A change names only what differs, and applying it gives its reverse. Each redo leaves that reverse in a file, which
names the file of the redo before it. The files never change, so any number of revisions can share them.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tts_server.books.script import DAMAGE, ScriptEntry, ScriptLine, digest_of, entry_of, lines_of, row_of
from tts_server.documents import Chapter, Document
from tts_server.errors import StorageError
from tts_server.utils.files import atomic_path


class Hunk(NamedTuple):
    """The entries that take the place of a script's entries from `start` to `stop`. They have their final offsets."""

    start: int
    stop: int
    entries: Sequence[ScriptEntry]
    borrows_takes: bool = False
    """Whether its one line gets the takes of the line that it replaces, so that an undo loses none."""


class TextEdit(NamedTuple):
    """The text that takes the place of a document's characters from `start` to `stop`."""

    start: int = 0
    stop: int = 0
    text: str = ""
    later_chapters: int = 0
    """The index of the first chapter that begins after it."""
    title: str | None = None
    """The new title of the chapter that it lies in."""

    @property
    def growth(self) -> int:
        return len(self.text) - (self.stop - self.start)

    def moved(self, offset: int) -> int:
        return offset + self.growth if offset >= self.stop else offset

    def applied_to(self, document: Document) -> Document:
        chapters, later = list(document.chapters), self.later_chapters
        chapters[later:] = (replace(chapter, start=chapter.start + self.growth) for chapter in chapters[later:])
        if self.title is not None:
            chapters[later - 1] = Chapter(self.title, chapters[later - 1].start)
        text = document.text[: self.start] + self.text + document.text[self.stop :]
        return replace(document, text=text, chapters=tuple(chapters))

    def reversed_for(self, document: Document) -> "TextEdit":
        """`document` is the one before the edit."""
        title = None if self.title is None else document.chapters[self.later_chapters - 1].title
        removed = document.text[self.start : self.stop]
        return TextEdit(self.start, self.start + len(self.text), removed, self.later_chapters, title)


@dataclass(frozen=True)
class BookChange:
    """All that one redo changes, or one undo."""

    hunks: Sequence[Hunk]
    """In the script's order."""
    edit: TextEdit = field(default_factory=TextEdit)
    pronunciations: Mapping[str, str | None] = field(default_factory=dict)
    """None removes an entry."""

    def script_from(self, entries: Sequence[ScriptEntry]) -> list[ScriptEntry]:
        changed: list[ScriptEntry] = []
        done = 0
        for start, stop, new, borrows_takes in (*self.hunks, Hunk(len(entries), len(entries), ())):
            changed += map(self._moved, entries[done:start])
            if borrows_takes:
                new = _with_takes(new, next(lines_of(entries[start:stop])).takes)
            changed += new
            done = stop
        return changed

    def pronunciations_from(self, table: Mapping[str, str]) -> dict[str, str]:
        return {written: said for written, said in {**table, **self.pronunciations}.items() if said is not None}

    def reversed_for(
        self, entries: Sequence[ScriptEntry], document: Document, table: Mapping[str, str]
    ) -> "BookChange":
        """The change that leads back to this script, document and table of pronunciations."""
        hunks, shift = [], 0
        for start, stop, new, _ in self.hunks:
            old = entries[start:stop]
            borrows_takes = _has_every_take_of([*lines_of(new)], [*lines_of(old)])
            old = _with_takes(old, ()) if borrows_takes else old
            hunks.append(Hunk(start + shift, start + shift + len(new), old, borrows_takes))
            shift += len(new) - (stop - start)
        earlier = {written: table.get(written) for written in self.pronunciations}
        return BookChange(hunks, self.edit.reversed_for(document), earlier)

    def _moved(self, entry: ScriptEntry) -> ScriptEntry:
        return entry.moved_to(self.edit.moved(entry.segment.start)) if isinstance(entry, ScriptLine) else entry


def _has_every_take_of(new: Sequence[ScriptLine], old: Sequence[ScriptLine]) -> bool:
    return len(new) == len(old) == 1 and new[0].takes[: old[0].kept_takes] == old[0].all_takes


def _with_takes(entries: Sequence[ScriptEntry], takes: tuple[ScriptLine, ...]) -> list[ScriptEntry]:
    return [replace(entry, takes=takes) if isinstance(entry, ScriptLine) else entry for entry in entries]


class RedoHistory:
    """The folder of a book's undo records. A record is named by its digest."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, undo: BookChange, earlier: str | None) -> str:
        """Returns the record's name. `earlier` names that of the redo before."""
        hunks = [[start, stop, [*map(row_of, entries)], borrows] for start, stop, entries, borrows in undo.hunks]
        record = {"earlier": earlier, "hunks": hunks, "edit": undo.edit, "pronunciations": undo.pronunciations}
        name = digest_of(data := json.dumps(record).encode())
        self._folder.mkdir(exist_ok=True)
        with atomic_path(self._folder / name) as partial:
            partial.write_bytes(data)
        return name

    def read(self, name: str) -> tuple[BookChange, str | None]:
        """The change that undoes a redo, and the name of the record before it. Raises StorageError."""
        try:
            data = (self._folder / bytes.fromhex(name).hex()).read_bytes()
            if digest_of(data) == name:
                record = json.loads(data)
                hunks = [
                    Hunk(start, stop, [*map(entry_of, rows)], borrows) for start, stop, rows, borrows in record["hunks"]
                ]
                return BookChange(hunks, TextEdit(*record["edit"]), record["pronunciations"]), record["earlier"]
        except (FileNotFoundError, *DAMAGE):
            pass
        raise StorageError("The record of the last redo is damaged or gone from data_dir. Put back an earlier take.")
