"""Whatever digits no other kind has claimed: ordinals, model names and plain numbers."""

import re

from tts_server.text.languages.en.numbers import END, INTEGER, NUMBER, START, label, number, ordinal, plural
from tts_server.text.languages.en.tokens import DIGITS, Category, Token, fixed, kind
from tts_server.text.number_words import MAX_DIGITS


@kind(
    rf"{START}(?:[0-9]{{1,3}}(?: [0-9]{{3}}){{0,3}} 000|[0-9]{{1,2}}(?: [0-9]{{3}}){{2,4}}){END}",
    category=Category.NUMBER,
)
def _spaced_thousands(token: Token) -> str:
    return number(token[0].replace(" ", ""))


@kind(
    rf"{START}({INTEGER})(?i:st|nd|rd|th)(s)?\b",
    when=lambda token: len(token[1]) <= MAX_DIGITS,
    category=Category.NUMBER,
)
def _ordinal(token: Token) -> str:
    return ordinal(int(token[1].replace(",", ""))) + token[2]


@kind(rf"{START}([0-9]{{1,4}})['’]?s\b", category=Category.NUMBER)
def _plural(token: Token) -> str:
    is_a_power_of_ten = re.fullmatch("10+", token[1])
    return plural(number(token[1]).removeprefix("one ") if is_a_power_of_ten else label(token[1]))


@kind(rf"(?:{START}[0-9]++(?=x[0-9])|(?<=[0-9]x)[0-9]++)(?![.,][0-9])", category=Category.NUMBER)
def _dimension(token: Token) -> str:
    """As in 1920x1080."""
    return label(token[0]) if len(token[0]) == 4 else number(token[0])


@kind(r"(?:(?<=[A-Za-z])|(?<=[A-Z]-))[0-9]++(?![.,][0-9])", category=Category.CODE)
def _after_letters(token: Token) -> str:
    return label(token[0])


@kind(r"(?<![0-9][.,])[0-9]++(?=[A-Za-z])(?!x\b)", category=Category.NUMBER)
def _before_letters(token: Token) -> str:
    return label(token[0])


@kind(NUMBER, starts=(*DIGITS, "."), category=Category.NUMBER)
def _number(token: Token) -> str:
    return number(token[0])


KINDS = (
    _spaced_thousands,
    _ordinal,
    _plural,
    _dimension,
    _after_letters,
    _before_letters,
    _number,
    fixed("(?<=[0-9])/(?=[0-9])", "slash", starts="/"),
    fixed(r"(?<=[0-9](?:st|nd|rd|th))/(?=[0-9])", "or", starts="/"),
    fixed(r"(?<=[A-Za-z])[./](?=[0-9])", " ", starts="./"),
)
