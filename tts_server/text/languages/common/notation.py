"""The ways in which numbers are written: the marks between thousands and before decimals, and Roman numerals."""

import re
import unicodedata
from typing import NamedTuple

from tts_server.text.patterns import Match
from tts_server.text.traced import rule

CURRENCY_SIGN = "[$€£¥₹₩]"
START = r"(?<![0-9])(?<![0-9][.,])"
END = r"(?![.,]?[0-9])"
"""Between these two, a pattern is no part of a longer number."""

YEAR = "(?:1[0-9]|20)[0-9]{2}"

FRACTION_SLASH = "\u2044"
"""An early rule puts this in place of a slash that is certainly a fraction's."""
NOT_A_UNIT = "\u2062"
"""An early rule puts this invisible sign between a number and a letter that is to be said as a letter."""

ROMAN = r"(?=[IVX])X{0,3}(?:IX|IV|V?I{0,3})(?<=[IVX])"
"""A Roman numeral up to 39. With L, C, D and M it would take in words such as "Le" and "CD"."""
_ROMAN_DIGITS = {"I": 1, "V": 5, "X": 10}


class Numeral(NamedTuple):
    """A number without the marks that group its digits."""

    whole: str
    mark: str = ""
    decimals: str = ""


class Notation:
    """A language's way to write numbers. The other way is read too, where it cannot be mistaken: 1,234.5 in German."""

    def __init__(self, decimal_mark: str) -> None:
        group_mark = "," if decimal_mark == "." else "."
        marks = "[.]" if decimal_mark == "." else "[.,]"
        grouped = "|".join(
            (
                *(rf"[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}}){{1,6}}" for mark in (group_mark, " ", "'’")),
                rf"[1-9][0-9]{{0,2}}(?:[{decimal_mark}][0-9]{{3}}){{2,6}}",
                r"[1-9][0-9]?(?:,[0-9]{2}){1,6},[0-9]{3}",  # India: 12,34,567
            )
        )
        foreign = r"[1-9][0-9]{0,2}(?:,[0-9]{3}(?=\.[0-9])|\.[0-9]{3},[0-9]++)"
        self.number = rf"(?:{START}(?:{grouped}|[0-9]++|{foreign})(?:{marks}[0-9]++)?{END})"
        """A pattern without groups."""
        self._grouped = re.compile(grouped)
        self._number = re.compile(self.number)

    def is_number(self, written: str) -> bool:
        return self._number.fullmatch(written) is not None

    def parse(self, written: str) -> Numeral:
        """`written` is a match of `number`."""
        point = max(written.rfind("."), written.rfind(","))
        if point < 0 or self._grouped.fullmatch(written):
            return Numeral(only_digits(written))
        return Numeral(only_digits(written[:point]), written[point], written[point + 1 :])


def only_digits(written: str) -> str:
    return written if written.isdecimal() else re.sub("[^0-9]", "", written)


def is_rising(low: str, high: str) -> bool:
    """Whether the second number has more digits, or higher ones. They may be too long for an `int`."""
    first, second = only_digits(low), only_digits(high)
    return (len(first), first) < (len(second), second)


@rule(r"[^\D0-9]")
def ascii_digit(match: Match) -> str:
    return str(unicodedata.decimal(match[0]))


def roman_value(written: str) -> int:
    values = [_ROMAN_DIGITS[letter] for letter in written]
    return sum(-value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=True))
