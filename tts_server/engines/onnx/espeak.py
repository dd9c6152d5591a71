"""The text and the phonemes of an engine whose voices were trained on espeak's: audible pauses, and dictated words."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from tts_server.utils.forks import fork_safe_lock
from tts_server.utils.ipa import MODIFIERS, STRESS, VOWELS, WordPhonemes

Phonemizer = Callable[[str], list[list[str]]]
"""Gives the phonemes of each sentence of a text."""

# espeak has one state for the whole process. A fork in mid-call would leave it locked for ever in the child.
_phonemizing = fork_safe_lock()

_CLOSERS = "\"'”’»)"
_ELLIPSIS = re.compile(rf" ?(?:(?:\.(?: ?\.)+|[…⋯‥]+) ?)+(?P<closers>[{_CLOSERS}]*(?!\w)|)")
_IN_A_PATH = re.compile(r"\.\.[/\\]")
_OPENS_A_SENTENCE = re.compile(r"\W*(?:\Z|(?!I\b)(\w))")
# espeak passes over each of these, or joins the words on its two sides.
_UNHEARD = (
    (re.compile(r"(?<=\w)(?: ?(?:—+|―|--+) ?|(?<!\d) - (?!\d))(?=[\w\"“¿¡])"), "; "),
    (re.compile(r"[，、]"), ", "),
    (re.compile(r"[；：]"), "; "),
    (re.compile(r"(?<=\w) (?=\([^()]*\w\w[^()]*\))"), ", "),
    (re.compile(r"(?<=\w\w\)) (?=\w)"), ", "),
)

_PLACEHOLDERS = ("zorbaksif", "orbaksif")
"""Words of no language. The second is for a word that starts with a vowel, which changes "the" and "les" before it."""
_NUCLEUS = re.compile(rf"[aeoɔə][ɪʊ]|[{VOWELS}]")
_EARLY_STRESS = re.compile(rf"([ˈˌ])([^{VOWELS} ˈˌ]*)(?=[{VOWELS}]|([ˈˌ ]|\Z))")
# An English voice has heard only these forms.
_AS_IN_ENGLISH = tuple(
    (re.compile(pattern), new)
    for pattern, new in {
        rf"(?!ː)[{MODIFIERS}]": "",
        "r": "ɹ",
        "ɫ": "l",
        "c": "k",
        "ɟ": "ɡ",
        "ɲ": "nj",
        "ʎ": "lj",
        "[çx]": "h",
        "ʈ": "t",
        "ɖ": "d",
        "ʉ": "u",
        "ɝː?|ɜː?ɹ?": "ɜː",
        "(?<=[ˈˌ])ɚ": "ɜː",
        "(?<=[ˈˌ])ə(?!ʊ)": "ʌ",
        "eː?(?![ɪə])": "eɪ",
        "oː?(?![ʊɹː])": "oʊ",
        "aː?(?![ɪʊ])": "ɑ",
        "([ɑuɔ]|(?<=[ˈˌ])i)(?![ːɪ])": r"\1ː",
    }.items()
)


def phonemize_safely(phonemize: Phonemizer, text: str) -> list[list[str]]:
    """The one way to call espeak, which would read [[…]] as phonemes. No sentence is empty."""
    with _phonemizing:
        return [phonemes for phonemes in phonemize(re.sub(r"\[(?=\[)", "[ ", text)) if phonemes]


def with_audible_pauses(text: str) -> str:
    """The text with a mark that espeak keeps in place of each ellipsis, dash, bracket and Chinese comma."""
    text = _ELLIPSIS.sub(_for_ellipsis, text)
    for pattern, mark in _UNHEARD:
        text = pattern.sub(mark, text)
    return text


def _for_ellipsis(ellipsis: re.Match[str]) -> str:
    text, closers = ellipsis.string, ellipsis["closers"]
    before, after = text[: ellipsis.start()].rstrip(_CLOSERS)[-1:], text[ellipsis.end() :]
    if _IN_A_PATH.match(text, ellipsis.end() - 2):
        return ellipsis[0]
    if after.startswith(("?", "!", ",", ";", ":")):
        return closers
    if not before or before in '?!,;:"“‘«(':
        return f"{closers} "
    following = _OPENS_A_SENTENCE.match(after)
    ends_sentence = following is not None and (following[1] is None or following[1].isupper())
    return f"{'.' if ends_sentence else ';'}{closers} "


def espeak_phonemes(ipa: str, language: str) -> list[str]:
    """The IPA as espeak would write it: each word has a stress, whose mark stands just before its vowel."""
    ipa = " ".join(_stressed(word, language) for word in _EARLY_STRESS.sub(_at_its_vowel, ipa).split())
    for pattern, new in _AS_IN_ENGLISH if language == "en" else ():
        ipa = pattern.sub(new, ipa)
    return list(unicodedata.normalize("NFD", ipa))


def _at_its_vowel(stress: re.Match[str]) -> str:
    return stress[2] + (stress[1] if stress[3] is None else "")


def _stressed(word: str, language: str) -> str:
    """Without a mark, the stress is put on the last syllable but one, or in French on the last."""
    if word.count("ˈ") > 1:  # Cartesia's own examples mark every syllable.
        word = word.replace("ˈə", "ə")
    vowels = [vowel.start() for vowel in _NUCLEUS.finditer(word) if vowel[0] not in ("ə", "ɚ")]
    if "ˈ" in word or not vowels:
        return word
    place = vowels[-1] if language == "fr" else vowels[-2:][0]
    return f"{word[:place].removesuffix('ˌ')}ˈ{word[place:]}"


def phonemize_as_dictated(
    text: str, dictated: Sequence[WordPhonemes], phonemize: Phonemizer, language: str
) -> list[list[str]]:
    """The phonemes of each sentence, with the dictated ones for their words.

    espeak reads a sentence as a whole, so each such word is read as a placeholder, whose phonemes are then replaced.
    """
    replacements, marked, done = [], "", 0
    for start, end, ipa in dictated:
        placeholder = _PLACEHOLDERS[ipa.lstrip("ˈˌ")[0] in VOWELS]
        marked += text[done:start] + (placeholder.capitalize() if text[start].isupper() else placeholder)
        done = end
        sounds = [sound for sentence in phonemize(placeholder) for sound in sentence if sound not in STRESS]
        replacements.append((sounds, espeak_phonemes(ipa, language)))
    sentences = phonemize(marked + text[done:])
    for sentence in sentences:
        while replacements and (place := _find(replacements[0][0], sentence)):
            sentence[place] = replacements.pop(0)[1]
    # In a language that changes a placeholder beyond recognition, the words are read as they are spelled.
    return phonemize(text) if replacements else sentences


def _find(sounds: list[str], sentence: list[str]) -> slice | None:
    """Where the sentence has these sounds, whatever their stress."""
    places = [place for place, phoneme in enumerate(sentence) if phoneme not in STRESS]
    plain = [sentence[place] for place in places]
    for index in range(len(plain) - len(sounds) + 1) if sounds else ():
        if plain[index : index + len(sounds)] == sounds:
            return slice(places[index - 1] + 1 if index else 0, places[index + len(sounds) - 1] + 1)
    return None
