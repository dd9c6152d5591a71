"""Building blocks for the text layer's regular expressions: character ranges, word lists and look-around."""

import re
from collections.abc import Iterable
from functools import cache

Match = re.Match[str]

# Character ranges, to be put between the brackets of a pattern.
HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
KANA = "\u3040-\u30ff"
HANGUL = "\uac00-\ud7a3"
DEVANAGARI = "\u0900-\u097f"
UNSPACED = f"{HAN}{KANA}\u3001-\u303f\uff01-\uff20"
"""Writing that puts no space between words or sentences."""
EMOJI = "\u2300-\u23ff\u25a0-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff\ufe0f\u200d"
CLOSERS = "\"'”’“»«›)）」』】》"
PUNCTUATION = f"{CLOSERS}(„‘‹.,;:!?¿¡…—–।॥؟۔،\\-"
FIRST_TAG = 0xE000
TAG = "\ue000-\uf8ff"
"""Until a segment is made, each emotion tag is one private-use character, which no rule or cut can split."""

_CONTEXT = 40
"""How many characters `preceded_by` and `followed_by` can see."""


def words(listing: str) -> frozenset[str]:
    return frozenset(listing.split())


def any_of(phrases: Iterable[str]) -> str:
    """A pattern for the longest of `phrases` that fits."""
    return "(?:" + "|".join(map(re.escape, sorted(phrases, key=lambda phrase: (-len(phrase), phrase)))) + ")"


def preceded_by(match: Match, pattern: str, *, within: int = _CONTEXT) -> bool:
    """The pattern is tried at each of the `within` places before the match, so a small number is quicker."""
    start = match.start()
    return _at_end(pattern).search(match.string, start - within, start) is not None


def followed_by(match: Match, pattern: str) -> bool:
    return compiled(pattern).match(match.string, match.end(), match.end() + _CONTEXT) is not None


compiled = cache(re.compile)
"""The cache in `re` is too small for the patterns of eight languages."""


@cache
def _at_end(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern})\Z")
