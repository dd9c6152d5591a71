"""The values of the attributes of SSML and of Cartesia's tags. Each function raises InvalidInput for a wrong one."""

import re

from tts_server.errors import InvalidInput
from tts_server.text.segment import MAX_SPEED, MAX_VOLUME, MIN_SPEED
from tts_server.utils.language_codes import LANGUAGE_CODE

_RATES = {"x-slow": 0.6, "slow": 0.8, "medium": 1.0, "default": 1.0, "fast": 1.25, "x-fast": 1.5}
_VOLUMES = {"silent": 0.0, "x-soft": 0.25, "soft": 0.5, "medium": 1.0, "default": 1.0, "loud": 1.5, "x-loud": 2.0}
_AMOUNT = re.compile(r"(?P<sign>[-+]?)(?:[0-9]{1,3}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?= ?(?P<unit>%|db|)\Z)")


def bad_markup(message: str) -> InvalidInput:
    return InvalidInput(message, code="invalid_markup", field="text")


def wrong_value(tag: str, attribute: str, value: str, choices: str) -> InvalidInput:
    return bad_markup(f"The {attribute} of <{tag}> cannot be {value[:40]!r}. Give {choices}.")


def rate(value: str) -> float:
    factor = _RATES.get(value.lower(), _factor(value, ("", "%")))
    if factor is None or not MIN_SPEED <= factor <= MAX_SPEED:
        choices = f"{MIN_SPEED:.0%} to {MAX_SPEED:.0%}, a change such as +10%, or one of: {', '.join(_RATES)}"
        raise wrong_value("prosody", "rate", value, choices)
    return factor


def volume(value: str) -> float:
    """A plain number is a percentage, as in SSML 1.0."""
    factor = _VOLUMES.get(value.lower(), _factor(value if value[-1:] in "%bB" else f"{value}%", ("%", "db")))
    if factor is None or not 0 <= factor <= MAX_VOLUME:
        raise wrong_value("prosody", "volume", value, f"a change of up to +12dB, or one of: {', '.join(_VOLUMES)}")
    return factor


def ratio(tag: str, value: str) -> float:
    low, high = (MIN_SPEED, MAX_SPEED) if tag == "speed" else (0, MAX_VOLUME)
    factor = _factor(value.removeprefix("+"), ("",))
    if factor is None or value.startswith("-") or not low <= factor <= high:
        raise wrong_value(tag, "ratio", value, f"a number from {low:g} to {high:g}")
    return factor


def language(tag: str, value: str) -> str:
    if not LANGUAGE_CODE.fullmatch(value):
        raise wrong_value(tag, "xml:lang", value, "a code, such as de or pt-BR")
    return value


def _factor(value: str, units: tuple[str, ...]) -> float | None:
    """With a sign, it is a change."""
    amount = _AMOUNT.match(value.lower())
    if amount is None or amount["unit"] not in units:
        return None
    number = float(amount[0])
    if amount["unit"] == "db":
        return float(10 ** (number / 20))
    return bool(amount["sign"]) + number / (100 if amount["unit"] else 1)
