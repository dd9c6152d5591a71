"""The form that EPUB, DOCX, HTML and PDF are all brought into: a list of paragraphs, headings and lines."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

from tts_server.documents.document import Skipped, Unspoken

NOTE_SYMBOLS = r"[*∗†‡§¶]{1,3}"
_NUMBERS = re.compile(r"\d{1,3}(?: ?[,–-] ?\d{1,3})*")
_UNMISTAKABLE = re.compile(rf"{NOTE_SYMBOLS}|\[\w{{1,4}}\]")
_END_OF_CLAUSE = re.compile(r"(?:[^\W\d][.,;:!?]|\d[.,;!?]|[”’\"»])\Z")
_END_OF_WORD = re.compile(r"[^\W\d]{3}\)?\Z")
AS_A_POWER = str.maketrans("0123456789-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")

_BLANKS = re.compile(r"[^\S\n]+")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\xad\u200b\u2060\ufeff]")


class Role(Enum):
    """The part that a block plays in a page's layout."""

    PARAGRAPH = auto()
    HEADING = auto()
    LINE = auto()
    """A line of verse, an address or the like, with more lines to follow."""
    SCENE_BREAK = auto()


@dataclass(frozen=True)
class TextSpan:
    """A run of characters as a reader sees them, with no markup."""

    text: str
    kind: Skipped | None = None


class UnspokenSpan(NamedTuple):
    """Something that is never spoken, with the words that it has."""

    kind: Unspoken
    text: str = ""


@dataclass
class Block:
    """A paragraph, heading, line or scene break."""

    spans: list[TextSpan]
    role: Role = Role.PARAGRAPH
    kind: Skipped | None = None
    level: int = 0
    """The level of a heading: 1 is the highest."""
    is_link: bool = False
    """Whether most of it links to another place in the document."""
    leads_to: str = ""
    """The words at that place."""
    chapter: str | None = None
    """The title of the chapter that starts here."""
    number: str = ""
    """Its automatic number in a list, such as "2."."""
    speaker: str = ""
    """The name of the one whose speech starts here, where the file's markup gives it."""
    is_speaker_shown: bool = True
    """False for a voice in subtitles, whose name a viewer does not see."""
    continues_speech: bool = False
    place: str = ""
    """Its page or file, if the format has those."""
    cited_in: int | None = None
    """For a note, the index of the block that has its mark."""
    unspoken: list[UnspokenSpan] = field(default_factory=list)
    """What stands in it or just before it, and is never spoken."""

    @property
    def text(self) -> str:
        """The block's words on one line, without the marks of notes and the page or line numbers in it."""
        return one_line("".join(span.text for span in self.spans if span.kind is None))


def one_line(text: str) -> str:
    return " ".join(text.split())


def list_number(number: int, *, in_letters: bool) -> str:
    """An item's number as it is said. A Roman one is given in digits, since "i" and "v" would be read as letters."""
    if not in_letters or number < 1:
        return str(number)
    letters = ""
    while number:
        number, letter = divmod(number - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return letters


def tidied(spans: list[TextSpan]) -> list[TextSpan]:
    """The spans with neighbours of one kind joined, and single spaces whether or not skipped ones are taken out."""
    tidy: list[TextSpan] = []
    is_after_space = True
    for kind, run in groupby(spans, key=lambda span: span.kind):
        text = _BLANKS.sub(" ", _INVISIBLE.sub("", "".join(span.text for span in run)))
        text = text.strip() if kind else text.lstrip() if is_after_space else text
        if text:
            tidy.append(TextSpan(text, kind))
            is_after_space = is_after_space if kind else text[-1].isspace()
    for index in reversed(range(len(tidy))):
        if tidy[index].kind is None:
            tidy[index] = TextSpan(tidy[index].text.rstrip())
            if tidy[index].text:
                break
    return [span for span in tidy if span.text]


def without(text: str, marks: Iterable[tuple[int, int]]) -> str:
    """The text without the marks at these offsets. The words on the two sides of one stay apart."""
    kept, done = [], 0
    for start, end in marks:
        before, after = text[done:start], text[end : end + 1]
        kept.append(before.rstrip(" ") + " " if after.isalnum() else before.rstrip(" ") if before.strip() else before)
        done = end
    return "".join(kept) + text[done:]


def superscript_span(text: str, *, after: str) -> TextSpan | None:
    """The span for superscript characters that link to nothing, or None for ordinary letters, as in "1st".

    A number straight after a word is a power or the mark of a note, and stays raised for the text layer to tell.
    """
    if _UNMISTAKABLE.fullmatch(text) or (_NUMBERS.fullmatch(text) and _END_OF_CLAUSE.search(after[-2:])):
        return TextSpan(text, Skipped.NOTES)
    if _NUMBERS.fullmatch(text) and not text.isdecimal() and _END_OF_WORD.search(after[-4:]):
        return TextSpan(text, Skipped.NOTES)  # No power is a list.
    if re.fullmatch(r"[-−]?[0-9]+", text):
        return TextSpan(text.translate(AS_A_POWER) if after[-1:].strip() else f"{text} ")
    return None
