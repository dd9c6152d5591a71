"""Plain numbers, for a language that has no table here but is known to `unicode-rbnf`.

Times, dates, ordinals and numbers with an ending need a table. They stay as written, because a wrong guess is worse.
"""

from functools import cache

from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import RbnfSpecialRule, TextRulePart

from tts_server.text.languages.common.notation import Notation, ascii_digit
from tts_server.text.number_words import DOTS_ITS_ORDINALS, rbnf_engine, spell
from tts_server.text.patterns import Match, followed_by, preceded_by, words
from tts_server.text.traced import Traced, rule

_ALIASES = {"nb": "no", "tl": "fil", "iw": "he", "in": "id"}
_DECIMAL_POINT = words("ak am ar ccp chr cy ee fa fil ga he ja km lrc ms mt my ne qu sw ta th yue zu")
"""The others have a decimal comma."""
_UNSPACED = words("ja km lo my th yue")

_MAX_VALUE = 10**12 - 1
# Above these, the library drops the word for "thousand", or says two numbers alike.
_MAX_VALUES = {"ff": 9_999, "ga": 19_999, "lt": 99_999, "sl": 2_999, "zu": 9_999}
# Here its rule for decimals is not a word between two numbers.
_POINTS = {"ja": "点", "kk": "үтір", "ky": "үтүр", "ru": "запятая"}


@cache
def _locales() -> dict[str, str]:
    return {locale.lower(): locale for locale in RbnfEngine.get_supported_languages()}


def find_locale(base: str, subtags: list[str]) -> str | None:
    """The library's name for the closest language that it knows."""
    base = _ALIASES.get(base, base)
    names = (*(f"{base}_{subtag}" for subtag in subtags), base)
    return next((_locales()[name] for name in names if name in _locales()), None)


class PlainNumbers:
    """A speller of only the whole numbers and decimals that stand by themselves, with their minus signs."""

    def __init__(self, locale: str) -> None:
        base = locale.partition("_")[0]
        self._locale = locale
        self._notation = Notation("." if base in _DECIMAL_POINT else ",")
        self._space = "" if base in _UNSPACED else " "
        self._has_dotted_ordinals = base in DOTS_ITS_ORDINALS
        self._max_value = _MAX_VALUES.get(base, _MAX_VALUE)
        self._point = _POINTS.get(base) or _special_word(locale, RbnfSpecialRule.IMPROPER_FRACTION)
        self._minus = _special_word(locale, RbnfSpecialRule.NEGATIVE_NUMBER)
        glued = r"[\dA-Za-z]" if base in _UNSPACED else r"[^\W_]"
        joiner = "[-–:/'’.,٫٬^]"
        signed = rf"(?P<minus>(?<![%°)])[-−]|(?<![^ (])–)?(?P<number>{self._notation.number})"
        starts = rf"(?<!{glued})(?<![.^])(?:(?<!{glued}{joiner})|(?<=–)(?=-))"
        by_itself = rf"{starts}{signed}(?!{joiner}?{glued})"
        self._rule = rule(by_itself, needs="[0-9]")(self._say)

    def __call__(self, text: Traced) -> Traced:
        return text.apply(ascii_digit, self._rule)

    def _say(self, match: Match) -> str | None:
        is_in_a_row = preceded_by(match, "[0-9] ") or followed_by(match, " [0-9]")  # as in a phone number
        if is_in_a_row or self._is_ordinal(match):
            return None
        whole, _, decimals = self._notation.parse(match["number"])
        is_range = match["minus"] == "-" and preceded_by(match, r"[0-9]\w{1,2}")  # 3人-5人
        is_code = len(whole) > 1 and whole[0] == "0"
        if (decimals and not self._point) or (match["minus"] and not self._minus):
            return None
        if not is_code and (len(whole) > len(str(_MAX_VALUE)) or int(whole) > self._max_value):
            return None
        parts = [match["minus"] if is_range else self._minus] if match["minus"] else []
        parts += self._digits(whole) if is_code else [spell(self._locale, int(whole))]
        parts += [self._point, *self._digits(decimals)] if decimals else []
        return self._space.join(parts)

    def _is_ordinal(self, match: Match) -> bool:
        return self._has_dotted_ordinals and len(match[0]) < 4 and followed_by(match, r"\. ")

    def _digits(self, written: str) -> list[str]:
        return [spell(self._locale, int(digit)) for digit in written]


def _special_word(locale: str, kind: RbnfSpecialRule) -> str:
    """The word in the library's rule for decimals or for negative numbers, if it has one."""
    rulesets = rbnf_engine(locale).rulesets
    found = rulesets["spellout-numbering"].find_special_rule(kind, rulesets)
    texts = [part.text for part in found.parts if isinstance(part, TextRulePart)] if found else []
    return "".join(texts).strip(" \u200b")
