"""The rules for dates, and for the periods between two dates or times."""

import re
from collections.abc import Iterator

from tts_server.text.languages.common.language import Language
from tts_server.text.languages.common.notation import END, START
from tts_server.text.languages.common.ranges import DASH, say_range
from tts_server.text.languages.common.times import HOUR, SIXTY
from tts_server.text.patterns import Match, any_of, followed_by, preceded_by
from tts_server.text.traced import Rule, rule

_YEAR = "[12][0-9]{3}"
_PART = "[0-9]{1,2}"
_YEAR_FIRST = rf"(?P<year>{_YEAR})(?P<mark>[-/]|\. ?)(?P<month>{_PART})(?P=mark)(?P<day>{_PART})"
_DAY_FIRST = rf"(?P<day>{_PART})(?P<mark>[-/]|\. ?)(?P<month>{_PART})(?P=mark)(?P<year>{_YEAR}|[0-9]{{2}})"
_NO_MORE_PARTS = r"(?![0-9]|(?P=mark)(?<! )[0-9])"
_ANY_DATE = rf"(?:{_YEAR}(?:[-./]{_PART}){{2}}|{_PART}(?:[./]{_PART}[./]|-{_PART}-(?={_YEAR}))[0-9]{{2,4}})(?![0-9])"
_AFTER_A_DAY = (
    "(?:[日号號일]|(?= ?[(（](?:[월화수목금토일][)）요]|[周週星])|..[节節]|까지|부터"
    "|에(?! ?(?:서|해당|불과|달|가까|그[치쳤]|미[치쳤]|못))))"
)
"""What shows, in Chinese and Korean, that 3/5 is a month and a day."""
_USUAL_FRACTIONS = ("1/2", "1/3", "2/3", "1/4", "3/4")


def date_rules(language: Language) -> Iterator[Rule]:
    """Rules that write a date as the language's prose does, for the later rules to read."""
    table = language.table
    moment = rf"(?:{_ANY_DATE}|{HOUR}:{SIXTY}(?![0-9]))"
    day = rf"[0-9]\.? ?(?:de )?(?i:{any_of(table.months)})" if table.months else "[0-9][月日号號월일]"
    weekday = r"(?: ?[(（][^\s()]{1,10}[)）])?"

    @rule(rf" ?{DASH} ?(?=[0-9])", needs=DASH)
    def period(match: Match) -> str | None:
        if preceded_by(match, _ANY_DATE) and followed_by(match, rf"{HOUR}:"):
            return table.pause
        starts = preceded_by(match, rf"{START}{moment}(?: ?(?i:{table.time_suffixes}))?")
        ends = followed_by(match, moment) and preceded_by(match, rf"{START}{_PART}(?:\.(?:{_PART}\.)?)?")
        dotted = preceded_by(match, rf"{START}{HOUR}\.{SIXTY}") and followed_by(match, rf"{HOUR}\.{SIXTY}{END}")
        named = preceded_by(match, day + weekday) and followed_by(match, f"[0-9]?{day}")
        return say_range(language, match) if starts or ends or dotted or named else None

    def write(day: int, month: int, year: str) -> str | None:
        if month > 12 >= day:
            day, month = month, day
        if not (1 <= day <= 31 and 1 <= month <= 12):
            return None
        name = table.months[month - 1] if table.months else month
        template = table.date if year else re.sub(r"(?<=\})[^{}]*\{year\}|^\{year\}[^{}]*", "", table.date)
        return template.format(day=day, month=name, year=year)

    def full_date(match: Match) -> str | None:
        day, mark, month, year = match.group("day", "mark", "month", "year")
        # 1.2.10 is a version, and 12-10-45 a code.
        is_certain = len(year) == 4 or mark == "/" or (mark == "." and len(day + month) == 4)
        is_certain = is_certain and (len(year) == 4 or not language.is_labelled(match))
        if not (is_certain or language.follows(match, table.date_cues)) or preceded_by(match, "[0-9][-/]"):
            return None
        written = write(int(day), int(month), year)
        return written and language.set_apart(match, written)

    @rule(rf"{START}({_PART})/({_PART})(?![0-9/]|[.,][0-9])", needs="/")
    def day_and_month(match: Match) -> str | None:
        is_a_part = match[0] in _USUAL_FRACTIONS and (
            language.is_cued(match, table.fraction_cues) or language.has_unit(match)
        )
        is_date = language.follows(match, table.date_cues) and int(match[2]) <= 12 and not is_a_part
        return write(int(match[1]), int(match[2]), "") if is_date else None

    @rule(rf"(?<=[0-9])[ T](?={HOUR}:{SIXTY})", needs=":")
    def between_date_and_time(match: Match) -> str | None:
        return table.pause if preceded_by(match, _ANY_DATE) else None

    yield between_date_and_time
    yield period
    yield rule(START + _YEAR_FIRST + _NO_MORE_PARTS, needs="[0-9][-./]")(full_date)
    if not table.is_year_first:
        yield rule(START + _DAY_FIRST + _NO_MORE_PARTS, needs="[0-9][-./]")(full_date)
        yield day_and_month
    else:
        month_and_day = rule(rf"{START}(?<!/)({_PART})/({_PART}){_AFTER_A_DAY}", needs="/")
        yield month_and_day(lambda match: write(int(match[2]), int(match[1]), ""))
