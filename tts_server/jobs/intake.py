"""Refuse at once what would fail later."""

import re

from tts_server.errors import TooLarge
from tts_server.jobs.threads import Throttle
from tts_server.speech.items import nothing_to_say
from tts_server.text import TextRules, check_pauses, split_text

MAX_JOB_LENGTH = 2_000_000

# A search holds the interpreter until it ends, so it is given one window at a time.
WINDOW = 20_000
LONGER_THAN_A_PAUSE_MARK = 500
SHORT_ENOUGH_TO_SPLIT_NOW = 2_000
_HALF_A_PAIR = re.compile("[\ud800-\udfff]")


def checked_text(text: str, rules: TextRules, throttle: Throttle) -> bytes:
    """The text as UTF-8, with as many characters as it had. Raises InvalidInput."""
    if len(text) > MAX_JOB_LENGTH:
        message = f"The text has {len(text)} characters, but a job's limit is {MAX_JOB_LENGTH}. Send it in parts."
        raise TooLarge(message, code="text_too_long", field="text")
    pieces = []
    for start in throttle.over(range(0, len(text), WINDOW)):
        check_pauses(text[start : start + WINDOW + LONGER_THAN_A_PAUSE_MARK])
        pieces.append(_HALF_A_PAIR.sub("\ufffd", text[start : start + WINDOW]).encode())
    if text.isspace() or (len(text) <= SHORT_ENOUGH_TO_SPLIT_NOW and not any(split_text(text, rules))):
        raise nothing_to_say()
    return b"".join(pieces)
