"""Joins the lines of a PDF into paragraphs, across columns and pages."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import takewhile

from tts_server.documents.blocks import Block, Role, Span, tidied
from tts_server.documents.chapters import is_numbered
from tts_server.documents.draft import Skipped
from tts_server.documents.note_marks import raised
from tts_server.documents.pdf.body_type import BodyType
from tts_server.documents.pdf.hyphens import Hyphens
from tts_server.documents.pdf.lines import Line
from tts_server.documents.pdf.margins import NOTE_LABEL
from tts_server.text.scripts import UNSPACED

_MAX_HEADING_LENGTH = 200
_MIN_LINES_OF_VERSE = 4
_FINISHED = re.compile(r"[.!?:…。！？][\"'”’»)\]]*[\d*†]{0,3}\Z")
_BULLET = re.compile(r"[•◦▪‣●\uf0b7]|\d{1,2}[.)] [A-Z]")
_LEADER = re.compile(r"(?:\. ?){4} ?\w{1,4}\Z")
_NO_SPACE_AFTER = re.compile(rf"(?:\S[-–—]|[{UNSPACED}])\Z")


class Paragraphs:
    """`blocks` has them in order, and `block_of` tells which one a line of `openers` starts, by its index."""

    def __init__(self, lines: Sequence[Line], body: BodyType, openers: Collection[int]) -> None:
        self.blocks: list[Block] = []
        self.block_of: dict[int, int] = {}
        self._body = body
        self._hyphens = Hyphens([line.text for line in lines if not line.kind])
        self._heading_sizes = sorted({line.size for line in lines if body.is_large(line)}, reverse=True)
        self._pages: defaultdict[int, list[Line]] = defaultdict(list)
        for line in lines:
            self._pages[line.page].append(line)
        self._edges: dict[tuple[int, int], float] = {}
        self._pages_of_short_lines = {number for number, page in self._pages.items() if _is_verse_or_list(page)}
        labels = ((line.page, NOTE_LABEL.match(line.text)) for line in lines if line.kind is Skipped.NOTES)
        self._notes = {(page, label[0]) for page, label in labels if label}
        self._read(lines, openers)
        self._demote_byline()

    def _read(self, lines: Sequence[Line], openers: Collection[int]) -> None:
        run: list[Line] = []
        # A paragraph goes on over the page, so what stands in the margins waits for its end.
        waiting: list[Line] = []
        for index, line in enumerate(lines):
            if line.kind:
                waiting.append(line)
                continue
            role = Role.PARAGRAPH if index in openers or not run else self._ending(run[-1], line)
            if role:
                self._add(run, role, waiting)
                self.block_of[index] = len(self.blocks)
                run, waiting = [], []
            run.append(line)
        self._add(run, Role.PARAGRAPH, waiting)

    def _demote_byline(self) -> None:
        """The author and the date are large too. They stand between the title and the heading of the first text."""
        body = (block for block in self.blocks if not block.kind)
        for block in list(takewhile(lambda block: block.role is Role.HEADING, body))[1:-1]:
            if not is_numbered(block.text):
                block.role = Role.PARAGRAPH

    def _ending(self, line: Line, following: Line) -> Role | None:
        """What ends with `line`, if anything does."""
        if abs(line.size - following.size) > 0.1 * line.size or _LEADER.search(line.text):
            return Role.PARAGRAPH
        is_below = following.page == line.page and following.baseline < line.baseline
        if self._body.is_large(line):
            is_near = is_below and line.baseline - following.baseline < 2 * line.size
            return None if is_near and not is_numbered(following.text) else Role.PARAGRAPH
        if is_below and self._body.are_apart(line, following):
            return Role.PARAGRAPH
        if line.ends_in_column and not line.number:
            return Role.LINE
        if line.text.endswith("-") and following.text[0].islower():
            return None
        is_finished = _FINISHED.search(line.text)
        is_indented = is_below and following.left > line.left + 0.7 * line.size
        if is_finished and (is_indented or _BULLET.match(following.text) or is_numbered(following.text)):
            return Role.PARAGRAPH
        if line.page in self._pages_of_short_lines:
            return Role.LINE
        if not self._ends_early(line, following):
            return None
        if is_finished or is_numbered(line.text):
            return Role.PARAGRAPH
        return None if following.text[0].islower() else Role.LINE

    def _ends_early(self, line: Line, following: Line) -> bool:
        """Whether the next word would easily have fitted in."""
        edge = self._right_edge(line.page, round(line.left))
        word = len(following.text.split()[0][:20]) * line.size / 2
        return line.right + word + 0.12 * (edge - line.left) < edge

    def _right_edge(self, page: int, left: int) -> float:
        """Of the column that starts about there. A few lines, such as a title's, may reach further."""
        if (page, left) not in self._edges:
            ends = sorted(line.right for line in self._pages[page] if abs(line.left - left) <= 3 * self._body.size)
            self._edges[page, left] = ends[len(ends) * 4 // 5]
        return self._edges[page, left]

    def _add(self, run: list[Line], role: Role, margins: list[Line]) -> None:
        if run:
            block = Block(self._joined(run), role)
            if self._body.is_large(run[0]) and len(block.text) <= _MAX_HEADING_LENGTH:
                block.role, block.level = Role.HEADING, min(6, self._heading_sizes.index(run[0].size) + 1)
            self.blocks.append(block)
        note: list[Line] = []
        for line, following in zip(margins, [*margins[1:], None], strict=False):
            note.append(line)
            if not (following and line.kind is following.kind is Skipped.NOTES and following.text[0].isalpha()):
                self.blocks.append(Block(self._joined(note), kind=line.kind))
                note = []

    def _joined(self, run: list[Line]) -> list[Span]:
        spans: list[Span] = []
        for line, following in zip(run, [*run[1:], None], strict=True):
            *others, last = self._spans(line)
            if following and self._hyphens.only_breaks_word(last.text, following.text):
                last = Span(last.text[:-1])
            elif not _NO_SPACE_AFTER.search(last.text):
                last = Span(last.text + " ")
            spans += [*others, last]
        return tidied(spans)

    def _spans(self, line: Line) -> list[Span]:
        """The last is ordinary text, if only an empty one."""
        spans, done = [], 0
        for start, end in sorted({*line.raised, *filter(None, [line.number])}):
            text = line.text[start:end]
            if (start, end) == line.number:
                span = Span(text, Skipped.LINE_NUMBERS)
            elif (line.page, text) in self._notes:
                span = Span(text, Skipped.NOTES)
            else:
                span = raised(text, after=line.text[:start]) or Span(text)
            spans += [Span(line.text[done:start]), span]
            done = end
        return [*spans, Span(line.text[done:])]


def _is_verse_or_list(page: list[Line]) -> bool:
    """Such lines have no margin to fall short of, but nearly all begin with a capital."""
    capitals = sum(line.text.lstrip("\"“'‘(")[:1].isupper() for line in page if not line.kind)
    return capitals >= max(_MIN_LINES_OF_VERSE, 0.85 * sum(not line.kind for line in page))
