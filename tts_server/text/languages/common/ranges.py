"""A dash or a colon between two numbers: a range, a score or a subtraction. The numbers stay in digits."""

import re
from collections.abc import Iterator

from tts_server.text.languages.common.language import Language
from tts_server.text.languages.common.notation import CURRENCY_SIGN, only_digits
from tts_server.text.traced import Match, Rule, followed_by, preceded_by, rule

DASH = "[-–~～〜－]"
_DIGITS = r"[0-9]++(?:(?:[.,'’]| (?=[0-9]{3}(?![0-9])))[0-9]++)*+"
_POINTS_SCORED = re.compile("[0-9]{1,3}")
_MAX_LOW_END = 40


def say_range(language: Language, match: Match) -> str:
    """For the dash between the two ends."""
    table = language.table
    between, and_word = table.between
    is_between = preceded_by(match, rf"\b(?i:{between}) (?:\w+ )?\S*[0-9]\S*")
    return f"{table.space}{and_word if is_between else table.range_word}{table.space}"


def range_rules(language: Language) -> Iterator[Rule]:
    table = language.table
    unit = rf" ?(?:{language.unit}|(?i:{table.time_suffixes})\b)"
    counter = r"[^\W\dA-Za-zÀ-ÿ]{1,2}"  # 3月-5月
    low_end = re.compile(
        rf"(?<![0-9A-Za-z])(?<![0-9][.,])(?<![A-Za-z]-)(?P<low>{_DIGITS})(?P<ending>\.|{unit}|{counter})?\Z"
    )

    @rule(rf"(?P<before> ?){DASH}(?P<after> ?)(?={CURRENCY_SIGN}?[-−]?(?P<high>{_DIGITS}))", needs=DASH)
    def dash(match: Match) -> str | None:
        start = low_end.search(match.string, max(0, match.start() - _MAX_LOW_END), match.start())
        is_minus_sign = match["before"] and not match["after"]
        if start is None or is_minus_sign:
            return None
        if followed_by(match, r"[-+−×*0-9., ]+="):
            return f"{table.space}{table.minus}{table.space}"
        if preceded_by(match, rf"[0-9] ?{DASH} ?[0-9]+") or followed_by(match, rf"[0-9]+ ?{DASH} ?[0-9]"):
            return table.pause  # 4-4-2
        if start["ending"] or followed_by(match, rf"[-−]?[0-9.,]+{unit}") or match[0].strip() not in "-–":
            return say_range(language, match)
        return between_bare_numbers(match, start["low"], match["high"])

    def between_bare_numbers(match: Match, low: str, high: str) -> str | None:
        is_rising = _size(low) < _size(high)
        could_be_score = _POINTS_SCORED.fullmatch(low) and _POINTS_SCORED.fullmatch(high)
        if could_be_score and (not is_rising or language.follows(match, rf"(?:{table.score_cues})\D*[0-9]+")):
            return table.versus
        is_punctuation = match["before"] and not is_rising  # "im Jahr 2020 – 300 Leute kamen"
        return None if is_punctuation else say_range(language, match)

    @rule(r"(?<=[0-9])(?:[:：]| : )(?=[0-9])", needs="[:：]")
    def ratio(match: Match) -> str:
        return table.pause if preceded_by(match, ":[0-9]+") or followed_by(match, "[0-9]+:[0-9]") else table.versus

    yield from (dash, ratio)


def _size(number: str) -> tuple[int, str]:
    digits = only_digits(number)
    return len(digits), digits
