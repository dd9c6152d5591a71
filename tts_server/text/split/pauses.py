"""The marks that ask for silence: `[pause 1.5s]` and SSML's `<break time="500ms"/>`."""

import re

from tts_server.errors import InvalidInput
from tts_server.text.rules import TextRules
from tts_server.text.segment import Pause

MAX_PAUSE_SECONDS = 10
_UNTIMED_SECONDS = 0.5
SECONDS_BY_STRENGTH = {"none": 0.0, "x-weak": 0.1, "weak": 0.25, "medium": 0.5, "strong": 0.75, "x-strong": 1.25}

MAX_MARK_LENGTH = 120

_LENGTH = (
    r"(?:[0-9]{1,20}(?:[.,][0-9]{1,9})?|\.[0-9]{1,9})\s{0,4}(?:ms|milliseconds?|s|secs?|seconds?|mins?|minutes?|m)?"
)
_QUOTE = r"[\"'“”‘’]?"
_STRENGTH = re.compile("|".join(SECONDS_BY_STRENGTH))
_ATTRIBUTE = rf"\s{{1,30}}(?:time ?= ?{_QUOTE}{_LENGTH}|strength ?= ?{_QUOTE}(?:{_STRENGTH.pattern})){_QUOTE}"
PAUSE = re.compile(
    rf"(?P<bare>\[pause\])|\[ ?pause[\s:=]{{1,8}}{_LENGTH} ?\]|<break(?:{_ATTRIBUTE}){{0,2}}\s{{0,8}}/?>",
    re.IGNORECASE | re.ASCII,
)
_AMOUNT = re.compile(r"([0-9.,]+) *([a-z]*)")


def read_pause(mark: str, rules: TextRules) -> Pause:
    """The silence for one match of `PAUSE`."""
    amount = _AMOUNT.search(mark.lower())
    if amount is None:
        strength = _STRENGTH.search(mark.lower())
        return Pause(SECONDS_BY_STRENGTH[strength[0]] if strength else _UNTIMED_SECONDS)
    seconds = float(amount[1].replace(",", "."))
    if amount[2].startswith(("ms", "milli")):
        seconds /= 1000
    elif amount[2].startswith("m"):
        seconds *= 60
    if seconds > MAX_PAUSE_SECONDS:
        cause = f"The text asks for a pause of {seconds:g} seconds, but the limit is {MAX_PAUSE_SECONDS} seconds."
        rules.reject(InvalidInput(f"{cause} Shorten it, or write several pauses in a row.", field="text"))
    return Pause(min(seconds, MAX_PAUSE_SECONDS))
