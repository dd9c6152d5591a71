"""Amounts of money."""

import re
from typing import NamedTuple

from tts_server.text.languages.en.context import counts_something, describes_a_noun, is_in_a_sum
from tts_server.text.languages.en.fractions import VULGAR, fraction
from tts_server.text.languages.en.numbers import (
    CONTINENTAL,
    DECIMAL_COMMA,
    END,
    NUMBER,
    SCALE_WORD,
    SCALES,
    START,
    cardinal,
    number,
    with_decimal_point,
)
from tts_server.text.languages.en.tokens import Category, Reading, Token, digits_before, fixed, kind
from tts_server.text.patterns import any_of, words


class _CurrencyNames(NamedTuple):
    """The singular and plural names of a currency and of its hundredth part."""

    one: str
    many: str
    one_hundredth: str = "cent"
    hundredths: str = "cents"


def _dollar(country: str) -> _CurrencyNames:
    return _CurrencyNames(f"{country} dollar".strip(), f"{country} dollars".strip())


_CURRENCIES = {
    "$": _dollar(""),
    **dict.fromkeys(("US$", "USD"), _dollar("US")),
    **dict.fromkeys(("C$", "CA$", "CAD"), _dollar("Canadian")),
    **dict.fromkeys(("A$", "AU$", "AUD"), _dollar("Australian")),
    **dict.fromkeys(("NZ$", "NZD"), _dollar("New Zealand")),
    **dict.fromkeys(("HK$", "HKD"), _dollar("Hong Kong")),
    **dict.fromkeys(("S$", "SGD"), _dollar("Singapore")),
    **dict.fromkeys(("£", "GBP"), _CurrencyNames("pound", "pounds", "penny", "pence")),
    **dict.fromkeys(("€", "EUR"), _CurrencyNames("euro", "euros")),
    **dict.fromkeys(("¥", "JPY"), _CurrencyNames("yen", "yen", "", "")),
    **dict.fromkeys(("₹", "INR", "Rs", "Rs."), _CurrencyNames("rupee", "rupees", "paisa", "paise")),
    **dict.fromkeys(("₩", "KRW"), _CurrencyNames("won", "won", "", "")),
    **dict.fromkeys(("CNY", "RMB"), _CurrencyNames("yuan", "yuan", "", "")),
    **dict.fromkeys(("₿", "BTC"), _CurrencyNames("bitcoin", "bitcoin", "", "")),
    "CHF": _CurrencyNames("Swiss franc", "Swiss francs", "centime", "centimes"),
    **dict.fromkeys(("MXN", "MX$", "₱"), _CurrencyNames("peso", "pesos", "centavo", "centavos")),
    "R$": _CurrencyNames("real", "reais", "centavo", "centavos"),
    "₽": _CurrencyNames("ruble", "rubles", "kopek", "kopeks"),
}
_SIGNS = {sign.rstrip("$.") or sign for sign in _CURRENCIES}
CURRENCY = any_of(_CURRENCIES)
_CODE = any_of(code for code in _CURRENCIES if code.isalpha())
_SCALE = (
    rf"(?:{any_of(SCALES)}| {SCALE_WORD}| (?:(?i:bn|bln|bil|mn|mln|mil|mill|tn)|MM|[kKmMB])(?![-&]))\b"
    rf"(?:(?<=[ln])(?<!on)\.(?= [a-z$£€]| {_CODE}\b))?"
)
_AMOUNT = rf"(?:{CONTINENTAL}(?!,?[0-9]| ?%| (?:[a-z]+s|percent|people)\b)|{DECIMAL_COMMA}|{NUMBER})"
_FORMULA = re.compile(
    r"(?<![\w$])\$(?:(?=[A-Za-z\\]|[-(|0-9][^$]{0,20}[=^\\])[^$]{1,200}(?<! )"
    r"|(?! )(?:[-−+*/<>|!(),. 0-9]|[A-Za-z](?![A-Za-z])){1,40}(?<![ (,/-])| [a-z] ?=[^$]{1,40})\$(?![0-9])"
)
_LONGEST_FORMULA = 202
_BEFORE_A_FIGURE = words("is was were are of at from versus totaled totalled")
_BEFORE_NO_SHILLINGS = words("the his her in took and or with two three four five six some")
_OLD_MONEY_CUES = words(
    """cost costs paid pay price fare fee rent wage wages salary worth sold bought owed owe lent borrowed shilling
    shillings guinea guineas pence penny sum week annum"""
)


