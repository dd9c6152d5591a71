"""The rules that remove the marks of footnotes, citations and pages, which are not read aloud."""

import re

from tts_server.text.clean.stand_ins import LINK
from tts_server.text.patterns import CLOSERS, UNSPACED, Match, followed_by, preceded_by, words
from tts_server.text.traced import rule, swap

RAISED_DIGITS = "⁰¹²³⁴-⁹"
_NUMBERS = r"[1-9]\d{0,2}(?: ?[-–,;] ?[1-9]\d{0,2}){0,9}"
_NAMED = (
    r"\^(?!a-z|A-Z|0-9)[\w-]{1,30}\^?|(?i:(?:pg|page|p)\.? ?(?:\d{1,4}|[ivxlc]{1,8})|(?:citation|clarification) needed"
    rf"|(?:note|nb|fn|footnote|ref|source|doc|cite|citation|web)[ :.]{{0,2}}{_NUMBERS}|cite_start|illustration"
    r"|(?:inaudible|crosstalk) [\d:]{4,8})"
)
NOTE_MARK = rf"\[(?:{_NAMED}|{_NUMBERS}|[A-Za-z*†]|edit)\]|[{RAISED_DIGITS}]+"
"""A pattern for whatever may be the mark of a note after a sentence's last punctuation."""

_NEEDS_ITS_NUMBER = words(
    """a also and are array as at becomes between button by choose dial enter equals for from gives in index interval is
    item key list number of on option or press prints range ref reference references returns see select step than the to
    type vector was were with"""
)
_VARIABLES = words("args argv arr array cols data dp items list lst nums parts row rows str vec")
_RAISED_TO_A_POWER = words(
    """feet foot height inch inches length meter meters metre metres mile miles radius side speed time velocity yard
    yards"""
)
_LAST_WORD = re.compile(r"(\w*)\.? *\Z")
_AFTER_PUNCTUATION = rf"(?:[^\W\d][.,;:!?]|\d[.,;!?]|[{UNSPACED}]|[.!?][{CLOSERS}]|[”»])"


@rule(rf"\^?(?:\[\[?{_NUMBERS}\]\]?{LINK}?(?:,? ?(?=\[\d))?)++\^?", needs=r"\[\d")
def _numbered_note(match: Match) -> str | None:
    """Brackets around a number also make an index, a list or a choice in a menu."""
    word = _word_before(match)
    if preceded_by(match, _AFTER_PUNCTUATION) or "[[" in match[0]:
        is_note = "[[" not in match[0] or LINK in match[0] or followed_by(match, r"\.|$")
    elif preceded_by(match, r"\w"):
        is_note = not (_is_variable(word) or followed_by(match, r" ?[-+*/]?=|\[|\.\w"))
    elif preceded_by(match, r"[\w%)\"'*.!?] +|[%)\"'*]"):
        is_note = word.lower() not in _NEEDS_ITS_NUMBER and not followed_by(match, r" ?=")
    else:
        is_note = match.start() == 0 and followed_by(match, r"\s*(?:$|[^\sa-z])")
    return _nothing(match) if is_note else None


@rule(rf"\[(?:{_NAMED})\](?!{LINK}):?|\{{(?i:p|pg|page)\.? ?\d{{1,4}}\}}|【\d{{1,3}}】(?<=\S...)")
def _named_mark(match: Match) -> str:
    return ":" if match[0].endswith(":") and match.start() else ""


@rule(rf"\[(?:[A-Za-z*]|edit| )\](?!{LINK})")
def _lettered_note(match: Match) -> str | None:
    """A letter in brackets also marks a change in a quotation: `[T]he`, `walk[s]`."""
    word = _word_before(match)
    is_after_word = preceded_by(match, r"\w\w") and not _is_variable(word) and match[0][1] in "abcABCDEFG* e"
    is_note = (is_after_word or preceded_by(match, _AFTER_PUNCTUATION)) and not followed_by(match, r"\w| ?=|\[[a-z]")
    return "" if is_note else None


@rule(r"\{\d{1,4}\}")
def _page_number(match: Match) -> str | None:
    is_apart = preceded_by(match, r"^|[^\W\d][.,;:!?]?[\"”’]? ") and followed_by(match, " |$")
    return "" if is_apart and len(match[0]) > 3 and _word_before(match) != "set" else None


@rule(rf"[{RAISED_DIGITS}]++(?:[,˒][{RAISED_DIGITS}]++)*+", needs=f"[{RAISED_DIGITS}]")
def _raised_note(match: Match) -> str | None:
    """After a number, a letter or a unit, raised digits are a power."""
    if preceded_by(match, _AFTER_PUNCTUATION + r"|\b(?:1[5-9]|20)\d\d"):
        return _nothing(match)
    is_after_word = preceded_by(match, r"[^\W\d]{4}") and _word_before(match).lower() not in _RAISED_TO_A_POWER
    return _nothing(match) if is_after_word and not re.search("[=+×]", match.string) else None


def _word_before(match: Match) -> str:
    word = _LAST_WORD.search(match.string[max(0, match.start() - 30) : match.start()])
    return word[1] if word and "." not in word[0] else ""


def _is_variable(word: str) -> bool:
    is_camel_case = word[:1].islower() and not word.islower()
    return word.isascii() and (
        word in _VARIABLES or "_" in word or is_camel_case or (len(word) == 1 and word.islower())
    )


def _nothing(match: Match) -> str:
    return " " if followed_by(match, "[A-Za-z0-9]") else ""


HINT = re.compile(rf"[\[{{【{RAISED_DIGITS}]")
RULES = (
    swap(r":contentReference\[oaicite:\d+\]\{index=\d+\}", ""),
    *(_named_mark, _numbered_note, _lettered_note, _page_number, _raised_note),
)
