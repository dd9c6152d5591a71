"""What follows "per", or a slash that stands for it."""

from tts_server.text.languages.en.context import is_plural
from tts_server.text.languages.en.tokens import Category, Reading, Token, kind
from tts_server.text.languages.en.units import SHAPES, UNITS
from tts_server.text.traced import words

_PERIODS = words(
    """second minute hour day night week month quarter year person user seat unit item share head gallon liter litre
    mile adult child guest visit session serving dose piece page"""
)
_SHORT_PERIODS = {"d": "day", "y": "year", "mth": "month", "nt": "night", "pp": "person", "pc": "piece"}


def _is_a_rate(token: Token) -> bool:
    """Whether a slash says "per": it does in "$5/day" and "tokens/sec", but not in "day/night"."""
    name = token["name"]
    is_after_an_amount = token.follows(Category.QUANTITY)
    if name in _SHORT_PERIODS or name in ("ea", "each"):
        return is_after_an_amount
    if name.lower() not in _PERIODS and name not in UNITS:
        return is_after_an_amount and name.isalpha() and len(name) > 2 and name.islower()
    if is_after_an_amount or token.follows(Category.NUMBER):
        return True
    counted = token.word_before()
    return is_plural(counted) or (len(counted) > 1 and counted in UNITS) or counted in ("req", "tok", "m", "g")


@kind(
    r"(?<=[\w% ])(?P<slash>/) ?(?P<unit>(?:(?P<shape>sq)\.? ?)?(?P<name>[A-Za-zµ]{1,12})(?P<power>[²³]|\^?2)?)"
    r"(?!\w|\.\w)",
    starts="/",
    when=_is_a_rate,
    category=Category.QUANTITY,
)
def _rate(token: Token) -> Reading:
    name = token["name"]
    if name in ("ea", "each"):
        return "each"
    if name == "s" and token["power"]:
        return token.parts(slash="per", unit="second squared")
    is_monthly = name == "m" and not token["power"] and token.preceded_by(r"[$£€][0-9.,]+ ?")
    name = "month" if is_monthly else UNITS[name].one if name in UNITS else _SHORT_PERIODS.get(name, name)
    return token.parts(slash="per", unit=SHAPES.get(token["shape"] or token["power"], "") + name)


@kind(
    r"per (?P<unit>(?:(?P<shape>sq)\.? ?)?(?P<symbol>[A-Za-zµ]{1,4}))(?![\w'’])",
    starts=["per"],
    when=lambda token: token["symbol"] in UNITS and token["symbol"] not in ("in", "HR"),
)
def _per_unit(token: Token) -> Reading:
    return token.parts(unit=SHAPES.get(token["shape"], "") + UNITS[token["symbol"]].one)


KINDS = (_rate, _per_unit)
