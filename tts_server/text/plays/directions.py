"""The rule that tells a stage direction inside a speech from the speaker's own words in brackets."""

import re

from tts_server.text.clean.directions import is_direction
from tts_server.text.plays.lines import PERSONAL

_NO_DIRECTION = re.compile(r"(?i) ?pause[\s:=]+[\d.,]+ ?[a-z]* ?\Z|sic\Z|[\W\d_]*\Z|[a-z]\Z|\^")
_TIME = re.compile(r"\d+:\d\d")
_SENTENCE_END = re.compile(r"(?:[.!?…—–\])。！？]|--|[\r\n])[\"'”’»*_\s]*\Z")
_ACTION = re.compile(
    r"(?i:aside|beat|pause|exit|exeunt|within|off)\b|to (?:the )?[A-Z]|to (?:him|her|them)(?:self|selves)?\b"
    r"|(?!includ|exclud|accord|assum|depend|mean|nothing|something)[a-z]{2,}ing\b|(?:he|she|they) [a-z]+s\b"
)


def is_stage_direction(opener: str, phrase: str, before: str, *, is_play: bool, is_first: bool) -> bool:
    """Whether `phrase`, the start of what a bracket holds, is for the narrator. `before` is what precedes the bracket.

    Where the text is not known to be a play, brackets may as well hold an editor's word or the speaker's own aside.
    """
    if _NO_DIRECTION.match(phrase):
        return is_first and _TIME.match(phrase) is not None
    if phrase.startswith("_") or before.endswith((" _", "\n_")) or (is_first and not PERSONAL.search(phrase)):
        return True
    is_square, is_apart = "(" not in opener, _SENTENCE_END.search(before[-20:]) is not None
    if is_square:
        return is_play or is_first or is_apart or is_direction(phrase)
    if PERSONAL.search(phrase):
        return False
    if is_direction(phrase):
        return True
    return is_play and (is_apart or _ACTION.match(phrase) is not None)
