"""The order in which a sentence's numbers, symbols and abbreviations are read."""

import re
from dataclasses import replace

from tts_server.text.languages.common import arithmetic, codes, dates, fractions, numbers, ranges, shorthand, times
from tts_server.text.languages.common.language import Language
from tts_server.text.languages.common.measures import MeasureRules
from tts_server.text.languages.common.notation import ascii_digit
from tts_server.text.patterns import Match
from tts_server.text.traced import Rule, Traced, swap

_NUMBER = re.compile("[0-9]")
_SINGLE_SPACES = swap("  +", " ", needs="  ")


class Speller:
    """The speller of one language, which applies the shared rules and its own to a sentence.

    The more a rule knows about its digits, the earlier it runs. Most rules only write out what is around the digits:
    "1 h" becomes "1 Stunde". The last one says the numbers, and so can make each agree with its noun: "eine Stunde".
    """

    def __init__(self, language: Language) -> None:
        self._language = language
        self._digit_forms = self._regional(ascii_digit, numbers.subscript, fractions.fraction_character)
        self._arithmetic = self._regional(*arithmetic.arithmetic_rules(language))
        self._abbreviations = self._regional(*shorthand.abbreviation_rules(language))
        self._dates = self._regional(
            *dates.date_rules(language), *fractions.slash_rules(language), *numbers.padding_rules(language)
        )
        self._own = self._regional(*language.own_rules(), *shorthand.monarch_rules(language))
        self._signs = self._regional(*numbers.sign_rules(language))
        self._around_digits = self._regional(
            *times.time_rules(language),
            *codes.code_rules(language),
            *ranges.range_rules(language),
            *numbers.ordinal_rules(language),
        )
        self._measures = self._regional(*MeasureRules(language).rules(), *fractions.fraction_rules(language))
        self._symbols = self._regional(*shorthand.symbol_rules(language), _SINGLE_SPACES)
        self._numbers = self._regional(*language.finishing_rules(), *numbers.number_rules(language))

    def __call__(self, text: Traced) -> Traced:
        text = text.apply(*self._digit_forms)
        if arithmetic.HINT.search(text.text):
            text = text.apply(*self._arithmetic)
        text = text.apply(*self._abbreviations)
        if not _NUMBER.search(text.text):
            return text.apply(*self._own, *self._signs, *self._symbols)
        text = text.apply(*self._dates, *self._own, *self._around_digits, *self._signs)
        return text.apply(*self._measures, *self._symbols, *self._numbers)

    def _regional(self, *rules: Rule) -> list[Rule]:
        def regional(rule: Rule) -> Rule:
            def rewrite(match: Match) -> str | None:
                spoken = rule.rewrite(match)
                return spoken and self._language.regional_spelling(spoken)

            return replace(rule, rewrite=rewrite)

        return [regional(rule) for rule in rules]
