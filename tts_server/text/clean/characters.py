"""The rules that leave only characters that can be spoken.

They remove emoji, emoticons, control codes and invisible marks, and turn fancy letter forms into plain ones.
"""

import html
import re
import unicodedata
from functools import lru_cache

from tts_server.text.clean.stand_ins import CELL_BORDER, GAP, STAND_INS, literal, without_stand_ins
from tts_server.text.languages.en.vocabulary import SENTENCE_OPENERS
from tts_server.text.patterns import EMOJI, HANGUL, UNSPACED, Match, any_of, followed_by, preceded_by
from tts_server.text.traced import Traced, rule, swap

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

# Emoticons, and emoji that are written by name.
_SIDEWAYS = r">?[:;]['’]?-?(?:\)+|\(+|D+|[PpOoS3/\\|*\]])|=[)(D]|\(:|[xX]D+|[B8]-\)"
_UPRIGHT = r"\^[_.o-]?\^;?|-_+-|>[_.]<|[Tt;]_[Tt;]|[oO0]_[oO0]|\\o/"
_NAMED = r"(?::[a-z][a-z0-9_+-]{1,30}:|:[+-]1:)+"
_LOVED = any_of(("you", "u", "ya", "it", "this", "that", "them", "him", "her", "my", "your", "the", "thanks", "see"))
_COMPARED = r"(?:\b(?:[a-hj-z]|is|are|was|were|be|of|aged?|if|for|in|with|under|value|score|count|pH)|[\d=)]) ?"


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
# These rules look for characters that `_character` would remove.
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
    """A tick or cross alone in a table's cell is an answer, which a language may spell out. Others are decoration."""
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


@rule(
    rf"(?<![^\s.,!?])(?:{_SIDEWAYS}|{_UPRIGHT}|{_NAMED})(?=$|\s|[.,!?\"”](?!\w))|(?<=[a-z]{{2}})[:;]-?[)(D](?=$|\s)",
    needs=r"[:;=^_][^ ]|[xX]D|\(:|-\)|>\.<|\\o/",
)
def _face(match: Match) -> str | None:
    is_product = match[0] == "XD" and preceded_by(match, r"\b[A-Z]\w+ ")
    before = match.string[: match.start()]
    closes_aside = match[0] == ":)" and before[-1:].isalpha() and before.count("(") > before.count(")")
    is_ratio = match[0] == ":3" and preceded_by(match, r"\d ")
    return None if is_product or closes_aside or is_ratio else _in_place_of(match)


@rule(r"</?3+(?: ?</?3+)*(?![\w%]|[.,:/-]\d)")
def _heart(match: Match) -> str | None:
    """`<3` is a heart, unless it says "less than three"."""
    is_alone = followed_by(match, rf"\s*(?:$|[^\sa-z\d]|{_LOVED}\b)") and not preceded_by(match, _COMPARED)
    is_verb = preceded_by(match, r"\b(?:I|[Ww]e) ")
    return _in_place_of(match) if is_alone or is_verb or "/" in match[0] or match[0].count("<") > 1 else None


def _in_place_of(match: Match) -> str:
    """What replaces an emoticon. People often write one in place of a full stop."""
    following = match.string[match.end() : match.end() + 20].split()[:1]
    return ". " if following and following[0] in SENTENCE_OPENERS and preceded_by(match, r"\w\w ?") else " "


EMOTICONS = (_face, _heart)
"""Not part of `clean_characters`, since they must run after emotion tags are protected."""
