"""The packer, which makes segments of spoken sentences: short ones share a segment, and long ones are cut."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from tts_server.text.clean.punctuation import is_speakable, missing_stop
from tts_server.text.patterns import CLOSERS, TAG, UNSPACED
from tts_server.text.segment import Boundary
from tts_server.text.split.duration import fitting_length, ticks
from tts_server.text.traced import CharRange, Traced

_ENDS = (Boundary.SENTENCE, Boundary.PARAGRAPH)
_MAX_SPAN = 8000
"""The most characters of the caller's text in one segment, however few are spoken. This bounds what is held."""

_UNSPACED_END = re.compile(rf"[{UNSPACED}][{CLOSERS}]?\Z")
_UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")
_SENTENCE_END = re.compile(rf"[.!?…。！？।؟][{CLOSERS} {TAG}]*\Z")

_JOINING_WORDS = "and|but|or|because|which|while|when|where|although|unless|until|so that"
# A cut falls where the match ends, or before the space that it ends in.
_CUTS_BEST_FIRST = (
    (re.compile(rf"[;:.!?…][{CLOSERS}]? |[；：。]"), Boundary.CLAUSE),
    (re.compile(rf"[,)][{CLOSERS}]? |[，、]|—(?=[\w ])| [-–] | (?<=\w )(?=\()"), Boundary.CLAUSE),
    (re.compile(rf" (?=(?:{_JOINING_WORDS}) )"), Boundary.WORD),
)
_SPACE = re.compile(r" (?=[^»!?;:])")
_INSIDE_WORD = re.compile(r"[-/](?=\w)")
_PEEK = 12
_FIGURES = re.compile(r"[\d$£€¥₹](?:(?<!\d) )?(?:[-.,:/]?\d)*+")
# No list holds the units of every language, so the two words after a number stay with it: "5 million euros".
_MAY_BE_A_UNIT = re.compile(
    rf" ?(?:(?=\w)[{UNSPACED}]){{1,3}}|(?: ?(?!(?:{_JOINING_WORDS}) )[^\s,;:.!?…()—{UNSPACED}]{{1,20}}+){{1,2}}"
)


class PackedSegment(NamedTuple):
    """A segment's spoken text, and the offsets of the caller's text that it stands for."""

    spoken: Traced
    ticks: int
    start: int
    end: int
    boundary: Boundary


