"""Reads a sentence once, from left to right. Where a token may start, the first kind that fits says it."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from tts_server.text.languages.en.tokens import Category, Kind, Sentence, Token
from tts_server.text.traced import Edit, Traced

_LETTER = r"[^\W\d_¼-¾⅐-⅞²³¹⁰-⁹]"
# A run of digits, a word or a mark. A comma, or a full stop with nothing glued on, starts no token.
_START = re.compile(
    rf"{_LETTER}++(?P<compound>(?=[0-9]|[-._@:/+$#!&*][\w/\\]))?|(?P<digits>[0-9]+)|[^ ,.]|\.(?=\.?[\w/])"
)
_NEEDS_SPACE_AFTER = re.compile(r"[\w)%,.:;!?]")
_NEEDS_SPACE_BEFORE = re.compile(r"[\"“]?\w|\(")


class Reader:
    """Spells out the tokens of these kinds, which are tried in the order given."""

    def __init__(self, kinds: Sequence[Kind]) -> None:
        self._kinds = kinds
        self._starts = frozenset().union(*(each.starts for each in kinds))
        self._candidates = cache(self._kinds_starting_with)

    def read(self, text: Traced) -> Traced:
        return text.edited(_spaced(self._edits(Sentence(text.text)), text.text))

    def _edits(self, sentence: Sentence) -> Iterator[Edit]:
        done = 0
        for found in _START.finditer(sentence.text):
            listed = found[0] if found[0] in self._starts else None
            if not (listed or found.lastgroup) or (start := found.start()) < done:
                continue
            for candidate in self._candidates(listed, found.lastgroup):
                if (match := candidate.pattern.match(sentence.text, start)) is None:
                    continue
                token = Token(candidate, match, sentence)
                if candidate.when is None or candidate.when(token):
                    reading = candidate.say(token)
                    yield from [(*match.span(), reading)] if isinstance(reading, str) else reading
                    done = match.end()
                    if candidate.category is not Category.OTHER:
                        sentence.previous = token
                    break

    def _kinds_starting_with(self, listed: str | None, shape: str | None) -> list[Kind]:
        return [each for each in self._kinds if listed in each.starts or f"<{shape}>" in each.starts]


def _spaced(edits: Iterator[Edit], text: str) -> Iterator[Edit]:
    """With a space wherever new words would touch their neighbours, so that no kind has to see to it."""
    done, last = 0, ""
    for start, end, spoken in edits:
        if spoken == text[start:end]:
            continue
        if start > done:
            last = text[start - 1]
        if spoken[:1].isalnum() and _NEEDS_SPACE_AFTER.match(last):
            spoken = f" {spoken}"
        if _NEEDS_SPACE_AFTER.match(spoken[-1:]) and _NEEDS_SPACE_BEFORE.match(text, end):
            spoken += " "
        yield start, end, spoken
        done, last = end, spoken[-1:] or last
