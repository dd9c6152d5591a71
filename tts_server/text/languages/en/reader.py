"""The loop that reads a sentence from left to right. Where a token may start, the first kind that fits says it."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from tts_server.text.languages.en.tokens import Category, Sentence, Token, TokenKind
from tts_server.text.patterns import Match
from tts_server.text.traced import Edit, Traced

_MatchAt = Callable[[str, int], Match | None]
_LETTER = r"[^\W\d_¼-¾⅐-⅞²³¹⁰-⁹]"
# A run of digits, a word or a mark. A comma, or a full stop with nothing glued on, starts no token.
# For speed it opens with a set of characters, and runs over ASCII letters before it asks Unicode.
# A row of dots is passed over as one match, which starts no kind.
_START = re.compile(
    rf"[^ ,](?:(?<={_LETTER})[a-z]*+{_LETTER}*+(?:(?=[0-9]|[-._@:/+$#!&*][\w/\\])(?P<compound>)|)"
    r"|(?<![0-9.])|(?<!\.)(?P<digits>[0-9]*)|(?=\.?[\w/])|\.+(?=\.\.))"
)
_NEEDS_SPACE_AFTER = re.compile(r"(?:[\w)%,.:;!?]|\w[\"”])\Z")
_NEEDS_SPACE_BEFORE = re.compile(r"[\"“]?\w|\(")


class Reader:
    """The speller of English tokens. It tries their kinds in the order given."""

    def __init__(self, kinds: Sequence[TokenKind]) -> None:
        self._kinds = kinds
        self._starts = frozenset().union(*(kind.starts for kind in kinds))
        self._candidates = cache(self._kinds_starting_with)

    def read(self, text: Traced, codes: deque[str]) -> Traced:
        return text.edited(_spaced(self._edits(Sentence(text.text, codes)), text.text))

    def _edits(self, sentence: Sentence) -> Iterator[Edit]:
        done = 0
        while token := self._next_token(sentence, done):
            if sentence.previous and _runs_on(token, sentence.previous):
                yield token.match.start() - 1, token.match.start(), ", "
            reading = token.kind.say(token)
            yield from [(*token.match.span(), reading)] if isinstance(reading, str) else reading
            done = token.match.end()
            if token.kind.category is not Category.OTHER:
                sentence.previous = token
        sentence.previous = None  # They refer to each other, which only the garbage collector could undo.

    def _next_token(self, sentence: Sentence, position: int) -> Token | None:
        text, starts = sentence.text, self._starts
        for found in _START.finditer(text, position):
            name, shape = found[0], found.lastgroup
            if not (shape or name in starts):
                continue
            if shape == "digits":
                mark = text[found.end() : found.end() + 1]
                name = f"<digits>{'a' if mark.isalpha() else mark or ' '}"
            start = found.start()
            for match_at, kind in self._candidates(name if name in starts else None, shape):
                if match := match_at(text, start):
                    token = Token(kind, match, sentence)
                    if kind.when is None or kind.when(token):
                        return token
        return None

    def _kinds_starting_with(self, listed: str | None, shape: str | None) -> list[tuple[_MatchAt, TokenKind]]:
        fitting = [kind for kind in self._kinds if listed in kind.starts or f"<{shape}>" in kind.starts]
        return [(kind.pattern.match, kind) for kind in fitting]


def _runs_on(token: Token, previous: Token) -> bool:
    """Whether two numbers stand side by side. Without a pause, "20 5" would be heard as 25."""
    if token.match.start() != previous.match.end() + 1 or not (previous[0].isdecimal() and token[0][0].isdecimal()):
        return False
    has_its_own_pause = token.kind.category in (Category.DATE, Category.TIME)
    return token.follows(Category.NUMBER, Category.CODE, Category.DATE, gap=" ") and not has_its_own_pause


def _spaced(edits: Iterator[Edit], text: str) -> Iterator[Edit]:
    """The edits, with a space wherever new words would touch their neighbours, so that no kind has to see to it."""
    done, last = 0, ""
    for start, end, spoken in edits:
        if spoken == text[start:end]:
            continue
        if start > done:
            last = text[max(done, start - 2) : start]
        if spoken[:1].isalnum() and last[-1:] != " " and _NEEDS_SPACE_AFTER.search(last):
            spoken = f" {spoken}"
        if _NEEDS_SPACE_BEFORE.match(text, end) and _NEEDS_SPACE_AFTER.match(spoken[-1:]):
            spoken += " "
        yield start, end, spoken
        done, last = end, spoken[-1:] or last
