"""Fractions, signs, products and powers."""

import unicodedata
from collections.abc import Iterator

from tts_server.text.languages.common.language import Language
from tts_server.text.languages.common.notation import CURRENCY_SIGN, END, START
from tts_server.text.traced import Match, Rule, followed_by, preceded_by, rule


@rule("[₀-₉]+")
def subscript(match: Match) -> str:
    return unicodedata.normalize("NFKC", match[0])


@rule("[¼½¾⅐-⅞]")
def slashed_fraction(match: Match) -> str:
    """2½ becomes 2 1/2."""
    written = unicodedata.normalize("NFKC", match[0]).replace("⁄", "/")
    return (" " if preceded_by(match, "[0-9]") else "") + written + (" " if followed_by(match, "[0-9]") else "")


def fraction_rules(language: Language) -> Iterator[Rule]:
    @rule(rf"(?P<mixed>(?<=[0-9]) )?(?<![0-9]/){START}([1-9])/(10|[2-9]){END}(?!/[0-9])", needs="/")
    def fraction(match: Match) -> str | None:
        numerator, denominator = int(match[2]), int(match[3])
        if numerator >= denominator:
            return None
        spoken = language.fraction(numerator, denominator, match)
        if match["mixed"] and preceded_by(match, rf"(?<!/){START}[0-9]{{1,3}}"):
            return language.table.and_fraction + spoken
        return " " + spoken if match["mixed"] else language.set_apart(match, spoken)

    yield fraction


def sign_rules(language: Language) -> Iterator[Rule]:
    table = language.table

    # After a letter it is a hyphen (COVID-19), except in the scripts that put no space before a temperature.
    @rule(rf"(?<![0-9A-Za-zÀ-ÿ%°).,/-])[-−–](?={CURRENCY_SIGN}?[0-9])|−", needs="[-−–]")
    def minus(match: Match) -> str | None:
        is_hyphen = match[0] != "−" and preceded_by(match, rf"\w|{table.letter}")
        if is_hyphen and not followed_by(match, "[0-9.]+ ?[°%度도]"):
            return None
        return (table.space if preceded_by(match, r"\w") else "") + table.minus + table.space

    yield minus


def operator_rules(language: Language) -> Iterator[Rule]:
    table = language.table

    @rule(r"(?<=[0-9]) ?[x*] ?(?=[0-9])", needs="[x*]")
    def times(match: Match) -> str:
        return f"{table.space}{table.symbols['×']}{table.space}"

    @rule(r"(?<=[0-9])(?:\^[-−]?[0-9]++|⁻?[⁰¹²³⁴-⁹]++)", needs="[\\^⁰¹²³⁴-⁹]")
    def power(match: Match) -> str:
        return table.power.format(unicodedata.normalize("NFKC", match[0]).lstrip("^"))

    yield from (times, power)
