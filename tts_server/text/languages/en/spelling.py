"""Ways to say a token piece by piece, as one dictates it."""

import re

from tts_server.text.languages.en.numbers import digits
from tts_server.text.languages.en.tokens import Token, table
from tts_server.text.traced import Edit

_GROUP = "[0-9]+|[^0-9]+"
_RUN = r"[0-9]+|[^\W\d_]+|."
_LONGEST_SPELLED = 3
MARKS = table(
    """$ dollar sign, ! exclamation mark, ? question mark, # hash, @ at, % percent, & ampersand, * star, + plus,
    = equals, _ underscore, . dot, / slash, ^ caret, ~ tilde"""
)


def in_groups(token: Token, group: int | str = 0) -> list[Edit]:
    """Digit by digit, with a pause for whatever stands between the groups."""
    start, end = token.match.span(group)
    pieces = token.each(_GROUP, lambda piece: digits(piece) or ",", group)
    return [(low, high, "" if said == "," and (low == start or high == end) else said) for low, high, said in pieces]


def by_character(token: Token, group: int | str = 0) -> list[Edit]:
    """Digit by digit and letter by letter. What may be a word stays whole, and so does a hyphen."""
    return token.each(_RUN, _dictated, group)


def _dictated(run: str) -> str:
    if "0" <= run[0] <= "9":
        return digits(run)
    is_a_word = len(run) > _LONGEST_SPELLED and re.search("[aeiouyAEIOUY]", run)
    return " ".join(run) if run.isalpha() and not is_a_word else MARKS.get(run, run)
