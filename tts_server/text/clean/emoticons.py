"""Faces and hearts made of punctuation, and emoji written by name. None is read aloud."""

from tts_server.text.languages.en.vocabulary import SENTENCE_OPENERS
from tts_server.text.traced import Match, any_of, followed_by, preceded_by, rule

_SIDEWAYS = r">?[:;]['’]?-?(?:\)+|\(+|D+|[PpOoS3/\\|*\]])|=[)(D]|\(:|[xX]D+|[B8]-\)"
_UPRIGHT = r"\^[_.o-]?\^;?|-_+-|>[_.]<|[Tt;]_[Tt;]|[oO0]_[oO0]|\\o/"
_NAMED = r"(?::[a-z][a-z0-9_+-]{1,30}:|:[+-]1:)+"
_LOVED = any_of(("you", "u", "ya", "it", "this", "that", "them", "him", "her", "my", "your", "the", "thanks", "see"))
_COMPARED = r"(?:\b(?:[a-hj-z]|is|are|was|were|be|of|aged?|if|for|in|with|under|value|score|count|pH)|[\d=)]) ?"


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
    """The same characters say "less than three"."""
    is_alone = followed_by(match, rf"\s*(?:$|[^\sa-z\d]|{_LOVED}\b)") and not preceded_by(match, _COMPARED)
    is_verb = preceded_by(match, r"\b(?:I|[Ww]e) ")
    return _in_place_of(match) if is_alone or is_verb or "/" in match[0] or match[0].count("<") > 1 else None


def _in_place_of(match: Match) -> str:
    """People write a face where they would a full stop."""
    following = match.string[match.end() : match.end() + 20].split()[:1]
    return ". " if following and following[0] in SENTENCE_OPENERS and preceded_by(match, r"\w\w ?") else " "


RULES = (_face, _heart)