class Packer:
    """The stage that fills segments with sentences, up to `budget` ticks of speech each."""

    def __init__(self, budget: int, *, streamed: bool) -> None:
        self._budget = budget
        self._streamed = streamed
        self._whole_sentences: PackedSegment | None = None
        self._sentence = Traced("", [])
        self._start = 0
        self._end = 0
        self._is_glued = False
        self._boundary: Boundary = Boundary.SENTENCE
        self._has_spoken = False
        self.breaks: Sequence[int] = ()
        """Rising offsets. A sentence that has one in it, or just before it, opens a new segment."""

    @property
    def in_sentence(self) -> bool:
        return bool(self._sentence.text)

    @property
    def at_sentence_start(self) -> bool:
        return not self._sentence.text and self._boundary in _ENDS

    @property
    def first_offset(self) -> int | None:
        """Where the text that is still held starts."""
        if self._whole_sentences is not None:
            return self._whole_sentences.start
        return self._start if self.in_sentence else None

    def add(self, spoken: Traced, start: int, end: int, closing: Boundary | None) -> Iterator[PackedSegment]:
        """Take the words for the caller's text from `start` to `end`, and what follows them."""
        if spoken.text and is_speakable(spoken.text):
            self._extend(spoken, start, end)
        self._is_glued = closing is None
        is_sprawling = (first := self.first_offset) is not None and end - first > _MAX_SPAN
        if closing in _ENDS or (is_sprawling and end - self._start > _MAX_SPAN):
            yield from self._end_sentence()
        else:
            # Whole texts wait for more, so that the cut is chosen with the sentence's end in view.
            yield from self._cut_down_to(self._budget * (1 if self._streamed else 2))
        if self._streamed or is_sprawling or closing is Boundary.PARAGRAPH:
            yield from self.release()
        if closing is Boundary.PARAGRAPH and self._has_spoken:
            self._boundary = Boundary.PARAGRAPH

    def interrupt(self, *, at_least: Boundary) -> Iterator[PackedSegment]:
        """Release all that is held, since what follows has another style. The sentence itself may go on."""
        if self.in_sentence:
            ending = self._sentence.text[-20:]
            is_open = bool(missing_stop(ending))
            is_whole = not is_open and _SENTENCE_END.search(ending)
            if is_open:  # A model may run on after a text without any closing mark.
                self._sentence += Traced("，" if _UNSPACED_END.search(ending) else ",", [self._end])
            yield from self._end_sentence()
            self._boundary = at_least if is_open else Boundary.SENTENCE if is_whole else Boundary.CLAUSE
        yield from self.release()

    def release(self) -> Iterator[PackedSegment]:
        packed, self._whole_sentences = self._whole_sentences, None
        if packed is not None:
            yield packed

    def _extend(self, spoken: Traced, start: int, end: int) -> None:
        if self.in_sentence:
            self._sentence += spoken if self._is_glued else Traced(" ", [self._end]) + spoken
        else:
            self._sentence, self._start = spoken, start
        self._end = end
        self._has_spoken = True

    def _end_sentence(self) -> Iterator[PackedSegment]:
        if not self.in_sentence:
            self._boundary = self._boundary if self._boundary in _ENDS else Boundary.SENTENCE
            return
        if stop := missing_stop(self._sentence.text):
            self._sentence += Traced(stop, [self._end])
        if (length := ticks(self._sentence.text)) > self._budget:
            yield from self._cut_down_to(self._budget)
            length = ticks(self._sentence.text)
        spoken, self._sentence = self._sentence, Traced("", [])
        if is_speakable(spoken.text):
            yield from self._pack(PackedSegment(spoken, length, self._start, self._end, self._boundary))
        self._boundary = Boundary.SENTENCE

    def _pack(self, sentence: PackedSegment) -> Iterator[PackedSegment]:
        if (held := self._whole_sentences) is not None and not (
            self.breaks and self._has_break(held.end, sentence.end)
        ):
            space = "" if _UNSPACED_END.search(held.spoken.text[-2:]) else " "
            if (total := held.ticks + ticks(space) + sentence.ticks) <= self._budget:
                joined = (held.spoken + Traced(space, [held.end]) if space else held.spoken) + sentence.spoken
                self._whole_sentences = PackedSegment(joined, total, held.start, sentence.end, held.boundary)
                return
        yield from self.release()
        self._whole_sentences = sentence

    def _has_break(self, start: int, end: int) -> bool:
        return bisect_left(self.breaks, start) < bisect_left(self.breaks, end)

    def _cut_down_to(self, limit: int) -> Iterator[PackedSegment]:
        text, origins, done = self._sentence.text, self._sentence.origins, 0
        # Every character takes well over four ticks, so this window shows whether the rest fits.
        while fitting_length(window := text[done : done + limit // 4 + 1], limit) < len(window):
            yield from self.release()
            length, boundary = _find_cut(self._sentence[done : done + len(window)], self._budget)
            end = origins[done + length]
            if is_speakable(spoken := window[:length].rstrip()):
                yield PackedSegment(
                    self._sentence[done : done + len(spoken)], ticks(spoken), self._start, end, self._boundary
                )
                self._boundary = boundary
            self._start = end
            done += length + (window[length] == " ")
        if done:
            self._sentence = self._sentence[done:]


def _find_cut(spoken: Traced, budget: int) -> tuple[int, Boundary]:
    """The length of the first segment of a text that does not fit in `budget` ticks, and what follows it.

    An amount is parted from its unit, or a written token cut, only where nothing else can be.
    """
    text, longest = spoken.text, max(1, fitting_length(spoken.text, budget))
    tokens = list(_spelled_out(spoken, longest + _PEEK))
    amounts = [(start, unit.end() if (unit := _MAY_BE_A_UNIT.match(text, end)) else end) for start, end in tokens]
    for stretches in (amounts, tokens) if tokens else ():
        barred = bytearray(len(text) + 1)
        for start, end in stretches:
            first = start + (text[start] != " ")
            barred[first:end] = b"\1" * (end - first)
        if 0 in barred[1 : longest + 1] and (cut := _best_cut(text, longest, barred)):
            return cut
    return _best_cut(text, longest, bytearray(len(text) + 1)) or (longest, Boundary.WORD)


def _spelled_out(spoken: Traced, length: int) -> Iterator[CharRange]:
    """The stretches that stand for a number, a symbol or an abbreviation, as far as `length` at least."""
    last_end, last_high = 0, -1
    for low, high in sorted(spoken.rewritten):
        start, end = bisect_left(spoken.origins, low), bisect_left(spoken.origins, high)
        is_next_group = low - last_high == 1 and spoken.text[last_end:start] == ", "  # as in 555-0143
        if start < end:
            yield (last_end if is_next_group else start), end
            last_end, last_high = end, high
    yield from (figures.span() for figures in _FIGURES.finditer(spoken.text, 0, length))


def _best_cut(text: str, longest: int, barred: bytearray) -> tuple[int, Boundary] | None:
    """`barred` has a 1 for each length that the segment must not have."""
    # Neither side should be a scrap: the model reads a word or two badly.
    shortest, roomy = longest // 3, min(longest, len(text) - longest // 5)
    choices = [(pattern, boundary, shortest, roomy) for pattern, boundary in _CUTS_BEST_FIRST]
    choices += [(_SPACE, Boundary.WORD, 0, roomy), (_SPACE, Boundary.WORD, 0, longest)]
    choices += [(_INSIDE_WORD, Boundary.WORD, shortest, roomy)]
    for pattern, boundary, low, high in choices:
        for match in reversed(list(pattern.finditer(text, low, high + _PEEK))):
            if 0 < (length := match.end() - match[0].endswith(" ")) <= high and not barred[length]:
                return length, boundary
    if 1 in barred and not _UNSPACED_LETTER.search(text):
        return None  # A space in an amount is still a better place than the middle of a word.
    for length in chain(range(roomy, 0, -1), range(roomy + 1, longest + 1)):
        is_before_a_mark = length > shortest and unicodedata.category(text[length : length + 1] or " ")[0] in "MP"
        if not (is_before_a_mark or barred[length]):
            return length, Boundary.WORD
    return None
