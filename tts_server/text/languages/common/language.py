"""The interface between the shared rules and a language's own grammar."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from tts_server.text.languages.common.notation import Notation, Numeral
from tts_server.text.languages.common.table import NEVER, Cues, Currency, Gender, Table
from tts_server.text.number_words import MAX_DIGITS, spell
from tts_server.text.patterns import Match, any_of, followed_by, preceded_by
from tts_server.text.traced import Rule

_MAX_NOUN = 60


class ClockTime(NamedTuple):
    """A time of day."""

    hour: int
    minute: int


class Language:
    """The grammar that says each kind of number from a `Table`. A subclass overrides what differs.

    The shared rules find what kind a number is. They hand over the `match`, whose neighbours decide gender and case.
    """

    def __init__(self, table: Table) -> None:
        self.table = table

    def own_rules(self) -> Iterable[Rule]:
        """Rules for what only this language writes. They run after abbreviations and numeric dates are written out."""
        return ()

    def finishing_rules(self) -> Iterable[Rule]:
        """Rules that run just before the one that says all remaining numbers, so units are words by then."""
        return ()

    def regional_spelling(self, spoken: str) -> str:
        """What a rule wrote, in the spelling of this region."""
        return spoken

    def cardinal(self, value: int) -> str:
        """A number that counts nothing."""
        return self.spell(value)

    def quantity(self, value: int, match: Match) -> str:
        """A whole number in its place: a year, a day, or a count that agrees with its noun."""
        return self.cardinal(value)

    def ordinal(self, value: int, ending: str, match: Match) -> str:
        """`ending` is one of the table's `ordinal_endings`."""
        return self.spell(value, "ordinal")

    def monarch(self, value: int, gender: Gender, match: Match) -> str:
        return self.spell(value, f"ordinal-{gender.name.lower()}")

    def digits(self, written: str) -> str:
        return self.table.space.join([self.cardinal(int(digit)) for digit in written])

    def code(self, written: str, match: Match) -> str:
        """One group of a code or a phone number."""
        return self.digits(written)

    def time(self, clock: ClockTime, match: Match) -> str:
        minute = self.cardinal(clock.minute) if clock.minute else ""
        return self.table.clock.format(hour=self.cardinal(clock.hour), minute=minute).strip()

    def fraction(self, numerator: int, denominator: int, match: Match) -> str:
        """A fraction that is less than one."""
        parts = self.inflect(self.table.parts.get(denominator) or self.parts(denominator), Numeral(str(numerator)))
        return self.table.fraction.format(numerator=numerator, denominator=denominator, parts=parts)

    def parts(self, denominator: int) -> str:
        """The name of a part that is not in the table, with its plural."""
        return ""

    def is_a_choice(self, match: Match) -> bool:
        """Whether a match such as 2/3 means "two or three"."""
        return False

    def measure(self, amount: str, name: str, *, is_millions: bool) -> str:
        """An amount, still in digits, with the name of its unit or currency."""
        return name.format(amount) if "{}" in name else self.table.space.join((amount, name))

    def price(self, whole: str, cents: int, currency: Currency) -> str:
        """`whole` is digits alone, and `cents` is not zero."""
        amount = self.measure(whole, self.inflect(currency.name, Numeral(whole)), is_millions=False)
        coins = self.measure(str(cents), self.inflect(currency.coin, Numeral(str(cents))), is_millions=False)
        if not whole.strip("0"):
            return coins
        return self.table.price.format(amount=amount, cents=self.cardinal(cents) if cents > 9 else coins, coins=coins)

    # The methods below are helpers for the rules and the subclasses.

    @cached_property
    def notation(self) -> Notation:
        return Notation(self.table.decimal_mark)

    @cached_property
    def unit(self) -> str:
        """A pattern for any unit, currency or scale, as a symbol or by name."""
        table = self.table
        names = [*table.units.values(), *table.scales.values(), *(each.name for each in table.currencies.values())]
        scales = [scale for scale in table.scales if len(scale) > 1]
        forms = [form for name in names for form in name.split("/") if "{}" not in form]
        return self.whole_word({*table.units, *table.currencies, *scales, *forms})

    def whole_word(self, phrases: Iterable[str]) -> str:
        """A pattern for any of these, unless a word goes on after it."""
        phrases = list(phrases)
        letter = self.table.letter
        goes_on = rf"(?<={letter})['’]?{letter}|(?<=[0-9])[0-9]"
        return f"{any_of(phrases)}(?!{goes_on})" if phrases else NEVER

    def spell(self, value: int, style: str = "numbering") -> str:
        return spell(self.table.locale, value, style)

    def number(self, numeral: Numeral, match: Match) -> str:
        whole, mark, decimals = numeral
        if len(whole) > MAX_DIGITS or (len(whole) > 1 and whole[0] == "0"):
            spoken = self.digits(whole)
        else:
            spoken = self.cardinal(int(whole)) if mark else self.quantity(int(whole), match)
        if not mark:
            return spoken
        is_one_number = len(decimals) <= self.table.max_decimals_as_number and decimals[0] != "0"
        tail = self.cardinal(int(decimals)) if is_one_number else self.digits(decimals)
        return self.table.space.join((spoken, self.table.points.get(mark, self.table.points["."]), tail))

    def inflect(self, name: str, numeral: Numeral | None) -> str:
        """The singular or the plural of a name in the table. None stands for many."""
        singular, _, plural = name.partition("/")
        if numeral is None:
            is_singular = False
        elif self.table.plural_from:
            is_singular = len(numeral.whole) == 1 and int(numeral.whole) < self.table.plural_from
        else:
            is_singular = numeral == Numeral("1")
        return singular if is_singular else plural or singular

    def follows(self, match: Match, pattern: str) -> bool:
        """Whether the match comes right after such a word."""
        return preceded_by(match, rf"(?<!{self.table.letter})(?i:{pattern}) ?")

    def is_cued(self, match: Match, cues: Cues) -> bool:
        return self.follows(match, cues.before) or followed_by(match, f" ?(?i:{cues.after})")

    def is_scored(self, match: Match, between: str, *, own: str = "") -> bool:
        """Whether a word such as "won" comes before, and then only `between`, earlier scores, and `own`."""
        earlier = r"(?: ?[0-9]+[-–:][0-9]+(?:[,，、]| \w{1,3}))*"
        return self.follows(match, f"(?:{self.table.score_cues}){between}{earlier} ?{own}")

    def is_labelled(self, match: Match) -> bool:
        return self.follows(match, f"{self.table.labels}|{self.table.series_labels}")

    def is_a_name(self, match: Match) -> bool:
        """Whether a number names something, as in "A1", "room 1" and "the line 1", and so counts nothing."""
        if preceded_by(match, r"[A-Za-z]-?|\w [A-Z] ") or self.is_labelled(match):
            return True
        is_noun_before = match[0] == "1" and self.follows(match, rf"(?:{self.table.articles}) [^\W\d]+")
        return is_noun_before and not self.has_unit(match)

    def has_unit(self, match: Match) -> bool:
        return followed_by(match, rf" ?{self.unit}")

    def next_word(self, match: Match) -> str:
        """The word after a number, or after the range that the number opens."""
        found = self._next_word.match(match.string, match.end(), match.end() + _MAX_NOUN)
        return found[1] if found else ""

    def counted(self, match: Match) -> str:
        """The word that a number seems to count, if any."""
        word = self.next_word(match)
        is_noun = len(word) > 1 and word.lower() not in self._not_nouns
        return word if is_noun and not self.is_a_name(match) else ""

    def gender(self, noun: str) -> Gender:
        noun = noun.lower()
        keys = (noun, *(f"-{noun[start:]}" for start in range(len(noun))))
        return next((self._genders[key] for key in keys if key in self._genders), Gender.MASCULINE)

    def set_apart(self, match: Match, spoken: str) -> str:
        """With a space on each side where the match touches a word or a number."""
        text, (start, end) = match.string, match.span()
        before = self.table.space if start and self._touching.match(text, start - 1) else ""
        return before + spoken + (self.table.space if self._touching.match(text, end) else "")

    @cached_property
    def _not_nouns(self) -> frozenset[str]:
        """With the words for signs. "Times" is a noun that is counted."""
        table = self.table
        signs = (*(name for name in table.symbols.values() if name != table.symbols["×"]), table.power, table.factorial)
        return table.not_nouns | {name.split()[0].lower() for name in signs}

    @cached_property
    def _touching(self) -> re.Pattern[str]:
        return re.compile(rf"{self.table.letter}|[0-9]")

    @cached_property
    def _next_word(self) -> re.Pattern[str]:
        rest_of_range = rf" ?(?:{self.table.range_word}|{self.table.between[1] or NEVER}) ?[0-9][0-9.,]*+"
        return re.compile(rf"(?:{rest_of_range})? ?((?:[^\W\d_]|{self.table.letter})+)")

    @cached_property
    def _genders(self) -> dict[str, Gender]:
        return {
            entry.lower() + ending: gender
            for ending in (*self.table.plural_endings, "")
            for gender, listing in self.table.genders.items()
            for entry in listing.split()
        }


class Romance(Language):
    """The grammar that French, Spanish and Italian share: two genders, and "of" after millions."""

    def of(self, noun: str) -> str:
        return f"de {noun}"

    def measure(self, amount: str, name: str, *, is_millions: bool) -> str:
        return f"{amount} {self.of(name) if is_millions and name != self.table.units['%'] else name}"

    def gendered(self, value: int, kind: str, gender: Gender) -> str:
        """`kind` is "cardinal" or "ordinal"."""
        return self.spell(value, f"{kind}-{gender.name.lower()}")

    def is_before_month(self, match: Match) -> bool:
        return followed_by(
            match, rf"(?: (?:{self.table.range_word}|au|al) [0-9]+)? (?:de )?(?i:{any_of(self.table.months)})\b"
        )
