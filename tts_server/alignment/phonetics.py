"""The rough sounds of a word and their lengths, guessed from its spelling alone."""

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from tts_server.text.split.duration import TICKS_PER_SECOND, ticks

TAG_SECONDS = 1.0


class PhoneClass(IntEnum):
    """A class of speech sounds that have about the same spectrum."""

    OPEN_VOWEL = 0
    """a"""
    BACK_VOWEL = 1
    """o, and most pairs of vowels"""
    MID_VOWEL = 2
    """e, u"""
    CLOSE_VOWEL = 3
    """i, ee, oo"""
    NASAL = 4
    LIQUID = 5
    """l, r, w"""
    VOICED = 6
    """b, d, g, v, th"""
    STOP = 7
    """p, t, k"""
    SOFT_FRICATIVE = 8
    """f, h"""
    SIBILANT = 9
    UNKNOWN = 10
    """Speech of a script that is not listed here, a digit, or the name of a letter."""
    TAG = 11


class Phone(NamedTuple):
    """One sound of a word. `seconds` is its length at an ordinary pace, in mid-phrase."""

    kind: PhoneClass
    seconds: float


_VOWELS = "aeiouyæøœıαεηιουωаеиоуыэюяєі"
# Latin, Greek and Cyrillic, once their accents are gone. The first pattern that matches counts.
_SPELLINGS = (
    (r"(?<=\w\w[^aeiou])e(?=[sd]?$)", Phone(PhoneClass.MID_VOWEL, 0.02)),  # Silent or weak in many languages.
    ("e[aeyw]|ie|oo|ue|ου|[εο]ι", Phone(PhoneClass.CLOSE_VOWEL, 0.11)),
    (f"[{_VOWELS}]{{2}}|[ao]w|igh", Phone(PhoneClass.BACK_VOWEL, 0.11)),
    ("[aæαая]", Phone(PhoneClass.OPEN_VOWEL, 0.075)),
    ("[oøœοωо]", Phone(PhoneClass.BACK_VOWEL, 0.075)),
    ("[euεеэє]", Phone(PhoneClass.MID_VOWEL, 0.07)),
    (f"[{_VOWELS}]", Phone(PhoneClass.CLOSE_VOWEL, 0.07)),
    ("t?s?ch|sh|sz|ti(?=on)|c(?=[eiy])|[szxjßσςζξψсзшщжчц]+", Phone(PhoneClass.SIBILANT, 0.11)),
    ("th|[bdgvðđβγδбвгдґ]+", Phone(PhoneClass.VOICED, 0.055)),
    ("ph|ff|[fhþφθχфх]", Phone(PhoneClass.SOFT_FRICATIVE, 0.08)),
    ("(?:[ptkqπτκптк]|c(?![eiy]))[ptk]?", Phone(PhoneClass.STOP, 0.08)),
    ("ng|mm|nn|[mnμνмн]", Phone(PhoneClass.NASAL, 0.06)),
    ("wh|ll|rr|[lrwłλρлрйј]", Phone(PhoneClass.LIQUID, 0.055)),
)
_SPELLING = re.compile("|".join(f"({pattern})" for pattern, _ in _SPELLINGS))
_ALPHABETIC = re.compile(r"[a-z\u00df-\u024f\u0370-\u052f]+")
_MARKS = re.compile(r"[\u0300-\u036f'’.,:-]")
_HESITATION = re.compile("u+h+m*|u+m+|h*mm+|h+m+|e+r+m+|a+h+|e+h+m*", re.IGNORECASE)
_HESITATION_SECONDS = 0.4
_NAMED_LETTER_SECONDS = 0.2
_MAX_ACRONYM_LETTERS = 4
_UNKNOWN_PHONE_SECONDS = 0.12


def is_tag(word: str) -> bool:
    return word.startswith("<")


def is_hesitation(word: str) -> bool:
    return bool(_HESITATION.fullmatch(word))


def is_spelled(word: str) -> bool:
    """Whether it is likely to be said letter by letter."""
    return word.isupper() and len(word.replace(".", "")) <= _MAX_ACRONYM_LETTERS and word not in ("A", "I")


@lru_cache(maxsize=4096)
def phones_of(word: str) -> tuple[Phone, ...]:
    """The phones of a word, of which there is always at least one."""
    if is_tag(word):
        return _evenly(PhoneClass.TAG, TAG_SECONDS)
    if is_hesitation(word):
        return _evenly(PhoneClass.UNKNOWN, _HESITATION_SECONDS)
    letters = _MARKS.sub("", unicodedata.normalize("NFD", word.lower()))
    if _ALPHABETIC.fullmatch(letters):
        if is_spelled(word):
            return _evenly(PhoneClass.UNKNOWN, _NAMED_LETTER_SECONDS * len(letters))
        if phones := tuple(_SPELLINGS[(match.lastindex or 1) - 1][1] for match in _SPELLING.finditer(letters)):
            return phones
    return _evenly(PhoneClass.UNKNOWN, ticks(word) / TICKS_PER_SECOND)


def word_seconds(word: str) -> float:
    return sum(phone.seconds for phone in phones_of(word))


def _evenly(kind: PhoneClass, seconds: float) -> tuple[Phone, ...]:
    count = max(1, round(seconds / _UNKNOWN_PHONE_SECONDS))
    return (Phone(kind, seconds / count),) * count
