"""Roman numerals, where the word before them shows that they are numerals."""

import re

from tts_server.text.languages.en.numbers import cardinal, ordinal
from tts_server.text.traced import Match, followed_by, preceded_by, rule, words

_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100}
_NUMERAL = r"(?=[IVXLC])C{0,3}(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})(?<=[IVXLC])\b"
_COUNTED = words(
    """act appendix article book bowl canto category chapter class episode grade level part phase scene section stage
    table tier title type volume war"""
)
_RULERS = words(
    """Alexander Alfonso Benedict Boniface Catherine Charles Christian Clement Constantine Edward Elizabeth Ferdinand
    Francis Frederick George Gregory Henry Innocent Ivan James John Leo Louis Mary Napoleon Nicholas Paul Peter Philip
    Pius Ramesses Ramses Richard Urban Wilhelm William"""
)
_ROYAL = r"\b(?:King|Queen|Pope|Emperor|Empress|Tsar|Czar|Kaiser|Sultan|Pharaoh) (?:[A-Z]\w+ )?"
_VERB_AFTER_I = r"['’]| (?!(?:and|of|in|was|is|began|ended|to|or|diabetes|error)\b)[a-z]"


def _value(numeral: str) -> int:
    values = [_VALUES[letter] for letter in numeral]
    return sum(-value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=True))


@rule(rf"\b([A-Za-z]{{3,20}}) ({_NUMERAL})(?![-&/]\w)")
def _after_a_word(match: Match) -> str | None:
    word, numeral = match[1], match[2]
    is_royal = word.istitle() and preceded_by(match, _ROYAL)
    is_certain = is_royal or (word.lower() == "war" and preceded_by(match, "(?i:world) "))
    if numeral == "I" and not is_certain and (word.islower() or followed_by(match, _VERB_AFTER_I)):
        return None
    if word.lower() in _COUNTED and numeral not in ("L", "C"):
        return f"{word} {cardinal(_value(numeral)).title() if word[0].isupper() else cardinal(_value(numeral))}"
    is_initial = len(numeral) == 1 and followed_by(match, r"\. [A-Z]")
    if (is_royal or word in _RULERS) and _value(numeral) <= 23 and not is_initial:
        return f"{word} the {ordinal(_value(numeral)).title()}"
    if word.istitle() and len(numeral) > 1 and set(numeral) <= set("IVX") and numeral not in ("XX", "XXX"):
        is_heir = numeral == "III" and preceded_by(match, r"\b[A-Z][a-z]*\.? ")
        is_drip = numeral == "IV" and not preceded_by(match, r"\w ") and followed_by(match, " [a-z]")
        return None if is_drip else f"{word} {'the Third' if is_heir else cardinal(_value(numeral)).title()}"
    return None


@rule(rf"^({_NUMERAL})(?<=[IVX]{{2}})(?=\.|$)|\bWW(II?|[12])\b")
def _on_its_own(match: Match) -> str:
    if match[1]:
        return cardinal(_value(match[1])).capitalize()
    return "World War " + ("One" if match[2] in "I1" else "Two")


HINT = re.compile(r"[IVXLCW](?<!\w.)(?:[IVXLCW]|\b(?<=[VX])|\b(?<=\w I))")
RULES = (_after_a_word, _on_its_own)
