"""Text that remembers where each of its characters came from, and the rules that rewrite it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from tts_server.text.patterns import PUNCTUATION, Match

Rewrite = Callable[[Match], str | None]
CharRange = tuple[int, int]
Edit = tuple[int, int, str]
"""Where a stretch of text starts and ends, and what to write in its place."""
_SAYS_SOMETHING = re.compile(rf"[^\s|{PUNCTUATION}]")


@dataclass(frozen=True)
class Rule:
    """A pattern, and what to write in place of its matches."""

    pattern: re.Pattern[str]
    rewrite: Rewrite
    """Gives the new text for a match, or None to leave it."""
    needs: re.Pattern[str]
    """The rule is skipped for a text without a match of this. A pattern that starts with plain characters is many
    times quicker to search for than one that starts with a look-behind."""

    def edits(self, text: str) -> Iterator[Edit]:
        for match in self.pattern.finditer(text):
            new = self.rewrite(match)
            if new is not None and new != match[0]:
                yield match.start(), match.end(), new


def rule(pattern: str, *, needs: str | None = None) -> Callable[[Rewrite], Rule]:
    """A decorator that makes a `Rule` of a rewrite function."""
    return lambda rewrite: Rule(re.compile(pattern), rewrite, re.compile(needs or pattern))


def swap(pattern: str, template: str, *, needs: str | None = None) -> Rule:
    """A rule that replaces each match by `template`, which may refer to the match's groups."""
    return rule(pattern, needs=needs)(lambda match: match.expand(template) if "\\" in template else template)


@dataclass(slots=True)
class Traced:
    """Text whose characters can be traced back to the caller's text, however it has been rewritten."""

    text: str
    origins: list[int]
    """For each character, an offset into the caller's text. They never decrease."""
    rewritten: tuple[CharRange, ...] = ()
    """The stretches of the caller's text for which a rule has written other words."""

    @classmethod
    def at(cls, offset: int, text: str) -> "Traced":
        """The caller's own text, which starts at `offset`."""
        return cls(text, list(range(offset, offset + len(text))))

    def __getitem__(self, span: slice) -> "Traced":
        origins = self.origins[span]
        if not self.rewritten:
            return Traced(self.text[span], origins)
        kept = [(low, high) for low, high in self.rewritten if origins and low <= origins[-1] and origins[0] < high]
        return Traced(self.text[span], origins, tuple(kept))

    def __add__(self, other: "Traced") -> "Traced":
        return Traced(self.text + other.text, self.origins + other.origins, self.rewritten + other.rewritten)

    def apply(self, *rules: Rule) -> "Traced":
        traced = self
        for each in rules:
            if each.needs.search(traced.text):
                traced = traced.edited(each.edits(traced.text))
        return traced

    def edited(self, edits: Iterable[Edit]) -> "Traced":
        """A copy with each stretch replaced by its new text. The edits come in order and do not overlap."""
        parts: list[str] = []
        origins: list[int] = []
        rewritten: list[CharRange] = []
        done = 0
        for start, end, new in edits:
            parts += self.text[done:start], new
            origins += self.origins[done:start]
            if new:
                origins += _spread(self.origins[start : end if start < end else start + 1], len(new))
                if start < end and new != " " and _SAYS_SOMETHING.search(new):
                    rewritten.append((self.origins[start], self.origins[end - 1] + 1))
            done = end
        if not parts:
            return self
        return Traced("".join(parts) + self.text[done:], origins + self.origins[done:], (*self.rewritten, *rewritten))


def _spread(origins: list[int], length: int) -> list[int]:
    """`length` origins, taken evenly from these."""
    count = len(origins)
    return origins * length if count == 1 else [origins[step // length] for step in range(0, count * length, count)]
