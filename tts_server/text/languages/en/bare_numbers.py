"""Numbers with no unit: versions, the numbers of rooms and flights, ordinals, model names and plain numbers."""

import re

from tts_server.text.languages.en.context import counts_something
from tts_server.text.languages.en.numbers import END, INTEGER, NUMBER, START, label, number, ordinal, plural
from tts_server.text.languages.en.tokens import DIGITS, Category, Reading, Token, fixed, kind
from tts_server.text.number_words import MAX_DIGITS
from tts_server.text.patterns import words

_LABELLED = words(
    """room rm suite ste flight route highway hwy gate apartment apt unit error exit status http port boeing airbus
    porsche rtx gtx rfc form box bus interstate"""
)
_VERSIONED = words("version release python ubuntu ios macos android node java go section")


def _is_a_version(token: Token) -> bool:
    dots = token[0].count(".")
    if dots > 1 or token[0].endswith("x") or token["v"] == "v":
        return True
    return dots == 1 and (token["v"] == "V" or token.last_word in _VERSIONED)


@kind(
    r"(?<![\w.])(?P<v>[vV])?(?P<parts>[0-9]++(?:\.(?:[0-9]++|x\b))*+)",
    starts=(*DIGITS, "v", "V"),
    when=_is_a_version,
    category=Category.NUMBER,
)
def version(token: Token) -> Reading:
    prefix = token.parts(v="" if token.last_word in _VERSIONED else "version")
    return prefix + token.each(r"[0-9]+|\.", lambda piece: "point" if piece == "." else number(piece), "parts")


def _is_a_label(token: Token) -> bool:
    if token.next_word in ("error", "errors", "status", "response"):
        return len(token[0]) == 3
    if token.preceded_by(r"\b[Ff]light (?:number )?[A-Z]{2} "):
        return True
    is_cued = token.word_before(ignoring=("number", "no", "code")) in _LABELLED and not token.preceded_by("[,;] ")
    return is_cued and not counts_something(token)


@kind(rf"{START}[0-9]{{3,4}}{END}(?![%°]|[-–/:][0-9])", when=_is_a_label, category=Category.CODE)
def numbered_thing(token: Token) -> str:
    """A number that names something, such as a room or an error, is said in pairs."""
    return label(token[0])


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
"""These are tried last, and take whatever digits no other kind has claimed."""
