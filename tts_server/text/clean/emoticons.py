"""The rules for emoticons, and for emoji that are written by name. A form that may be a letter or a number stays."""

import re
import unicodedata
from functools import partial

from tts_server.text.clean.emoji import FOND, ends_a_sentence, is_after_article, verb_for_a_heart
from tts_server.text.clean.stand_ins import kept
from tts_server.text.patterns import EMOJI, Match, followed_by, preceded_by, words
from tts_server.text.sign_words import SignWords, sign_words
from tts_server.text.traced import Rule, rule, swap

_SIDEWAYS = r">?[:;]['’]?-?(?:\)+|\(+|D+|[PpOoS/\\|*\]])|=[)(]|\(:|xD+|XD+|B-\)"
_UPRIGHT = r"\^[_.o-]?\^;?|-_+-|>[_.]<|[T;]_[T;]|o_O|O_[oO]|\\o/"
_SHORT_CODES = words(
    """+1 -1 100 blush bulb clap cry eyes grin grinning heart heart_eyes joy laughing muscle ok_hand point_right pray
    raised_hands rofl slightly_smiling_face smile smiley sob star sunglasses sweat_smile tada thinking thinking_face
    thumbsdown thumbsup warning wave white_check_mark wink x zap"""
)
_COMPARED = r"(?:\b(?:[a-hj-z]|is|are|was|were|be|of|aged?|if|for|in|with|under|keep \w+)|[\d=):],?) ?"
SHRUG = swap(r"¯\\?.?\(ツ\).?/¯", " ")


def emoticon_rules(language: str) -> tuple[Rule, ...]:
    return _face, rule(r"</?3+(?: ?</?3+)*(?![\w%]|[.,:/-]\d)")(partial(_heart, language=sign_words(language)))


def _heart(match: Match, language: SignWords) -> str | None:
    """`<3` says "less than three", unless the words around it are fond ones."""
    if followed_by(match, r" [^\W\d]") and (verb := verb_for_a_heart(match, language)):
        return verb
    is_fond = preceded_by(match, rf"^|[.!,] |(?i:\b{FOND}\b).*") and not preceded_by(match, _COMPARED)
    is_alone = is_fond and followed_by(match, rf"\s*(?:$|[^\sa-z\d]|(?:{FOND}|see)\b)")
    return _in_place_of(match) if is_alone or "/" in match[0] or match[0].count("<") > 1 else None


@rule(
    rf"(?<![^\s.,!?])(?:{_SIDEWAYS}|{_UPRIGHT}|(?P<codes>(?::[a-z0-9_+-]{{1,30}}:)+))(?=$|\s|[.,!?\"”](?!\w))"
    r"|(?<=[a-z]{2})[:;]-?[)(](?=$|\s)",
    needs=r":[^ ]|;[^ ]|=[^ ]|\^[^ ]|_[^ ]|xD|XD|\(:|-\)|>\.<|\\o/",
)
def _face(match: Match) -> str | None:
    if is_after_article(match) or followed_by(match, " (?:emoticon|smiley|face)"):
        return kept(match[0])
    if match["codes"]:
        return _in_place_of(match) if all(map(_is_short_code, match[0][1:-1].split("::"))) else None
    is_name = match[0] == "XD" and not (
        preceded_by(match, r"(?:^|\b[a-z]+ |[.,!?] ?)") and followed_by(match, r"$| [^a-z]")
    )
    before = match.string[: match.start()]
    closes_aside = match[0].endswith(")") and before.count("(") > before.count(")") and not followed_by(match, r".*\)")
    return None if is_name or closes_aside else _in_place_of(match)


def _is_short_code(name: str) -> bool:
    """Other words between colons are a field or a role, as in `:param:`."""
    try:
        return name in _SHORT_CODES or re.match(f"[{EMOJI}]", unicodedata.lookup(name.replace("_", " "))) is not None
    except KeyError:
        return False


def _in_place_of(match: Match) -> str:
    return ". " if ends_a_sentence(match) else " "
