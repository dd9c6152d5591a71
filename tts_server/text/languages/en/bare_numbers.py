"""Numbers with no unit: versions, ordinals, plurals, model names and plain numbers."""

import re

from tts_server.text.languages.en.context import counts_something, is_an_amount, is_before_a_noun
from tts_server.text.languages.en.numbers import (
    CONTINENTAL,
    DECIMAL_COMMA,
    END,
    INTEGER,
    NUMBER,
    START,
    label,
    number,
    ordinal,
    plural,
)
from tts_server.text.languages.en.tokens import DIGITS, Category, Reading, Token, digits_before, fixed, kind
from tts_server.text.languages.en.units import UNITS
from tts_server.text.languages.en.vocabulary import LINKING_WORDS
from tts_server.text.number_words import MAX_DIGITS
from tts_server.text.patterns import words

_PAIRED = words("point points coordinates vertex vector shape size position interval tuple pair")
_VERSIONED = words("version release python ubuntu ios macos android node java go section")


def _is_a_version(token: Token) -> bool:
    dots = token[0].count(".")
    if token[0].endswith(".000") and re.fullmatch(CONTINENTAL, token[0]):
        return False
    if dots > 1 or token[0].endswith("x") or token["v"] == "v":
        return True
    return dots == 1 and (token["v"] == "V" or (token.last_word in _VERSIONED and not counts_something(token)))


@kind(
    r"(?<![\w.])(?:(?P<v>[vV])|(?=[0-9]++\.[0-9x]))(?P<parts>[0-9]++(?:\.(?:[0-9]++|x\b))*+)",
    starts=(*digits_before("."), "v", "V"),
    when=_is_a_version,
    category=Category.NUMBER,
)
def version(token: Token) -> Reading:
    prefix = token.parts(v="" if token.last_word in _VERSIONED else "version")
    return prefix + token.each(r"[0-9]+|\.", lambda piece: "point" if piece == "." else number(piece), "parts")


def _is_one_number(token: Token) -> bool:
    """Whether the groups are thousands. In "2 500 mg tablets" and "100 200 300" they are not."""
    first, *others = token[0].split()
    if not others or "," in token[0] or others[-1] == "000":
        return True
    if token.preceded_by("[0-9] ") or token.followed_by(" [0-9]"):
        return False
    if len(others) > 1:
        return not (len(first) == 3 and all(group[-1] == "0" for group in (first, *others)))
    # After a noun, the first number may be its own: "the top 10 100 times".
    word = token.last_word
    is_free = (
        word in ("", "over", "only", "some") or word in LINKING_WORDS or word.endswith("ed") or is_an_amount(token)
    )
    is_counted = counts_something(token) and not (token.next_word in UNITS and token.followed_by(r" \w+ [a-z]{3,}s\b"))
    return is_free and len(first) < 3 and (is_counted or not is_before_a_noun(token))


@kind(
    rf"{START}(?:{CONTINENTAL}|[0-9]{{1,3}}(?:[_'’][0-9]{{3}}){{1,11}}){END}",
    starts=digits_before(". _'’"),
    when=_is_one_number,
    category=Category.NUMBER,
)
def _other_thousands(token: Token) -> str:
    return number(re.sub("[_'’]", ",", token[0]))


@kind(
    rf"{START}({INTEGER})(?:(?i:-?(?:st|nd|rd|th))|ˢᵗ|ⁿᵈ|ʳᵈ|ᵗʰ| th|(?<=2) nd)([sS])?\b",
    when=lambda token: len(token[1].replace(",", "")) <= MAX_DIGITS,
    category=Category.NUMBER,
)
def _ordinal(token: Token) -> str:
    return ordinal(int(token[1].replace(",", ""))) + token[2].lower()


@kind(rf"(?:{START}|(?<=[A-Z]))([0-9]{{1,4}})(?:['’]?s|['’]S)\b", starts=digits_before("a'’"), category=Category.NUMBER)
def _plural(token: Token) -> str:
    is_a_power_of_ten = re.fullmatch("10+", token[1]) and not token.preceded_by("[A-Z]-?")
    return plural(number(token[1]).removeprefix("one ") if is_a_power_of_ten else label(token[1]))


@kind(rf"{START}([0-9]{{2}})ers\b", starts=digits_before("a"))
def _team(token: Token) -> str:
    return number(token[1]).removesuffix("e") + "ers"


@kind(
    r"(?<=\()[0-9]{1,3}(?=,[0-9]{3}[,)])",
    starts=digits_before(","),
    when=lambda token: token.last_word in _PAIRED,
    category=Category.NUMBER,
)
def _coordinate(token: Token) -> str:
    return number(token[0])


@kind(rf"(?:{START}[0-9]++(?=x[0-9])|(?<=[0-9]x)[0-9]++)(?![.,][0-9])", category=Category.NUMBER)
def _dimension(token: Token) -> str:
    """As in 1920x1080."""
    return label(token[0]) if len(token[0]) == 4 else number(token[0])


@kind(
    rf"{START}[0-9]{{1,4}}(?:, [0-9]{{1,4}}){{1,7}}{END}",
    starts=digits_before(","),
    when=lambda token: token.last_word == "shape",
    category=Category.NUMBER,
)
def shape(token: Token) -> Reading:
    """An array's dimensions, which are said like a screen's."""
    return token.each("[0-9]+|,", lambda piece: "by" if piece == "," else label(piece))


@kind(r"(?:(?<=[A-Za-z])|(?<=[A-Z]-))[0-9]++(?![.,][0-9])", category=Category.CODE)
def _after_letters(token: Token) -> str:
    return label(token[0])


@kind(r"(?<![0-9][.,])[0-9]++(?=[A-Za-z])(?!x\b)", starts=digits_before("a"), category=Category.NUMBER)
def _before_letters(token: Token) -> str:
    return label(token[0])


@kind(rf"{START}{DECIMAL_COMMA}(?= ?%)|{NUMBER}", starts=(*DIGITS, "."), category=Category.NUMBER)
def _number(token: Token) -> str:
    return number(token[0])


KINDS = (
    _other_thousands,
    _ordinal,
    _plural,
    _team,
    _coordinate,
    _dimension,
    _after_letters,
    _before_letters,
    _number,
    fixed("(?<=[0-9])/(?=[0-9])", "slash", starts="/"),
    fixed(r"(?<=[0-9](?:st|nd|rd|th))/(?=[0-9])", "or", starts="/"),
    fixed(r"(?<=[A-Za-z])[./](?=[0-9])", " ", starts="./"),
)
"""These are tried last, and take whatever digits no other kind has claimed."""
