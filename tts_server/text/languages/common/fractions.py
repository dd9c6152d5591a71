"""The rules for a slash between two numbers: a fraction, a score, or neither.

"Nine out of ten" is true of a fraction too, and a pause is true of anything. So each is said where the one before it
is not certain.
"""

import math
import unicodedata
from collections.abc import Iterator

from tts_server.text.languages.common.language import Language
from tts_server.text.languages.common.notation import END, FRACTION_SLASH, START
from tts_server.text.patterns import Match, followed_by, preceded_by
from tts_server.text.traced import Rule, rule

_USUAL_PARTS = (2, 3, 4, 6, 8, 16)
_USUAL_SCALES = (5, 7, 9, 10, 20, 30, 50, 100)
_MAX_DENOMINATOR = 1000
_ENDING = "(?i:rds?|ths?|s?tel|i?èmes?|es?|ᵉ|av[oa]s?|º)(?![A-Za-zÀ-ÿ'’])"


@rule("[¼½¾⅐-⅞]")
def fraction_character(match: Match) -> str:
    """2½ becomes 2 1⁄2."""
    written = unicodedata.normalize("NFKC", match[0])
    return (" " if preceded_by(match, "[0-9]") else "") + written + (" " if followed_by(match, "[0-9]") else "")


def slash_rules(language: Language) -> Iterator[Rule]:
    """Rules that say a score, and give a fraction the `FRACTION_SLASH`."""
    table = language.table
    pair = rf"(?P<top>(?:0|[1-9][0-9]{{0,2}})(?:[.,][0-9]{{1,2}})?)/(?P<bottom>[1-9][0-9]{{0,3}}){END}(?! 000)"

    @rule(rf"(?<![0-9]/){START}1/([1-9][0-9]{{1,2}}(?:[ .]?000)++){END}(?:{_ENDING})?", needs="1/")
    def scale(match: Match) -> str:
        """As of a map."""
        return f"1{table.ratio or table.versus}{match[1]}"

    @rule(rf"(?<![0-9]/)(?<![A-Za-z]){START}{pair}(?!/[0-9])(?P<ending>{_ENDING})?", needs="[0-9]/[0-9]")
    def slash(match: Match) -> str | None:
        top, bottom = float(match["top"].replace(",", ".")), int(match["bottom"])
        if language.is_a_choice(match):
            return None
        fraction = f"{match['top']}{FRACTION_SLASH}{bottom}"
        if top > bottom or bottom > _MAX_DENOMINATOR:
            is_usual = match["top"].isdecimal() and top < 10 and bottom in _USUAL_PARTS
            return fraction if is_usual and language.is_cued(match, table.fraction_cues) else None
        score = table.out_of.format(score=match["top"], scale=bottom)
        is_proper = match["top"].isdecimal() and 0 < top < bottom
        if is_proper and (match["ending"] or (language.has_unit(match) and (top == 1 or bottom in _USUAL_PARTS))):
            return fraction
        if top <= 12 and bottom > 20 and language.is_cued(match, table.expiry_cues):
            return None
        is_a_part = is_proper and language.is_cued(match, table.fraction_cues)
        is_scored = language.is_cued(match, table.rating_cues) and not (is_a_part and bottom in _USUAL_PARTS)
        if is_scored or language.follows(match, table.series_labels):
            return score
        if language.follows(match, table.labels):
            return None
        is_usual = (bottom in _USUAL_PARTS and math.gcd(int(top), bottom) == 1) or (top == 1 and bottom not in (5, 10))
        if is_a_part or (is_proper and (is_usual or (bottom <= 10 and preceded_by(match, "(?<![0-9])[0-9] ")))):
            return fraction
        is_a_share = bottom in _USUAL_SCALES and (top < bottom or bottom <= 20 or bottom == 100)
        return score if is_a_share and not language.has_unit(match) else None

    yield from (scale, slash)


def fraction_rules(language: Language) -> Iterator[Rule]:
    """Rules that say the fractions. They run once units are words, since "half" agrees with its noun."""

    @rule(rf"(?P<mixed>(?<=[0-9]) )?{START}([0-9]{{1,4}}){FRACTION_SLASH}([0-9]{{1,4}}){END}", needs=FRACTION_SLASH)
    def fraction(match: Match) -> str | None:
        numerator, denominator = int(match[2]), int(match[3])
        if not 0 < numerator < denominator <= _MAX_DENOMINATOR:
            return None
        spoken = language.fraction(numerator, denominator, match)
        if match["mixed"] and preceded_by(match, rf"(?<![/{FRACTION_SLASH}]){START}[0-9]{{1,3}}"):
            return language.table.and_fraction + spoken
        return " " + spoken if match["mixed"] else language.set_apart(match, spoken)

    yield fraction
    yield rule(FRACTION_SLASH)(lambda match: "÷")
