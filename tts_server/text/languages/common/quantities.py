"""What stands between and before numbers: ranges, scores, fractions and signs. The numbers stay in digits."""

import re
import unicodedata
from collections.abc import Iterator

from tts_server.text.languages.common.language import Language
from tts_server.text.languages.common.notation import CURRENCY_SIGN, END, START, only_digits
from tts_server.text.traced import Match, Rule, followed_by, preceded_by, rule

DASH = "[-–~～〜－]"
_DIGITS = r"[0-9]++(?:(?:[.,'’]| (?=[0-9]{3}(?![0-9])))[0-9]++)*+"
_CONTEXT = 40


def say_range(language: Language, match: Match) -> str:
    """For the dash between the two ends."""
    table = language.table
    between, and_word = table.between
    is_between = preceded_by(match, rf"\b(?i:{between}) (?:\w+ )?\S*[0-9]\S*")
    return f"{table.space}{and_word if is_between else table.range_word}{table.space}"


def range_rules(language: Language) -> Iterator[Rule]:
    table = language.table
    minus = f"{table.space}{table.minus}{table.space}"
    # In Chinese and Korean a counter follows each end: 3月-5月.
    ending = rf"\.| ?{language.unit}| ?(?i:{table.time_suffixes})|[^\W\dA-Za-zÀ-ÿ]{{1,2}}"
    low_end = re.compile(rf"(?<![0-9A-Za-z])(?<![0-9][.,])(?<![A-Za-z]-)({_DIGITS})({ending})?\Z")

    @rule(rf"( ?){DASH}( ?)(?={CURRENCY_SIGN}?[-−]?({_DIGITS}))", needs=DASH)
    def dash(match: Match) -> str | None:
        low = low_end.search(match.string, max(0, match.start() - _CONTEXT), match.start())
        if low is None or (match[1] and not match[2]):
            return None
        if followed_by(match, r"[-+−×*0-9., ]+="):
            return minus
        if preceded_by(match, rf"[0-9] ?{DASH} ?[0-9]+") or followed_by(match, rf"[0-9]+ ?{DASH} ?[0-9]"):
            return table.pause
        first, second = only_digits(low[1]), only_digits(match[3])
        is_rising = (len(first), first) < (len(second), second)
        has_unit = followed_by(match, rf"[-−]?[0-9.,]+ ?(?:{language.unit}|(?i:{table.time_suffixes})\b)")
        could_be_score = not (low[2] or has_unit) and match[0].strip() in "-–" and len(low[1]) < 4 > len(match[3])
        if could_be_score and (low[1] + match[3]).isdecimal() and (language.is_score(match) or not is_rising):
            return table.versus
        is_aside = match[1] and not (is_rising or low[2] or has_unit) and match[0].strip() in "-–"
        return None if is_aside else say_range(language, match)

    @rule(r"(?<=[0-9])(?:[:：]| : )(?=[0-9])", needs="[:：]")
    def ratio(match: Match) -> str:
        return table.pause if preceded_by(match, ":[0-9]+") or followed_by(match, "[0-9]+:[0-9]") else table.versus

    yield from (dash, ratio)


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
