"""The rules for numbers without a unit: signs, operators, fractions, ranges, ordinals, and any that are left."""

import re
import unicodedata
from collections.abc import Iterator

from tts_server.text.languages.common.language import Language
from tts_server.text.languages.common.notation import CURRENCY_SIGN, END, START, Numeral, only_digits
from tts_server.text.patterns import Match, followed_by, preceded_by
from tts_server.text.traced import Rule, rule

DASH = "[-–~～〜－]"
_DIGITS = r"[0-9]++(?:(?:[.,'’]| (?=[0-9]{3}(?![0-9])))[0-9]++)*+"
_POINTS_SCORED = re.compile("[0-9]{1,3}")
_MAX_LOW_END = 40


@rule("[₀-₉]+")
def subscript(match: Match) -> str:
    return unicodedata.normalize("NFKC", match[0])


@rule("[¼½¾⅐-⅞]")
def slashed_fraction(match: Match) -> str:
    """2½ becomes 2 1/2."""
    written = unicodedata.normalize("NFKC", match[0]).replace("⁄", "/")
    return (" " if preceded_by(match, "[0-9]") else "") + written + (" " if followed_by(match, "[0-9]") else "")


def operator_rules(language: Language) -> Iterator[Rule]:
    table = language.table

    @rule(r"(?<=[0-9]) ?[x*] ?(?=[0-9])", needs="[x*]")
    def times(match: Match) -> str:
        return f"{table.space}{table.symbols['×']}{table.space}"

    @rule(r"(?<=[0-9])(?:\^[-−]?[0-9]++|⁻?[⁰¹²³⁴-⁹]++)", needs="[\\^⁰¹²³⁴-⁹]")
    def power(match: Match) -> str:
        return table.power.format(unicodedata.normalize("NFKC", match[0]).lstrip("^"))

    yield from (times, power)


def range_rules(language: Language) -> Iterator[Rule]:
    """Rules for a dash or a colon between numbers: a range, a score or a subtraction. The numbers stay in digits."""
    table = language.table
    unit = rf" ?(?:{language.unit}|(?i:{table.time_suffixes})\b)"
    counter = r"[^\W\dA-Za-zÀ-ÿ]{1,2}"  # 3月-5月
    low_end = re.compile(
        rf"(?<![0-9A-Za-z])(?<![0-9][.,])(?<![A-Za-z]-)(?P<low>{_DIGITS})(?P<ending>\.|{unit}|{counter})?\Z"
    )

    @rule(rf"(?P<before> ?){DASH}(?P<after> ?)(?={CURRENCY_SIGN}?[-−]?(?P<high>{_DIGITS}))", needs=DASH)
    def dash(match: Match) -> str | None:
        start = low_end.search(match.string, max(0, match.start() - _MAX_LOW_END), match.start())
        is_minus_sign = match["before"] and not match["after"]
        if start is None or is_minus_sign:
            return None
        if followed_by(match, r"[-+−×*0-9., ]+="):
            return f"{table.space}{table.minus}{table.space}"
        if preceded_by(match, rf"[0-9] ?{DASH} ?[0-9]+") or followed_by(match, rf"[0-9]+ ?{DASH} ?[0-9]"):
            return table.pause  # 4-4-2
        if start["ending"] or followed_by(match, rf"[-−]?[0-9.,]+{unit}") or match[0].strip() not in "-–":
            return say_range(language, match)
        return between_bare_numbers(match, start["low"], match["high"])

    def between_bare_numbers(match: Match, low: str, high: str) -> str | None:
        is_rising = _size(low) < _size(high)
        could_be_score = _POINTS_SCORED.fullmatch(low) and _POINTS_SCORED.fullmatch(high)
        if could_be_score and (not is_rising or language.follows(match, rf"(?:{table.score_cues})\D*[0-9]+")):
            return table.versus
        is_punctuation = match["before"] and not is_rising  # "im Jahr 2020 – 300 Leute kamen"
        return None if is_punctuation else say_range(language, match)

    @rule(r"(?<=[0-9])(?:[:：]| : )(?=[0-9])", needs="[:：]")
    def ratio(match: Match) -> str:
        return table.pause if preceded_by(match, ":[0-9]+") or followed_by(match, "[0-9]+:[0-9]") else table.versus

    yield from (dash, ratio)


def say_range(language: Language, match: Match) -> str:
    """The words for the dash between the two ends of a range."""
    table = language.table
    between, and_word = table.between
    is_between = preceded_by(match, rf"\b(?i:{between}) (?:\w+ )?\S*[0-9]\S*")
    return f"{table.space}{and_word if is_between else table.range_word}{table.space}"


def _size(number: str) -> tuple[int, str]:
    digits = only_digits(number)
    return len(digits), digits


def ordinal_rules(language: Language) -> Iterator[Rule]:
    # A full stop is an ending only where the language's own rules find it to be one.
    endings = language.whole_word(ending for ending in language.table.ordinal_endings if ending != ".")

    # Higher ordinals are rare, and the library's Italian ones are wrong: 10000 gives "unmilasimo".
    @rule(rf"{START}(?<![A-Za-z])(1[0-9]{{3}}|[1-9][0-9]{{0,2}})({endings})(?![0-9])", needs="[0-9]")
    def ordinal(match: Match) -> str:
        return language.set_apart(match, language.ordinal(int(match[1]), match[2], match))

    yield ordinal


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

    yield from (slash, number)
