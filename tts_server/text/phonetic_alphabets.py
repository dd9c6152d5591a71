"""The alphabets in which markup gives a word's sound, and the respelling of a sound for any voice to say."""

import re

from tts_server.utils.ipa import CONSONANTS, MODIFIERS, VOWELS, normalize_ipa


def _table(listing: str) -> dict[str, str]:
    return {sign: value for sign, _, value in (entry.partition(">") for entry in listing.split())}


_X_SAMPA = _table(
    r"""A>ɑ B>β C>ç D>ð E>ɛ F>ɱ G>ɣ H>ɥ I>ɪ J>ɲ K>ɬ L>ʎ M>ɯ N>ŋ O>ɔ P>ʋ Q>ɒ R>ʁ S>ʃ T>θ U>ʊ V>ʌ W>ʍ X>χ Y>ʏ Z>ʒ @>ə {>æ
    }>ʉ 1>ɨ 2>ø 3>ɜ 4>ɾ 5>ɫ 6>ɐ 7>ɤ 8>ɵ 9>œ &>ɶ ?>ʔ ">ˈ %>ˌ '>ʲ r\>ɹ R\>ʀ j\>ʝ h\>ɦ s\>ɕ z\>ʑ @`>ɚ 3`>ɝ t`>ʈ d`>ɖ n`>ɳ
    s`>ʂ z`>ʐ r`>ɽ _h>ʰ _j>ʲ _w>ʷ _> => """
) | {"~": "\u0303"}
_X_SAMPA_SIGN = re.compile(r"_[hjw]|.[\\`]?")
_ARPABET = _table(
    """AA>ɑ AE>æ AH>ʌ AH0>ə AO>ɔ AW>aʊ AX>ə AY>aɪ EH>ɛ ER>ɝ ER0>ɚ EY>eɪ IH>ɪ IY>i OW>oʊ OY>ɔɪ UH>ʊ UW>u B>b CH>tʃ D>d
    DH>ð DX>ɾ F>f G>ɡ HH>h JH>dʒ K>k L>l M>m N>n NG>ŋ P>p R>ɹ S>s SH>ʃ T>t TH>θ V>v W>w Y>j Z>z ZH>ʒ"""
)
_ARPABET_STRESS = {"1": "ˈ", "2": "ˌ"}
_ALIGNERS_DIPHTHONGS = _table("aj>aɪ aw>aʊ ej>eɪ ow>oʊ ɔj>ɔɪ əw>əʊ")
"""As the Montreal Forced Aligner writes them, whose phones Cartesia takes."""
_ONE_PHONE = re.compile(rf"[ˈˌ]?(?:(?:[{VOWELS}][{VOWELS}jwɹ]?|[tdʈɖ][sʃʒzɕʑʂʐ]|pf|[{CONSONANTS}])[{MODIFIERS}]*)?")

_CHOICES = re.compile(r"y\|n|a\|b(?:\|[c-h])*|x\|y(?:\|z)?")

_CONSONANT_LETTERS = _table(
    """tʃ>ch dʒ>j ʃ>sh ʒ>zh θ>th ð>th ŋ>ng ŋk>nk ŋɡ>ng ɲ>ny ʎ>ly j>y x>h ç>h χ>h ħ>h ɦ>h ɡ>g ɣ>g ɟ>g ɠ>g ɢ>g c>k q>k ɹ>r
    ɾ>r ʁ>r ʀ>r ɻ>r ɽ>r ɺ>r ɫ>l ɬ>l ɭ>l ɮ>l ʟ>l β>v ʋ>v ɸ>f ɕ>sh ʂ>sh ʑ>zh ʐ>zh ʈ>t ɖ>d ɗ>d ɓ>b ʙ>b ɱ>m ɳ>n ɴ>n ʍ>w ɥ>w
    ɰ>w ʝ>y ʔ> ʕ>"""
) | {"\u0303": "n"}
_ENGLISH_VOWELS = _table(
    """aɪ>eye aʊ>ow eɪ>ay oʊ>oh əʊ>oh ɔɪ>oy ɑɹ>ar ɔɹ>or ɛɹ>air ɪɹ>eer ɜɹ>ur əɹ>er a>ah ɑ>ah ɐ>uh æ>a ɒ>o ɔ>aw e>ay ɛ>eh
    ə>uh ɘ>uh ʌ>uh ɚ>er ɜ>ur ɝ>ur ɞ>ur i>ee ɪ>ih ɨ>ih ᵻ>ih o>oh ɵ>oh ɤ>uh u>oo ʉ>oo ɯ>oo ʊ>oo y>oo ʏ>oo ø>ur œ>ur
    ɶ>ah"""
)
_IN_A_CLOSED_SYLLABLE = _table("eh>e ih>i uh>u")
_LATIN_VOWELS = _table(
    "æ>a ɐ>a ɑ>a ɒ>o ɔ>o ɘ>e ə>e ɚ>er ɛ>e ɜ>e ɝ>er ɞ>e ɤ>o ɨ>i ɪ>i ᵻ>i ɯ>u ɵ>o ɶ>a ʉ>u ʊ>u ʌ>a y>u ʏ>u ø>e œ>e"
)
_LETTERS_BY_LANGUAGE = {
    "de": _table("ʃ>sch tʃ>tsch dʒ>dsch ʒ>sch ts>z z>s v>w j>j ɲ>nj x>ch ç>ch χ>ch y>ü ʏ>ü ø>ö œ>ö aɪ>ei ɔɪ>eu ɔʏ>eu"),
    "es": _table("x>j χ>j h>j ɲ>ñ ʎ>ll θ>z ð>d β>b ʒ>y dʒ>y"),
    "fr": _table("ʃ>ch tʃ>tch ʒ>j dʒ>dj ɲ>gn u>ou e>é ɛ>è ø>eu œ>eu wa>oi"),
    "it": _table("ʃ>sci tʃ>ci dʒ>gi ɲ>gn ʎ>gli j>i w>u ts>z dz>z z>s"),
}
_NOT_RESPELLED = re.compile(rf"[ˈˌ]|(?!\u0303)[{MODIFIERS}]")
_SYLLABLE = re.compile(
    rf"(?P<onset>[^{VOWELS}]*)(?P<vowel>[aeoɔə][ɪʊ]|[ɑɔɛɪɜə]ɹ(?![{VOWELS}])|[{VOWELS}])"
    # The consonants that can open the next syllable are left to it.
    rf"(?P<coda>[^{VOWELS}]*\Z|[^{VOWELS}]*?(?=(?:tʃ|dʒ|[pbtdkɡf][ɹr]|[pbkɡf]l|[^{VOWELS}\u0303]w?)?[{VOWELS}]))"
)


