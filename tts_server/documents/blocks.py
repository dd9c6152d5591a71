"""The form that EPUB, DOCX, HTML and PDF are all brought into: a row of paragraphs, headings and lines."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby

from tts_server.documents.draft import Skipped

_BLANKS = re.compile(r"[^\S\n]+")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\xad\u200b\u2060\ufeff]")


class Role(Enum):
    PARAGRAPH = auto()
    HEADING = auto()
    LINE = auto()
    """Of verse, an address or the like, with more lines to follow."""
    SCENE_BREAK = auto()


@dataclass(frozen=True)
class Span:
    """Characters as a reader sees them, with no markup."""

    text: str
    kind: Skipped | None = None


@dataclass
class Block:
    spans: list[Span]
    role: Role = Role.PARAGRAPH
    kind: Skipped | None = None
    level: int = 0
    """Of a heading: 1 is the highest."""
    is_link: bool = False
    """Whether most of it links to another place in the document."""
    chapter: str | None = None
    """The title of the chapter that starts here."""

    @property
    def text(self) -> str:
        """On one line, and without the note marks and numbers in it."""
        return one_line("".join(span.text for span in self.spans if span.kind is None))


def one_line(text: str) -> str:
    return " ".join(text.split())


def tidied(spans: list[Span]) -> list[Span]:
    """With neighbours of one kind joined, and single spaces whether or not the skipped ones are taken out."""
    tidy: list[Span] = []
    is_after_space = True
    for kind, run in groupby(spans, key=lambda span: span.kind):
        text = _BLANKS.sub(" ", _INVISIBLE.sub("", "".join(span.text for span in run)))
        text = text.strip() if kind else text.lstrip() if is_after_space else text
        if text:
            tidy.append(Span(text, kind))
            is_after_space = is_after_space if kind else text[-1].isspace()
    for index in reversed(range(len(tidy))):
        if tidy[index].kind is None:
            tidy[index] = Span(tidy[index].text.rstrip())
            if tidy[index].text:
                break
    return [span for span in tidy if span.text]
