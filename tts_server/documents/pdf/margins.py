"""The rules that label what stands around a page's text: page numbers, running heads, footnotes and line numbers."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from tts_server.documents.blocks import NOTE_SYMBOLS
from tts_server.documents.chapters import CHAPTER_NUMBER
from tts_server.documents.document import Skipped
from tts_server.documents.figure_captions import CAPTION
from tts_server.documents.pdf.lines import BodyType, PdfLine
from tts_server.documents.skipped import PAGE_NUMBER

_MAX_ROWS_IN_A_MARGIN = 2
_MIN_LINE_NUMBERS = {1: 15, 5: 3, 10: 3}
"""How many line numbers it takes, for each step between them. A table or a list also counts by ones."""

_NUMBER = re.compile(r"\b[0-9]{1,4}\b")
# These count up from page to page as a page's number does.
_COUNTED = re.compile(r"(?:question|exercise|problem|example|step|task|lesson|day|week|rule|recipe) \d+", re.IGNORECASE)
_SENTENCE = re.compile(r"\d\S* .*[a-z]{3}[.!?]\Z")
_ARXIV_STAMP = re.compile(r"arXiv:\S+ +\[[\w.-]+\] +\d{1,2} \w{3} \d{4}")
NOTE_LABEL = re.compile(rf"[0-9]{{1,3}}|{NOTE_SYMBOLS}")
_NUMBER_AT_START = re.compile(r"\A[0-9]{1,4}(?= |\Z)")
_NUMBER_AT_END = re.compile(r"(?<= )[0-9]{1,4}\Z")


def label_margins(pages: Sequence[list[PdfLine]], body: BodyType) -> None:
    _label_heads_and_page_numbers(pages, body)
    for line in pages[0]:
        if _ARXIV_STAMP.fullmatch(line.text):
            line.kind = Skipped.RUNNING_HEADS
    for page in pages:
        _label_numbers_beside_text([line for line in page if not line.kind])
        _label_footnotes([line for line in page if not line.kind], body)
    for pattern in (_NUMBER_AT_START, _NUMBER_AT_END):
        _find_line_numbers([line for page in pages for line in page if not (line.kind or body.is_large(line))], pattern)


def _label_heads_and_page_numbers(pages: Sequence[list[PdfLine]], body: BodyType) -> None:
    outer = [
        (line, is_top)
        for page in pages
        for is_top in (True, False)
        for line in _margin(sorted(page, key=lambda line: line.baseline, reverse=is_top), body)
        if not CAPTION.match(line.text)
    ]
    seen = Counter(
        signature for line in {id(line): line for line, _ in outer}.values() for signature in _signatures(line, body)
    )
    # Two pages of a long book may well begin with the same words.
    enough = 2 if len(pages) < 20 else 3
    for line, is_top in outer:
        if body.is_large(line) and seen[next(_signatures(line, body))] < max(3, len(pages) / 2):
            continue
        repeats = any(seen[signature] >= enough for signature in _signatures(line, body))
        if not PAGE_NUMBER.fullmatch(line.text):
            line.kind = Skipped.RUNNING_HEADS if repeats and any(map(str.isalnum, line.text)) else None
        elif repeats or line.text.islower() or not is_top or line.text == str(line.page + 1):
            line.kind = Skipped.PAGE_NUMBERS


def _margin(inwards: list[PdfLine], body: BodyType) -> list[PdfLine]:
    """The outermost rows, as far as the last gap that parts them from the rest."""
    rows = [list(row) for _, row in groupby(inwards, key=lambda line: round(line.baseline / 3))]
    for count in range(min(_MAX_ROWS_IN_A_MARGIN, len(rows) - 1), 0, -1):
        if body.are_apart(rows[count - 1][0], rows[count][0]):
            lines = [line for row in rows[:count] for line in row]
            # An inner row of the body's size that is as long as a sentence is the body.
            if count == 1 or all(body.is_small(line) or PAGE_NUMBER.fullmatch(line.text) for line in rows[1]):
                return lines
    return [line for row in rows[:1] for line in row if len(row) == 1 and PAGE_NUMBER.fullmatch(line.text)]


def _signatures(line: PdfLine, body: BodyType) -> Iterator[tuple[object, ...]]:
    """What is the same from page to page: the height, and the words or a number that rises with the page."""
    height = round(line.baseline / 3)
    yield height, line.text
    if not line.ends_in_column and _SENTENCE.search(line.text) and "©" not in line.text:
        return
    label = CHAPTER_NUMBER.match(line.text) or _COUNTED.match(line.text)
    # The words beside a page number change with the chapter. They must repeat only where it may be a heading.
    words = (
        ""
        if line.ends_in_column or (body.is_small(line) and line.text.isupper())
        else _NUMBER.sub("", line.text).strip()
    )
    for number in _NUMBER.finditer(line.text, label.end() if label else 0):
        yield height, int(number[0]) - line.page, words


def _label_footnotes(lines: list[PdfLine], body: BodyType) -> None:
    """Small type at the foot of a column, from the first line that opens with a mark of the text above."""
    marks = {line.text[start:end] for line in lines if not body.is_small(line) for start, end in line.raised}
    labels = {label for mark in marks for label in NOTE_LABEL.findall(mark)}
    for above, line in zip([None, *lines], lines, strict=False):
        label = NOTE_LABEL.match(line.text)
        opens_note = label is not None and (label[0] in labels or label.span() in line.raised)
        goes_on = above is not None and above.kind is Skipped.NOTES and _is_next_line(above, line)
        if body.is_small(line) and (goes_on or (opens_note and not _has_body_below(line, lines, body))):
            line.kind = Skipped.NOTES


def _is_next_line(above: PdfLine, line: PdfLine) -> bool:
    """Small type elsewhere, such as a caption at the top of the next column, is no part of a note."""
    is_just_below = 0 < above.baseline - line.baseline < 2.2 * line.size and line.left < above.right
    return is_just_below and not CAPTION.match(line.text)


def _has_body_below(line: PdfLine, lines: list[PdfLine], body: BodyType) -> bool:
    below = (other for other in lines if other.baseline < line.baseline and not body.is_small(other))
    return any(other.left < line.right and line.left < other.right for other in below)


def _label_numbers_beside_text(lines: list[PdfLine]) -> None:
    """Line numbers that were written into the file apart from their lines."""
    text = [line for line in lines if not line.text.isdecimal()]
    left, right = min((line.left for line in text), default=0), max((line.right for line in text), default=0)
    for number in (line for line in lines if line.text.isdecimal()):
        is_outside = number.right < left or number.left > right
        if is_outside and any(abs(line.baseline - number.baseline) < line.size / 2 for line in text):
            number.kind = Skipped.LINE_NUMBERS


def _find_line_numbers(lines: list[PdfLine], pattern: re.Pattern[str]) -> None:
    """Numbers that rise by just as much as there are lines between them."""
    numbered = [(index, match) for index, line in enumerate(lines) if (match := pattern.search(line.text))]
    for _, group in groupby(numbered, key=lambda found: int(found[1][0]) - found[0]):
        run = list(group)
        step = run[1][0] - run[0][0] if len(run) > 1 else 0
        if step in _MIN_LINE_NUMBERS and len(run) >= _MIN_LINE_NUMBERS[step]:
            for index, match in run:
                lines[index].number = match.span()
