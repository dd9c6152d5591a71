"""The rules for sentences with no space between them.

A chat model writes them around a tool call: `Let me check.Your order…`.
"""

import re

from tts_server.text.clean.stand_ins import GAP
from tts_server.text.languages.en.vocabulary import SENTENCE_OPENERS
from tts_server.text.patterns import DEVANAGARI, HANGUL, words
from tts_server.text.split.endings import ends_sentence

FIRST_CHARACTERS = f"A-ZÀ-ÖØ-ÞΑ-ΩЁА-Я¿¡$0-9{HANGUL}{DEVANAGARI}"
"""The characters that such a sentence may start with, to be put between the brackets of a pattern."""
MARKS_BETWEEN = f'"“”’)*{GAP}'

_LOOKBACK = 100
_FRENCH_SPACE = re.compile(r"\s(?=[!?])")
_JOINT = re.compile(rf"(?P<word>[^\s.!?…]\S*?)(?P<stop>[.!?…]++)(?P<marks>[{MARKS_BETWEEN}]*+)\Z")
_NEXT = re.compile(rf"(?P<word>[¿¡$]?(?:[^\W_]|[{DEVANAGARI}])*+)(?P<after>.{{0,2}})", re.DOTALL)
_GOES_ON_AS_A_NAME = re.compile(r"[(\[_@/\\=<]|[.:][a-z\d:]")
_IS_ADDRESS = re.compile(r"[/\\@=_]|\w\.\w")
_AMOUNT_OR_TIME = re.compile(r"[$£€]?[\d.,/:]+%?|[\d:]*[ap]\.m")
_PARTS_OF_NAMES = words(
    """ai app co com css csv dev doc docx edu exe gif gov html io jpeg jpg js json md net org pdf png py ts txt uk xls
    xlsx xml zip"""
)
_NAMESPACES = words(
    """Array Console Date JSON Math Microsoft Object Promise React String System Vue Yahoo asyncio bytes collections
    config ctx datetime errors fmt http io java json logging models nn np numpy os pandas pathlib pd props self std
    strings sync sys tf threading torch typing unittest"""
)
_BEFORE_A_NAME = words("class extends import method module namespace new user username")


def find_glued_end(before: str, after: str, language: str, *, final: bool) -> int | None:
    """Where in `before` a sentence ends if `after` starts a new one, else 0. None while only more text can tell."""
    recent = _FRENCH_SPACE.sub("", before[-_LOOKBACK:]) if language == "fr" else before[-_LOOKBACK:]
    *earlier, last = recent.rsplit(maxsplit=2)
    joint, upcoming = _JOINT.fullmatch(last), _NEXT.match(after)
    if joint is None or upcoming is None or not _may_be_glued(joint, after[0], earlier):
        return 0
    if len(upcoming["after"]) < 2 and not (upcoming["after"].isspace() or final):
        return None
    if not _starts_sentence(upcoming, joint, earlier):
        return 0
    end = len(before) - len(joint["marks"]) + _closing_length(before, joint["marks"])
    is_end = ends_sentence(before[:end], before[end:] + after, language, final=final)
    return None if is_end is None else end if is_end else 0


def _may_be_glued(joint: re.Match[str], first: str, earlier: list[str]) -> bool:
    word = joint["word"]
    if first.isdecimal():  # Not `3.5` or `rc.1`.
        return bool(earlier and word.isalpha() and word.islower() and re.search("[aeiouy].|.[aeiouy]", word))
    if first.isalpha() and not first.isupper():  # A script without capitals has to be told by its endings.
        return word[-1] in "다요까죠" or (joint["stop"] != "." and not word.isascii())
    return word[-1] not in "([{/\\=<-"


def _starts_sentence(upcoming: re.Match[str], joint: re.Match[str], earlier: list[str]) -> bool:
    """Whether the two words are more likely of two sentences than of one name, address or number."""
    word, following = joint["word"].lstrip("\"“'‘(*").replace(GAP, ""), upcoming["word"]
    if following[0] in "$0123456789":
        return following[-1].isdecimal() and (following[0] == "$" or upcoming["after"].lstrip(".")[:1] == " ")
    if _GOES_ON_AS_A_NAME.match(upcoming["after"]) or word in _NAMESPACES:
        return False
    if len(following) == 1 and following.isascii():  # Not `U.S.A`, `A.I` or `section 3.A`.
        is_word = following == "I" or (following in "AEY" and not word[-1:].isdecimal())
        return is_word and len(word.rpartition(".")[2]) > 1 and upcoming["after"][:1] in (" ", "'", "’")
    if following in SENTENCE_OPENERS:
        return True
    if _IS_ADDRESS.search(word) and not _AMOUNT_OR_TIME.fullmatch(word):
        return False
    if joint["stop"] != "." or joint["marks"]:
        return True
    if following.lower() in _PARTS_OF_NAMES or (earlier and earlier[-1] in _BEFORE_A_NAME and word[:1].isupper()):
        return False
    if following.isupper():  # `check.UPS has it`, but not `ASP.NET` or `config.DEBUG is`.
        return len(earlier) > 1 and word.islower() and following.isalpha() and upcoming["after"][:1] in " ,"
    return not _is_camel_case(word) and not _is_camel_case(following)


def _is_camel_case(word: str) -> bool:
    return re.search("[a-z][A-Z]", word) is not None


def _closing_length(before: str, marks: str) -> int:
    """How many of the marks between two sentences close something in the first."""
    sentence = before[: len(before) - len(marks)]
    for index, mark in enumerate(marks):
        if _opens(mark, sentence + marks[:index].replace("*", "")):
            return index
    return len(marks)


def _opens(mark: str, sentence: str) -> bool:
    if mark == "*":
        return len(re.findall(r"\*+", sentence)) % 2 == 0
    return sentence.count('"') % 2 == 0 if mark == '"' else mark == "“" and "„" not in sentence
