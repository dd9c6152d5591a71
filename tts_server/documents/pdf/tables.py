"""The finder of a paper's tables, and of the labels in its charts. Both are found from their captions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from statistics import median

from tts_server.documents.document import Skipped
from tts_server.documents.figure_captions import CAPTION, TABLE_CAPTION
from tts_server.documents.papers.paper import share_of_figures
from tts_server.documents.pdf.floats import FINISHED
from tts_server.documents.pdf.lines import BodyType, PdfLine

_MIN_LENGTH_OF_PROSE = 30
_MIN_ROWS_WITHOUT_A_CAPTION = 3
_MAX_LINES_BETWEEN_ROWS = 4
_SIZE_OF_A_LABEL = 0.85
_WIDTH_WITH_GAPS = 1.3
_WIDTH_OF_A_CAPITAL = 1.4
_SENTENCE = re.compile(r"(?:\S+ ){5}.*[a-z]{2}[.!?]\Z")


def label_tables(pages: Sequence[Sequence[PdfLine]], body: BodyType) -> None:
    texts = [[line for line in page if not line.kind] for page in pages]
    letter_width = median(_letter_width(line) for page in texts for line in page)
    for lines in texts:
        for index in list(_PageTables(lines, body, letter_width).find()):
            lines[index].kind = Skipped.TABLES


def _letter_width(line: PdfLine) -> float:
    """As a share of the type's size."""
    letters = len(line.text) + (_WIDTH_OF_A_CAPITAL - 1) * sum(map(str.isupper, line.text))
    return (line.right - line.left) / (letters * line.size)


class _PageTables:
    """The finder of the lines of one page that are in tables and charts."""

    def __init__(self, lines: Sequence[PdfLine], body: BodyType, letter_width: float) -> None:
        self._lines, self._body = lines, body
        self._rows = {index for index, line in enumerate(lines) if _is_row(line, letter_width)}
        self._prose: set[int] = set()
        self._captions: list[range] = []
        for index, line in enumerate(lines):
            goes_on = self._goes_on(index)
            if goes_on and self._captions and self._captions[-1].stop == index and self._may_end_caption(index):
                self._captions[-1] = range(self._captions[-1].start, index + 1)
            elif CAPTION.match(line.text) and not (goes_on and index - 1 in self._prose):
                self._captions.append(range(index, index + 1))
            elif (goes_on and self._may_end_paragraph(index)) or self._is_prose(index):
                self._prose.add(index)
        self._text = self._prose.union(*self._captions)

    def find(self) -> Iterator[int]:
        for caption in self._captions:
            sides = (range(caption.start - 1, -1, -1), range(caption.stop, len(self._lines)))
            for side, edge in zip(sides, (caption[0], caption[-1]), strict=True):
                is_table = TABLE_CAPTION.match(self._lines[caption.start].text)
                yield from self._table(side, self._lines[edge]) if is_table else self._labels(side)
        yield from self._rows_of_figures()

    def _goes_on(self, index: int) -> bool:
        """Whether a line stands right under the one before it, in the same type."""
        above, line = self._lines[index - 1], self._lines[index]
        is_below = index > 0 and above.baseline > line.baseline and line.left < above.right
        return is_below and abs(above.size - line.size) < 0.5 and not self._body.are_apart(above, line)

    def _may_end_caption(self, index: int) -> bool:
        return index not in self._rows and len(self._lines[index - 1].text) >= _MIN_LENGTH_OF_PROSE

    def _may_end_paragraph(self, index: int) -> bool:
        is_sentence = index not in self._rows or not FINISHED.search(self._lines[index - 1].text)
        return index - 1 in self._prose and is_sentence and len(self._lines[index - 1].text) >= _MIN_LENGTH_OF_PROSE

    def _is_prose(self, index: int) -> bool:
        line = self._lines[index]
        is_words = index not in self._rows and (len(line.text) >= _MIN_LENGTH_OF_PROSE or _SENTENCE.match(line.text))
        # The head of a table has few words in lower case.
        is_sentence = sum(word.islower() for word in line.text.split()) >= line.text.count(" ") / 3
        return self._body.is_large(line) or bool(is_words and is_sentence and not self._body.is_small(line))

    def _table(self, side: range, caption: PdfLine) -> list[int]:
        """The lines on one side of a caption, as far as the last that is surely in the table."""
        reach = _MAX_LINES_BETWEEN_ROWS * self._body.pitch
        near = list(takewhile(lambda index: index not in self._text, side))
        # Cells of several lines are not saved from top to bottom.
        heights = sorted({caption.baseline, *(self._lines[index].baseline for index in near)})
        low = high = heights.index(caption.baseline)
        while low and heights[low] - heights[low - 1] <= reach:
            low -= 1
        while high + 1 < len(heights) and heights[high + 1] - heights[high] <= reach:
            high += 1
        near = [index for index in near if heights[low] <= self._lines[index].baseline <= heights[high]]
        while near and not self._is_surely_in_table(near[-1], near[-2:-1]):
            near.pop()
        rows = len(self._rows.intersection(near))
        is_small = all(self._body.is_small(self._lines[index]) for index in near)
        return near if rows > 1 or (rows and is_small) else []

    def _is_surely_in_table(self, index: int, inner: Iterable[int]) -> bool:
        """The head of a table stands right above a row, or reaches its last column. A heading does neither."""
        line = self._lines[index]
        is_joined = any(
            self._goes_on(max(row, index)) or abs(self._lines[row].right - line.right) < 2 * line.size
            for row in self._rows.intersection(inner)
        )
        return index in self._rows or is_joined or self._body.is_small(line)

    def _labels(self, side: range) -> Iterator[int]:
        """The small print beside a figure's caption."""
        for index in side:
            line = self._lines[index]
            if index in self._text or line.size > _SIZE_OF_A_LABEL * self._body.size or _SENTENCE.match(line.text):
                return
            yield index

    def _rows_of_figures(self) -> Iterator[int]:
        run: list[int] = []
        for index in range(len(self._lines) + 1):
            if index in self._rows and index not in self._text and _has_figures(self._lines[index]):
                run.append(index)
                continue
            if len(run) >= _MIN_ROWS_WITHOUT_A_CAPTION:
                header = run[0] - 1
                yield from [header, *run] if header in self._rows and header not in self._text else run
            run = []


def _is_row(line: PdfLine, letter_width: float) -> bool:
    """A row holds figures, or is wider than its letters make it."""
    has_gaps = " " in line.text and _letter_width(line) > _WIDTH_WITH_GAPS * letter_width
    return has_gaps or line.ends_in_column or _has_figures(line)


def _has_figures(line: PdfLine) -> bool:
    return line.text.count(" ") > 1 and share_of_figures(line.text) >= 0.5 and not FINISHED.search(line.text[-1:])