def _scaled(amount: str, scale: str) -> str:
    spoken = number(amount)
    name = scale.strip(" .")
    return f"{spoken} {SCALES.get(name) or SCALES.get(name.lower(), name.lower())}" if name else spoken


def _amount(written: str, scale: str, currency: _CurrencyNames, *, singular: bool = False) -> str:
    name = currency.one if singular else currency.many
    whole, _, decimals = with_decimal_point(written).partition(".")
    if scale or len(decimals) > 2 or (decimals.strip("0") and not currency.hundredths):
        return f"{_scaled(written, scale)} {name}"
    hundredths = int(decimals.ljust(2, "0"))
    whole = whole.lstrip("0")
    large = f"{number(whole or '0')} {currency.one if whole == '1' else name}"
    if not hundredths:
        return large
    small = f"{cardinal(hundredths)} {currency.one_hundredth if hundredths == 1 or singular else currency.hundredths}"
    return f"{large} and {small}" if whole else small


def _encloses_a_formula(token: Token) -> bool:
    """Whether a dollar sign opens or closes a formula, as in "$x^2$"."""
    start, end = token.match.span()
    nearby = _FORMULA.finditer(token.sentence.text, max(0, start - _LONGEST_FORMULA), end + _LONGEST_FORMULA)
    return any(found.start() == start or found.end() == end for found in nearby)


def _is_a_range(token: Token) -> bool:
    """Whether the first amount borrows the currency and the scale of the second. "$500 to $2 million" does not."""
    low, high = (float(with_decimal_point(token[end]).replace(",", "")) for end in ("low", "high"))
    if token["dash"] == " to ":
        return low < high and not token["low_scale"] and token["scale"] != ""
    is_about_something_else = " " in token["dash"] and not token["second_sign"] and counts_something(token)
    is_rising = low < high or token["low_scale"] not in ("", token["scale"])
    return is_rising and not (is_in_a_sum(token) or is_about_something_else)


@kind(
    rf"(?P<first>(?P<sign>{CURRENCY})(?P<low>{_AMOUNT})(?P<low_scale>{_SCALE})?)(?P<dash> ?[-–] ?| to (?=(?P=sign)))"
    rf"(?P<second>(?P<second_sign>(?P=sign))?(?P<high>{_AMOUNT})(?P<scale>{_SCALE})?)(?![0-9%])",
    starts=_SIGNS,
    when=_is_a_range,
    category=Category.QUANTITY,
)
def _range(token: Token) -> Reading:
    currency = _CURRENCIES[token["sign"]]
    has_cents = "." in token["low"] and not (token["scale"] or token["low_scale"])
    low = _amount(token["low"], "", currency) if has_cents else _scaled(token["low"], token["low_scale"])
    high = _amount(token["high"], token["scale"], currency, singular=describes_a_noun(token))
    return token.parts(first=low, dash=" to ", second=high)


@kind(
    rf"(?P<sign>{CURRENCY}) ?(?P<minus>[-−–]|(?P<loss>\())?(?P<amount>{_AMOUNT})(?(loss)(?:\)|(?={_SCALE}\))))"
    rf"(?P<scale>{_SCALE})?(?(loss)\)?)"
    rf"(?P<more>\+(?![0-9$]))?(?: ?(?P<code>{_CODE})\b|[ -](?:dollars?|euros?|pounds?)\b)?",
    starts=_SIGNS,
    category=Category.QUANTITY,
)
def _sign_first(token: Token) -> str:
    currency = _CURRENCIES[token["code"] or token["sign"]]
    spoken = _amount(token["amount"], token["scale"], currency, singular=describes_a_noun(token))
    return ("minus " if token["minus"] else "") + spoken + (" plus" if token["more"] else "")


