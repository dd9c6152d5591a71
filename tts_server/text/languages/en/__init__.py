"""The English speller, which reads as a person would. Each module holds the kinds of token for one subject."""

import unicodedata
from collections import deque

from tts_server.text.languages.en import (
    abbreviations,
    addresses,
    algebra,
    arithmetic,
    bare_numbers,
    codes,
    dashes,
    dates,
    fractions,
    measures,
    money,
    names,
    phones,
    roman,
    symbols,
    times,
    web,
)
from tts_server.text.languages.en.reader import Reader
from tts_server.text.patterns import Match, followed_by
from tts_server.text.traced import Traced, rule

# Where two kinds fit at one place the earlier wins, so the more a kind demands, the earlier it stands.
KINDS = (
    # Shapes that leave no doubt.
    codes.password,
    *web.KINDS,
    *phones.KINDS,
    arithmetic.scientific,
    algebra.term,
    *money.KINDS,
    # Digits that a word nearby gives a meaning.
    codes.cued,
    fractions.set_phrase,
    *dates.KINDS,
    *times.KINDS,
    phones.spaced,
    names.padded,
    names.hyphenated,
    money.pence_or_cents,
    *dates.YEAR_KINDS,
    *addresses.KINDS,
    bare_numbers.version,
    bare_numbers.shape,
    *algebra.KINDS,
    *measures.KINDS,
    *fractions.KINDS,
    # Digits that only look like something.
    names.numbered_thing,
    phones.unbroken,
    *codes.KINDS,
    dates.lone_year,
    # Words and marks.
    *measures.RATE_KINDS,
    *abbreviations.KINDS,
    *roman.KINDS,
    *dashes.KINDS,
    *arithmetic.KINDS,
    *symbols.KINDS,
    # Any digits that are left.
    *bare_numbers.KINDS,
)
_READER = Reader(KINDS)
_CODES_KEPT = 16


@rule(r"(?:(?<=log)|(?<=[0-9]))[₀-₉]+", needs="[₀-₉]")
def _base(match: Match) -> str:
    """As in log₂8 and 101₂, where the digits would otherwise join."""
    return f" base {match[0]}{' of ' if followed_by(match, r'[0-9a-z]') else ''}"


@rule(r"[^\D0-9]|[₀-₉]")
def _ascii_digit(match: Match) -> str:
    return str(unicodedata.digit(match[0]))


class EnglishSpeller:
    """The speller of one text's sentences, in order. A code that it has dictated is dictated again when it recurs."""

    def __init__(self) -> None:
        self._codes: deque[str] = deque(maxlen=_CODES_KEPT)

    def __call__(self, text: Traced) -> Traced:
        return _READER.read(text if text.text.isascii() else text.apply(_base, _ascii_digit), self._codes)
