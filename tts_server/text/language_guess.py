"""The guess at a text's language from its commonest words, for the main languages that share the Latin script."""

import re
from collections import Counter

from tts_server.text.patterns import words

# Each set is over a tenth of the words of prose in its language, and is rare in the others.
_COMMONEST = {
    "en": words("the and of that with you this from which they his she it"),
    "de": words("und der das nicht ich sie ist ein eine mit sich auf dem zu"),
    "es": words("el los las y del pero muy una por su con había yo ella"),
    "fr": words("les et est une dans pas qui elle je vous pour sur au du ce"),
    "it": words("di che non è per della gli più sono anche nel questo lui lei"),
    "nl": words("het een van ik niet dat zijn op hij zij voor met maar"),
    "pl": words("się nie że w z jest jak ale tak już przez jego"),
    "pt": words("não uma um com os em ao você ele ela mas foi muito seu"),
    "sv": words("och att det som är på inte jag för av hon till"),
}
_WORD = re.compile(r"[^\W\d_]+")
_SAMPLE_LENGTH = 20_000
_MIN_SHARE = 0.05
_MIN_FOUND = 5


def guess_language(text: str) -> str | None:
    """None for a text that is too short to tell, or in another language."""
    start = max(0, (len(text) - _SAMPLE_LENGTH) // 2)
    sample = text[start : start + _SAMPLE_LENGTH].lower()
    uses = Counter(_WORD.findall(sample))
    found = {language: sum(uses[word] for word in commonest) for language, commonest in _COMMONEST.items()}
    best = max(found, key=found.__getitem__)
    return best if found[best] >= max(_MIN_FOUND, _MIN_SHARE * len(sample.split())) else None
