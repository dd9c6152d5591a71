"""The words of a language, as data.

In these tables "Stunde/Stunden" is a singular and its plural. A field that is said to be a pattern is a regular
expression without groups, which is matched in any letter case.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

NEVER = "(?!)"
NEAR = r"[^0-9]{0,25}"
"""In a cue, for the few words that may stand between it and its number."""


class Gender(Enum):
    """The grammatical gender of a noun."""

    MASCULINE = auto()
    FEMININE = auto()
    NEUTER = auto()


class Currency(NamedTuple):
    """The names of a currency and of its coin."""

    name: str
    coin: str = ""
    """Its hundredth part. Without one, an amount is read as a decimal number."""


class Cues(NamedTuple):
    """Patterns for the words before a number and after it that tell its kind. One of the two is enough."""

    before: str = NEVER
    after: str = NEVER


NO_CUES = Cues()


@dataclass(frozen=True, kw_only=True)
class Table:
    """The words and cues of a language. It needs no more, unless its numbers change with the words around them."""

    locale: str
    """The name of its rules in `unicode-rbnf`."""
    decimal_mark: str
    points: Mapping[str, str]
    """What is said for each mark that can stand before decimals. "." is also said inside 1.2.3."""
    max_decimals_as_number: int = 0
    """Up to this many decimals are read as one number, and more digit by digit."""
    space: str = " "
    """What stands between the words of a number and their neighbours."""
    pause: str = ", "
    """What stands between the groups of a phone number, and between a date and its time."""
    letter: str = r"[^\W\d_]"
    """A pattern for a character that continues a word such as "km" or "Dr"."""

    minus: str
    subtract: str = ""
    """What is said for a minus between two numbers, if that is another word."""
    plus: str
    sum_cues: Cues = NO_CUES
    """Words such as "what is", beside which 7 - 5 is to be worked out."""
    absolute: str = "|{}|"
    factorial: str = "!"
    """What follows a number for its factorial."""
    range_word: str
    change: str = ""
    """What is said for the arrow of 5 → 7, if that is not `range_word`."""
    range_cues: str = NEVER
    """A pattern for words such as "from", after which 737-800 is a range and no name."""
    between: tuple[str, str] = (NEVER, "")
    """A pattern for "between", and the "and" that replaces `range_word` after it."""
    versus: str
    """What stands between the two sides of a score or a ratio, with its spaces."""
    score_cues: str = NEVER
    """A pattern for words such as "won", after which 1-2 and 21:18 are scores."""
    score_endings: str = NEVER
    """A pattern for such words that come after the score."""
    ratio: str = ""
    """What stands inside a ratio such as 1:18, if that is not `versus`."""
    ratio_cues: Cues = NO_CUES
    """Words such as "scale", near which 1:18 is no time of day."""
    verse_cues: str = NEVER
    """A pattern for the books of the Bible, after which 3:16 is no time of day."""
    out_of: str = "{score}, {scale}"
    rating_cues: Cues = NO_CUES
    """Words such as "points", near which 3/4 is a score."""
    fraction_cues: Cues = NO_CUES
    """Words such as "of the", beside which 7/10 is a fraction."""
    fraction: str
    """With `{numerator}`, and `{denominator}` or `{parts}`."""
    parts: Mapping[int, str] = field(default_factory=dict)
    """The names of parts by denominator: "third/thirds"."""
    power: str = "^{}"
    """What follows a number for its exponent."""
    and_fraction: str
    """What stands between 2 and ½."""

    months: tuple[str, ...] = ()
    date: str
    """How a date is written in prose, with `{day}`, `{month}` and `{year}`. The year can be empty."""
    is_year_first: bool = False
    date_cues: str = NEVER
    """A pattern for the words before a date that has no year, such as 3/10."""
    expiry_cues: Cues = NO_CUES
    """Words such as "valid", near which 11/30 is a month and a year."""
    clock: str = "{hour} {minute}"
    """With `{hour}` and `{minute}`, which is empty on the hour."""
    time_cues: str = NEVER
    """A pattern for the words after which 9.30 is a time."""
    clock_cues: Cues = NO_CUES
    """More words, beside which 1:30 is a time."""
    duration_cues: str = NEVER
    """A pattern for the words after which 30s is seconds, and no plural or name."""
    time_suffixes: str = NEVER
    """A pattern for "o'clock", which is said only where the language's clock says it."""

    units: Mapping[str, str]
    """Names by symbol. A name that does not follow its number has `{}` in the number's place."""
    currencies: Mapping[str, Currency]
    scales: Mapping[str, str]
    """Million and the like, by short form. A single Latin letter counts only beside a currency."""
    price: str = "{amount} {coins}"
    """With `{amount}`, and `{cents}` (the bare number) or `{coins}` (with its name)."""
    of: str = NEVER
    """A pattern for what joins millions to their currency, with the space before it."""
    per: str
    plural_from: int | None = None
    """Set where 0 and 1,5 take the singular."""

    code_cues: str
    """A pattern for the words after which three or more digits are a code or a phone number."""
    labels: str = NEVER
    """A pattern for words such as "room", after which a number counts nothing, and five digits are a code."""
    series_labels: str = NEVER
    """A pattern for words such as "chapter", after which 07 is seven, and 3/4 is the third of four."""
    articles: str = NEVER
    """A pattern for the articles. After one and a noun, as in "the line 1", a number counts nothing."""
    repeat_cues: str = NEVER
    """A pattern for words such as "I repeat", after which a number that stands alone is a code."""
    cue_fillers: str = NEVER
    """A pattern for the words that can stand between a cue and its code, such as "is"."""

    ordinal_endings: tuple[str, ...] = ()
    """What is written after the digits of an ordinal."""
    monarchs: Mapping[Gender, str] = field(default_factory=dict)
    """The names after which a Roman numeral is read."""
    genders: Mapping[Gender, str] = field(default_factory=dict)
    """Nouns, and endings such as "-ung". The longest that fits decides; any other noun is masculine."""
    plural_endings: tuple[str, ...] = ()
    """With these added, the entries of `genders` hold too."""
    not_nouns: frozenset[str] = frozenset()
    """Common words after a number that are not what it counts."""

    symbols: Mapping[str, str]
    star: str = ""
    """The name of the ★ after a rating."""
    abbreviations: Mapping[str, str] = field(default_factory=dict)
    """A space in one may be left out, and it may start with a capital."""
    before_numbers: Mapping[str, str] = field(default_factory=dict)
    before_names: Mapping[str, str] = field(default_factory=dict)
    """Abbreviations that are certain only before a digit, or before a capital."""


def entries(listing: str) -> dict[str, str]:
    """A mapping from "km = Kilometer; h, Std. = Stunde/Stunden". A line's end is as good as a semicolon."""
    pairs = [entry.strip().rsplit(" = ", 1) for entry in listing.replace("\n", ";").split(";")]
    return {written: spoken for keys, spoken in pairs for written in keys.split(", ")}


def currencies(listing: str) -> dict[str, Currency]:
    """As `entries`, with a currency's coin after a comma: "€, EUR = euro/euros, centime/centimes"."""
    return {symbol: Currency(*names.split(", ")) for symbol, names in entries(listing).items()}
