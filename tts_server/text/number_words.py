"""Whole numbers as words, by the Unicode CLDR's rules.

Pass no decimals here: `unicode-rbnf` turns the decimals of several languages into zeros.
"""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from tts_server.text.patterns import words

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

MAX_DIGITS = 15
"""The library finds its rule by way of a float, which is exact up to this many digits."""
DOTS_ITS_ORDINALS = words("bs cs da de et fi fo hr hu is kl lb lv nb nn no pl se sk sl sr tr")
"""Languages that write "the third" as `3.`."""
_INVISIBLE = str.maketrans("", "", "\u200b\u200c")


@cache
def rbnf_engine(locale: str) -> "RbnfEngine":
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(locale)


@lru_cache(maxsize=8192)
def spell(locale: str, value: int, style: str = "numbering") -> str:
    """`style` is the name of one of the locale's rule sets, without its "spellout-"."""
    return rbnf_engine(locale).format_number(value, ruleset_names=[f"spellout-{style}"]).text.translate(_INVISIBLE)
