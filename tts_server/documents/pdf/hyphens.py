"""Tells a hyphen that only broke a word at the end of a line from one that belongs to it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from tts_server.text.traced import words

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_FIRST_HALVES = words("self well half twenty thirty forty fifty sixty seventy eighty ninety")
_ENDINGS = ("ish", "less", "ness", "ing")
_MIN_EVIDENCE = 2


class Hyphens:
    """Goes by how the document itself spells the word elsewhere."""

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
        is_compound = "-" in first + second or (first.lower() in _FIRST_HALVES and not second.startswith(_ENDINGS))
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
