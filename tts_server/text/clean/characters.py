"""Leaves only characters that can be spoken: no emoji, control codes, invisible marks or fancy letter forms."""

import html
import re
import unicodedata
from functools import lru_cache

from tts_server.text.clean.stand_ins import CELL_BORDER, GAP, STAND_INS, literal, without_stand_ins
from tts_server.text.languages.en.vocabulary import SENTENCE_OPENERS
from tts_server.text.scripts import EMOJI, HANGUL, UNSPACED
from tts_server.text.traced import Match, Traced, followed_by, preceded_by, rule, swap

PICTURES = "★☆♯♭✓✗"
"""A language may spell these out. What it leaves of them is dropped."""
_SPOKEN_SYMBOLS = f"°©№{PICTURES}"
_TICKS = "✅✔✓☑"
_CROSSES = "❌✗✘✖❎"
_PLAIN_FORMS = {
    **dict.fromkeys("‐‑", "-"),
    **dict.fromkeys("•‣⁃·", " | "),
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
}
_VARIATION_SELECTOR = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# Ligatures, Roman numerals, unit signs, circled and full-width forms, and the "bold" alphabets of social media.
_STYLED = re.compile(
    "[\ufb00-\ufb06\u2160-\u216f\u2460-\u2473\u338e-\u33a6０-９Ａ-Ｚａ-ｚ＄％￡￥\U0001d400-\U0001d7ff]"
)
_NEEDS_CLEANING = re.compile(r"[^ -%'-~]")


def clean_characters(text: Traced) -> Traced:
    if _NEEDS_CLEANING.search(text.text):
        text = text.apply(_GAPS, _entity)
        text = text.apply(TERMINAL_COLOUR, *_WRAPS, *(() if text.text.isascii() else _BEYOND_ASCII), _character)
        if not unicodedata.is_normalized("NFC", text.text):
            text = text.apply(_composed)
    return text


TERMINAL_COLOUR = swap(r"\x1b\[[0-9;]{0,20}[A-Za-z]", "")
_WRAPS = (
    swap(r"(?<=[^\W_][-–—])[ \t]*\n\s*(?!and |or |to )(?=\S)|(?<=[^\W_]--)[ \t]*\n\s*|\xad[ \t]*\n\s*", "", needs="\n"),
    swap(rf"(?<=[{UNSPACED}])\n\s*(?=[{UNSPACED}])", "", needs="\n"),
)
_GAPS = swap(f"{GAP}+", "", needs=GAP)
# These have characters that are about to go.
_CHATBOT_CITATION = swap("【[^【】†]*+†[^【】]*+】|\ue200[^\ue200\ue201]*+\ue201", "")
_SHRUG = swap(r"¯\\?.?\(ツ\).?/¯", " ")
_STARS = rule("(?:⭐\ufe0f?){2,}")(lambda match: "★" * match[0].count("⭐"))
_DIGIT_MARKS = (
    swap(r"[\u2009\u202f](?<=[0-9].)(?=[0-9]{3}\b)", ""),
    swap(r"\ufe0f?\u20e3(?= [A-Z*])", ".", needs="\u20e3"),
)


@rule(r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});")
def _entity(match: Match) -> str:
    character = html.unescape(match[0])
    return literal(character) if character in ("<", "*", "_") else without_stand_ins(character)


@rule(rf"(?<=\w\w) ?(?![★☆♯♭])[{EMOJI}]++ (?=([A-Z][a-z]+))", needs=f"[{EMOJI}]")
def _emoji_as_full_stop(match: Match) -> str | None:
    return ". " if match[1] in SENTENCE_OPENERS else None


@rule(f"[{_TICKS}{_CROSSES}]\ufe0f?")
def _tick_or_cross(match: Match) -> str:
    """Alone in a table's cell it is an answer, which a language may spell out. Elsewhere it is decoration."""
    is_cell = preceded_by(match, rf"[|{CELL_BORDER}]\s*") and followed_by(match, rf"\s*(?:[|{CELL_BORDER}]|$)")
    return " " if not is_cell else "✓" if match[0][0] in _TICKS else "✗"


_BEYOND_ASCII = (_CHATBOT_CITATION, _SHRUG, *_DIGIT_MARKS, _STARS, _emoji_as_full_stop, _tick_or_cross)


@rule(rf"[^ -~À-ÿ“”’\u4e00-\u9fa5{HANGUL}{STAND_INS}]")
def _character(match: Match) -> str:
    return _plain_form(match[0])


@lru_cache(maxsize=8192)
def _plain_form(character: str) -> str:
    if character in _PLAIN_FORMS:
        return _PLAIN_FORMS[character]
    if _STYLED.match(character):
        return unicodedata.normalize("NFKC", character) if character.isprintable() else " "
    category = unicodedata.category(character)
    if character.isspace() or (category in ("So", "Sk", "Cn") and character not in _SPOKEN_SYMBOLS):
        return " "
    return "" if category.startswith("C") or _VARIATION_SELECTOR.match(character) else character


@rule(r"\S+")
def _composed(match: Match) -> str:
    return unicodedata.normalize("NFC", match[0])
