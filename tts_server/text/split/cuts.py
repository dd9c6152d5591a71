"""The places at which a spoken sentence is cut: because it is too long, or so that its sound can start sooner."""

import math
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain

from tts_server.text.patterns import CLOSERS, UNSPACED
from tts_server.text.segment import Boundary
from tts_server.text.split.duration import fitting_length
from tts_server.text.traced import CharRange, Traced

_UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")
_JOINING_WORDS = "and|but|or|because|which|while|when|where|although|unless|until|so that"
# A cut falls where the match ends, or before the space that it ends in.
_CUTS_BEST_FIRST = (
    (re.compile(rf"[;:.!?…][{CLOSERS}]? |[；：。]"), Boundary.CLAUSE),
    (re.compile(rf"[,)][{CLOSERS}]? |[，、]|—(?=[\w ])| [-–] | (?<=\w )(?=\()"), Boundary.CLAUSE),
    (re.compile(rf" (?=(?:{_JOINING_WORDS}) )"), Boundary.WORD),
)
_PHRASE_WORDS = (
    "that|who|whose|if|after|before|since|during|with|without|through|between|behind|from|for"
    "|(?:to|in|on|at|by) (?:the|an?|your|my|our)"
)
# An early cut is never needed, so it is made only where a speaker might breathe. Each kind has a cost, and the
# length of the shortest sentence that is worth it, as a multiple of the length that is aimed at.
_EARLY_CUTS = (
    (*_CUTS_BEST_FIRST[0], 0.0, 1.5),
    (*_CUTS_BEST_FIRST[1], 0.1, 1.5),
    (*_CUTS_BEST_FIRST[2], 0.6, 2.0),
    (re.compile(rf"(?<=\w\w\w) (?=(?:{_PHRASE_WORDS}) )"), Boundary.WORD, 1.0, 2.5),
)
_SPACE = re.compile(r" (?=[^»!?;:])")
_INSIDE_WORD = re.compile(r"[-/](?=\w)")
_PEEK = 12
_FIGURES = re.compile(r"[\d$£€¥₹](?:(?<!\d) )?(?:[-.,:/]?\d)*+")
# No list holds the units of every language, so the two words after a number stay with it: "5 million euros".
_MAY_BE_A_UNIT = re.compile(
    rf" ?(?:(?=\w)[{UNSPACED}]){{1,3}}|(?: ?(?!(?:{_JOINING_WORDS}) )[^\s,;:.!?…()—{UNSPACED}]{{1,20}}+){{1,2}}"
)


def find_cut(spoken: Traced, budget: int) -> tuple[int, Boundary]:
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


def find_early_cut(spoken: Traced, aim: int) -> tuple[int, Boundary] | None:
    """Like `find_cut`, for a first part of about `aim` ticks. None if no good cut leaves a quarter of the text."""
    text, wanted = spoken.text, max(1, fitting_length(spoken.text, aim))
    tokens = list(_spelled_out(spoken, len(text)))
    cuts = [
        (cost + abs(math.log(length / wanted)), length, boundary)
        for pattern, boundary, cost, shortest in _EARLY_CUTS
        if len(text) > shortest * wanted
        for match in pattern.finditer(text)
        if wanted / (8 if boundary is Boundary.CLAUSE else 2) < (length := _length_at(match)) <= 3 * len(text) / 4
        and not any(start < length < end for start, end in tokens)
    ]
    return min(cuts, key=lambda cut: cut[0])[1:] if cuts else None


def _length_at(cut: re.Match[str]) -> int:
    return cut.end() - cut[0].endswith(" ")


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
            if 0 < (length := _length_at(match)) <= high and not barred[length]:
                return length, boundary
    if 1 in barred and not _UNSPACED_LETTER.search(text):
        return None  # A space in an amount is still a better place than the middle of a word.
    for length in chain(range(roomy, 0, -1), range(roomy + 1, longest + 1)):
        is_before_a_mark = length > shortest and unicodedata.category(text[length : length + 1] or " ")[0] in "MP"
        if not (is_before_a_mark or barred[length]):
            return length, Boundary.WORD
    return None
