"""The parsers of the values in SSML's tags: rates, volumes, languages and voices.

A wrong value goes to `TextRules.reject`. If that returns, a number is clamped, and any other value changes nothing.
"""

import re

from tts_server.errors import InvalidInput
from tts_server.text.rules import TextRules
from tts_server.text.segment import MAX_SPEED, MAX_VOLUME, MIN_SPEED
from tts_server.utils.language_codes import LANGUAGE_CODE

_RATES = {"x-slow": 0.6, "slow": 0.8, "medium": 1.0, "default": 1.0, "fast": 1.25, "x-fast": 1.5}
_VOLUMES = {"silent": 0.0, "x-soft": 0.25, "soft": 0.5, "medium": 1.0, "default": 1.0, "loud": 1.5, "x-loud": 2.0}
_AMOUNT = re.compile(r"(?P<sign>[-+]?)(?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?= ?(?P<unit>%|db|)\Z)")
_MAX_DECIBELS = 1000
"""Far beyond any volume, and small enough for a float."""


def parse_rate(value: str, rules: TextRules) -> float:
    factor = _RATES.get(value.lower(), _factor(value, ("", "%")))
    if factor is None or not MIN_SPEED <= factor <= MAX_SPEED:
        choices = f"{MIN_SPEED:.0%} to {MAX_SPEED:.0%}, a change such as +10%, or one of: {', '.join(_RATES)}"
        rules.reject(wrong_value("prosody", "rate", value, choices))
    return _clamped(factor, MIN_SPEED, MAX_SPEED)


def parse_volume(value: str, rules: TextRules) -> float:
    """A plain number is a percentage, as in SSML 1.0."""
    factor = _VOLUMES.get(value.lower(), _factor(value if value[-1:] in "%bB" else f"{value}%", ("%", "db")))
    if factor is None or not 0 <= factor <= MAX_VOLUME:
        choices = f"a change of up to +12dB, or one of: {', '.join(_VOLUMES)}"
        rules.reject(wrong_value("prosody", "volume", value, choices))
    return _clamped(factor, 0, MAX_VOLUME)


def parse_ratio(tag: str, value: str, rules: TextRules) -> float:
    low, high = (MIN_SPEED, MAX_SPEED) if tag == "speed" else (0, MAX_VOLUME)
    factor = None if value.startswith("-") else _factor(value.removeprefix("+"), ("",))
    if factor is None or not low <= factor <= high:
        rules.reject(wrong_value(tag, "ratio", value, f"a number from {low:g} to {high:g}"))
    return _clamped(factor, low, high)


def parse_language(tag: str, value: str, rules: TextRules) -> str | None:
    if LANGUAGE_CODE.fullmatch(value):
        return value
    rules.reject(wrong_value(tag, "xml:lang", value, "a code, such as de or pt-BR"))
    return None


def parse_voice(name: str, rules: TextRules) -> str | None:
    try:
        if (voice := rules.for_voice(name)).is_file:
            raise bad_markup("A text cannot name a voice's file. Name that in the option cast, or the setting voices.")
        return voice.name
    except InvalidInput as unknown:
        # Without its traceback, a report that is kept holds no reader alive.
        rules.reject(unknown.with_traceback(None))
        return None


def _factor(value: str, units: tuple[str, ...]) -> float | None:
    """The factor that a value stands for. A value with a sign is a change from 1."""
    amount = _AMOUNT.match(value.lower())
    if amount is None or amount["unit"] not in units:
        return None
    number = float(amount[0])
    if amount["unit"] == "db":
        return float(10 ** (min(number, _MAX_DECIBELS) / 20))
    return bool(amount["sign"]) + number / (100 if amount["unit"] else 1)


def _clamped(factor: float | None, low: float, high: float) -> float:
    """A negative factor means nothing, and must not silence the voice."""
    return 1.0 if factor is None or factor < 0 else min(max(factor, low), high)


def bad_markup(message: str) -> InvalidInput:
    return InvalidInput(message, code="invalid_markup", field="text")


def wrong_value(tag: str, attribute: str, value: str, choices: str) -> InvalidInput:
    return bad_markup(f"The {attribute} of <{tag}> cannot be {value[:40]!r}. Give {choices}.")
