"""The parts of an English rule: a kind of token, the token with its context, and the words to say for it."""

import re
from collections import deque
from collections.abc import Callable, Container, Iterable
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from tts_server.text.patterns import Match, compiled, followed_by, preceded_by
from tts_server.text.traced import Edit

Reading = str | list[Edit]
"""Words for the whole token, or for each part of it. Parts keep each word's place in the caller's text narrow."""

DIGITS = ("<digits>",)
"""As `starts`: any run of digits."""
COMPOUNDS = ("<compound>",)
"""As `starts`: any word with more glued on, as in `example.org` or `AB12`."""

DOT = r"(?:\.(?!\.)|(?![\w'’-]))"
"""In a pattern: the end of an abbreviation, with its full stop if it has one."""

_WORD = re.compile(r"[^\W_]+")
_NEXT_WORD = re.compile(r"[ -]([^\W\d_]{1,30})")
_LAST_WORD_BACKWARDS = re.compile(r"(?:[ -]| ?[.:]|[(#] )([^\W_]+)")
_NEARBY = 60


class Category(Enum):
    """The sort of thing that a token turned out to be, which the tokens after it can ask about."""

    NUMBER = auto()
    QUANTITY = auto()
    """A number with its unit or currency."""
    TERM = auto()
    """A number with the variable that it multiplies."""
    DATE = auto()
    WEEKDAY = auto()
    TIME = auto()
    NUMERAL = auto()
    """A Roman numeral."""
    CODE = auto()
    PLACE = auto()
    OTHER = auto()
    """Later tokens look past it."""


class Sentence:
    """The text that is being read, as it was written, and the last token with a category found in it."""

    def __init__(self, text: str, codes: deque[str]) -> None:
        self.text = text
        self.codes = codes
        """The latest codes that were dictated, here or in earlier sentences, without their spaces and marks."""
        self.previous: Token | None = None

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(_WORD.findall(self.text.lower()))


class Token:
    """A match of one kind's pattern. Words from its context come in lower case."""

    __slots__ = ("kind", "match", "sentence")

    def __init__(self, kind: "TokenKind", match: Match, sentence: Sentence) -> None:
        self.kind = kind
        self.match = match
        self.sentence = sentence

    def __getitem__(self, group: int | str) -> str:
        """What a group of the pattern matched, or the empty string."""
        return self.match[group] or ""

    @property
    def last_word(self) -> str:
        """The word just before, unless a comma or a symbol comes between."""
        start = self.match.start()
        found = _LAST_WORD_BACKWARDS.match(self.match.string[max(0, start - _NEARBY) : start][::-1])
        return found[1][::-1].lower() if found else ""

    @property
    def next_word(self) -> str:
        """The word just after, unless punctuation comes between."""
        found = _NEXT_WORD.match(self.match.string, self.match.end())
        return found[1].lower() if found else ""

    def words_before(self, count: int) -> list[str]:
        start = self.match.start()
        return _WORD.findall(self.match.string[max(0, start - _NEARBY) : start].lower())[-count:]

    def word_before(self, *, ignoring: Container[str] = ()) -> str:
        """The nearest word before that is not ignored, whatever punctuation comes between."""
        return next((word for word in reversed(self.words_before(4)) if word not in ignoring), "")

    def mentions(self, cues: AbstractSet[str]) -> bool:
        """Whether one of these words is anywhere in the sentence."""
        return not self.sentence.words.isdisjoint(cues)

    def preceded_by(self, pattern: str) -> bool:
        return preceded_by(self.match, pattern)

    def followed_by(self, pattern: str) -> bool:
        return followed_by(self.match, pattern)

    def follows(self, *categories: Category, gap: str = " ?") -> bool:
        """Whether the token before this one is of such a category, with only the pattern `gap` in between."""
        previous = self.sentence.previous
        if previous is None or previous.kind.category not in categories:
            return False
        return compiled(gap).fullmatch(self.match.string, previous.match.end(), self.match.start()) is not None

    def parts(self, **spoken: str) -> list[Edit]:
        """Words for the pattern's named groups. The rest of the token stays, and so does a group that is absent."""
        return sorted(
            (*self.match.span(group), words) for group, words in spoken.items() if self.match[group] is not None
        )

    def each(self, piece: str, say: Callable[[str], str], group: int | str = 0) -> list[Edit]:
        """Words for each match of the pattern `piece` within the token, or within one group."""
        pieces = compiled(piece).finditer(self.match.string, *self.match.span(group))
        return [(*found.span(), say(found[0])) for found in pieces]


Say = Callable[[Token], Reading]


@dataclass(frozen=True, slots=True)
class TokenKind:
    """One kind of token, such as a time of day: how to tell it, and how to say it."""

    starts: frozenset[str]
    """The words and marks that it can start with. It is tried nowhere else."""
    pattern: re.Pattern[str]
    """Its shape."""
    when: Callable[[Token], bool] | None
    """Whether the context agrees, for a shape that other kinds have too."""
    say: Say
    category: Category


def kind(
    pattern: str,
    *,
    starts: Iterable[str] = DIGITS,
    when: Callable[[Token], bool] | None = None,
    category: Category = Category.OTHER,
) -> Callable[[Say], TokenKind]:
    """A decorator that makes a `TokenKind` of the function that says it."""
    return lambda say: TokenKind(frozenset(starts), re.compile(pattern), when, say, category)


def fixed(
    pattern: str, spoken: str, *, starts: Iterable[str], when: Callable[[Token], bool] | None = None
) -> TokenKind:
    """A kind that is always said the same way."""
    return kind(pattern, starts=starts, when=when)(lambda _: spoken)


def digits_before(marks: str) -> tuple[str, ...]:
    """As `starts`: a run of digits with one of these marks right after it, where "a" stands for any letter."""
    return tuple(f"<digits>{mark}" for mark in marks)


def any_case(words: Iterable[str]) -> list[str]:
    return [form for word in words for form in {word, word.lower(), word.title(), word.upper()}]


def table(listing: str) -> dict[str, str]:
    """From entries such as "Dr Doctor, etc et cetera"."""
    return dict(entry.strip().split(" ", 1) for entry in listing.split(","))
