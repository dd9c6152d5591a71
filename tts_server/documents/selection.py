"""The caller's selection of a document's parts: which chapters to hear, and which skipped text to keep."""

import io
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from tts_server.documents.document import Chapter, Document, DocumentDraft, DraftPiece, Skipped
from tts_server.documents.omissions import omissions_of, words_by_kind
from tts_server.errors import InvalidInput

_RANGE = re.compile(r"\s*(\d{1,6})\s*(?:([-–])\s*(\d{1,6})?\s*)?")


@dataclass
class _Section:
    """A chapter. The section without a title is what comes before the first chapter."""

    title: str | None
    pieces: list[DraftPiece] = field(default_factory=list)


class PartSelection:
    """The chapters and kinds of text that a caller wants. It is checked before a file is read, to refuse at once."""

    def __init__(self, keep: Collection[str], chapters: str | None) -> None:
        self._kept = _kinds_named(keep)
        self._ranges = None if chapters is None else [_read_range(part, chapters) for part in chapters.split(",")]

    def apply(self, draft: DocumentDraft, *, is_manuscript: bool = True) -> Document:
        sections = [_Section(None)]
        omitted = []
        for piece in draft.pieces:
            if piece.kind and piece.kind not in self._kept:
                omitted.append(piece)
                continue
            if piece.chapter is not None:
                sections.append(_Section(piece.chapter))
            sections[-1].pieces.append(piece)
        text, chapters = _joined(chosen := self._chosen(sections))
        heard = set(map(id, chosen))
        places = enumerate((each for each in sections if any(piece.text.strip() for piece in each.pieces)), 1)
        unchosen = {place: each.title or "" for place, each in places if id(each) not in heard}
        omissions = omissions_of(omitted)
        left_out = {kind: words for kind, words in words_by_kind(omissions).items() if kind in set(Skipped)}
        return Document(
            text,
            *(draft.title, draft.author, draft.language, draft.cover),
            *(chapters, left_out, unchosen, omissions),
            encoding=draft.encoding,
            is_manuscript=is_manuscript or draft.is_converted,
            is_converted=draft.is_converted,
        )

    def _chosen(self, sections: list[_Section]) -> list[_Section]:
        if self._ranges is None:
            return sections
        count = len(sections) - 1
        highest = max(last or first for first, last in self._ranges)
        if not count:
            raise InvalidInput("The text has no chapters to choose from. Leave `chapters` out.", field="chapters")
        if highest > count:
            raise InvalidInput(
                f"There is no chapter {highest}: the last is number {count}, {(sections[-1].title or '')[:200]!r}. "
                "`tts-server text --list-chapters` shows them all.",
                field="chapters",
            )
        chosen: list[_Section] = []
        passed = 0
        for first, last in sorted(self._ranges, key=lambda each: each[0]):
            end = len(sections) if last is None else last + 1
            chosen += sections[max(first, passed) : end]
            passed = max(passed, end)
        return chosen


def _joined(sections: list[_Section]) -> tuple[str, tuple[Chapter, ...]]:
    text, chapters, pause = io.StringIO(newline=""), [], 0.0
    for piece in (piece for section in sections for piece in section.pieces):
        pause = max(pause, piece.pause)
        if not piece.text:
            continue
        if pause and text.tell():
            text.write(f"[pause {pause:g}s]\n\n")
        pause = 0.0
        if piece.chapter is not None:
            chapters.append(Chapter(piece.chapter, text.tell()))
        text.write(piece.text)
    return text.getvalue(), tuple(chapters)


def _kinds_named(keep: Collection[str]) -> set[str]:
    entries = [keep] if isinstance(keep, str) else keep
    names = {name.strip().lower().replace("-", "_") for entry in entries for name in entry.split(",")} - {""}
    if unknown := names - {*Skipped, "all"}:
        raise InvalidInput(
            f"{min(unknown)[:50]!r} is not a kind of text to keep. Choose from {', '.join(Skipped)} and all.",
            field="keep",
        )
    return set(Skipped) if "all" in names else names


def _read_range(part: str, whole: str) -> tuple[int, int | None]:
    """The first and the last chapter of `2`, `2-5` or `2-`."""
    if match := _RANGE.fullmatch(part):
        first = int(match[1])
        last = int(match[3]) if match[3] else None if match[2] else first
        if last is None or first <= last:
            return first, last
    raise InvalidInput(
        f"{whole[:50]!r} is not a choice of chapters. Give numbers and rising ranges, such as 1-3,5 or 4-.",
        field="chapters",
    )
