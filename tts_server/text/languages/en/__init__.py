"""English as a person would read it out. Each module holds the rules for one kind of text."""

import re

from tts_server.text.languages.en import (
    abbreviations,
    arithmetic,
    codes,
    dates,
    money,
    numerals,
    roman,
    symbols,
    times,
    units,
    web,
)
from tts_server.text.traced import Rule, Traced

_DIGIT = re.compile(f"[0-9{arithmetic.VULGAR_FRACTIONS}]")

# The order matters: the more a rule's pattern says about its digits, the earlier it gets to read them.
# A step is skipped unless its hint is found, which keeps plain prose quick.
_STEPS: tuple[tuple[re.Pattern[str], tuple[Rule, ...]], ...] = (
    (re.compile("[^ -~]"), (numerals.ascii_digit,)),
    (web.HINT, web.RULES),
    (symbols.EARLY_HINT, (*symbols.EARLY_RULES, symbols.number_sign)),
    (dates.NAME_HINT, dates.NAME_RULES),
    (abbreviations.HINT, abbreviations.RULES),
    (roman.HINT, roman.RULES),
    (_DIGIT, (*codes.PHONE_RULES, numerals.spaced_thousands, *arithmetic.SIGN_RULES)),
    (money.HINT, money.RULES),
    (_DIGIT, (*dates.DATE_RULES, codes.ip_address, *times.RULES, *dates.YEAR_RULES, *codes.RULES)),
    (_DIGIT, (*arithmetic.RULES, *units.RULES)),
    (re.compile("/|per "), units.PER_RULES),
    (re.compile(r"[\^⁻⁰¹²³⁴-⁹]"), (arithmetic.power,)),
    (_DIGIT, (numerals.ordinal_number, dates.lone_year, *numerals.RULES)),
    (symbols.HINT, symbols.RULES),
)


def spell_out(text: Traced) -> Traced:
    for hint, rules in _STEPS:
        if hint.search(text.text):
            text = text.apply(*rules)
    return text
