"""How long a word takes to say, from its spelling alone."""

import re
import unicodedata
from functools import lru_cache

from tts_server.text.split.duration import TICKS_PER_SECOND, ticks

TAG_SECONDS = 1.0
_WORD_SECONDS = 0.02
_SYLLABLE_SECONDS = 0.07
_LETTER_SECONDS = 0.045
_NAMED_LETTER_SECONDS = 0.2
_MAX_ACRONYM_LETTERS = 4

# Latin, Greek and Cyrillic, once their accents are gone.
_VOWELS = "aeiouyæøœıαεηιουωаеиоуыэюяєі"
_SYLLABLE = re.compile(f"[{_VOWELS}]{{1,2}}")
_ALPHABETIC = re.compile(r"[a-z\u00df-\u024f\u0370-\u052f]+")
_MARKS = re.compile(r"[\u0300-\u036f'’.,:-]")


def is_tag(word: str) -> bool:
    return word.startswith("<")


def is_spelled(word: str) -> bool:
    """Whether it is likely to be said letter by letter."""
    return word.isupper() and len(word.replace(".", "")) <= _MAX_ACRONYM_LETTERS and word not in ("A", "I")


@lru_cache(maxsize=4096)
def word_seconds(word: str) -> float:
    """At an ordinary pace, in mid-phrase."""
    if is_tag(word):
        return TAG_SECONDS
    letters = _MARKS.sub("", unicodedata.normalize("NFD", word.lower()))
    if not _ALPHABETIC.fullmatch(letters):
        return ticks(word) / TICKS_PER_SECOND
    if is_spelled(word):
        return _NAMED_LETTER_SECONDS * len(letters)
    return _WORD_SECONDS + _SYLLABLE_SECONDS * len(_SYLLABLE.findall(letters)) + _LETTER_SECONDS * len(letters)
