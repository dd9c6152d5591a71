"""The joining of a PDF's lines into paragraphs, across columns, pages and hyphens."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise, takewhile

from tts_server.documents.blocks import Block, Role, TextSpan, superscript_span, tidied
from tts_server.documents.chapters import is_numbered
from tts_server.documents.document import Skipped
from tts_server.documents.figure_captions import CAPTION
from tts_server.documents.pdf.floats import FINISHED, find_floats
from tts_server.documents.pdf.lines import BodyType, PdfLine, page_name
from tts_server.documents.pdf.margins import NOTE_LABEL
from tts_server.text.patterns import UNSPACED, words

_MAX_HEADING_LENGTH = 200
_MIN_LINES_OF_VERSE = 4
_BULLET = re.compile(r"[•◦▪‣●\uf0b7]|\d{1,2}[.)] [A-Z]")
_LEADER = re.compile(r"(?:\. ?){4} ?\w{1,4}\Z")
_NO_SPACE_AFTER = re.compile(rf"(?:\S[-–—]|[{UNSPACED}])\Z")

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_FIRST_HALVES_OF_COMPOUNDS = words("self well half twenty thirty forty fifty sixty seventy eighty ninety")
_SUFFIXES = ("ish", "less", "ness", "ing")
_MIN_EVIDENCE = 2


class ParagraphBuilder:
    """The paragraphs that a PDF's lines make, in `blocks`.

    `openers` are the indices of lines that must start a block, and `block_of` gives that block's index for each.
    """

    def __init__(self, lines: Sequence[PdfLine], body: BodyType, openers: Collection[int]) -> None:
        self.blocks: list[Block] = []
        self.block_of: dict[int, int] = {}
        self._body = body
        self._hyphens = _Dehyphenator([line.text for line in lines if not line.kind])
        self._heading_sizes = sorted({line.size for line in lines if body.is_large(line)}, reverse=True)
        self._pages: defaultdict[int, list[PdfLine]] = defaultdict(list)
        for line in lines:
            if line.kind is not Skipped.TABLES:  # It may be as wide as two columns.
                self._pages[line.page].append(line)
        self._edges: dict[tuple[int, int], float] = {}
        self._pages_of_short_lines = {number for number, page in self._pages.items() if _is_verse_or_list(page)}
        labels = ((line.page, NOTE_LABEL.match(line.text)) for line in lines if line.kind is Skipped.NOTES)
        self._notes = {(page, label[0]) for page, label in labels if label}
        self._read(dict(enumerate(lines)), openers, set(find_floats(lines, body, openers)))
        self._demote_byline()

    def _read(self, lines: Mapping[int, PdfLine], openers: Collection[int] = (), floats: Collection[int] = ()) -> None:
        run: list[PdfLine] = []
        # A paragraph goes on over the page, so what stands in the margins or floats in it waits for its end.
        margins: list[PdfLine] = []
        floating: dict[int, PdfLine] = {}
        is_after_float = False
        for index, line in lines.items():
            if line.kind:
                margins.append(line)
            elif index in floats:
                floating[index], is_after_float = line, True
            else:
                role = Role.PARAGRAPH if index in openers or not run else self._ending(run[-1], line)
                if role and not is_after_float:
                    self._add(run, role, margins, floating)
                    self.block_of[index] = len(self.blocks)
                    run, margins, floating = [], [], {}
                run.append(line)
                is_after_float = False
        self._add(run, Role.PARAGRAPH, margins, floating)

    def _demote_byline(self) -> None:
        """The author and the date are large too. They stand between the title and the heading of the first text."""
        body = (block for block in self.blocks if not block.kind)
        for block in list(takewhile(lambda block: block.role is Role.HEADING, body))[1:-1]:
            if not is_numbered(block.text):
                block.role = Role.PARAGRAPH

    def _ending(self, line: PdfLine, following: PdfLine) -> Role | None:
        """What ends with `line`, if anything does."""
        if abs(line.size - following.size) > 0.1 * line.size or _LEADER.search(line.text):
            return Role.PARAGRAPH
        is_below = following.page == line.page and following.baseline < line.baseline
        if self._body.is_large(line):
            is_near = is_below and line.baseline - following.baseline < 2 * line.size
            return None if is_near and not is_numbered(following.text) else Role.PARAGRAPH
        if is_below and self._body.are_apart(line, following):
            return Role.PARAGRAPH
        if not is_below and CAPTION.match(following.text) and FINISHED.search(line.text):
            return Role.PARAGRAPH
        if line.ends_in_column and not line.number:
            return Role.LINE
        if line.text.endswith("-") and following.text[0].islower():
            return None
        is_finished = FINISHED.search(line.text)
        is_indented = is_below and following.left > line.left + 0.7 * line.size
        if is_finished and (is_indented or _BULLET.match(following.text) or is_numbered(following.text)):
            return Role.PARAGRAPH
        ends_early = self._ends_early(line, following)
        if line.page in self._pages_of_short_lines and (ends_early or not following.text[0].islower()):
            return Role.LINE
        if not ends_early:
            return None
        if is_finished or is_numbered(line.text):
            return Role.PARAGRAPH
        return None if following.text[0].islower() else Role.LINE

    def _ends_early(self, line: PdfLine, following: PdfLine) -> bool:
        """Whether the next word would easily have fitted in."""
        edge = self._right_edge(line.page, round(line.left))
        word = len(following.text.split()[0][:20]) * line.size / 2
        return line.right + word + 0.12 * (edge - line.left) < edge

    def _right_edge(self, page: int, left: int) -> float:
        """The right edge of the column that starts near `left`. A few lines, such as a title's, may reach further."""
        if (page, left) not in self._edges:
            ends = sorted(line.right for line in self._pages[page] if abs(line.left - left) <= 3 * self._body.size)
            self._edges[page, left] = ends[len(ends) * 4 // 5]
        return self._edges[page, left]

    def _add(self, run: list[PdfLine], role: Role, margins: list[PdfLine], floating: Mapping[int, PdfLine]) -> None:
        if run:
            block = Block(self._joined(run), role, place=page_name(run[0].page))
            if self._body.is_large(run[0]) and len(block.text) <= _MAX_HEADING_LENGTH:
                block.role, block.level = Role.HEADING, min(6, self._heading_sizes.index(run[0].size) + 1)
            self.blocks.append(block)
        if floating:
            self._read(floating)
        note: list[PdfLine] = []
        for line, following in zip(margins, [*margins[1:], None], strict=False):
            note.append(line)
            if not (following and line.kind is following.kind is Skipped.NOTES and following.text[0].isalpha()):
                self.blocks.append(Block(self._joined(note), kind=line.kind, place=page_name(line.page)))
                note = []

    def _joined(self, run: list[PdfLine]) -> list[TextSpan]:
        spans: list[TextSpan] = []
        for line, following in zip(run, [*run[1:], None], strict=True):
            *others, last = self._spans(line)
            if following and self._hyphens.only_breaks_word(last.text, following.text):
                last = TextSpan(last.text[:-1])
            elif not _NO_SPACE_AFTER.search(last.text):
                last = TextSpan(last.text + " ")
            spans += [*others, last]
        return tidied(spans)

    def _spans(self, line: PdfLine) -> list[TextSpan]:
        """The last is ordinary text, if only an empty one."""
        spans, done = [], 0
        for start, end in sorted({*line.raised, *filter(None, [line.number])}):
            text = line.text[start:end]
            if (start, end) == line.number:
                span = TextSpan(text, Skipped.LINE_NUMBERS)
            elif (line.page, text) in self._notes:
                span = TextSpan(text, Skipped.NOTES)
            else:
                span = superscript_span(text, after=line.text[:start]) or TextSpan(text)
            spans += [TextSpan(line.text[done:start]), span]
            done = end
        return [*spans, TextSpan(line.text[done:])]


def _is_verse_or_list(page: list[PdfLine]) -> bool:
    """Such lines have no margin to fall short of, but nearly all begin with a capital."""
    capitals = sum(line.text.lstrip("\"“'‘(")[:1].isupper() for line in page if not line.kind)
    return capitals >= max(_MIN_LINES_OF_VERSE, 0.85 * sum(not line.kind for line in page))


class _Dehyphenator:
    """The judge of whether a hyphen at a line's end only broke a word, or belongs to it.

    It goes by how the document itself spells the word elsewhere.
    """

    def __init__(self, lines: Sequence[str]) -> None:
        self._counts = Counter(word for line in lines for word in _WORD.findall(line.lower()))
        halves = filter(None, (_halves(line, following) for line, following in pairwise(lines)))
        verdicts = Counter(self._is_one_word(*pair) for pair in halves)
        # Word processors and browsers mostly break a line only at a hyphen that is there already.
        self._breaks_words = verdicts[False] < verdicts[True] + _MIN_EVIDENCE

    def only_breaks_word(self, line: str, following: str) -> bool:
        halves = _halves(line, following)
        if halves is None:
            return False
        first, second = halves
        if (is_one_word := self._is_one_word(first, second)) is not None:
            return is_one_word
        is_compound = "-" in first + second or (
            first.lower() in _FIRST_HALVES_OF_COMPOUNDS and not second.startswith(_SUFFIXES)
        )
        return self._breaks_words and not is_compound and (second[0].islower() or first.isupper())

    def _is_one_word(self, first: str, second: str) -> bool | None:
        """None if the document has it nowhere else."""
        joined, hyphenated = self._counts[f"{first}{second}".lower()], self._counts[f"{first}-{second}".lower()]
        return joined > hyphenated if joined or hyphenated else None


def _halves(line: str, following: str) -> tuple[str, str] | None:
    if not line.endswith("-"):
        return None
    backwards, second = _WORD.match(line[-2::-1]), _WORD.match(following)
    return (backwards[0][::-1], second[0]) if backwards and second else None
