"""The lines of a PDF's pages, with where they stand and how large their letters are."""

import ctypes
import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, Self

import pypdfium2
import pypdfium2.raw as pdfium

from tts_server.documents.blocks import NOTE_SYMBOLS
from tts_server.documents.document import Skipped

# PDFium runs two lines together where the first ends in a hyphen, and puts one of these for the hyphen.
_HYPHENS = "\ufffe\x02"
_LINE = re.compile(rf"[^\s{_HYPHENS}](?:[^\r\n{_HYPHENS}]*[^\s{_HYPHENS}])?[{_HYPHENS}]?")
_MAY_BE_RAISED = re.compile(rf"[0-9]+(?:[,–][0-9]+)*|{NOTE_SYMBOLS}")
_LAST_NUMBER = re.compile(r"\S ([0-9]{1,4})\Z")
_AS_PRINTED = str.maketrans(_HYPHENS + "\xad", "---")


@dataclass
class PdfLine:
    """A line of text on a page.

    Lengths are in points, along and across the direction of the writing. A greater `baseline` is higher on the page.
    """

    text: str
    page: int
    left: float
    right: float
    baseline: float
    size: float
    raised: list[tuple[int, int]] = field(default_factory=list)
    """The start and end in `text` of each raised number or sign."""
    ends_in_column: bool = False
    """Whether it ends in a number that stands far off, as in a table or a list of contents."""
    kind: Skipped | None = None
    number: tuple[int, int] | None = None
    """The start and end in `text` of its line number."""


@dataclass(frozen=True)
class BodyType:
    """The size and spacing of a PDF's body text. What differs from it is a heading, a note or a paragraph's end."""

    size: float
    pitch: float
    """From one baseline to the next."""

    @classmethod
    def of(cls, lines: Sequence[PdfLine]) -> Self:
        sizes: Counter[float] = Counter()
        for line in lines:
            sizes[line.size] += len(line.text)
        size = sizes.most_common(1)[0][0]
        steps = Counter(
            round(above.baseline - below.baseline)
            for above, below in pairwise(lines)
            if above.size == below.size == size and size / 2 < above.baseline - below.baseline < 2.6 * size
        )
        # In a text of short paragraphs, the step between them is the most common one.
        usual = [step for step, count in steps.items() if count >= steps.total() / 5]
        return cls(size, min(usual, default=1.2 * size))

    def is_large(self, line: PdfLine) -> bool:
        return line.size > 1.12 * self.size

    def is_small(self, line: PdfLine) -> bool:
        return line.size < 0.93 * self.size

    def are_apart(self, one: PdfLine, other: PdfLine) -> bool:
        scale = max(1, min(one.size, other.size) / self.size)
        return abs(one.baseline - other.baseline) > 1.3 * self.pitch * scale


class _Letter(NamedTuple):
    """The position and size of one letter."""

    x: float
    baseline: float
    size: float


def page_name(index: int) -> str:
    """A page as a viewer counts it."""
    return f"page {index + 1}"


def read_lines(page: pypdfium2.PdfPage, number: int) -> list[PdfLine]:
    """A page's lines in the order in which they were saved, which is the reading order in nearly all files."""
    lines: list[PdfLine] = []
    for line in _stretches(page.get_textpage(), number):
        if lines and _goes_on(lines[-1], line):
            _extend(lines[-1], line)
        else:
            lines.append(line)
    return lines


def _stretches(letters: pypdfium2.PdfTextPage, page: int) -> Iterator[PdfLine]:
    text = letters.get_text_range(errors="replace")
    # PDFium counts in UTF-16.
    wide = [match.start() for match in re.finditer("[\U00010000-\U0010ffff]", text)]

    def letter(offset: int) -> _Letter:
        index = offset + bisect_left(wide, offset)
        return _letter_at(letters, pdfium.FPDFText_GetCharIndexFromTextIndex(letters, index))

    for match in _LINE.finditer(text):
        start, end = match.span()
        first, last = letter(start), letter(end - 1)
        # The middle of three, since a line may open with a large initial and end in a raised mark.
        inner = (letter(_letter_near(text, start + (end - start) * part // 4)) for part in (1, 2, 3))
        usual = sorted(inner, key=lambda sample: sample.size)[1]
        line = PdfLine(
            match[0].translate(_AS_PRINTED), page, first.x, last.x + last.size / 2, usual.baseline, usual.size
        )
        marks = _MAY_BE_RAISED.finditer(match[0])
        line.raised = [mark.span() for mark in marks if _is_raised(letter(start + mark.start()), usual)]
        if number := _LAST_NUMBER.search(match[0]):
            line.ends_in_column = letter(start + number.start(1)).x - letter(start + number.start()).x > 3 * usual.size
        yield line


def _letter_near(text: str, offset: int) -> int:
    """A space may be PDFium's own, and then has no size."""
    while text[offset].isspace():
        offset -= 1
    return offset


def _letter_at(letters: pypdfium2.PdfTextPage, index: int) -> _Letter:
    x, y, matrix = ctypes.c_double(), ctypes.c_double(), pdfium.FS_MATRIX()
    pdfium.FPDFText_GetCharOrigin(letters, index, x, y)
    pdfium.FPDFText_GetMatrix(letters, index, matrix)
    angle = math.atan2(matrix.b, matrix.a)
    cos, sin = math.cos(angle), math.sin(angle)
    size = abs(pdfium.FPDFText_GetFontSize(letters, index) * (matrix.d * cos - matrix.c * sin))
    return _Letter(x.value * cos + y.value * sin, y.value * cos - x.value * sin, max(1.0, round(size, 1)))


def _is_raised(letter: _Letter, usual: _Letter) -> bool:
    return letter.size < 0.9 * usual.size and letter.baseline > usual.baseline + 0.15 * usual.size


def _goes_on(line: PdfLine, stretch: PdfLine) -> bool:
    """PDFium also breaks a line around raised characters."""
    size = max(line.size, stretch.size)
    return abs(line.baseline - stretch.baseline) < 0.6 * size and stretch.left > line.right - size


def _extend(line: PdfLine, stretch: PdfLine) -> None:
    own, its = _Letter(line.left, line.baseline, line.size), _Letter(stretch.left, stretch.baseline, stretch.size)
    if _MAY_BE_RAISED.fullmatch(stretch.text) and _is_raised(its, own):
        stretch.raised = [(0, len(stretch.text))]
    elif _MAY_BE_RAISED.fullmatch(line.text) and _is_raised(own, its):
        line.raised = [(0, len(line.text))]
    if len(stretch.text) > len(line.text):
        line.baseline, line.size = stretch.baseline, stretch.size
    is_attached = stretch.text[0] in ".,;:!?)]”’" or (stretch.raised and stretch.raised[0][0] == 0)
    line.ends_in_column = stretch.ends_in_column or (
        stretch.text.isdecimal() and stretch.left > line.right + 3 * line.size
    )
    line.text += "" if is_attached else " "
    line.raised += [(start + len(line.text), end + len(line.text)) for start, end in stretch.raised]
    line.text += stretch.text
    line.right = stretch.right
