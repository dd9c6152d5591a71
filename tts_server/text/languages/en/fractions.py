"""Fractions, scores and the other pairs of numbers with a slash that are no dates."""

import math
import re
import unicodedata

from tts_server.text.languages.en.context import MATHS_CUES, is_in_a_sum, is_plural
from tts_server.text.languages.en.numbers import END, NUMBER, START, cardinal, label, number, ordinal
from tts_server.text.languages.en.tokens import DIGITS, Category, Reading, Token, digits_before, kind
from tts_server.text.patterns import any_of, words

VULGAR = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
FRACTION = (
    rf"(?:(?:[0-9]{{1,4}} ?)?[{VULGAR}]"
    r"|(?<!/)(?:[0-9]{1,4}[ -])?[1-9][0-9]{0,2}/(?:1000?|1[0126]|32|64|[2-9])(?![0-9]|[/.,][0-9]))"
)
_DENOMINATORS = {2: ("half", "halves"), 4: ("quarter", "quarters")}
_EVERYDAY_DENOMINATORS = (2, 3, 4, 5, 6, 8, 10, 16)
_SET_PHRASES = ("24/7", "24-7", "24/7/365", "50/50", "20/20", "9/11", "50-50", "60/40", "70/30", "80/20")
_SCORE_BEFORE = words(
    "rate rated rates rating score scored scores scoring got gave give page step question slide episode part"
)
_SCORE_AFTER = words("stars points rating correct correctly right wrong passed complete completed done")
_FILLERS = words("a an it of is was solid")
_PART_OF = words("of cup cups inch inches mile miles acre pound pounds teaspoon tablespoon hour off full a an")
_COUNTED = words(
    "people patients doctors dentists students users voters questions answers tests tasks games shots attempts times"
)
_MARKED_OUT_OF = (5, 10, 20, 25, 50, 100)
_SUFFIX = r"(?P<suffix>-?(?i:(?:st|nd|rd|th)s?)\b)?"
_PIECE = "[0-9]+|."


def _terms(written: str) -> tuple[str, int, int]:
    """The whole number, if there is one, the numerator and the denominator."""
    if written[-1] in VULGAR:
        written = f"{written[:-1]} {unicodedata.normalize('NFKD', written[-1])}"
    *whole, top, bottom = re.findall("[0-9]+", written)
    return "".join(whole), int(top), int(bottom)


def is_fraction(written: str) -> bool:
    return "/" in written or written[-1] in VULGAR


def is_proper(written: str) -> bool:
    _, top, bottom = _terms(written)
    return top < bottom


def is_mixed(written: str) -> bool:
    return bool(_terms(written)[0])


def is_everyday(top: int, bottom: int) -> bool:
    """Whether people write this fraction often: 3/4, but not 2/4 or 3/15."""
    return top < bottom and bottom in _EVERYDAY_DENOMINATORS and math.gcd(top, bottom) == 1


def fraction(written: str, *, singular: bool = False) -> str:
    """Any match of `FRACTION`."""
    whole, top, bottom = _terms(written)
    one, many = _DENOMINATORS.get(bottom) or (name := ordinal(bottom).removeprefix("one "), name + "s")
    if top != 1:
        part = f"{cardinal(top)} {one if singular else many}"
    else:
        part = f"{'an' if one.startswith('e') else 'a'} {one}" if whole else f"one {one}"
    return f"{number(whole)} and {part}" if whole else part


def is_part_of_something(token: Token) -> bool:
    return token.next_word in _PART_OF


def is_a_score(token: Token) -> bool:
    return token.next_word in _SCORE_AFTER or token.word_before(ignoring=_FILLERS) in _SCORE_BEFORE


def is_maths(token: Token) -> bool:
    return token.mentions(MATHS_CUES) or is_in_a_sum(token)


@kind(rf"{START}(?<!/){any_of(_SET_PHRASES)}{END}(?![/-][0-9]|%)", when=lambda token: not is_a_score(token))
def set_phrase(token: Token) -> Reading:
    return token.each(_PIECE, lambda piece: label(piece) if piece.isdecimal() else "")


def _is_a_fraction(token: Token) -> bool:
    _, top, bottom = _terms(token["value"])
    if token["value"][-1] in VULGAR:
        return True
    is_a_mark = bottom in (10, 100) and top != 1 and not (token["suffix"] or is_maths(token))
    may_be_a_size = is_part_of_something(token) or (is_everyday(top, bottom) and bottom not in (5, 6, 10))
    is_a_count = (
        is_plural(token.next_word)
        and not is_mixed(token["value"])
        and (token.next_word in _COUNTED or not may_be_a_size)
    )
    if not token["suffix"] and (token.next_word == "time" or is_a_count):
        return False  # 3/4 time, 3/5 tasks
    return top < bottom and (token.next_word == "of" or not (is_a_mark or is_a_score(token)))


@kind(
    rf"(?:{START}|(?=[{VULGAR}]))(?P<value>{FRACTION}){_SUFFIX}",
    starts=(*DIGITS, *VULGAR),
    when=_is_a_fraction,
    category=Category.NUMBER,
)
def _fraction(token: Token) -> str:
    spoken = fraction(token["value"])
    return "half" if spoken == "one half" and token.next_word in ("a", "an") else spoken


@kind(
    rf"{START}(?<!/)(?P<value>(?P<top>{NUMBER})(?P<slash>/)(?P<bottom>[0-9]{{1,6}})){_SUFFIX}{END}(?!/[0-9])",
    starts=digits_before("/.,"),
    category=Category.NUMBER,
)
def _two_numbers(token: Token) -> Reading:
    top, bottom = float(token["top"].replace(",", "")), int(token["bottom"])
    is_a_part = token["suffix"] or (token.next_word == "of" and top < bottom and not is_a_score(token))
    if is_a_part and token["top"].isdecimal() and top < 1000 and bottom > 1:
        return fraction(token["value"])
    slash = _slash(token, top, bottom)
    return token.parts(top=number(token["top"]), slash=slash, bottom=number(token["bottom"]), suffix="")


def _slash(token: Token, top: float, bottom: int) -> str:
    """Without evidence the slash is said, and a listener can still take it for a date, a score or a fraction."""
    if is_a_score(token):
        return "out of"
    if token.next_word == "time":
        return ""
    may_be_a_date = "." not in token["top"] and 1 <= top <= 12 and (12 < bottom <= 31 or 2 < bottom < top)
    if (bottom < top < 1000 and not may_be_a_date) or is_maths(token):
        return "over"
    is_a_mark = bottom in _MARKED_OUT_OF and not may_be_a_date
    is_counted = is_plural(token.next_word) or token.next_word in ("chance", "probability")
    return "out of" if top <= bottom and (is_a_mark or is_counted or top == bottom) else "slash"


KINDS = (_fraction, _two_numbers)