def to_ipa(phonemes: str, alphabet: str) -> str | None:
    """The IPA for an SSML `ph`. None if the alphabet is unknown, or `phonemes` is not written in it."""
    if alphabet == "x-sampa":
        phonemes = _X_SAMPA_SIGN.sub(lambda sign: _X_SAMPA.get(sign[0], sign[0]), phonemes)
    elif alphabet.endswith("arpabet"):
        phonemes = "".join(map(_from_arpabet, phonemes.upper().split()))
    elif alphabet != "ipa":
        return None
    return normalize_ipa(phonemes)


def _from_arpabet(phone: str) -> str:
    return _ARPABET_STRESS.get(phone[-1], "") + _ARPABET.get(phone, _ARPABET.get(phone.rstrip("012"), "?"))


def from_phones(listing: str) -> str | None:
    """The IPA for Cartesia's `k|ɑ|ɹ|ˈ|t|i|ʒ|ə`. None for anything else, such as `yes|no` or `bonjour`."""
    if "|" not in listing:
        return normalize_ipa(listing) if re.search("[ɐ-˿æθð]", listing) else None
    phones = [normalize_ipa(phone) or phone for phone in listing.split("|")]
    if _CHOICES.fullmatch(listing) or not all(map(_ONE_PHONE.fullmatch, phones)):
        return None
    ipa = "".join(phone[:-2] + _ALIGNERS_DIPHTHONGS.get(phone[-2:], phone[-2:]) for phone in phones)
    # Its older models write the first sound of "yes" as y.
    return normalize_ipa(re.sub(f"y(?=[ˈˌ]?[{VOWELS}])", "j", ipa)) if re.search(f"[{VOWELS}]", ipa) else None


def respelled(ipa: str, language: str) -> str:
    """Letters that a reader of this base language would say about as the IPA sounds: `kar-tee-zhuh`."""
    plain = _NOT_RESPELLED.sub("", ipa)
    if language == "en":
        return " ".join(map(_in_english, plain.split()))
    return _in_letters(plain, _CONSONANT_LETTERS | _LATIN_VOWELS | _LETTERS_BY_LANGUAGE.get(language, {}))


def _in_english(word: str) -> str:
    """Syllable by syllable, since English vowels are read by the letters around them."""
    syllables = []
    for syllable in _SYLLABLE.finditer(word.replace("ɲ", "nj").replace("ʎ", "lj")):
        onset, coda = (_in_letters(syllable[part], _CONSONANT_LETTERS) for part in ("onset", "coda"))
        vowel = _in_letters(syllable["vowel"], _CONSONANT_LETTERS | _ENGLISH_VOWELS)
        if vowel == "eye" and (onset or coda):
            vowel, coda = ("i", f"{coda}e") if coda else ("y", "")
        syllables.append(onset + (_IN_A_CLOSED_SYLLABLE.get(vowel, vowel) if coda else vowel) + coda)
    return "-".join(syllables) or _in_letters(word, _CONSONANT_LETTERS)


def _in_letters(ipa: str, letters: dict[str, str]) -> str:
    pairs = "".join(f"{signs}|" for signs in letters if len(signs) > 1)
    return re.sub(f"{pairs}.", lambda signs: letters.get(signs[0], signs[0]), ipa)
