"""The elements that light up: one for each sentence, as far as the page's own markup allows.

The book's own elements are never split or moved. A sentence that begins or ends inside one gets several highlights,
which light up in turn.
"""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from lxml import etree

from tts_server.books.read_along.narration import Narration
from tts_server.books.read_along.page import UNSPOKEN, XHTML, EpubPage, TextRun
from tts_server.documents.xml_parts import Node, local_name

SPAN_CLASS = "read-along"
"""The class of the spans that are added. `highlight.css` styles it."""
# A highlight may take in so many letters in a row that are not spoken, such as a note's mark or a page's number.
_MAX_UNSPOKEN = 5
_NONE = range(0)


class Highlight(NamedTuple):
    """An element that lights up."""

    page: EpubPage
    id: str
    offset: int
    """That of its first character, in the spoken text."""
    sentences: range
    """Their indexes. It is one sentence, except in a picture's description."""


@dataclass
class _Content:
    """A child of an element or a stretch of its text, with what is spoken of that."""

    item: Node | str
    sentences: range = _NONE
    offset: int = UNSPOKEN
    has_words: bool = False
    unspoken: int = 0
    """The letters in its longest stretch that is shown and not spoken."""
    is_inline: bool = True
    is_fixed: bool = False
    parts: Sequence["_Content"] = ()

    @property
    def fits_in_a_span(self) -> bool:
        return self.is_inline and not self.is_fixed and self.is_one_sentence

    @property
    def is_one_sentence(self) -> bool:
        return len(self.sentences) <= 1 and self.unspoken <= _MAX_UNSPOKEN


def add_highlights(pages: Sequence[EpubPage], narration: Narration) -> list[Highlight]:
    """Give each sentence on the pages an element with an id. The highlights come in the order of the speech."""
    # The extra entry at the end is the one for UNSPOKEN.
    sentence_at = array("i", [UNSPOKEN]) * (len(narration.text) + 1)
    for index, sentence in enumerate(narration.sentences):
        sentence_at[sentence.start : sentence.stop] = array("i", [index]) * len(sentence)
    markers = (_Highlighter(page, sentence_at) for page in pages)
    return sorted((each for marker in markers for each in marker.highlights()), key=lambda each: each.offset)


class _Highlighter:
    """The maker of one page's highlights."""

    def __init__(self, page: EpubPage, sentence_at: "array[int]") -> None:
        self._page = page
        self._sentence_at = sentence_at

    def highlights(self) -> Iterator[Highlight]:
        return self._within(self._element(self._page.root))

    def _element(self, node: Node) -> _Content:
        page = self._page
        is_inline, is_fixed = node not in page.blocks, node in page.fixed
        if (run := page.texts.get(node)) is None:
            return _Content(node, is_inline=is_inline, is_fixed=is_fixed)
        parts = list(self._stretches(run))
        for child in () if run.is_indivisible else node:
            parts += self._element(child), *self._stretches(page.tails[child])
        whole = _joined(node, parts)
        whole.is_inline, whole.is_fixed = is_inline and all(part.is_inline for part in parts), is_fixed
        if run.is_indivisible:
            whole.parts, whole.unspoken, whole.has_words = (), 0, bool(whole.sentences)
        return whole

    def _stretches(self, run: TextRun) -> Iterator[_Content]:
        """The run, cut wherever a sentence begins or ends."""
        spans: list[list[int]] = []  # Each is a sentence's index, and its start and end in the run.
        position = 0
        for sentence, characters in groupby(map(self._sentence_at.__getitem__, run.origins)):
            start, position = position, position + len(list(characters))
            if sentence == UNSPOKEN:
                continue
            if spans and spans[-1][0] == sentence and _letters(run.text[spans[-1][2] : start]) <= _MAX_UNSPOKEN:
                spans[-1][2] = position
            else:
                spans.append([sentence, start, position])
        done = 0
        for sentence, start, end in spans:
            yield _Content(run.text[done:start], unspoken=_letters(run.text[done:start]))
            text, done = run.text[start:end], end
            yield _Content(text, range(sentence, sentence + 1), run.origins[start], any(map(str.isalnum, text)))
        yield _Content(run.text[done:], unspoken=_letters(run.text[done:]))

    def _within(self, element: _Content) -> Iterator[Highlight]:
        node, parts = element.item, element.parts
        if not element.has_words or isinstance(node, str):
            return
        groups = [group for group in _groups(parts) if any(part.has_words for part in parts[group])]
        spans = [group for group in groups if group.stop - group.start > 1 or isinstance(parts[group.start].item, str)]
        # The element itself lights up where spans could not cover its sentence in one piece, or need not.
        is_whole = element.is_one_sentence and local_name(node) not in ("html", "body", "svg")
        if not parts or (is_whole and (len(groups) > 1 or (spans and element.is_inline))):
            yield Highlight(self._page, self._page.id_of(node), element.offset, element.sentences)
            return
        if spans and etree.QName(node).namespace == XHTML:
            for span in _wrap(node, parts, spans):
                assert not isinstance(span.item, str)
                yield Highlight(self._page, self._page.id_of(span.item), span.offset, span.sentences)
        for group in groups:
            if group.stop - group.start == 1:
                yield from self._within(parts[group.start])


def _joined(node: Node, parts: Sequence[_Content]) -> _Content:
    spoken = [part for part in parts if part.sentences]
    whole = _Content(node, unspoken=max(part.unspoken for part in parts), parts=parts)
    if spoken:
        whole.sentences = range(spoken[0].sentences.start, spoken[-1].sentences.stop)
        whole.offset, whole.has_words = spoken[0].offset, any(part.has_words for part in spoken)
    return whole


def _groups(parts: Sequence[_Content]) -> Iterator[slice]:
    """The neighbours that one span can hold, and by itself each other part that is spoken."""
    group: slice | None = None
    unspoken = 0
    for index, part in enumerate(parts):
        unspoken += 0 if part.sentences else part.unspoken
        goes_on = group and part.sentences in (_NONE, parts[group.start].sentences) and unspoken <= _MAX_UNSPOKEN
        if group and not (goes_on and part.fits_in_a_span):
            yield group
            group = None
        if part.sentences and part.fits_in_a_span:
            group, unspoken = slice(group.start if group else index, index + 1), 0
        elif part.sentences:
            yield slice(index, index + 1)
    if group:
        yield group


def _wrap(node: Node, parts: Sequence[_Content], groups: Sequence[slice]) -> list[_Content]:
    """Put a span around each group of the element's parts."""
    items: list[Node | str] = []
    spans, done = [], 0
    for group in groups:
        span = node.makeelement(f"{{{XHTML}}}span", {"class": SPAN_CLASS})
        _fill(span, [part.item for part in parts[group]])
        spans.append(_joined(span, parts[group]))
        items += *(part.item for part in parts[done : group.start]), span
        done = group.stop
    _fill(node, [*items, *(part.item for part in parts[done:])])
    return spans


def _fill(node: Node, items: Sequence[Node | str]) -> None:
    node.text, last = None, None
    for item in items:
        if not isinstance(item, str):
            item.tail = None
            node.append(last := item)
        elif last is None:
            node.text = (node.text or "") + item
        else:
            last.tail = (last.tail or "") + item


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))
