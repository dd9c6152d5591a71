"""Italian: "un", "uno", "una" and "un'", and ordinals written with a degree sign or in Roman numerals."""

import re
from collections.abc import Iterator

from tts_server.text.languages.common.language import Clock
from tts_server.text.languages.common.notation import START
from tts_server.text.languages.common.romance import Romance
from tts_server.text.languages.common.shorthand import ROMAN, roman_value
from tts_server.text.languages.common.table import Gender
from tts_server.text.languages.it.table import TABLE
from tts_server.text.traced import Match, Rule, followed_by, preceded_by, rule, swap

_TAKES_UNO = re.compile("s[^aeiouàèéìòù]|z|gn|ps|pn|x|y")
_SINGULAR_ARTICLE = "il|al|del|dal|nel|sul|col|un|lo|suo|mio|tuo|loro|nostro|(?:al|del|dal|nel|sul)?l['’]"
_LAST_VOWELS = {"ª": "a", "^": "a", "º": "o"}


class Italian(Romance):
    def own_rules(self) -> Iterator[Rule]:
        yield swap(r"(?<= )['’‘](?=[0-9]{2,3}(?![0-9'’]))", "", needs="['’‘][0-9]")  # gli anni '80
        yield rule(rf"\b{ROMAN}(?= (?:e {ROMAN} )?sec(?:ol[oi]\b|\.))|(?<=secolo ){ROMAN}\b", needs="sec")(
            lambda match: self.gendered(roman_value(match[0]), "ordinal", Gender.MASCULINE)
        )
        yield rule(rf"{START}([0-9]{{1,3}})°(?! ?[CF]\b|[0-9])", needs="°")(self._degree_sign_for_ordinal)
        yield rule(rf"{START}([0-9]{{1,3}})a(?= [a-z]{{3}})", needs="[0-9]a")(self._a_for_ordinal)
        yield rule(r"(?<=[0-9]{2}),(?=[0-5][0-9](?![0-9]))", needs=",[0-5]")(self._comma_in_a_time)

    def finishing_rules(self) -> Iterator[Rule]:
        @rule(rf"{START}(?<![A-Za-z])1(?= [aeiou]) ", needs="1 [aeiou]")
        def elided_one(match: Match) -> str | None:
            return "un'" if self.gender(self.counted(match)) is Gender.FEMININE else None

        yield elided_one
        yield rule(rf"{START}([1-9][0-9]{{0,2}}) ?mila\b", needs="mila")(
            lambda match: self.cardinal(int(match[1]) * 1000)
        )

    def of(self, noun: str) -> str:
        return f"di {noun}"

    def quantity(self, value: int, match: Match) -> str:
        noun = self.counted(match).lower() if value % 10 == 1 else ""
        if value != 1:
            is_shortened = value < 100 and noun == "anni"
            return self.gendered(value, "cardinal", Gender.MASCULINE) if is_shortened else self.cardinal(value)
        if self.is_before_month(match):
            return "uno" if preceded_by(match, "['’]") else "primo"
        if self.gender(noun) is Gender.FEMININE or (not noun and self.follows(match, "d?all['’]")):
            return "una"
        return "un" if noun and not _TAKES_UNO.match(noun) else "uno"

    def ordinal(self, value: int, ending: str, match: Match) -> str:
        return self.gendered(value, "ordinal", Gender.MASCULINE)[:-1] + _LAST_VOWELS.get(ending, ending[-1])

    def time(self, clock: Clock, match: Match) -> str:
        hour = "una" if clock.hour == 1 else self.cardinal(clock.hour)
        return f"{hour} e {self.cardinal(clock.minute)}" if clock.minute else hour

    def fraction(self, numerator: int, denominator: int, match: Match) -> str:
        if denominator == 2 and (match["mixed"] or self.counted(match)):
            return "mezza" if self.gender(self.counted(match)) is Gender.FEMININE else "mezzo"
        return super().fraction(numerator, denominator, match)

    def _degree_sign_for_ordinal(self, match: Match) -> str | None:
        if self.follows(match, "la|alla|della|nella|dalla|sua"):
            return f"{match[1]}ª"
        is_ordinal = self.follows(match, _SINGULAR_ARTICLE) or self.counted(match) not in ("", "gradi", "circa")
        is_temperature = self.follows(match, "[-−]|i|ai|dei|sui|di|a") and not self.is_before_month(match)
        return f"{match[1]}º" if is_ordinal and not is_temperature else None

    def _a_for_ordinal(self, match: Match) -> str | None:
        return f"{match[1]}ª" if self.follows(match, "la|alla|della|nella|dalla|sua|in") else None

    def _comma_in_a_time(self, match: Match) -> str | None:
        is_time = self.follows(match, "(?:alle|dalle|ore) [0-2][0-9]") and not followed_by(match, rf".. ?{self.unit}")
        return ":" if is_time else None


VARIANTS = {"": Italian(TABLE)}
