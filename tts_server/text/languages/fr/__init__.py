"""French: "un" and "une", "premier", times such as 20 h 15, and phone numbers in pairs."""

from collections.abc import Iterator
from dataclasses import replace

from tts_server.text.languages.common.language import Clock
from tts_server.text.languages.common.notation import END, START
from tts_server.text.languages.common.ranges import say_range
from tts_server.text.languages.common.romance import Romance
from tts_server.text.languages.common.shorthand import ROMAN, roman_value
from tts_server.text.languages.common.table import Gender
from tts_server.text.languages.fr.table import TABLE
from tts_server.text.traced import Match, Rule, followed_by, preceded_by, rule, swap

_TIME = rf"(?<!\w){START}([0-9]{{1,2}}) ?[hH] ?([0-5][0-9]){END}( ?(?:min|mn)\b)?"


class French(Romance):
    def own_rules(self) -> Iterator[Rule]:
        yield swap(r"(?<=[0-9r] )sept\.(?= [0-9]{4})", "septembre", needs=r"sept\.")
        yield swap(rf"{START}([0-9]+) ?€([0-9]{{2}})(?![0-9])", r"\1,\2 €", needs="€[0-9]")  # 3€20
        yield swap(r"(?<=\b1) (?=(?:er|ère)\b)", "", needs="1 [eè]r")  # 1 er
        yield rule(r"(?<=[0-9h]) ?[-–] ?(?=[0-9]{1,2} ?h(?![a-z]))", needs="[-–]")(self._between_times)
        yield rule(_TIME, needs="[0-9] ?[hH]")(self._time)
        yield rule(rf"\b({ROMAN})(e|ème|ᵉ|er|re|ère)\b", needs="[IVX][eèᵉr]")(self._roman_ordinal)
        yield rule(r"(?<=[0-9])/(?=(?:5|10|20|100)(?![0-9/]))", needs="/")(self._out_of)
        yield swap(r"(?<![0-9.,])0(?=[0-9] ?h\b)", "", needs="0[0-9] ?h")  # 08h

    def finishing_rules(self) -> Iterator[Rule]:
        yield swap(r"(?<=\bune demi) (?=\w)", "-", needs="une demi ")

    def of(self, noun: str) -> str:
        return f"d'{noun}" if noun[0] in "aeéiouh" else f"de {noun}"

    def quantity(self, value: int, match: Match) -> str:
        if value == 1 and self.is_before_month(match):
            return "premier"
        is_year = 1000 < value < 2100 and match[0].isdecimal() and not self.next_word(match).endswith("s")
        if value % 10 != 1 or is_year:
            return self.cardinal(value)
        return self.gendered(value, "cardinal", self.gender(self.counted(match)))

    def ordinal(self, value: int, ending: str, match: Match) -> str:
        plural = "s" if ending.endswith("s") else ""
        if value == 2 and ending.startswith("nd"):
            return "seco" + ending
        gender = Gender.FEMININE if ending.rstrip("s").endswith(("re", "ʳᵉ")) else Gender.MASCULINE
        spoken = self.gendered(value, "ordinal", gender)
        # The library has an "et" in 81e and 101e too.
        return (spoken if 1 < value % 100 < 80 else spoken.replace("-et-unième", "-unième")) + plural

    def monarch(self, value: int, gender: Gender, match: Match) -> str:
        return self.gendered(1, "ordinal", gender) if value == 1 else self.cardinal(value)

    def code(self, written: str, match: Match) -> str:
        if len(written) == 10 and written[0] == "0":
            return ", ".join([self.code(written[start : start + 2], match) for start in range(0, 10, 2)])
        return self.cardinal(int(written)) if len(written) == 2 and written[0] != "0" else self.digits(written)

    def time(self, clock: Clock, match: Match) -> str:
        hour, minute = (self.gendered(part, "cardinal", Gender.FEMININE) for part in clock)
        hours = f"{hour} {'heures' if clock.hour > 1 else 'heure'}"
        return f"{hours} {minute}" if clock.minute else hours

    def fraction(self, numerator: int, denominator: int, match: Match) -> str:
        if denominator > 2:
            return super().fraction(numerator, denominator, match)
        return "demi" if match["mixed"] else f"{self.gendered(1, 'cardinal', self.gender(self.counted(match)))} demi"

    def _between_times(self, match: Match) -> str | None:
        return say_range(self, match) if preceded_by(match, r"(?<![0-9])[0-9]{1,2}(?: ?h(?: ?[0-9]{2})?)?") else None

    def _time(self, match: Match) -> str:
        return self.time(Clock(int(match[1]), int(match[2])), match) + (" minutes" if match[3] else "")

    def _roman_ordinal(self, match: Match) -> str | None:
        is_a_word = match[0] in ("Ve", "Xe", "Ie", "Ire", "Ver") and not followed_by(match, " (?i:siècle|rép|arr)")
        return None if is_a_word else self.ordinal(roman_value(match[1]), match[2], match)

    def _out_of(self, match: Match) -> str | None:
        """A mark, as in 15/20."""
        is_mark = followed_by(match, "20|100") or preceded_by(match, r"\b(?:not[ée]\w*|moyenne)\D*[0-9,]+|[0-9],[0-9]")
        return " sur " if is_mark and not preceded_by(match, "/[0-9]+|[0-9]{4}") else None


VARIANTS = {
    "": French(TABLE),
    "be": French(replace(TABLE, locale="fr_BE")),
    "ch": French(replace(TABLE, locale="fr_CH")),
}
