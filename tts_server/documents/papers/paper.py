"""The rules that tell a paper from other documents, and label its parts among blocks."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice, pairwise

from tts_server.documents.blocks import Block, Role, TextSpan, one_line, tidied
from tts_server.documents.document import Skipped
from tts_server.documents.figure_captions import TABLE_CAPTION
from tts_server.documents.papers.citations import CitationFinder
from tts_server.documents.papers.references import References, is_references_title

_MAX_PARAGRAPHS_BEFORE_ABSTRACT = 40
_MIN_SHARE_OF_FIGURES = 0.3
# An encyclopedia's notes open with these, whatever their title.
_BACK_LINKS = ("^", "↑")
_ABSTRACT = re.compile(
    r"\W{0,9}(?:Abstract|ABSTRACT|A B S T R A C T|Kurzfassung|Resumen|Resumo|摘 ?要|要旨|초록|Аннотация)"
    r"(?:\W{0,9}\Z|[*_]{0,2} ?[.:：—–])"
)
_FIGURE = re.compile(r"\W*\d[\d.,:/±×%–+-]*\w?\W*|[-–—±✓✗]")


class Paper:
    """The parts of a paper that a document's paragraphs have. Any document may have `references`."""

    def __init__(self, paragraphs: Sequence[str], headings: Collection[int], marked: Collection[int] = ()) -> None:
        self.references = References(paragraphs, headings, marked)
        self.finder = CitationFinder(self.references)
        opening = islice(filter(None, paragraphs), _MAX_PARAGRAPHS_BEFORE_ABSTRACT)
        listed = set(self.references.paragraphs)
        body = (text for index, text in enumerate(paragraphs) if index not in listed)
        self.is_paper = any(map(_ABSTRACT.match, opening)) or (bool(listed) and any(map(self.finder.find, body)))
        """Whether it has an abstract, or cites its references."""

    @classmethod
    def of_blocks(cls, blocks: Sequence[Block]) -> "Paper":
        headings = {index for index, block in enumerate(blocks) if block.role is Role.HEADING}
        marked = [index for index, block in enumerate(blocks) if block.kind is Skipped.REFERENCES]
        return cls(list(_paragraphs(blocks)), headings, marked)


def share_of_figures(text: str) -> float:
    """The share of a text's words that are numbers, or the signs that a table has in their place."""
    cells = text.split()
    return sum(_FIGURE.fullmatch(cell) is not None for cell in cells) / max(1, len(cells))


def is_table_of_results(rows: str, neighbours: Iterable[str]) -> bool:
    """A paper's table has a numbered caption or holds figures. Others lay out text, such as the authors' names."""
    return any(TABLE_CAPTION.match(text.lstrip("*_: ")) for text in neighbours) or (
        share_of_figures(rows) >= _MIN_SHARE_OF_FIGURES
    )


def label_paper(blocks: list[Block], tables: Iterable[range] = ()) -> None:
    """Label the references, and in a paper the citations and those of `tables` that hold its results."""
    paper = Paper.of_blocks(blocks)
    for index in paper.references.paragraphs:
        blocks[index].kind, blocks[index].cited_in = Skipped.REFERENCES, None
    for block, following in pairwise(block for block in blocks if block.text):
        if following.kind is Skipped.NOTES and not block.kind and is_references_title(block.text):
            block.kind = Skipped.NOTES
    if not paper.is_paper:
        return
    for table in tables:
        _label_table(blocks, table)
    has_notes = any(block.kind is Skipped.NOTES for block in blocks)
    for block in blocks:
        if not block.kind:
            spans = _with_marks_as_citations(block.spans, paper.finder, has_notes=has_notes)
            block.spans = [part for span in spans for part in _split(span, paper.finder)]


def _paragraphs(blocks: Sequence[Block]) -> Iterator[str]:
    """Entries that the citations link to have been taken for notes. True notes do not come right under the title."""
    is_under_title = False
    for block in blocks:
        is_linked = block.cited_in is not None and not any(
            span.text.startswith(_BACK_LINKS) for span in block.spans[:1]
        )
        if block.kind in (None, Skipped.REFERENCES) or (is_linked and is_under_title):
            text = "".join(span.text if span.kind is None else _as_mark(span) for span in block.spans)
            yield one_line(f"{block.number} {text}")
        else:
            yield ""
        if block.text and not is_linked:
            is_under_title = is_references_title(block.text)


def _as_mark(span: TextSpan) -> str:
    is_numbered = span.kind is Skipped.NOTES and any(map(str.isdecimal, span.text))
    return f"[{span.text.strip('[]()')}] " if is_numbered else ""


def _label_table(blocks: list[Block], table: range) -> None:
    inside = [block for block in blocks[table.start : table.stop] if not block.kind]
    rows = [block for block in inside if not TABLE_CAPTION.match(block.text)]
    # Word has a table's number and its title as two paragraphs.
    neighbours = blocks[max(0, table.start - 2) : table.start + 1] + blocks[table.stop - 1 : table.stop + 1]
    if is_table_of_results(" ".join(block.text for block in rows), (block.text for block in neighbours)):
        for block in rows:
            block.kind = Skipped.TABLES


def _with_marks_as_citations(spans: list[TextSpan], finder: CitationFinder, *, has_notes: bool) -> list[TextSpan]:
    """A raised or linked number may cite a work. One after a space goes back into the text, which may need it."""
    if not any(span.kind is Skipped.NOTES for span in spans):
        return spans
    relabelled = []
    for before, span, after in zip([TextSpan(" "), *spans], spans, [*spans[1:], TextSpan("")], strict=False):
        is_bracketed = span.text.startswith("[")
        if span.kind is not Skipped.NOTES or not finder.is_label(span.text) or (has_notes and not is_bracketed):
            relabelled.append(span)
        elif is_bracketed and before.text.endswith(" "):
            relabelled.append(TextSpan(span.text + " " * after.text[:1].isalnum()))
        else:
            relabelled.append(TextSpan(span.text, Skipped.CITATIONS))
    return tidied(relabelled)


def _split(span: TextSpan, finder: CitationFinder) -> Iterator[TextSpan]:
    done = 0
    for start, end in () if span.kind else finder.find(span.text):
        if start > done:
            yield TextSpan(span.text[done:start])
        yield TextSpan(span.text[start:end].strip(), Skipped.CITATIONS)
        done = end
    if rest := span.text[done:]:
        yield TextSpan(" " * (done > 0 and rest[0].isalnum() and rest[0].isascii()) + rest, span.kind)
