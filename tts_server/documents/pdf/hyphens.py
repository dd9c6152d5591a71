"""Tells a hyphen that only broke a word at the end of a line from one that belongs to it."""

import re
from collections import Counter
from collections.abc import Iterable

from tts_server.text.traced import words

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_FIRST_HALVES = words("self well half twenty thirty forty fifty sixty seventy eighty ninety")
_ENDINGS = words("ish less ness ing")


class Hyphens:
    """Goes by how the document itself spells the word elsewhere."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._counts = Counter(word for line in lines for word in _WORD.findall(line.lower()))

    def only_breaks_word(self, line: str, following: str) -> bool:
        """For a `line` that ends in one."""
        head, tail = _WORD.match(line[-2::-1]), _WORD.match(following)
        if head is None or tail is None:
            return False
        first, second = head[0][::-1], tail[0]
        joined, hyphenated = self._counts[f"{first}{second}".lower()], self._counts[f"{first}-{second}".lower()]
        if joined or hyphenated:
            return joined > hyphenated
        is_compound = "-" in first + second or (
            first.lower() in _FIRST_HALVES and not second.startswith(tuple(_ENDINGS))
        )
        return not is_compound and (second[0].islower() or first.isupper())
