"""An estimate of how long a text takes to say. Time is counted in whole ticks, so that lengths add up exactly."""

import re
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate

from tts_server.text.patterns import DEVANAGARI, HAN, HANGUL, KANA, TAG

TICKS_PER_SECOND = 140
CHARACTERS_PER_SECOND = 14
"""The rate for the Latin script, and the guess for a text that has not been looked at."""
_LATIN = TICKS_PER_SECOND // CHARACTERS_PER_SECOND
_SLOWER = {HAN: 32, KANA: 20, HANGUL: 25, DEVANAGARI: 12, r"0-9": 40, TAG: 140}
_COSTS = [(re.compile(f"[{characters}]"), cost) for characters, cost in _SLOWER.items()]
_ANY_SLOWER = re.compile(f"[{''.join(_SLOWER)}]")
SLOWEST_CHARACTER = max(_SLOWER.values())


def ticks(text: str) -> int:
    return sum(map(_ticks_of_a_character, text)) if _ANY_SLOWER.search(text) else _LATIN * len(text)


@lru_cache(maxsize=8192)
def _ticks_of_a_character(character: str) -> int:
    return next((cost for characters, cost in _COSTS if characters.match(character)), _LATIN)


def fitting_length(text: str, budget: int) -> int:
    """How many characters from the start of `text` can be said in `budget` ticks."""
    text = text[: budget // _LATIN]
    if not _ANY_SLOWER.search(text):
        return len(text)
    return bisect_right(list(accumulate(map(_ticks_of_a_character, text))), budget)
