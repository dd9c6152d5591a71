"""Kokoro's phonemes, made from espeak's.

The model was trained on the output of misaki, its makers' front end. That has one letter for each diphthong and
affricate, its own dictionary of English, and an older espeak for the other languages. The rules here close most of
the gap, which `python -m benchmarks.kokoro_phonemes` measures.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

from tts_server.engines.onnx.espeak import espeak_phonemes, phonemize_as_dictated, phonemize_safely, with_audible_pauses
from tts_server.engines.onnx.phonemes import with_clear_letters
from tts_server.utils.ipa import WordPhonemes
from tts_server.utils.language_codes import base_of

if TYPE_CHECKING:
    from piper.phonemize_espeak import EspeakPhonemizer

_VOWEL = "[AIOQWYaeiouyæɐɑɒɔəɛɜɪʊʌᵊᵻ]"
_CONSONANT = "[bdfhjklmnprstvwxzðŋɡɹɾʃʒʤʧθT]"
_START, _END = r"(?<![^ ])", r"(?=[ ,;:.!?]|\Z)"
_NASAL, _SYLLABIC = "\u0303", "\u0329"

# espeak runs these pairs together, as in "ɪnðə". A no-break space parts them, but elsewhere would hide "to live".
_JOINED = re.compile(
    r"\b(?:(?:in|of|on|for|from|with|was|that|at|to|not)(?= (?:the|an?|be)\b)|I(?= (?:am|shall)\b)|out(?= of\b)"
    r"|there(?= (?:was|were|are)\b)|(?:do|does|did)(?= not\b)|(?:has|have|had)(?= been\b)) ",
    re.IGNORECASE,
)

# Each table's rules apply in order.
_ONE_LETTER = {"aɪ": "I", "aʊ": "W", "eɪ": "A", "oʊ": "O", "əʊ": "Q", "ɔɪ": "Y", "dʒ": "ʤ", "tʃ": "ʧ", "[-ʲ]": ""}
_ENGLISH = _ONE_LETTER | {
    "[xç]": "k",
    "ɬ": "l",
    "r": "ɹ",
    f"ʔˌ?n{_SYLLABIC}": "tn",
    f"(.){_SYLLABIC}": r"ᵊ\1",
    "ʔ": "t",
    # The dictionary has this vowel only in "a", "an" and "am".
    f"{_START}hɐ(?=[zdv]{_END})": "hæ",
    f"(?<=[^ ])ɐ|ɐ(?![nm]?{_END})": "ə",
    f"{_START}ðɪ{_END}": "ði",
    "(?<=[bdfkpstvzɡɾ])ə(?=l(?![iˈˌ]))|(?<=[fpstvzʧ])ə(?=n(?![ˈˌ]))": "ᵊ",
    "(?<![ˈˌ])ɛ(?=[kɡ][sz]|[nŋ][bdfɡkstvʤ]ˈ)": "ɪ",
    # It fully stresses a word of two syllables, and a little the word "I" and the one that opens a sentence.
    f"{_START}([^ ˈˌ]*{_VOWEL}[^ ˈˌ]*)ˌ(?=[^ ˈ]*{_END})": r"\1ˈ",
    f"{_START}({_CONSONANT}*)ˌ(?={_VOWEL}ː?(?:{_CONSONANT}+[ɚ{_VOWEL[1:]}|ɪŋ)[^ ˈ]*{_END})": r"\1ˈ",
    f"{_START}I(?=[dlmv]?{_END})": "ˌI",
    rf"(\A|[.!?] )(?!(?:ð[əi]|ɐn?|ɪn|t[əʊu]ː?){_END})({_CONSONANT}*)(?={_VOWEL}[^ ˈˌ]*{_END})": r"\1\2ˌ",
}
_AMERICAN = {
    "ɚɹ?": "əɹ",
    "ɜːɹ?": "ɜɹ",
    "ɪə": "iə",
    "ː": "",
    f"ɾ{_END}": "t",
    "ɾ": "T",
    "o": "ɔ",
    f"æ(?=ɹ{_VOWEL})": "ɛ",
    f"ᵻ(?![dz]{_END})": "ə",
    "(?<![ˈˌ])ʊ(?=l)": "ə",
    f"(?<=[^ ˈˌ])ɪ{_END}": "i",
}
_BRITISH = {
    "eə": "ɛː",
    "iə": "ɪə",
    "æ": "a",
    "ᵻ": "ɪ",
    f"ɹ{_END}": "",
    f"(?<=[^ ˈ])ˌ?ɪ{_END}": "i",
    f"{_START}w([ˈˌ]?)ɒn(?=[sz]?{_END})": r"w\1ʌn",
}
_ITALIAN = {"ɾ": "r", "dz": "ʣ", "ts": "ʦ", "ss": "S"}
_PORTUGUESE = {
    "(?<=o)ʊ": "w",
    f"(?<=[eiɛ])w{_END}": "ʊ",
    f"ɪ{_NASAL}(?=s{_END})": "j",
    f"e{_NASAL}(?=[nmŋ])": "eɪ",
    f"(?<=[io]){_NASAL}(?=[nmŋ])": "",
    f"n(?![jw])(?={_CONSONANT}| )|(?<=eɪ)m{_END}": "ŋ",
    f"ɐ(?!{_NASAL})": "æ",
    f"(?<={_CONSONANT})ɪ(?=[sz]?{_END})": "y",
    f"(?<={_CONSONANT})ɾ|ɾ{_END}(?! [ˈˌ]?{_VOWEL})": "r",
    f"ɾ(?!j)(?={_CONSONANT})": "ɾə",
    "ʎ": "lj",
}


class Accent:
    """The way from text to phonemes for one language."""

    def __init__(self, espeak_voice: str, rules: Mapping[str, str]) -> None:
        self._language = base_of(espeak_voice)
        self._phonemize = partial(phonemize_safely, lambda text: _espeak().phonemize(espeak_voice, text))
        self._rules = [(re.compile(pattern), new) for pattern, new in rules.items()]

    def read(self, text: str, dictated: Sequence[WordPhonemes] = ()) -> str:
        """The phonemes of a segment. One that stops in mid-sentence ends in a comma, so that the voice stays up."""
        sentences = phonemize_as_dictated(text, dictated, self._sentences, self._language)
        phonemes = self._converted(sentences)
        return f"{phonemes}," if phonemes and phonemes[-1] not in ",;:.!?" else phonemes

    def pronounce(self, word: str) -> str:
        return self._converted(self._phonemize(word))

    def dictated(self, ipa: str) -> str:
        return self._converted([espeak_phonemes(ipa, self._language)])

    def _sentences(self, text: str) -> list[list[str]]:
        is_english = self._language == "en"
        text = with_audible_pauses(with_clear_letters(text, english=is_english)).replace("।", ".")
        return self._phonemize(_JOINED.sub(lambda word: f"{word[0][:-1]}\u00a0", text) if is_english else text)

    def _converted(self, sentences: Iterable[list[str]]) -> str:
        # Piper parts each letter from its marks, but the model knows this one whole.
        phonemes = " ".join("".join(sentence).strip() for sentence in sentences).replace("c\u0327", "ç")
        for pattern, new in self._rules:
            phonemes = pattern.sub(new, phonemes)
        return phonemes


@cache
def _espeak() -> "EspeakPhonemizer":
    from piper.phonemize_espeak import EspeakPhonemizer

    return EspeakPhonemizer()


ACCENTS = {
    "en-US": Accent("en-us", _ENGLISH | _AMERICAN),
    "en-GB": Accent("en-gb-x-rp", _ENGLISH | _BRITISH),
    "es": Accent("es", _ONE_LETTER),
    "fr": Accent("fr", _ONE_LETTER),
    "hi": Accent("hi", _ONE_LETTER),
    "it": Accent("it", _ONE_LETTER | _ITALIAN),
    "pt-BR": Accent("pt-br", _PORTUGUESE | _ONE_LETTER),
}
