"""Takes away the marks of inline Markdown and the brackets that are left, and keeps every word."""

import re

from tts_server.text.clean.stand_ins import LINK, revealed
from tts_server.text.traced import Match, Traced, followed_by, preceded_by, rule, swap

_HAS_MARKS = re.compile(rf"[<>\[\]*_`~\\={LINK}]")
# One that multiplies, names a key, or starts a code to dial.
_LONE_ASTERISK = re.compile(r"(?<=[\w)])\*[\w(]|(?<=[\s(\"“'])\*(?:[\s.,;:!?)\"”'#\d]|$)|^\*\d*#")
_EMPHASIS = re.compile(r"(?<![\w*])\*(?![\s*.,)])[^*]*(?<![\s(])\*(?![*\d])|\*(?<=[^\W\d]\*)[^\W\d]+\*")

ESCAPES = swap(r"\\(?=[`#.!\[\]()|>~$%+-])", "")
# Underscores that stress a part of a word: `_un_believable`, `any_thing_`.
STRESS_IN_A_WORD = swap(
    r"(?<!\w)_([^\W\d_]+)_([a-z]+)(?!\w)|(?<!\w)([^\W\d_]+)_([a-z]+)_(?!\w)",
    r"\1\2\3\4",
    needs="_",
)


def remove_marks(text: Traced) -> Traced:
    """From here on, code is text like any other."""
    text = revealed(text)
    return text.apply(*_RULES) if _HAS_MARKS.search(text.text) else text


@rule(r"\*\**")
def _asterisks(match: Match) -> str | None:
    if len(match[0]) == 1 and _LONE_ASTERISK.match(match.string, match.start()) and not _is_emphasis(match):
        return None
    return " " if followed_by(match, r"\d") and preceded_by(match, r"\d") else ""


def _is_emphasis(asterisk: Match) -> bool:
    text, index = asterisk.string, asterisk.start()
    opener = text.rfind("*", 0, index)
    closes = opener >= 0 and (pair := _EMPHASIS.match(text, opener)) is not None and pair.end() == index + 1
    return closes or _EMPHASIS.match(text, index) is not None


@rule(r"<\|?(?=[^\s\d=|-]|\d+>)([^<>]{1,200})(?<![\s=-])>")
def _angle_brackets(match: Match) -> str | None:
    is_two_comparisons = " " in match[1] and preceded_by(match, r"[\w)\]]") and followed_by(match, r"[\w(=$-]")
    return None if is_two_comparisons else f" {match[1].rstrip('|').strip('/')}{'' if followed_by(match, '>') else ' '}"


_RULES = (
    swap(r"\[!(NOTE|TIP|IMPORTANT|WARNING|CAUTION)\]", r"\1:"),
    swap(rf"!\[(?=[^\[\]]*\]{LINK})", " ["),
    swap(LINK, ""),
    swap("<!--", " "),
    # Twice, for `List<Set<String>>`.
    _angle_brackets,
    _angle_brackets,
    swap(r"(?<=[\w)\]])([<>])(?=[^\W\d]|\()", r" \1 ", needs="[<>]"),
    _asterisks,
    swap(r"(?<=\w)`+(?=\w\w\w)", " ", needs="`"),
    swap(r"`+|~~+|(?<![^\W_])_++|(?<!_)_++(?![^\W_])|(?<![\w=])==(?=\w)|(?<=\w)==(?![\w=])", "", needs="[`~_=]"),
    # An editor's ending, as in `walk[s]`, stays with its word.
    swap(r"(?<=[\w\]])\[(?!(?:s|d|ed|es|ing)\])(?=\w)|(?<=\w\w)\](?=\w\w\w)|\](?=\()", " ", needs=r"[\[\]]"),
    swap(r"[\[\]]+", ""),
)
