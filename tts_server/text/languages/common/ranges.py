"""The rules for a dash, a tilde or a colon between numbers: a range, a score, a ratio, or the parts of a name.

The numbers stay in digits. Where the sign may mean several of these, it is only a pause.
"""

import re
from collections.abc import Iterator

from tts_server.text.languages.common.language import Language
from tts_server.text.languages.common.notation import CURRENCY_SIGN, FRACTION_SLASH, START, YEAR, is_rising
from tts_server.text.patterns import Match, followed_by, preceded_by
from tts_server.text.traced import Rule, rule

DASH = "[-–~～〜－]"
_DIGITS = r"[0-9]++(?:(?:[.,'’]| (?=[0-9]{3}(?![0-9])))[0-9]++)*+"
_MAX_LOW_END = 40
_END_OF_A_DATE = r"[0-9][^\s0-9,，]{0,3}(?: ?[(（]\w{1,3}[)）])?"
_A_COUNT = "[0-9]+(?: [A-ZÄÖÜ]| [a-zà-ÿ]{4,}s\\b|[个個名人개명]|之[间間])"
_A_PLACE = "[0-9]+(?:[室班반호]|번지)"
"""These two are a number and what follows it."""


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
        if start is None or is_minus_sign or _is_a_drawl(match):
            return None
        if preceded_by(match, rf"[0-9] ?{DASH} ?[0-9]+") or followed_by(match, rf"[0-9]+ ?{DASH} ?[0-9]"):
            return table.pause  # 4-4-2
        is_signed = followed_by(match, f"[-−]|{CURRENCY_SIGN}") or preceded_by(match, "[-−][0-9.,]+")
        has_fraction = preceded_by(match, f"{FRACTION_SLASH}[0-9]+") or followed_by(match, f"[0-9]+{FRACTION_SLASH}")
        has_unit = start["ending"] or (start["low"] != match["high"] and followed_by(match, rf"[0-9.,]+{unit}"))
        is_falling = not (is_signed or is_rising(start["low"], match["high"]))
        if match["before"] and is_falling and followed_by(match, rf"[0-9.,]+ ?(?:%|{CURRENCY_SIGN})"):
            return None  # "90 % - 20 %" may be a subtraction.
        if is_signed or has_fraction or has_unit or match[0].strip() not in "-–－":
            return say_range(language, match)
        return between_bare_numbers(match, start["low"], match["high"])

    def between_bare_numbers(match: Match, low: str, high: str) -> str | None:
        def comes_after(pattern: str) -> bool:
            return language.follows(match, f"(?:{pattern}) ?[0-9]+")

        are_whole, rises, has_noun = (low + high).isdecimal(), is_rising(low, high), followed_by(match, _A_COUNT)
        is_a_name = (comes_after(table.labels) and not comes_after(table.series_labels)) or followed_by(match, _A_PLACE)
        if are_whole and len(low) < 4 and len(high) < 4:
            is_scored = language.is_scored(match, r"\D*", own="[0-9]+") and not (rises and has_noun)
            is_scored = is_scored or followed_by(match, f"[0-9]+ ?(?i:{table.score_endings})")
            if is_scored or (len(low + high) == 2 and not (rises or is_a_name)):
                return table.versus
        if match["before"] and not rises:
            return None  # "im Jahr 2020 – 300 Leute kamen"
        if rises and comes_after(f"{table.range_cues}|{table.series_labels}|{table.between[0]}"):
            return say_range(language, match)
        is_after_a_name = comes_after(r"(?-i:[A-Z])\w+")
        is_a_count = rises and has_noun and not (is_after_a_name or comes_after(table.articles))
        is_a_model = is_after_a_name and len(high) == 3 and match[0] == "-" and not has_noun
        has_the_shape = _has_the_shape_of_a_range(low, high, match[0].strip()) and not is_a_model
        is_range = not are_whole or (not is_a_name and (is_a_count or has_the_shape))
        return say_range(language, match) if is_range else table.pause

    @rule(r"(?<=[^\s~])(?P<space> ?)[~～〜](?P=space)(?=[^\s~])", needs="[~～〜]")
    def tilde(match: Match) -> str | None:
        """Between two dates or times that have words around their numbers."""
        is_range = preceded_by(match, _END_OF_A_DATE) and followed_by(match, r"\D{0,4}[0-9]")
        return say_range(language, match) if is_range and not _is_a_drawl(match) else None

    @rule(r"(?<=[0-9])(?:[:：]| : )(?=[0-9])", needs="[:：]")
    def colon(match: Match) -> str:
        if preceded_by(match, ":[0-9]+") or followed_by(match, "[0-9]+:[0-9]"):
            return table.pause
        if language.follows(match, rf"(?:{table.verse_cues}) ?[0-9]+"):
            return table.pause
        is_a_scale = preceded_by(match, f"{START}1") and followed_by(match, "[0-9]{2}")
        return (is_a_scale and table.ratio) or table.versus

    @rule(rf" ?(?:→|->) ?(?={CURRENCY_SIGN}?[-−]?[0-9])", needs="→|->")
    def arrow(match: Match) -> str | None:
        """A change from one value to another."""
        word = table.change or table.range_word
        return table.space + word + table.space if preceded_by(match, f"[0-9](?:{unit})?") else None

    yield from (arrow, dash, tilde, colon)


def say_range(language: Language, match: Match) -> str:
    """The words for the dash between the two ends of a range."""
    table = language.table
    between, and_word = table.between
    is_between = preceded_by(match, rf"\b(?i:{between}) (?:\w+ )?\S*[0-9]\S*")
    return f"{table.space}{and_word if is_between else table.range_word}{table.space}"


def _is_a_drawl(match: Match) -> bool:
    """Chinese and Korean chat draws the last word of a sentence out with a tilde."""
    return preceded_by(match, "[요다哦啊呀吧呢啦]")


def _has_the_shape_of_a_range(low: str, high: str, dash: str) -> bool:
    """Rather than of a name such as 737-800 or 3-502. The ends of a range are short, round, or years."""
    if re.fullmatch(YEAR, low) and len(high) in (2, 4):
        return is_rising(low[-len(high) :], high)  # 1914-18
    if dash == "–":
        return is_rising(low, high) or len(low) == len(high) > 2  # Years before Christ fall.
    if not is_rising(low, high) or (high[0] == "0" and low[0] != "0"):
        return False
    is_short = len(low) < 3 and len(high) <= len(low) + 1
    is_round = high[-1] in "05" and (low[-1] in "05" or len(low) < 3)
    return is_short or is_round or low in ("0", "1")
