"""SSML's `say-as`: a reading that is asked for by name, where the spellers would have to guess it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from tts_server.text.languages.en import fractions, numbers
from tts_server.text.languages.en.spelling import MARKS
from tts_server.text.languages.en.vocabulary import MONTHS
from tts_server.text.number_words import engine, spell

DATE_FORMAT = re.compile(r"(?:(?:d{1,2}|m{1,2}|y{1,4})[-/.]?){0,3}")

_PIECE = re.compile(r"\d+|\S")
_DIGITS = re.compile("[0-9]{1,15}")
_ORDINAL = re.compile(r"([0-9]{1,15}|[0-9]{1,3}(?:[,. ][0-9]{3}){1,4})(?:\.|[^\W\d]{1,3})?")
_FRACTION = re.compile(r"(?:[0-9]{1,9}[ +-])?[0-9]{1,9}/[1-9][0-9]{0,8}")
_CLOCK = re.compile(r"(?i)([01]?[0-9]|2[0-3])[.h]?([0-5][0-9])( ?[ap]\.?m\.?)?")
_MARKS = MARKS | {"-": "dash", ":": "colon", "\\": "backslash", "<": "less than", ">": "greater than", "|": "bar"}
_ORDINAL_STYLES = ("ordinal", "ordinal-masculine")


class SayAs(NamedTuple):
    """For one language. `ordinary` spells out a text as it would be without markup."""

    language: str
    """A base code, such as en."""
    ordinary: Callable[[str], str]

    def __call__(self, kind: str, text: str, order: str = "") -> str:
        """Text that is not of its kind is read in the ordinary way, as SSML has it."""
        read = KINDS[kind]
        return (read and read(self, text, order)) or self.ordinary(text)


def _characters(say: SayAs, text: str, _: str) -> str:
    """Capitals between commas: a phonemizer takes no "A," for the article, and a language model reads them as a list.

    Written-out names would do worse, since "ay" is read as "aye".
    """
    return ", ".join(filter(None, (_character(say, piece) for piece in _PIECE.findall(text))))


def _character(say: SayAs, piece: str) -> str:
    if piece.isdecimal():
        return " ".join(_number(say, int(digit), "numbering") or digit for digit in piece)
    if piece.isalpha():
        return piece.upper() if len(piece.upper()) == 1 else piece
    name = _MARKS[piece] if say.language == "en" and piece in _MARKS else say.ordinary(piece)
    return name if any(map(str.isalpha, name)) else ""


def _digits(say: SayAs, text: str, order: str) -> str:
    """The marks between the groups are only pauses."""
    return _characters(say, re.sub(r"[-().,/]", " ", text), order)


def _cardinal(say: SayAs, text: str, _: str) -> str | None:
    """A number with a sign or a separator is never mistaken for a year or a code."""
    value = _whole_number(text)
    return None if value is None else _number(say, value, "numbering")


def _ordinal(say: SayAs, text: str, _: str) -> str | None:
    written = _ORDINAL.fullmatch(text)
    value = _whole_number(re.sub(r"\D", "", written[1]) if written else text)
    return None if value is None else next(filter(None, (_number(say, value, each) for each in _ORDINAL_STYLES)), None)


def _whole_number(text: str) -> int | None:
    from tts_server.text.languages.common.shorthand import ROMAN, roman_value

    return int(text) if _DIGITS.fullmatch(text) else roman_value(text) if re.fullmatch(ROMAN, text) else None


def _number(say: SayAs, value: int, style: str) -> str | None:
    from tts_server.text.languages.plain import find_locale

    locale = find_locale(say.language, [])
    return spell(locale, value, style) if locale and f"spellout-{style}" in engine(locale).rulesets else None


def _date(say: SayAs, text: str, order: str) -> str | None:
    parts, names = re.findall("[0-9]+", text), [*dict.fromkeys(re.findall("[dmy]", order))]
    if len(parts) == 1 < len(names):
        widths = {"d": 2, "m": 2, "y": 4 if len(text) > 2 * len(names) else 2}
        packed = re.fullmatch("".join(f"([0-9]{{{widths[name]}}})" for name in names), text)
        parts = list(packed.groups()) if packed else parts
    if not parts or len(parts) != len(names) or max(map(len, parts)) > 4 or re.search(r"[^\W\d]", text):
        return None
    year, month, day = (dict(zip(names, parts, strict=True)).get(name, "") for name in "ymd")
    if not (1 <= int(month or 1) <= 12 and 1 <= int(day or 1) <= 31):
        return None
    if say.language != "en":
        return say.ordinary(f"{year}-{month:0>2}-{day:0>2}") if len(year) == 4 and month and day else None
    month_and_day = f"{month and MONTHS[int(month) - 1]} {day and numbers.ordinal(int(day))}".strip()
    spoken_year = year and (numbers.pair(year) if len(year) == 2 else numbers.year(int(year)))
    return (", " if day else " ").join(filter(None, (month_and_day, spoken_year)))


def _time(say: SayAs, text: str, _: str) -> str | None:
    clock = _CLOCK.fullmatch(text)
    return clock and say.ordinary(clock.expand(r"\1:\2\3"))


def _fraction(say: SayAs, text: str, _: str) -> str | None:
    return fractions.fraction(text) if say.language == "en" and _FRACTION.fullmatch(text) else None


KINDS: dict[str, Callable[[SayAs, str, str], str | None] | None] = {
    **dict.fromkeys(("characters", "spell-out", "verbatim", "letters", "alphanumeric"), _characters),
    **dict.fromkeys(("digits", "number_digit", "telephone"), _digits),
    **dict.fromkeys(("cardinal", "number"), _cardinal),
    "ordinal": _ordinal,
    "date": _date,
    "time": _time,
    "fraction": _fraction,
    # These show by their own signs what they are.
    **dict.fromkeys(("currency", "unit", "duration", "address", "name", "interjection"), None),
}
