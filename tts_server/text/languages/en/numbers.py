"""Numbers as English words, for all the rules to use."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from tts_server.text.languages.en.vocabulary import LINKING_WORDS
from tts_server.text.traced import Match, any_of, followed_by, preceded_by, words

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

INTEGER = r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,6}(?![0-9])|[0-9]{1,2}(?:,[0-9]{2}){1,4},[0-9]{3}(?![0-9])|[0-9]++)"
NUMBER = rf"(?:{INTEGER}(?:\.[0-9]++)?+|(?<![\w.])\.[0-9]++)"
START = r"(?<![^\W_])(?<![0-9][.,])"
"""Not inside a word or a longer number."""
END = r"(?![^\W_])(?![.,][0-9])"
SCALES = {
    **dict.fromkeys(("k", "K"), "thousand"),
    **dict.fromkeys(("m", "M", "mn", "MM", "mil", "mln"), "million"),
    **dict.fromkeys(("b", "B", "bn", "Bn", "bln"), "billion"),
    **dict.fromkeys(("T", "tn", "trn"), "trillion"),
}
SCALE_WORD = "(?i:thousand|million|billion|trillion|lakh|crore)"

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_MAX_DIGITS = 15
_NOT_NOUNS = LINKING_WORDS | words(
    """each per it this now more less off I you he she we they also only will would can could should may might must
    goes went comes came covers covered includes included does did gets got makes made takes took"""
)
_ARTICLE = r"\b(?:[Aa]n?|[Tt]he|[Tt]his|[Mm]y|[Yy]our|[Oo]ur|[Hh]is|[Tt]heir|[Ee]ach) (?:[0-9.]+ (?:by|to) )?"
_NOUN = rf"(?:-| (?!{any_of(_NOT_NOUNS)}\b))[A-Za-z]"


@cache
def _engine() -> "RbnfEngine":
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language("en")


@lru_cache(maxsize=4096)
def _spell(value: int, style: str) -> str:
    return _engine().format_number(value, ruleset_names=[f"spellout-{style}"]).text


def cardinal(value: int) -> str:
    return _spell(value, "cardinal")


def ordinal(value: int) -> str:
    return _spell(value, "ordinal")


def year(value: int) -> str:
    return _spell(value, "numbering-year").replace("oh-", "oh ")


def digits(written: str) -> str:
    """One by one. Anything but a digit is skipped."""
    return " ".join([_DIGITS[int(digit)] for digit in written if "0" <= digit <= "9"])


def digit_groups(written: str) -> str:
    return ", ".join(map(digits, re.findall("[0-9]+", written)))


def pair(written: str) -> str:
    """The two digits that follow an hour or a century: "oh five", "forty"."""
    return f"oh {digits(written[1])}" if written[0] == "0" else cardinal(int(written))


def label(written: str) -> str:
    """A number that names something, such as a room or a model: "four oh four", "ten eighty"."""
    if len(written) > 4 or (written[0] == "0" and len(written) > 1):
        return digits(written)
    if len(written) < 3 or written.endswith("000"):
        return cardinal(int(written))
    return f"{cardinal(int(written[:-2]))} {'hundred' if written.endswith('00') else pair(written[-2:])}"


def number(written: str) -> str:
    """Any match of `NUMBER`."""
    whole, _, decimals = written.replace(",", "").partition(".")
    if len(whole) > _MAX_DIGITS or (len(whole) > 1 and whole[0] == "0"):
        spoken = digits(whole)
    else:
        spoken = cardinal(int(whole)) if whole else ""
    return f"{spoken} point {digits(decimals)}".lstrip() if decimals else spoken


def plural(spoken: str) -> str:
    if spoken.endswith("y"):
        return spoken[:-1] + "ies"
    return spoken + ("es" if spoken.endswith("x") else "s")


def describes_a_noun(match: Match) -> bool:
    """As in "a $5 bill" and "a 5 km run", where English keeps the unit singular."""
    return followed_by(match, _NOUN) and preceded_by(match, _ARTICLE)


def set_apart(match: Match, spoken: str) -> str:
    """With a space on each side where the match touches a letter or a digit."""
    before = " " if match.string[match.start() - 1 : match.start()].isalnum() else ""
    after = " " if match.string[match.end() : match.end() + 1].isalnum() else ""
    return before + spoken + after
