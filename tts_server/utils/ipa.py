"""The International Phonetic Alphabet: the form in which a dictated pronunciation goes from a text to an engine."""

import re
import unicodedata
from typing import NamedTuple

STRESS = ("ˈ", "ˌ")
VOWELS = "aeiouyæøœɐɑɒɔɘəɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏᵻ"
CONSONANTS = "bcdfhjklmnpqrstvwxzçðħŋɓɕɖɗɟɠɡɢɣɥɦɫɬɭɮɰɱɲɳɴɸɹɺɻɽɾʀʁʂʃʈʋʍʎʐʑʒʔʕʙʝʟβθχ"
MODIFIERS = "ːˑʰʱʲʷˠˤ˞\u0300-\u035b"
"""The marks of length and quality that follow a sound, to be put between the brackets of a pattern."""

_IPA = re.compile(rf"[{VOWELS}{CONSONANTS}{MODIFIERS}ˈˌ ]+")
_SPELLINGS = str.maketrans(
    {"g": "ɡ", "'": "ˈ", "’": "ˈ", ",": "ˌ", ":": "ː", "ʧ": "tʃ", "ʤ": "dʒ", "ʦ": "ts", "ʣ": "dz", "-": " "}
    | dict.fromkeys("/[].|‿\u0361\u035c˥˦˧˨˩", "")
)


class WordPhonemes(NamedTuple):
    """The sound that markup dictates for a word or a phrase, which is `text[start:end]` of a segment's spoken text."""

    start: int
    end: int
    ipa: str


def normalize_ipa(text: str) -> str | None:
    """The IPA without slashes, ties, tones and syllable marks, and with one spelling for a sign. None if it is none."""
    ipa = " ".join(unicodedata.normalize("NFD", text).translate(_SPELLINGS).replace("c\u0327", "ç").split())
    return ipa if _IPA.fullmatch(ipa) and any(sign in VOWELS or sign in CONSONANTS for sign in ipa) else None
