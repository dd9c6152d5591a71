"""Hindi: years in hundreds, the quarters and halves of the clock, and ordinals that inflect."""

from collections.abc import Iterator

from tts_server.text.languages.common.language import Clock, Language
from tts_server.text.languages.common.notation import START
from tts_server.text.languages.hi.table import TABLE
from tts_server.text.traced import Match, Rule, any_of, followed_by, rule, swap

_YEAR_CUES = rf"(?:सन्?|वर्ष|साल|फरवरी|सितम्बर|नवम्बर|दिसम्बर|अक्तूबर|{any_of(TABLE.months)}),?"
_AFTER_A_YEAR = rf"(?: से [0-9]+)?(?: (?:में|से|तक|के|की|का|को|और|ई|ईस्वी)(?!{TABLE.letter})(?! (?:अधिक|ज़?्यादा|कम))|[,)])"
_IRREGULAR_STEMS = {1: "पहल", 2: "दूसर", 3: "तीसर", 4: "चौथ", 6: "छठ"}
_FRACTIONS = {(1, 2): "आधा", (1, 3): "एक तिहाई", (2, 3): "दो तिहाई", (1, 4): "एक चौथाई", (3, 4): "तीन चौथाई"}


class Hindi(Language):
    def own_rules(self) -> Iterator[Rule]:
        yield swap(r"(?<=[0-9])/-(?![0-9])", "", needs="/-")  # ₹500/-
        yield swap(r"(?<=[0-9] )ई\.", "ईस्वी", needs=r"ई\.")
        yield rule(rf"{START}(?<!/)([1-9][0-9]?) 1/2(?![0-9/])", needs="1/2")(
            lambda match: self._and_a_half(int(match[1]))
        )

    def quantity(self, value: int, match: Match) -> str:
        if not (1100 <= value < 2000 and match[0].isdecimal()) or self.has_unit(match):
            return self.cardinal(value)
        if not (self.follows(match, _YEAR_CUES) or followed_by(match, _AFTER_A_YEAR) or not self.next_word(match)):
            return self.cardinal(value)
        century, year = divmod(value, 100)
        return f"{self.cardinal(century)} सौ {self.cardinal(year) if year else ''}".rstrip()

    def ordinal(self, value: int, ending: str, match: Match) -> str:
        vowel = ending[1]
        if value in _IRREGULAR_STEMS:
            return _IRREGULAR_STEMS[value] + vowel
        return f"{self.cardinal(value)}व{vowel}{'ँ' if vowel == 'ा' else 'ं'}"

    def time(self, clock: Clock, match: Match) -> str:
        hour, minute = clock
        if minute == 0:
            return f"{self.cardinal(hour)} बजे"
        if 1 <= hour <= 12 and minute == 30:
            return f"{self._and_a_half(hour)} बजे"
        return f"{self.cardinal(hour)} बजकर {self.cardinal(minute)} मिनट" + (" पर" if self._means_at(match) else "")

    def fraction(self, numerator: int, denominator: int, match: Match) -> str:
        return _FRACTIONS.get((numerator, denominator)) or super().fraction(numerator, denominator, match)

    def _means_at(self, match: Match) -> bool:
        """ "बजे" says "at" by itself, and "मिनट" does not."""
        return bool(match["suffix"]) and not followed_by(match, r" (?:से|तक|के|की|का|पर|है|हैं)|[।.,]|\Z")

    def _and_a_half(self, value: int) -> str:
        return {1: "डेढ़", 2: "ढाई"}.get(value) or f"साढ़े {self.cardinal(value)}"


VARIANTS = {"": Hindi(TABLE)}
