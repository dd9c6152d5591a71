"""Spanish: "uno", "un" and "una", the feminine hundreds, and the marks and money of each region."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tts_server.text.languages.common.language import Clock
from tts_server.text.languages.common.notation import START
from tts_server.text.languages.common.romance import Romance
from tts_server.text.languages.common.shorthand import ROMAN, roman_value
from tts_server.text.languages.common.table import Gender
from tts_server.text.languages.es.table import TABLE
from tts_server.text.traced import Match, Rule, any_of, followed_by, rule, swap

_THOUSANDS_OF = re.compile(r" mil (\w+)")
_CENTURY = rf"(?:(?<=[Ss]iglo )|(?<=[Ss]iglos )|(?<=[IVX] y )|(?<=[IVX] al )){ROMAN}\b"
_PHONE_NUMBER = r"(?<![0-9.,])(?<![0-9] )[6-9][0-9]{2}(?: [0-9]{3}){2}(?<!000)(?![ .,]?[0-9])"
_YEAR_CUES = f"en|desde|hasta|{any_of(TABLE.months)} del?"
_HALF_OF_DAY = r" ?([apAP])\.? ?[mM]\b"


class Spanish(Romance):
    def own_rules(self) -> Iterator[Rule]:
        yield rule(_CENTURY, needs="[Ss]iglo")(lambda match: self.cardinal(roman_value(match[0])))
        yield rule(rf"{START}([1-9]|10)\.?°(?= [^\W\d])", needs="°")(self._degree_sign_for_ordinal)
        yield rule(r"(?<=[0-9])º", needs="º")(self._ordinal_sign_for_degree)
        yield rule(rf"(?<=[0-9]){_HALF_OF_DAY}(?:\.(?=.))?", needs=_HALF_OF_DAY)(lambda match: f" {match[1].upper()}M")
        yield rule(_PHONE_NUMBER, needs="[0-9] [0-9]")(self._phone_number)
        # Not in the table, because "ha" is a verb too: "2020 ha sido duro".
        yield swap(r"(?<=[0-9]{2}) ha(?=[.,;)]| de |\Z)", " hectáreas", needs=" ha")

    def quantity(self, value: int, match: Match) -> str:
        if value in (1, 21) and self.follows(match, "a la|las|es la"):
            return self.gendered(value, "cardinal", Gender.FEMININE)
        if value == 1 and self.is_before_month(match) and self.table.decimal_mark == ".":
            return "primero"
        noun = self.counted(match).lower()
        if noun == "mil":
            thousands_of = _THOUSANDS_OF.match(match.string, match.end())
            is_feminine = thousands_of and thousands_of[1].endswith("s") and value >= 200
            gender = self.gender(thousands_of[1]) if thousands_of and is_feminine else Gender.MASCULINE
            return self.gendered(value, "cardinal", gender)
        is_year = 1000 < value < 2100 and value % 100 and match[0].isdecimal() and self.follows(match, _YEAR_CUES)
        if not noun or (value > 1 and not noun.endswith("s")) or (is_year and not self.has_unit(match)):
            return self.cardinal(value)
        gender = self.gender(noun)
        spoken = self.gendered(value, "cardinal", gender)
        if gender is Gender.FEMININE:
            # The library leaves the thousands masculine, where only the millions should be: "doscientas mil personas".
            return re.sub(r"ientos(?!.*ll[oó]n)", "ientas", spoken)
        return spoken

    def ordinal(self, value: int, ending: str, match: Match) -> str:
        if ending.endswith(("ª", "a", "as")):
            return self.spell(value, "ordinal-feminine-plural" if ending.endswith("s") else "ordinal-feminine")
        if ending.endswith("s"):
            return self.spell(value, "ordinal-masculine-plural")
        is_before_noun = ending.endswith(("er", "ᵉʳ")) or (len(noun := self.counted(match)) > 1 and noun.islower())
        is_shortened = is_before_noun and value % 10 in (1, 3) and not followed_by(match, " (?:derech|izquierd)")
        return self.spell(value, "ordinal-masculine-adjective" if is_shortened else "ordinal-masculine")

    def monarch(self, value: int, gender: Gender, match: Match) -> str:
        return self.gendered(value, "ordinal", gender) if value <= 10 else self.cardinal(value)

    def time(self, clock: Clock, match: Match) -> str:
        hour = self.gendered(clock.hour, "cardinal", Gender.FEMININE)
        if clock.minute:
            return f"{hour} y {self.cardinal(clock.minute)}"
        return f"{hour} horas" if clock.hour != 1 and (match["suffix"] or not 0 < clock.hour <= 12) else hour

    def fraction(self, numerator: int, denominator: int, match: Match) -> str:
        if denominator == 2 and (noun := self.counted(match)):
            return "media" if self.gender(noun) is Gender.FEMININE else "medio"
        return super().fraction(numerator, denominator, match)

    def _phone_number(self, match: Match) -> str | None:
        """Spain writes them in threes, like millions. With hyphens they are read as a code."""
        return None if self.counted(match).endswith("s") or self.has_unit(match) else match[0].replace(" ", "-")

    def _degree_sign_for_ordinal(self, match: Match) -> str | None:
        is_ordinal = self.follows(match, "el|del|al|su") and not followed_by(match, r" [CF]\b")
        return f"{match[1]}º" if is_ordinal else None

    def _ordinal_sign_for_degree(self, match: Match) -> str | None:
        is_temperature = followed_by(match, r" C\b") and not self.follows(match, "[1-9]")
        cues = r"(?:los|unos|hace|hará|hasta|temperatura\D*) [0-9,]+|-[0-9]+|[0-9]+[.,][0-9]"
        return "°" if is_temperature or self.follows(match, cues) else None


def _american(decimal_mark: str, *, has_pesos: bool) -> Spanish:
    dollar_sign = TABLE.currencies["MXN" if has_pesos else "USD"]
    return Spanish(replace(TABLE, decimal_mark=decimal_mark, currencies={**TABLE.currencies, "$": dollar_sign}))


VARIANTS = {
    "": Spanish(TABLE),
    **dict.fromkeys(("mx", "do", "cu"), _american(".", has_pesos=True)),
    **dict.fromkeys(("ar", "cl", "co", "uy"), _american(",", has_pesos=True)),
    **dict.fromkeys(("419", "us", "pr", "pe", "gt", "hn", "ni", "pa", "sv"), _american(".", has_pesos=False)),
}