@kind(
    rf"{START}(?P<amount>{_AMOUNT})(?P<scale>{_SCALE})? ?(?P<sign>{CURRENCY})(?![^\W_]| ?[0-9]|\$)",
    when=lambda token: not _encloses_a_formula(token),
    category=Category.QUANTITY,
)
def _sign_last(token: Token) -> str:
    return _amount(token["amount"], token["scale"], _CURRENCIES[token["sign"]], singular=describes_a_noun(token))


@kind(rf"{START}(?:({NUMBER}) ?¢|([1-9][0-9]?(?:\.[0-9]+)?)p{END}(?! orbital))", category=Category.QUANTITY)
def pence_or_cents(token: Token) -> str:
    if token[1]:
        return f"{number(token[1])} {'cent' if token[1] == '1' or describes_a_noun(token) else 'cents'}"
    return f"{number(token[2])} {'penny' if token[2] == '1' else 'pence'}"


def _is_a_loss(token: Token) -> bool:
    """Brackets after a noun hold an aside. Where the sentence needs the amount, they are its sign."""
    if token["after"]:
        return True
    is_a_figure = token["sign"] or token["percent"] or re.search(r",.*\.", token["amount"])
    return bool(is_a_figure) and token.last_word in _BEFORE_A_FIGURE


@kind(
    rf"\((?=[^()]{{0,4}}[0-9])(?P<sign>{CURRENCY})?(?P<amount>{NUMBER})(?P<scale>{_SCALE})?"
    rf"(?P<percent>%)?\)(?P<after>%| {SCALE_WORD}\b)?",
    starts="(",
    when=_is_a_loss,
    category=Category.QUANTITY,
)
def _loss(token: Token) -> str:
    scale = token["scale"] or token["after"].strip("%")
    if token["sign"]:
        return f"minus {_amount(token['amount'], scale, _CURRENCIES[token['sign']])}"
    return f"minus {_scaled(token['amount'], scale)}{' percent' if '%' in token[0] else ''}"


def _is_old_money(token: Token) -> bool:
    """On their own, 7s and 6d are more often seconds and days."""
    if token["shillings"] and token["pence"]:
        return True
    if not (token["shillings"] or token["pence"]):
        return False
    is_dotted = token[0].endswith(".") and (token.followed_by(" [a-z]|[,;]") or token.mentions(_OLD_MONEY_CUES))
    return token["pounds"] != "" or (is_dotted and token.last_word not in _BEFORE_NO_SHILLINGS)


@kind(
    rf"{START}(?P<pounds>(?:£(?P<signed>[0-9][0-9,]{{0,9}})|(?P<lettered>[0-9]{{1,6}})l)[.,]? (?=[0-9]))?"
    r"(?P<shillings>(?P<s>[0-9]{1,2})s\b\.?)?(?:(?<=[s.]),? ?(?=[0-9]))?"
    rf"(?P<pence>(?P<d>(?:1[01]|[0-9])[{VULGAR}]?)d\b\.?)?(?<=[sd.])",
    starts=(*digits_before(f"a{VULGAR}"), "£"),
    when=_is_old_money,
    category=Category.QUANTITY,
)
def _shillings_and_pence(token: Token) -> Reading:
    pounds, shillings, pence = token["signed"] or token["lettered"], token["s"], token["d"]
    pennies = fraction(pence) if pence and pence[-1] in VULGAR else number(pence)
    return token.parts(
        pounds=f"{number(pounds)} {'pound' if pounds == '1' else 'pounds'}",
        shillings=f"{number(shillings)} {'shilling' if shillings == '1' else 'shillings'}",
        pence=f"{'and ' if pounds or shillings else ''}{pennies} {'penny' if pence == '1' else 'pence'}",
    )


KINDS = (
    fixed(r"\$\$+", " ", starts="$"),
    fixed(r"\$", "", starts="$", when=_encloses_a_formula),
    _shillings_and_pence,
    _range,
    _sign_first,
    _sign_last,
    _loss,
)
