"""English as a person would read it out. Each module holds the kinds of token for one subject."""

import unicodedata

from tts_server.text.languages.en import (
    abbreviations,
    arithmetic,
    codes,
    dashes,
    dates,
    fractions,
    labels,
    measures,
    money,
    numerals,
    phones,
    primes,
    rates,
    roman,
    states,
    streets,
    symbols,
    times,
    web,
    years,
)
from tts_server.text.languages.en.reader import Reader
from tts_server.text.traced import Match, Traced, rule

# Where two kinds fit at one place the earlier wins, so the more a kind demands, the earlier it stands.
KINDS = (
    # Shapes that leave no doubt.
    codes.password,
    *web.KINDS,
    *phones.KINDS,
    *money.KINDS,
    # Digits that a word nearby gives a meaning.
    codes.cued,
    fractions.set_phrase,
    *dates.KINDS,
    *times.KINDS,
    money.pence_or_cents,
    *years.KINDS,
    *streets.KINDS,
    *states.KINDS,
    labels.version,
    arithmetic.scientific,
    *primes.KINDS,
    *measures.KINDS,
    *fractions.KINDS,
    # Digits that only look like something.
    labels.numbered_thing,
    phones.unbroken,
    *codes.KINDS,
    years.lone_year,
    # Words and marks.
    *rates.KINDS,
    *abbreviations.KINDS,
    *roman.KINDS,
    *dashes.KINDS,
    *arithmetic.KINDS,
    *symbols.KINDS,
    # Any digits that are left.
    *numerals.KINDS,
)
_READER = Reader(KINDS)


@rule(r"[^\D0-9]|[₀-₉]")
def _ascii_digit(match: Match) -> str:
    return str(unicodedata.digit(match[0]))


def spell_out(text: Traced) -> Traced:
    return _READER.read(text if text.text.isascii() else text.apply(_ascii_digit))
