"""Words whose reading the markup dictates. They pass through a sentence as one word, which no rule can change."""

import re
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from tts_server.text.clean.punctuation import tidy
from tts_server.text.clean.stand_ins import GAP
from tts_server.text.scripts import UNSPACED
from tts_server.text.traced import Span, Traced

_FIRST_SIGN = 0x12000
"""Cuneiform: letters to every rule, and part of no language that has any."""
_SIGN = re.compile("[\U00012000-\U00012399]")
_ENDS_IN_A_LETTER = re.compile(r"(?<![\w'])[A-Z]\Z")
_WORDS_GO_ON = re.compile(r"""(?!['’]s\b)[\s"'”’)–—-]*\w""")
_NEEDS_A_SPACE = re.compile(rf"[^\W_{UNSPACED}]")
_WORD_LENGTH = 4


class Reading(NamedTuple):
    """What to say for a stretch of the caller's text."""

    span: Span
    text: str
    kind: str | None = None
    """SSML's `interpret-as`. Without one, `text` is read like any other."""
    order: str = ""
    """Of a date's parts."""


class Readings:
    """Those that have been found and not yet said."""

    def __init__(self) -> None:
        self.waiting: deque[tuple[int, Reading]] = deque()

    def stand_in(self, reading: Reading, offset: int, length: int) -> str:
        """For its whole element: a word that starts as its own does, which is all that a sentence's end depends on."""
        self.waiting.append((offset, reading))
        first = reading.text[:1]
        word = "0" * _WORD_LENGTH if first.isdecimal() else ("x" if first.islower() else "X").ljust(_WORD_LENGTH, "x")
        return word.ljust(length, GAP)

    def say(self, text: Traced, reword: Callable[[Traced], Traced], read: Callable[[Reading], str]) -> Traced:
        """`text` is a passage as it came, `reword` says its words, and `read` says one reading."""
        if self.waiting[0][0] > text.origins[-1]:
            return reword(text)
        start, last = text.origins[0], text.origins[-1]
        readings: dict[str, Reading] = {}
        signs = []
        while self.waiting and self.waiting[0][0] <= last:
            offset, reading = self.waiting.popleft()
            readings[sign := chr(_FIRST_SIGN + len(readings))] = reading
            index = max(0, offset - start)
            signs.append((index, min(index + _WORD_LENGTH, len(text.text)), sign))
        signed = text.edited(signs)
        spoken, done, result = reword(Traced(signed.text, signed.origins)), 0, Traced("", [])
        for found in _SIGN.finditer(spoken.text):
            if found[0] in readings:
                result += spoken[done : found.start()]
                done, reading = found.end(), readings.pop(found[0])
                span = min(reading.span[0], last), min(reading.span[1], last + 1)
                result += _placed(read(reading), span, result.text[-1:], spoken.text[done:])
        return tidy(result + spoken[done:])  # A reading may be empty.


def _placed(words: str, span: Span, before: str, after: str) -> Traced:
    """The words, set off from their neighbours, and all pointing to what was written for them."""
    if _ENDS_IN_A_LETTER.search(words) and _WORDS_GO_ON.match(after):
        words += ","  # Or a last "A" would be read as the article.
    if words:
        words = " " * bool(_NEEDS_A_SPACE.match(before)) + words + " " * bool(_NEEDS_A_SPACE.match(after))
    start, end = span[0], max(span[1], span[0] + 1)
    return Traced.at(start, " " * (end - start)).edited([(0, end - start, words)])
