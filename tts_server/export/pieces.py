"""A book as it is handed over for export: pieces of speech and silence, chapters, tags, and the names of its files."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

from tts_server.audio.loudness import Loudness

ACX_HEAD = 0.75
ACX_TAIL = 1.5
"""Seconds of room tone. ACX asks for 0.5 to 1 before the speech, and for 1 to 5 after it."""
MAX_NAME_BYTES = 120
_UNFIT_FOR_NAMES = re.compile(r'[\x00-\x1f\x7f-\x9f<>:"/\\|?*\u202a-\u202e\u2066-\u2069\ud800-\udfff]')
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class AudioPiece:
    """One segment's speech, or a silence, as a piece of a file."""

    samples: int
    """Its length at 24 kHz."""
    digest: str
    """Changes whenever the samples do."""
    read: Callable[[], bytes] | None
    """Gives all its 16-bit PCM. Silence has none."""
    chapter: str | None = None
    """The title of the chapter that it opens."""

    @classmethod
    def silence(cls, samples: int, chapter: str | None = None) -> Self:
        return cls(samples, "", None, chapter)

    @property
    def is_silent(self) -> bool:
        return self.read is None or not self.samples


class PieceSpan(NamedTuple):
    """The place of a piece in a file, in seconds."""

    start: float
    end: float


class ChapterRange(NamedTuple):
    """A chapter's title, and the indexes of its pieces."""

    title: str
    pieces: range


@dataclass(frozen=True)
class FileTags:
    """The title, author and other tags that a player shows for a file."""

    title: str | None = None
    author: str | None = None
    language: str | None = None
    """A code such as de or pt-BR."""
    cover: bytes | None = None
    """The bytes of an image file."""
    album: str | None = None
    track: tuple[int, int] | None = None
    """The file's number in its album, and how many files that has."""
    narrator: str | None = None

    def of_chapter(self, title: str, number: int, count: int) -> Self:
        return replace(self, title=title or self.title, album=self.title, track=(number, count))


NO_TAGS = FileTags()


def chapters_of(pieces: Sequence[AudioPiece]) -> list[ChapterRange]:
    """Speech before the first mark is a chapter without a title. Silence there joins the first chapter."""
    marks = [(index, piece.chapter) for index, piece in enumerate(pieces) if piece.chapter is not None]
    if marks and all(piece.is_silent for piece in pieces[: marks[0][0]]):
        marks[0] = 0, marks[0][1]
    else:
        marks.insert(0, (0, ""))
    return [
        ChapterRange(title, range(start, stop)) for (start, title), (stop, _) in pairwise([*marks, (len(pieces), "")])
    ]


def file_name(title: str | None, fallback: str) -> str:
    """The title as a name, without an extension, that every common file system takes."""
    name = " ".join(_UNFIT_FOR_NAMES.sub(" ", title or "").split())
    name = name.encode()[:MAX_NAME_BYTES].decode(errors="ignore").strip(". ")
    return fallback if not name or _WINDOWS_DEVICES.fullmatch(name) else name


def length_of(spans: Sequence[PieceSpan], loudness: Loudness | None) -> float:
    """The seconds in a file whose pieces have these spans."""
    return (spans[-1].end if spans else 0.0) + (ACX_TAIL if loudness == "acx" else 0.0)


def chapter_file_name(title: str | None, number: int, count: int) -> str:
    """A name such as `01 Title`, so that the files sort as the chapters do."""
    return f"{number:0{max(2, len(str(count)))}} {file_name(title, 'Chapter')}"
