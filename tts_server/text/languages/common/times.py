"""The rules for times of day and lengths of time, and for the ratios and scores that look like them."""

import re
from collections.abc import Iterator

from tts_server.text.languages.common.language import ClockTime, Language
from tts_server.text.languages.common.notation import START
from tts_server.text.languages.common.table import NEVER, Cues
from tts_server.text.patterns import Match, followed_by
from tts_server.text.traced import Rule, rule

HOUR = "(?:[01]?[0-9]|2[0-4])"
SIXTY = "[0-5][0-9]"
_MAY_BE_A_RATIO = re.compile("[1-9][0-9]?[:：][1-5][0-9]")


def time_rules(language: Language) -> Iterator[Rule]:
    table = language.table
    suffix = rf"(?P<suffix> ?(?i:{table.time_suffixes})(?!{table.letter}))?"
    clock = rf"(?P<hour>{HOUR})(?P<mark>[:：.])(?P<minute>{SIXTY})(?::(?P<second>{SIXTY}))?(?![0-9]|[:.,][0-9])"
    rest_of_range = rf" {table.range_word} [0-9.:]+ ?(?i:{table.time_suffixes})(?!{table.letter})"
    verse_or_score = Cues(table.verse_cues, table.score_endings)
    in_a_range = Cues(table.range_word, f"{table.range_word} ?[0-9]")

    def is_beside_a_clock_word(match: Match) -> bool:
        return language.is_cued(match, table.clock_cues) or language.is_cued(match, in_a_range)

    def ratio_sign(match: Match) -> str | None:
        """What is said for the colon, unless it is a time's. Without a cue, 1:18 is as often a ratio as a time."""
        opens_with_one, is_timed = match["hour"] == "1", is_beside_a_clock_word(match)
        is_usual_ratio = opens_with_one or (not is_timed and (int(match["hour"]) < 6 or match[0] == "16:10"))
        if is_usual_ratio and language.is_cued(match, table.ratio_cues):
            return table.ratio or table.versus
        return table.pause if opens_with_one and not is_timed else None

    @rule(rf"{START}(?<![0-9]:){clock}{suffix}", needs="[0-9][:：.][0-9]")
    def time(match: Match) -> str | None:
        is_announced = language.follows(match, table.time_cues) or followed_by(match, rest_of_range)
        if not match["suffix"] and match["mark"] == "." and (not is_announced or language.has_unit(match)):
            return None
        if not (match["suffix"] or is_announced):
            if language.is_scored(match, r"\w{0,3}") or language.is_cued(match, verse_or_score):
                return None
            if _MAY_BE_A_RATIO.fullmatch(match[0]) and (sign := ratio_sign(match)):
                return language.set_apart(match, match["hour"] + sign + match["minute"])
        spoken = language.time(ClockTime(int(match["hour"]), int(match["minute"])), match)
        if second := int(match["second"] or 0):
            spoken += f"{table.space}{second} s"  # which is then read as any unit is
        return language.set_apart(match, spoken)

    hours, minutes = (_spellings(language, unit) for unit in ("h", "min"))
    length = rf"([0-9]{{1,3}}):({SIXTY})(?::({SIXTY}))?"

    @rule(rf"{START}(?<![0-9]:){length} ?(?:(?P<hours>{hours})|{minutes})", needs=":")
    def duration(match: Match) -> str | None:
        if match["hours"] and re.fullmatch(table.time_suffixes, match["hours"], re.IGNORECASE):
            # The same word says "o'clock".
            is_a_time = language.follows(match, table.time_cues) or is_beside_a_clock_word(match)
            if is_a_time or not re.fullmatch("[1-5]", match[1]):
                return None
        units = ("h", "min", "s") if match["hours"] or match[3] else ("min", "s")
        parts = [f"{int(part)} {unit}" for part, unit in zip(match.group(1, 2, 3), units, strict=False) if part]
        return table.space.join([part for part in parts if part[0] != "0"] or parts[:1])

    yield from (duration, time)


def _spellings(language: Language, unit: str) -> str:
    """A pattern for all the symbols and names of a unit of time, if the table has all three."""
    units = language.table.units
    if not {"h", "min", "s"} <= units.keys():
        return NEVER
    return language.whole_word([*units[unit].split("/"), *(each for each in units if units[each] == units[unit])])
