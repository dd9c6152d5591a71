"""Amounts of money."""

import re
from typing import NamedTuple

from tts_server.text.languages.en.numbers import (
    END,
    NUMBER,
    SCALE_WORD,
    SCALES,
    START,
    cardinal,
    describes_a_noun,
    number,
    set_apart,
)
from tts_server.text.traced import Match, any_of, followed_by, rule, swap


class _Currency(NamedTuple):
    one: str
    many: str
    one_hundredth: str = "cent"
    hundredths: str = "cents"


def _dollar(country: str) -> _Currency:
    return _Currency(f"{country} dollar".strip(), f"{country} dollars".strip())


_CURRENCIES = {
    "$": _dollar(""),
    **dict.fromkeys(("US$", "USD"), _dollar("US")),
    **dict.fromkeys(("C$", "CA$", "CAD"), _dollar("Canadian")),
    **dict.fromkeys(("A$", "AU$", "AUD"), _dollar("Australian")),
    **dict.fromkeys(("NZ$", "NZD"), _dollar("New Zealand")),
    **dict.fromkeys(("HK$", "HKD"), _dollar("Hong Kong")),
    **dict.fromkeys(("S$", "SGD"), _dollar("Singapore")),
    **dict.fromkeys(("£", "GBP"), _Currency("pound", "pounds", "penny", "pence")),
    **dict.fromkeys(("€", "EUR"), _Currency("euro", "euros")),
    **dict.fromkeys(("¥", "JPY"), _Currency("yen", "yen", "", "")),
    **dict.fromkeys(("₹", "INR", "Rs", "Rs."), _Currency("rupee", "rupees", "paisa", "paise")),
    **dict.fromkeys(("₩", "KRW"), _Currency("won", "won", "", "")),
    **dict.fromkeys(("CNY", "RMB"), _Currency("yuan", "yuan", "", "")),
    **dict.fromkeys(("₿", "BTC"), _Currency("bitcoin", "bitcoin", "", "")),
    "CHF": _Currency("Swiss franc", "Swiss francs", "centime", "centimes"),
    "R$": _Currency("real", "reais", "centavo", "centavos"),
    "₽": _Currency("ruble", "rubles", "kopek", "kopeks"),
}
_CURRENCY = any_of(_CURRENCIES)
_CODE = any_of(code for code in _CURRENCIES if code.isalpha())
_SCALE = rf"(?:{any_of(SCALES)}| {SCALE_WORD}| (?:bn|bln|mn|mln))\b"
_CONTINENTAL = re.compile(r"[0-9]{1,3}(?:\.[0-9]{3})*,[0-9]{2}")
_AMOUNT = rf"(?:{_CONTINENTAL.pattern}(?![0-9]|,[0-9])|{NUMBER})"


def _with_decimal_point(amount: str) -> str:
    return amount.replace(".", "").replace(",", ".") if _CONTINENTAL.fullmatch(amount) else amount


def _scaled(amount: str, scale: str | None) -> str:
    spoken = number(_with_decimal_point(amount))
    return f"{spoken} {SCALES.get(scale.strip(), scale.strip().lower())}" if scale else spoken


def _amount(written: str, scale: str | None, currency: _Currency, *, singular: bool = False) -> str:
    name = currency.one if singular else currency.many
    whole, _, decimals = _with_decimal_point(written).partition(".")
    if scale or len(decimals) > 2 or (decimals.strip("0") and not currency.hundredths):
        return f"{_scaled(written, scale)} {name}"
    hundredths = int(decimals.ljust(2, "0"))
    large = f"{number(whole or '0')} {currency.one if whole == '1' else name}"
    if not hundredths:
        return large
    small = f"{cardinal(hundredths)} {currency.one_hundredth if hundredths == 1 or singular else currency.hundredths}"
    return f"{large} and {small}" if whole.strip("0") else small


@rule(
    rf"(?P<sign>{_CURRENCY})(?P<low>{_AMOUNT})(?P<low_scale>{_SCALE})?(?: ?[-–] ?(?P=sign)|[-–]|(?= to (?P=sign))"
    rf" to (?P=sign)(?=[0-9.]+ {SCALE_WORD}))(?P<high>{_AMOUNT})(?P<scale>{_SCALE})?(?![0-9%])",
    needs="[-–]| to ",
)
def _range(match: Match) -> str:
    currency = _CURRENCIES[match["sign"]]
    has_cents = "." in match["low"] and not (match["scale"] or match["low_scale"])
    low = _amount(match["low"], None, currency) if has_cents else _scaled(match["low"], match["low_scale"])
    return set_apart(match, f"{low} to {_amount(match['high'], match['scale'], currency)}")


@rule(
    rf"(?:(?<![A-Za-z])|(?=[^A-Z]))(?P<sign>{_CURRENCY}) ?(?P<minus>[-−])?(?P<amount>{_AMOUNT})(?P<scale>{_SCALE})?"
    rf"(?P<more>\+(?![0-9$]))?(?: (?P<code>{_CODE})\b|[ -](?:dollars?|euros?|pounds?)\b)?"
)
def _sign_first(match: Match) -> str:
    currency = _CURRENCIES[match["code"] or match["sign"]]
    spoken = _amount(match["amount"], match["scale"], currency, singular=describes_a_noun(match))
    return set_apart(match, ("minus " if match["minus"] else "") + spoken + (" plus" if match["more"] else ""))


@rule(
    rf"{START}(?P<amount>{_AMOUNT})(?P<scale>{_SCALE})? ?(?P<sign>{_CURRENCY})(?![^\W_])",
    needs=r"[0-9a-zBKMT] ?[$£€¥₹₩₿₽]|[A-Z]{3}|Rs|[A-Z]\$",
)
def _sign_last(match: Match) -> str:
    return _amount(match["amount"], match["scale"], _CURRENCIES[match["sign"]], singular=describes_a_noun(match))


@rule(rf"{START}(?:({NUMBER}) ?¢|([1-9][0-9]?)p{END})", needs="¢|[0-9]p")
def _small_change(match: Match) -> str | None:
    if match[1]:
        return f"{number(match[1])} {'cent' if match[1] == '1' or describes_a_noun(match) else 'cents'}"
    return None if followed_by(match, r" orbital") else f"{number(match[2])} {'penny' if match[2] == '1' else 'pence'}"


HINT = re.compile(rf"[$£€¥₹₩₿₽¢]|{_CODE}|[0-9]p\b")
# Dollar signs around a formula are not money.
_FORMULA = swap(
    r"\$\$|\$(?=[A-Za-z\\])([^$]{1,200})(?<! )\$(?![0-9])|\$(?=[0-9][^$]{0,20}[=^\\])([^$]{1,200})(?<! )\$(?![0-9])",
    r" \1\2 ",
)
RULES = (_FORMULA, _range, _sign_first, _sign_last, _small_change)
