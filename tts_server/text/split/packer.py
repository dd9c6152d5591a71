"""The packer, which makes segments of spoken sentences: short ones share a segment, and long ones are cut."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tts_server.text.clean.punctuation import is_speakable, missing_stop
from tts_server.text.patterns import CLOSERS, TAG, UNSPACED
from tts_server.text.segment import Boundary
from tts_server.text.split.cuts import find_cut, find_early_cut
from tts_server.text.split.duration import fitting_length, ticks
from tts_server.text.traced import Traced

_ENDS = (Boundary.SENTENCE, Boundary.PARAGRAPH)
_MAX_SPAN = 8000
"""The most characters of the caller's text in one segment, however few are spoken. This bounds what is held."""
_GROWTH = 2
"""After a short first segment, each is aimed at this many times all that came before, which plays while it is made."""

_UNSPACED_END = re.compile(rf"[{UNSPACED}][{CLOSERS}]?\Z")
_SENTENCE_END = re.compile(rf"[.!?…。！？।؟][{CLOSERS} {TAG}]*\Z")


class PackedSegment(NamedTuple):
    """A segment's spoken text, and the offsets of the caller's text that it stands for."""

    spoken: Traced
    ticks: int
    start: int
    end: int
    boundary: Boundary


class Packer:
    """The stage that fills segments with sentences, up to `budget` ticks of speech each.

    If `first_budget` is less, the first segment is aimed at that, and the next ones grow.
    """

    def __init__(self, budget: int, first_budget: int, *, streamed: bool) -> None:
        self._budget = budget
        self._first_budget = first_budget
        self.released_ticks = 0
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

    @property
    def _aim(self) -> int:
        return min(self._budget, max(self._first_budget, _GROWTH * self.released_ticks))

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
            self.released_ticks += packed.ticks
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
        if (length := ticks(self._sentence.text)) > self._aim:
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
            if (total := held.ticks + ticks(space) + sentence.ticks) <= self._aim:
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
        while fitting_length(window := text[done : done + limit // 4 + 1], self._aim) < len(window):
            if self._aim < self._budget:
                yield from self.release()
            if (cut := self._next_cut(self._sentence[done : done + len(window)], limit)) is None:
                break
            yield from self.release()
            length, boundary = cut
            end = origins[done + length]
            if is_speakable(spoken := window[:length].rstrip()):
                self.released_ticks += (spoken_ticks := ticks(spoken))
                yield PackedSegment(
                    self._sentence[done : done + len(spoken)], spoken_ticks, self._start, end, self._boundary
                )
                self._boundary = boundary
            self._start = end
            done += length + (window[length] == " ")
        if done:
            self._sentence = self._sentence[done:]

    def _next_cut(self, rest: Traced, limit: int) -> tuple[int, Boundary] | None:
        if self._aim < self._budget and (
            cut := find_early_cut(rest[: fitting_length(rest.text, self._budget)], self._aim)
        ):
            return cut
        return find_cut(rest, self._budget) if fitting_length(rest.text, limit) < len(rest.text) else None
