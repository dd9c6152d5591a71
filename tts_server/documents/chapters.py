"""The rules that tell which headings start a chapter, and which plain lines are such headings."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

MAX_TITLE_LENGTH = 100
_MIN_CHARACTERS_UNDER_A_TITLE = 500
_MIN_CHARACTERS_IN_A_SECTION = 300
_PART_LEVEL, _CHAPTER_LEVEL = 1, 2

ROMAN = r"(?=[IVXLC])C{0,3}(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})"
_UNITS = "one|two|three|four|five|six|seven|eight|nine"
_IN_WORDS = (
    rf"(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:[- ](?:{_UNITS}))?|(?:thir|four|fif|six|seven|eigh|nine)teen"
    rf"|ten|eleven|twelve|{_UNITS}|(?:the )?(?:first|second|third|(?:four|fif|six|seven|eigh|nin|ten)th|last)"
    r"|premier|primero|primo|primeiro|eins|первая"
)
NUMBER = rf"(?:\d{{1,4}}|{ROMAN}|(?i:{_IN_WORDS}))(?!\w)"
CHAPTER_WORD = r"(?i:chapter|stave|canto|letter|kapitel|chapitre|cap[ií]tulo|capitolo|hoofdstuk|rozdział|глава|अध्याय)"
PART_WORD = r"(?i:part|book|volume|act|teil|buch|partie|livre|parte|libro|deel|часть|книга)"
# A title may follow the number, but not the rest of a sentence: "Chapter 3 was the hardest."
_THEN_A_TITLE = r"(?:\.?|\s*[.:—–-]+\s*\S.*|\s+[^\sa-zа-я].*(?<![a-z][.,]))"
_CHAPTER = re.compile(
    rf"(?![a-z]){CHAPTER_WORD}\s+{NUMBER}{_THEN_A_TITLE}|(?:\d{{1,3}}\.|\w+tes) (?i:kapitel)\.?"
    r"|第[\d〇零一二三四五六七八九十百千]+[章回](?:[\s:：][^。]*)?|제 ?\d+ ?장(?:[\s.:].*)?"
)
CHAPTER_NUMBER = re.compile(rf"{CHAPTER_WORD}\s+{NUMBER}\.?")
_PART = re.compile(rf"(?![a-z]){PART_WORD}\s+{NUMBER}{_THEN_A_TITLE}")
_UNNUMBERED = re.compile(
    r"(?i:prologue|epilogue|preface|foreword|introduction|afterword|conclusion|appendix(?: \w)?)(?:\.?|\s*[:—–].+)"
)
_BARE_NUMBER = re.compile(rf"(?:{ROMAN}|\d{{1,3}})\.?|{ROMAN}\. +[^a-z]+")
_SECTION = re.compile(r"(\d{1,2})\.? +(?![a-z])[^\W\d_][^.!?]*(?:[^\W_]|\))")
_NOTE_MARK = re.compile(r" ?(?:\[\^?(?:\d{1,3}|[A-Za-z*])\](?![(\w])|\{\d{1,4}\}|[†‡]|(?<=[A-Z\d.]{2})[*⁰¹²³⁴-⁹]+)")
_FIGURES = re.compile(r"\d[.,]\d|\d%|\d +\d")


class Heading(NamedTuple):
    """A heading, with its place in the document."""

    position: int
    """The index of its line or block."""
    level: int
    title: str


def title_and_chapters(headings: Sequence[Heading]) -> tuple[str | None, list[Heading]]:
    """The document's title and the chapters' headings. A first heading that outranks all the others is the title."""
    if not headings:
        return None, []
    first, *others = headings
    if all(first.level < other.level for other in others) and not is_numbered(first.title):
        return first.title, chapters_among(others)
    return None, chapters_among(headings)


def chapters_among(headings: Sequence[Heading]) -> list[Heading]:
    """The headings that start chapters.

    They go down to the highest level that has several headings, or further where that level only groups the chapters.
    """
    counts = Counter(heading.level for heading in headings)
    repeated = sorted(level for level, count in counts.items() if count > 1)
    if not repeated:
        return list(headings) if any(is_numbered(heading.title) for heading in headings) else []
    depth = repeated[0]
    for level in repeated[1:]:
        is_chapters = _share(_CHAPTER, headings, depth) > 0.5
        if is_chapters or not (_share(_PART, headings, depth) > 0.25 or _share(_CHAPTER, headings, level) > 0.5):
            break
        depth = level
    return [heading for heading in headings if heading.level <= depth]


def is_numbered(title: str) -> bool:
    return bool(_CHAPTER.fullmatch(title) or _PART.fullmatch(title))


def without_note_marks(title: str) -> str:
    return _NOTE_MARK.sub("", title)


def unmarked_headings(lines: Mapping[int, str], lengths: Sequence[int]) -> list[Heading]:
    """The headings that only their wording gives away, among short `lines`. `lengths` are those of all the lines."""

    def among(is_heading: Callable[[str], object]) -> dict[int, str]:
        return {position: line for position, line in lines.items() if is_heading(line)}

    def as_titles(found: dict[int, str]) -> dict[int, str]:
        return found if found and _may_be_titles(list(found.values()), sum(lengths)) else {}

    for found in (
        among(is_numbered),
        as_titles(among(_BARE_NUMBER.fullmatch)),
        _numbered_sections(among(_is_section), lengths),
        as_titles(among(lambda line: line.isupper() and not _FIGURES.search(line))),
    ):
        if len(found) > 1:
            return [
                Heading(position, _PART_LEVEL if _PART.fullmatch(line) else _CHAPTER_LEVEL, line)
                for position, line in lines.items()
                if position in found or _UNNUMBERED.fullmatch(line)
            ]
    return []


def _is_section(line: str) -> bool:
    return bool(_SECTION.fullmatch(line)) and not _FIGURES.search(line)


def _numbered_sections(lines: dict[int, str], lengths: Sequence[int]) -> dict[int, str]:
    """Lines such as "2 Results" that count up from 1, each with text under it. A list's items have next to none."""
    found: dict[int, str] = {}
    for position, end in pairwise([*lines, len(lengths)]):
        is_next = lines[position].split()[0].rstrip(".") == str(len(found) + 1)
        if is_next and sum(lengths[position + 1 : end]) >= _MIN_CHARACTERS_IN_A_SECTION:
            found[position] = lines[position]
    return found


def _may_be_titles(lines: list[str], length: int) -> bool:
    """Whether lines are titles, and not a play's speakers (which repeat), cries, page numbers or a list's numbers."""
    if _BARE_NUMBER.fullmatch(lines[0]):
        is_orderly = lines[0].split(".")[0] in ("1", "I")
    else:
        is_orderly = len(set(lines)) == len(lines) and all(
            line[0].isalpha() and line[-1] not in "!,:" for line in lines
        )
    return is_orderly and length / len(lines) >= _MIN_CHARACTERS_UNDER_A_TITLE


def _share(pattern: re.Pattern[str], headings: Sequence[Heading], level: int) -> float:
    matches = [bool(pattern.fullmatch(heading.title)) for heading in headings if heading.level == level]
    return sum(matches) / len(matches)
