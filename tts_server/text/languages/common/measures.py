"""The rules for money and units.

Their symbols become names. The amounts stay in digits, so that a later rule can make them agree with those names.
"""

import re
from collections.abc import Iterator

from tts_server.text.languages.common.language import Language
from tts_server.text.languages.common.notation import CURRENCY_SIGN, FRACTION_SLASH, START, YEAR, Numeral
from tts_server.text.languages.common.table import Currency
from tts_server.text.patterns import Match, any_of, preceded_by
from tts_server.text.traced import Rule, rule

_ONE = Numeral("1")


class MeasureRules:
    """The rules for an amount with a scale, a currency or a unit: "3 Mio.", "$4.50", "10 bis 15 km"."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._table = table = language.table
        self._scale_names = {form: name for name in table.scales.values() for form in name.split("/")}
        self._scales = self._scale_names | dict(table.scales)
        self._currency_names = {form: each for each in table.currencies.values() for form in each.name.split("/")}
        self._currencies = self._currency_names | dict(table.currencies)

    def rules(self) -> Iterator[Rule]:
        language, table = self._language, self._table
        low = rf"(?P<low>{START}[0-9][0-9.,]{{0,20}}+ ?{table.range_word} ?)?"
        amount = rf"{low}(?P<number>{language.notation.number})"
        no_cents = r"(?P<no_cents>[.,][-–—]{1,2}(?![0-9]))?"
        scale = language.whole_word(self._scales)
        long_scale = language.whole_word(each for each in self._scales if len(each) > 1 or not each.isascii())
        currency, unit = language.whole_word(self._currencies), language.whole_word(table.units)
        sign = any_of(table.currencies)

        yield rule(rf"/(?:(?P<unit>{unit})|(?=[^\W\d]|100 ?km))", needs="/")(self._per)
        yield rule(
            rf"(?<!{table.letter})(?<![0-9])(?P<sign>{sign}) ?{amount}{no_cents}"
            rf"(?: ?(?P<scale>{scale}))?(?:(?:{table.of}| ?)(?P<currency>{currency})(?! ?[0-9]))?",
            needs=sign,
        )(self._money_after_its_sign)
        yield rule(
            rf"{amount}{no_cents}(?: ?(?P<scale>{any_of(self._scales)}))?(?(scale)(?:{table.of}| ?)| ?)"
            rf"(?P<currency>{currency})",
            needs=currency,
        )(self._money_before_its_sign)
        yield rule(rf"{amount}(?: ?(?P<scale>{long_scale}))?(?: |-(?=\w+-))?(?P<unit>{unit})", needs=unit)(self._unit)
        yield rule(rf"{amount} ?(?P<scale>{long_scale})", needs=f"[0-9] ?{long_scale}")(self._scaled)

    def _per(self, match: Match) -> str | None:
        table = self._table
        if not preceded_by(match, rf"[0-9](?: ?{self._language.unit}){{1,2}}|{CURRENCY_SIGN} ?[0-9.,]+"):
            return None
        if any(match.string.endswith(unit, 0, match.end()) for unit in table.units if "/" in unit):
            return None
        name = self._language.inflect(table.units[match["unit"]], _ONE) if match["unit"] else ""
        return table.space + table.per + table.space + name.replace("{}", "")

    def _money_after_its_sign(self, match: Match) -> str | None:
        # In "5 € 20 Stück" the sign belongs to the number before it.
        if preceded_by(match, "(?<![0-9]{4})[0-9] ") and match.string[match.end("sign")] == " ":
            return None
        return self._money(match, match["currency"] or match["sign"])

    def _money_before_its_sign(self, match: Match) -> str | None:
        has_cents = len(self._language.notation.parse(match["number"]).decimals) == 2 and not match["scale"]
        is_in_words = match["currency"] in self._currency_names and match["scale"] in (None, *self._scale_names)
        if is_in_words and not (has_cents or match["no_cents"]):
            return None
        return self._money(match, match["currency"])

    def _money(self, match: Match, symbol: str) -> str:
        language, currency, number = self._language, self._currencies[symbol], match["number"]
        whole, _, decimals = language.notation.parse(number)
        if len(decimals) == 2 and not match["scale"]:
            if currency.coin and decimals != "00":
                price = language.price(whole, int(decimals), currency)
                return language.set_apart(match, self._low_price(match["low"] or "", currency) + price)
            number = number.rstrip("0").rstrip(".,")
        return self._named(match, number, currency.name)

    def _low_price(self, low: str, currency: Currency) -> str:
        """For the "1,50 bis " that opens a range of prices."""
        price = re.match(r"([0-9]+)[.,](?!00)([0-9]{2})(?![0-9.,])", low)
        return self._language.price(price[1], int(price[2]), currency) + low[price.end() :] if price else low

    def _unit(self, match: Match) -> str | None:
        is_in_a_code = preceded_by(match, "[A-Za-z]") and not preceded_by(match, "[0-9] ?[a-z]{1,3}")
        if (is_in_a_code and match["unit"].isalpha()) or self._is_a_letter(match):
            return None
        return self._named(match, match["number"], self._table.units[match["unit"]])

    def _is_a_letter(self, match: Match) -> bool:
        """Whether one letter on a whole number ends a name or makes a plural: "§ 312g", "RTX 4090s", "the 80s"."""
        language, table = self._language, self._table
        if not re.fullmatch("[0-9]+[A-Za-z]", match[0]):
            return False
        if match["unit"] == "s":
            is_announced = language.follows(match, table.duration_cues) or preceded_by(match, "[0-9] ?[a-z]+ ?|: ")
            return not is_announced or re.fullmatch(YEAR, match["number"]) is not None
        return language.follows(match, r"§|art[ií]\w+")

    def _scaled(self, match: Match) -> str | None:
        if match["scale"] in self._scale_names:
            return None
        return self._language.set_apart(match, self._amount(match, match["number"]))

    def _amount(self, match: Match, number: str) -> str:
        """With the lower end of its range, and the name of its scale."""
        written, scale = (match["low"] or "") + number, match["scale"]
        if not scale:
            return written
        if scale in self._scale_names:
            return written + match.string[match.end("number") : match.end("scale")]
        return f"{written} {self._language.inflect(self._scales[scale], self._language.notation.parse(number))}"

    def _named(self, match: Match, number: str, name: str) -> str:
        language = self._language
        is_less_than_one = preceded_by(match, f"(?<![0-9] )(?<![0-9])[0-9]+{FRACTION_SLASH}")
        numeral = _ONE if is_less_than_one else language.notation.parse(number)
        if match["scale"]:
            # Only a scale that has a plural is a noun, which takes an "of": "millones de euros", but "mil euros".
            name, is_millions = language.inflect(name, None), "/" in self._scales[match["scale"]]
        else:
            name, is_millions = language.inflect(name, numeral), numeral.whole.endswith("000000") and not numeral.mark
        return language.set_apart(match, language.measure(self._amount(match, number), name, is_millions=is_millions))
