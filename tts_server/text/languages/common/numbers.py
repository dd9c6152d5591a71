"""The rules for numbers without a unit: their signs, ordinals, and any that are left."""

import re
import unicodedata
from collections.abc import Iterator

from tts_server.text.languages.common.language import Language
from tts_server.text.languages.common.notation import CURRENCY_SIGN, END, NOT_A_UNIT, START, Numeral
from tts_server.text.number_words import spell
from tts_server.text.patterns import Match, any_of, followed_by, preceded_by
from tts_server.text.traced import Rule, rule, swap


@rule("[₀-₉]+")
def subscript(match: Match) -> str:
    return unicodedata.normalize("NFKC", match[0])


def padding_rules(language: Language) -> Iterator[Rule]:
    table = language.table

    @rule(rf"{START}0{{1,2}}(?=[1-9][0-9]?{END}(?![-:/][0-9]))", needs="0[1-9]")
    def padding(match: Match) -> str | None:
        """The zero of "chapter 07" or "05 May" is not said. Any other may be part of a code."""
        month = f"(?:de )?(?i:{any_of(table.months)})" if table.months else "[月日号號点點时時월일시분초]"
        is_padding = language.follows(match, table.series_labels) or followed_by(match, rf"[0-9]\.? ?{month}")
        return "" if is_padding else None

    yield padding


def ordinal_rules(language: Language) -> Iterator[Rule]:
    # A full stop is an ending only where the language's own rules find it to be one.
    endings = language.whole_word(ending for ending in language.table.ordinal_endings if ending != ".")

    # Higher ordinals are rare, and the library's Italian ones are wrong: 10000 gives "unmilasimo".
    @rule(rf"{START}(?<![A-Za-z])(1[0-9]{{3}}|[1-9][0-9]{{0,2}})({endings})(?![0-9])", needs="[0-9]")
    def ordinal(match: Match) -> str:
        return language.set_apart(match, language.ordinal(int(match[1]), match[2], match))

    @rule(rf"{START}(?<![A-Za-z])([1-9][0-9]{{0,2}})(?i:st|nd|rd|th)(?![A-Za-zÀ-ÿ])", needs="[0-9](?i:st|nd|rd|th)")
    def english_ordinal(match: Match) -> str:
        """As in "5th Avenue". In English it needs no gender."""
        return spell("en", int(match[1]), "ordinal")

    yield from (ordinal, english_ordinal)


def sign_rules(language: Language) -> Iterator[Rule]:
    table = language.table

    currency = any_of(table.currencies)
    no_amount_before = r"(?<![0-9])(?<![0-9] )(?<![A-Za-z])"

    # After a letter it is a hyphen (COVID-19), except in the scripts that put no space before a number.
    @rule(rf"(?<![0-9A-Za-zÀ-ÿ%°).-])[-−–](?=(?:{currency} ?)?\.?[0-9])|−", needs="−|[-–].{0,6}[0-9]")
    def minus(match: Match) -> str | None:
        is_hyphen = match[0] != "−" and preceded_by(match, rf"\w|{table.letter}")
        is_an_amount = followed_by(match, "[0-9.]+ ?[°%度도]") or (
            not preceded_by(match, table.letter)
            and followed_by(match, rf"{CURRENCY_SIGN}|[0-9]+(?:\.[0-9]| ?{language.unit})")
        )
        if is_hyphen and not is_an_amount:
            return None
        return (table.space if preceded_by(match, r"[\w,/]") else "") + table.minus + table.space

    @rule(r"(?<![^\s(=<>+−-])\.([0-9]++)(?![.,]?[0-9])", needs=r"(?<![0-9])\.[0-9]")
    def bare_decimals(match: Match) -> str:
        return table.points["."] + table.space + language.digits(match[1])

    yield swap(rf"{no_amount_before}({currency} ?)[-−–](?=[0-9])", r"−\1", needs="[-−–][0-9]")
    yield swap("(?<=: )[-–] (?=[0-9.,]+ ?°)", "−", needs="°")
    # Accounts put a loss in brackets.
    yield swap(rf"{no_amount_before}({CURRENCY_SIGN})\(([0-9][0-9.,]*)\)", r"−\1\2", needs=r"\([0-9]")
    yield from (minus, bare_decimals)


def number_rules(language: Language) -> Iterator[Rule]:
    """The last rules, after which no digit is left."""
    table = language.table
    point = table.space + table.points["."] + table.space

    @rule(r"(?<=[0-9])/(?=[0-9])", needs="/")
    def slash(match: Match) -> str:
        return table.pause

    @rule(rf"(?P<number>{language.notation.number})|[0-9]++(?:[.,][0-9]++)*+", needs="[0-9]")
    def number(match: Match) -> str:
        if match["number"]:
            return language.set_apart(match, language.number(language.notation.parse(match[0]), match))
        return language.set_apart(match, re.sub("[0-9]+|[.,]", lambda part: part_of_a_row(part, match), match[0]))

    def part_of_a_row(part: Match, row: Match) -> str:
        """Of a version, an address or a list without spaces."""
        if part[0] in ".,":
            return point if part[0] == "." else table.pause
        return language.number(Numeral(part[0]), row if followed_by(part, r"\Z") else part)

    yield from (slash, number, swap(NOT_A_UNIT, table.space))
