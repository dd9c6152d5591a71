"""Refuse at once what would fail later."""

import re
import time

from tts_server.errors import TooLarge
from tts_server.jobs.script import SLICE_LENGTH
from tts_server.jobs.threads import Throttle
from tts_server.speech.items import ItemSplitter, nothing_to_say
from tts_server.text import check_pauses

MAX_JOB_LENGTH = 2_000_000

# A search holds the interpreter until it ends, so it is given one window at a time.
WINDOW = 20_000
LONGER_THAN_A_PAUSE_MARK = 500
ALWAYS_MEASURED = 100_000
MEASURING_CPU_SECONDS = 1.5
_HALF_A_PAIR = re.compile("[\ud800-\udfff]")


def checked_text(text: str, throttle: Throttle) -> str:
    """The text as UTF-8 can hold it, with as many characters as it had. Raises InvalidInput."""
    if len(text) > MAX_JOB_LENGTH:
        message = f"The text has {len(text)} characters, but a job's limit is {MAX_JOB_LENGTH}. Send it in parts."
        raise TooLarge(message, code="text_too_long", field="text")
    if not text or text.isspace():
        raise nothing_to_say()
    pieces = []
    for start in throttle.over(range(0, len(text), WINDOW)):
        check_pauses(text[start : start + WINDOW + LONGER_THAN_A_PAUSE_MARK])
        pieces.append(_HALF_A_PAIR.sub("\ufffd", text[start : start + WINDOW]))
    return "".join(pieces)


def measure(text: str, splitter: ItemSplitter, throttle: Throttle) -> int:
    """Split as much as a reply can wait for, and return how many characters are left. Raises InvalidInput."""
    deadline = time.thread_time() + MEASURING_CPU_SECONDS
    for start in throttle.over(range(0, len(text), SLICE_LENGTH)):
        if start >= ALWAYS_MEASURED and time.thread_time() >= deadline:
            return len(text) - start
        splitter.feed(text[start : start + SLICE_LENGTH])
    splitter.finish()
    return 0
