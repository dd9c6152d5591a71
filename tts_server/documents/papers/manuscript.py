"""The parts of a paper that is written in Markdown or plain text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from tts_server.documents.document import DraftPiece, Skipped
from tts_server.documents.papers.citations import as_said
from tts_server.documents.papers.paper import Paper, is_table_of_results
from tts_server.documents.papers.references import is_references_title

_HEADING = re.compile(r"#{1,6}\s")
_ITEM = re.compile(r"#{1,6}\s|[-*+•] |\[[\w+]{1,12}\]:? |\d{1,3}[.)] ")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_MARKUP = re.compile(r"\A[-*+•] +| [=-]{3,}+\Z|[*\\]|(?<!\w)_|_(?!\w)")
_UNDER_THE_HEADER = re.compile(r"(?=.*\|)[\s|:]*+-[\s|:-]*+")
_PARAGRAPH = re.compile(r"\S.*+(?:\n[^\S\n]*+\S.*+)*+")
_ADDRESS = re.compile(r"(?<=\])\([^()\s]*+\)")
_CODE = re.compile(r"(`++).+?\1|^~~~.*?^~~~|(?<=\n\n)(?: {4}|\t)[^\n]*", re.DOTALL | re.MULTILINE)


class PaperManuscript:
    """A manuscript that may be a paper. Its `lines` are without their margins, and those of code are blank."""

    def __init__(self, lines: Sequence[str]) -> None:
        stretches = list(_paragraphs(lines))
        texts = [_MARKUP.sub("", " ".join(lines[each.start : each.stop])) for each in stretches]
        ends = enumerate(lines[each[-1]] for each in stretches)
        headings = {index for index, line in ends if _HEADING.match(line) or _UNDERLINE.fullmatch(line)}
        self._paper = Paper(texts, headings)
        self.kinds = {
            line: Skipped.REFERENCES for each in self._paper.references.paragraphs for line in stretches[each]
        }
        """The kinds of the lines that are left out, by their indexes."""
        for index, stretch in enumerate(stretches if self._paper.is_paper else ()):
            rows = _table_in(stretch, lines)
            cells = " ".join(lines[row] for row in rows if row != rows.start + 1).replace("|", " ")
            if rows and is_table_of_results(cells, texts[max(0, index - 2) : index + 2]):
                self.kinds |= dict.fromkeys(rows, Skipped.TABLES)
        # The blank lines of a list go with it, so that it is reported as one.
        for index in range(1, len(lines) - 1):
            if not lines[index] and self.kinds.get(index - 1) is self.kinds.get(index + 1) is Skipped.REFERENCES:
                self.kinds[index] = Skipped.REFERENCES

    def cites(self, mark: str) -> bool:
        """Whether what looks like the mark of a note is a citation."""
        return self._paper.is_paper and self._paper.finder.is_label(mark)

    def with_citations(self, pieces: Iterable[DraftPiece], line: int) -> Iterator[DraftPiece]:
        """The pieces, which start on `line`, with each citation as a piece of its own."""
        for piece in pieces:
            text, done = piece.text, 0
            for start, end in self._citations_in(text) if self._paper.is_paper and not piece.kind else ():
                yield replace(piece, text=text[done:start], chapter=None if done else piece.chapter)
                line += text.count("\n", done, end)
                citation, done = text[start:end].lstrip(), end
                said = f" {as_said(_ADDRESS.sub('', citation))}"
                yield DraftPiece(said, Skipped.CITATIONS, place=f"line {line}", source=citation)
            line += text.count("\n", done)
            yield replace(piece, text=text[done:], chapter=None) if done else piece

    def _citations_in(self, text: str) -> Iterator[tuple[int, int]]:
        for paragraph in _PARAGRAPH.finditer(_CODE.sub(lambda code: "x" * len(code[0]), text)):
            for start, end in self._paper.finder.find(paragraph[0]):
                address = _ADDRESS.match(text, paragraph.start() + end)
                yield paragraph.start() + start, address.end() if address else paragraph.start() + end


def _paragraphs(lines: Sequence[str]) -> Iterator[range]:
    """A heading and an item of a list are paragraphs too, and so is a title with no blank line under it."""
    start = 0
    for index, line in enumerate([*lines, ""]):
        above = lines[index - 1] if index else ""
        is_after_title = index == start + 1 and (above.isalpha() or is_references_title(above))
        ends = not line or _ITEM.match(line) or _HEADING.match(above) or _UNDERLINE.fullmatch(above) or is_after_title
        if not above or (ends and not _UNDERLINE.fullmatch(line)):
            if above:
                yield range(start, index)
            start = index


def _table_in(paragraph: range, lines: Sequence[str]) -> range:
    for has_cells, run in groupby(paragraph, key=lambda index: "|" in lines[index]):
        rows = list(run)
        if has_cells and len(rows) > 1 and _UNDER_THE_HEADER.fullmatch(lines[rows[1]]):
            return range(rows[0], rows[-1] + 1)
    return range(0)
