"""The rules that remove inline Markdown's marks and any brackets that are left, and keep every word."""

import re

from tts_server.text.clean.stand_ins import LINK, revealed
from tts_server.text.patterns import Match, followed_by, preceded_by
from tts_server.text.traced import Traced, rule, swap

_HAS_MARKS = re.compile(rf"[<>\[\]*_`~\\={LINK}]")
# An asterisk that multiplies, names a key, or starts a code to dial.
_LONE_ASTERISK = re.compile(r"(?<=[\w)])\*(?:[\w(]|-\d)|(?<=[\s(\"“'])\*(?:[\s.,;:!?)\"”'#\d]|$)|^\*\d*#")
_POWER = re.compile(r"(?:(?<=[\d)])|(?<=\b[a-z]))\*\*(?=-?\d|\(|[a-z]\b)")
_DOUBLE_ASTERISK = re.compile(r"\*\*")
_EMPHASIS = re.compile(r"(?<![\w*])\*(?![\s*.,)])[^*]*(?<![\s(])\*(?![*\d])")
# A stressed part of a word is told from a product, such as `a*b*c`, by the rest of the word.
_STRESSED_PART = re.compile(
    r"\*(?:(?:(?<=\b(?:un|in|im|re)\*)|(?<=\b(?:any|dis|mis|non|pre)\*))[^\W\d]{2,}\*"
    r"|(?<=[^\W\d]\*)[^\W\d]{2,}\*(?:(?!\w)|(?=(?:able|ed|ing|ly)\b)))"
)

ESCAPES = swap(r"\\(?=[`#.!\[\]()|>~$%+-])", "")


@rule(r"_(?<=[^\W\d_]_)(?=[a-z])")
def stress_in_a_word(match: Match) -> str | None:
    """As in `_un_believable` and `any_thing_`, but not `snake_case`."""
    ends_stress = preceded_by(match, r"(?<!\w)_[^\W\d_]+") and followed_by(match, r"[a-z]+\b")
    starts_stress = preceded_by(match, r"\b[^\W\d_]+") and followed_by(match, r"[a-z]+_\b")
    return "" if ends_stress or starts_stress else None


def remove_marks(text: Traced) -> Traced:
    """Reveals the marks that were disguised in code, so from here on code is text like any other."""
    text = revealed(text)
    return text.apply(*_RULES) if _HAS_MARKS.search(text.text) else text


@rule(r"\*\**")
def _asterisks(match: Match) -> str | None:
    if len(match[0]) == 1 and _LONE_ASTERISK.match(match.string, match.start()) and not _is_emphasis(match):
        return None
    if match[0] == "**" and _is_power(match):
        return "^"
    return " " if followed_by(match, r"\d") and preceded_by(match, r"\d") else ""


def _is_power(asterisks: Match) -> bool:
    """As in `2**8`, but not where it closes bold text: `**Step 1**(a)`."""
    text, in_bold = asterisks.string, False
    if not _POWER.match(text, asterisks.start()):
        return False
    for earlier in _DOUBLE_ASTERISK.finditer(text, 0, asterisks.start()):
        in_bold = not (in_bold or _POWER.match(text, earlier.start()))
    return not in_bold


def _is_emphasis(asterisk: Match) -> bool:
    text, index = asterisk.string, asterisk.start()
    opener = text.rfind("*", 0, index)
    closes = opener >= 0 and (pair := _emphasis_at(text, opener)) is not None and pair.end() == index + 1
    return closes or _emphasis_at(text, index) is not None


def _emphasis_at(text: str, index: int) -> Match | None:
    return _EMPHASIS.match(text, index) or _STRESSED_PART.match(text, index)


@rule(r"<\|?(?=[^\s\d=|-]|\d[\d., ]*>)([^<>]{1,200})(?<![\s=-])>")
def _angle_brackets(match: Match) -> str | None:
    if " " in match[1] and preceded_by(match, r"[\w)\]]") and followed_by(match, r"[\w(=$-]"):
        return None  # two comparisons
    inside = match[1].rstrip("|").strip("/")
    return f"{'' if preceded_by(match, '<') else ' '}{inside}{'' if followed_by(match, '>') else ' '}"


@rule(r"[\[\]]+")
def _square_brackets(match: Match) -> str:
    """They part two words, unless they mark an editor's change to one: `[T]he`, `walk[s]`."""
    if "\\" in match.string and preceded_by(match, r"\\sqrt(?:\[\w+)?") and "\\sqrt[" in match.string:
        return match[0]  # The degree of a root, which the speller reads.
    if not (followed_by(match, r"[\w(]|-\d") and preceded_by(match, r"\w", within=1)):
        return ""
    is_ending = followed_by(match, r"(?:s|d|ed|es|ing)\]")
    return "" if is_ending or (followed_by(match, r"\w") and preceded_by(match, r"(?<![\w\]])\[[^\W\d]")) else " "


@rule(r"\[-?[\d.]+(?:,-?[\d.]+)+[\])]")
def _tight_list(match: Match) -> str | None:
    """The commas in `[100,200]` part numbers. Those in `[1,000]` do not."""
    return None if re.search(r",0\d", match[0]) else match[0].replace(",", ", ")


_BOUND = r"[^\s,;()\[\]]{1,20}(?: [-+] \w{1,9})?"
_RULES = (
    # A half-open interval loses both its brackets, like a closed one.
    swap(rf"\[({_BOUND}[,;] ?{_BOUND})\)|\(({_BOUND}[,;] ?{_BOUND})\]", r"[\1\2]"),
    _tight_list,
    swap(r"\](?<=\d\]), ?\[(?=-?\d+,)", "; "),
    swap(r"\[!(NOTE|TIP|IMPORTANT|WARNING|CAUTION)\]", r"\1:"),
    swap(rf"!\[(?=[^\[\]]*\]{LINK})", " ["),
    swap(LINK, ""),
    swap("<!--", " "),
    # Twice, for `List<Set<String>>`.
    _angle_brackets,
    _angle_brackets,
    swap(r"(?<=[\w)\]])([<>])(?=[^\W\d]|\()", r" \1 ", needs="[<>]"),
    swap(r"(?:(?<=[\d)])|(?<=\b[a-z])) \*\* (?=[-\d(]|[a-z]\b)", "^", needs=r" \*\* "),
    _asterisks,
    # A backtick parts two words, unless it stands for an apostrophe or comes before an ending.
    swap(r"(?<=\w)`+(?=\w\w\w)", " ", needs="`"),
    swap(r"`+|~~+|(?<![^\W_])_++|(?<!_)_++(?![^\W_])", "", needs="[`~_]"),
    swap(r"==(?<![\w=]==)(\w[^=]{0,200})(?<! )==(?![\w=])", r"\1"),
    _square_brackets,
)
