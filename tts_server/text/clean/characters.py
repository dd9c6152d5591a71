"""The rules that leave only characters that can be spoken.

They remove emoji, control codes and invisible marks, and turn fancy letter forms into plain ones.
"""

import html
import html.entities
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from tts_server.text.clean.stand_ins import GAP, KEEP, STAND_INS, literal, without_stand_ins
from tts_server.text.patterns import HANGUL, UNSPACED, Match, followed_by, preceded_by
from tts_server.text.traced import Rule, Traced, rule, swap

STARS = "★☆"
"""A language may spell these out as a rating. What it leaves of them is dropped."""
_SPOKEN_SYMBOLS = f"°©№♯♭{STARS}"
_PLAIN_FORMS = {
    **dict.fromkeys("‐‑", "-"),
    **dict.fromkeys("•‣⁃", " | "),
    **dict.fromkeys("†‡¶\ufffc\ufffd", " "),
    **dict.fromkeys("™®℠\u034f\u20e3\u115f\u1160\u3164\uffa0", ""),
    "‒": "–",
    "―": "—",
    "⁄": "/",
    "ʼ": "'",
    "´": "'",
    "μ": "µ",
    "℃": "°C",
    "℉": "°F",
    "➡": "→",
    "➔": "→",
    "🅰": "A",
    "🅱": "B",
    "🅾": "O",
    "🆎": "AB",
}
_VARIATION_SELECTOR = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# Ligatures, Roman numerals, full-width forms, and the "bold" alphabets of social media.
_STYLED = re.compile("[\ufb00-\ufb06\u2160-\u216f０-９Ａ-Ｚａ-ｚ＄％￡￥\U0001d400-\U0001d7ff]")
_ENCLOSED_NUMBER = re.compile("[①-⒛⓪-⓿❶-➓㉑-㉟㊱-㊿]")
_NEEDS_CLEANING = re.compile(r"[^ -%'-~]")


def clean_characters(text: Traced, first: Sequence[Rule] = ()) -> Traced:
    """The rules in `first` see the characters before any is removed."""
    if _NEEDS_CLEANING.search(text.text):
        text = text.apply(_GAPS, *first, TERMINAL_COLOUR, *_WRAPS)
        text = text.apply(*(() if text.text.isascii() else _DIGIT_MARKS), _character)
        if not unicodedata.is_normalized("NFC", text.text):
            text = text.apply(_composed)
    return text


TERMINAL_COLOUR = swap(r"\x1b\[[0-9;]{0,20}[A-Za-z]", "")
_WRAPS = (
    swap(r"(?<=[^\W_][-–—])[ \t]*\n\s*(?!and |or |to )(?=\S)|(?<=[^\W_]--)[ \t]*\n\s*|\xad[ \t]*\n\s*", "", needs="\n"),
    swap(rf"(?<=[{UNSPACED}])\n\s*(?=[{UNSPACED}])", "", needs="\n"),
)
_GAPS = swap(f"{GAP}+", "", needs=GAP)
_DIGIT_MARKS = (
    swap(r"[\u2009\u202f](?<=[0-9].)(?=[0-9]{3}\b)", ""),
    swap(r"\ufe0f?\u20e3(?= [A-Z*])", ".", needs="\u20e3"),
)


@rule(r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});")
def entity(match: Match) -> str | None:
    character = html.unescape(match[0]) if match[0][1] == "#" else html.entities.html5.get(match[0][1:])
    if character is None:
        return None
    return literal(character) if character in ("<", "*", "_") else without_stand_ins(character)


@rule(rf"[^ -~À-ÿ“”’，。、\u4e00-\u9fa5{HANGUL}{STAND_INS}]")
def _character(match: Match) -> str:
    if match[0] == "·":
        return _raised_dot(match)
    return match[0] if match.string.endswith(KEEP, 0, match.start()) else _plain_form(match[0])


def _raised_dot(match: Match) -> str:
    """It multiplies in a formula, is a decimal point in old print, and elsewhere parts the items of a row."""
    is_between_terms = preceded_by(match, r"(?:[\d)]|\b[a-z]) ?") and followed_by(match, r" ?(?:[\d(]|[a-z]\b)")
    has_a_variable = preceded_by(match, r"[a-z)]") or followed_by(match, r"[a-z(]| ?10[⁻⁰¹²³⁴-⁹^]")
    if is_between_terms and (has_a_variable or "=" in match.string):
        return "⋅"
    return "." if preceded_by(match, r"\d") and followed_by(match, r"\d") else " | "


@lru_cache(maxsize=8192)
def _plain_form(character: str) -> str:
    if character in _PLAIN_FORMS:
        return _PLAIN_FORMS[character]
    if _STYLED.match(character):
        return unicodedata.normalize("NFKC", character) if character.isprintable() else " "
    if _ENCLOSED_NUMBER.match(character):
        return f" {unicodedata.numeric(character):.0f} "
    category = unicodedata.category(character)
    # Letters in a circle or a square, and the signs of units.
    if category == "So" and character != "№" and (plain := unicodedata.normalize("NFKC", character)) != character:
        return plain.replace("∕", "/") if any(map(str.isalnum, plain)) else " "
    if character.isspace() or (category in ("So", "Sk", "Cn") and character not in _SPOKEN_SYMBOLS):
        return " "
    return "" if category.startswith("C") or _VARIATION_SELECTOR.match(character) else character


@rule(r"\S+")
def _composed(match: Match) -> str:
    return unicodedata.normalize("NFC", match[0])
