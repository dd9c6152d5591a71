"""Where each spoken word stands in the caller's text."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from tts_server.text.scripts import PUNCTUATION, UNSPACED
from tts_server.text.traced import Span, Traced

_OFFSET_BYTES = 4
_LETTERS = rf"[^\s<>{PUNCTUATION}{UNSPACED}]+"
_WORD = re.compile(rf"<[^\s\d=<>][^<>]*>|(?=\w)[{UNSPACED}]|{_LETTERS}(?:[-'’.,:]{_LETTERS})*")


def find_words(spoken: str) -> list[re.Match[str]]:
    """The words of what a model is given. Whatever has one value for each word has them in this order."""
    return list(_WORD.finditer(spoken))


class Word(NamedTuple):
    """A word without the punctuation around it, an emotion tag, or one Chinese or Japanese character."""

    spoken: str
    start: int
    end: int
    """It was written as `whole_text[start:end]`. All the words for `$4.50` have the same offsets."""


@dataclass(frozen=True, slots=True)
class SourceMap:
    """A Traced without its text, packed. Few callers ask for words, so they are found only on demand."""

    origins: bytes = b""
    rewritten: tuple[Span, ...] = ()

    @classmethod
    def of(cls, spoken: Traced) -> Self:
        return cls(struct.pack(f"<{len(spoken.origins)}I", *spoken.origins), spoken.rewritten)

    def moved_by(self, offset: int) -> Self:
        origins = b"".join(struct.pack("<I", origin + offset) for (origin,) in struct.iter_unpack("<I", self.origins))
        return type(self)(origins, tuple((start + offset, end + offset) for start, end in self.rewritten))

    def words(self, spoken: str, written: str, offset: int) -> Iterator[Word]:
        """The words of `spoken`, each placed within `written`, which is the caller's text from `offset` on."""
        origins = struct.unpack(f"<{len(self.origins) // _OFFSET_BYTES}I", self.origins)
        rewritten = sorted(self.rewritten)
        for word in find_words(spoken if origins else ""):
            span = _widened(origins[word.start()], origins[word.end() - 1] + 1, rewritten)
            start, end = (min(max(edge - offset, 0), len(written)) for edge in span)
            source = written[start:end]
            start = offset + end - len(source.lstrip())
            yield Word(word[0], start, start + len(source.strip()))


def _widened(start: int, end: int, rewritten: list[Span]) -> Span:
    """What was rewritten as a whole is pointed to as a whole. A rule may have taken in part of another's result."""
    for low, high in (*rewritten, *reversed(rewritten)):
        if low < end and start < high:
            start, end = min(start, low), max(end, high)
    return start, end
