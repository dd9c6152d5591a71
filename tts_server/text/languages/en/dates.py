"""Dates, years and decades."""

import re

from tts_server.text.languages.en.numbers import END, START, cardinal, label, ordinal, pair, plural, year
from tts_server.text.languages.en.vocabulary import MONTHS, WEEKDAYS
from tts_server.text.traced import Match, any_of, followed_by, preceded_by, rule

_SHORT_MONTHS = {month[:3]: month for month in MONTHS if month != "May"} | {"Sept": "September"}
_SHORT_DAYS = {day[:3]: day for day in WEEKDAYS} | {"Tues": "Tuesday", "Thur": "Thursday", "Thurs": "Thursday"}
_CAPITALS = [name.upper() for name in (*MONTHS, *_SHORT_MONTHS)]
_MONTH = rf"(?:{any_of([*MONTHS, *_CAPITALS])}\b|{any_of(_SHORT_MONTHS)}\b\.?)"
_DAY = r"(?:3[01]|[12][0-9]|0?[1-9])"
_SUFFIX = "(?:st|nd|rd|th)?"
_YEAR = r"(?:1[0-9]|20)[0-9]{2}"
_WEEKDAY = any_of([*WEEKDAYS, *_SHORT_DAYS])
_ANY_MONTH = any_of({name[:3] for name in (*MONTHS, *_CAPITALS)})
_ROUND_IN_BINARY = 2048
_YEAR_CUE = (
    r"(?i:\b(?:in|since|by|from|until|till|of|year|circa|before|after|during|between|early|late|mid|the|an?|"
    rf"spring|summer|autumn|fall|winter|copyright|born|died|AD)|{_MONTH}|©)[ ,-]{{1,2}}|\("
)
_COUNTED = r" (?:(?!was|is|has|as|his|its|this|us|thus)[a-z]+[^\Wsu]s|people|men|women|children|feet|more)\b"


def _month(written: str) -> str:
    name = written.rstrip(".").title()
    return _SHORT_MONTHS.get(name, name)


def _year(written: str) -> str:
    return year(int(written)) if len(written) == 4 else pair(written)


def _date(month: int, day: int, written_year: str) -> str | None:
    is_real = 1 <= month <= 12 and 1 <= day <= 31
    return f"{MONTHS[month - 1]} {ordinal(day)}, {_year(written_year)}" if is_real else None


@rule(
    rf"{START}(?<!-)([12][0-9]{{3}})([-/.])([0-9]{{1,2}})\2([0-9]{{1,2}})(?:(T)(?=[0-9])|{END}(?!-[0-9]{{1,3}}\b))",
    needs="[-/.][0-9]",
)
def _year_first(match: Match) -> str | None:
    spoken = _date(int(match[3]), int(match[4]), match[1])
    return spoken and spoken + (" at " if match[5] else "")


@rule(rf"{START}(?<![/-])([0-9]{{1,2}})([-/.])([0-9]{{1,2}})\2({_YEAR}|(?<=/)[0-9]{{2}}){END}(?!/)", needs="[-/.][0-9]")
def _year_last(match: Match) -> str | None:
    """The month comes first, as in the United States, unless it cannot or the parts are joined by dots."""
    first, second = int(match[1]), int(match[3])
    if first > 12 or (match[2] == "." and second <= 12):
        first, second = second, first
    return _date(first, second, match[4])


@rule(rf"{START}(0?[1-9]|1[0-2])/(?:({_DAY})|({_YEAR})){END}(?!/)", needs="/")
def _two_parts(match: Match) -> str | None:
    month = MONTHS[int(match[1]) - 1]
    if match[3]:
        return f"{month} {_year(match[3])}" if int(match[3]) > 1900 and match[3] != "2000" else None
    if len(match[0]) == len("MM/YY") and preceded_by(match, r"(?i:\bexp(?:ires|iry|iration)?(?: date)?(?: is)?[.:]?) "):
        return f"{month} {pair(match[2])}"
    is_date = preceded_by(match, rf"(?i:\b(?:on|due|until|since|dated)|{_WEEKDAY}\.?,?) ") or match[1][0] == "0"
    is_fraction = followed_by(match, r" (?:of|cups?|inch|tsp|tbsp)\b") or match[0] == "9/11"
    return f"{month} {ordinal(int(match[2]))}" if is_date and not is_fraction else None


@rule(
    rf"{START}(?<![:$])(?P<day>{_DAY}){_SUFFIX}(?: ?[-–] ?(?P<last>{_DAY}){_SUFFIX})?(?: of |[ -])(?P<month>{_MONTH})"
    rf"(?! {_DAY}{_SUFFIX}{END}(?!:))(?:,?[ -](?P<year>{_YEAR}){END})?",
    needs=_ANY_MONTH,
)
def _day_first(match: Match) -> str:
    article = "" if preceded_by(match, r"\b[Tt]he ") else "the "
    last = f" to the {ordinal(int(match['last']))}" if match["last"] else ""
    spoken = f"{article}{ordinal(int(match['day']))}{last} of {_month(match['month'])}"
    return f"{spoken}, {_year(match['year'])}" if match["year"] else spoken


@rule(
    rf"\b(?P<month>{_MONTH}) (?P<day>{_DAY}){_SUFFIX}(?:(?: ?[-–] ?| to )(?P<last>{_DAY}){_SUFFIX})?{END}(?![:%/])"
    rf"(?:,? (?P<year>{_YEAR}){END})?(?P<until> ?[-–] ?(?={_MONTH}))?",
    needs=_ANY_MONTH,
)
def _month_first(match: Match) -> str | None:
    counted = _COUNTED if preceded_by(match, r"\b[Ii]n ") else r" (?:dollars|percent|times|minutes|hours)\b"
    if followed_by(match, counted) and not match["year"]:
        return None
    spoken = f"{_month(match['month'])} {ordinal(int(match['day']))}"
    spoken += f" to {ordinal(int(match['last']))}" if match["last"] else ""
    spoken += f", {_year(match['year'])}" if match["year"] else ""
    return spoken + (" to " if match["until"] else "")


@rule(rf"\b({_MONTH}),? ({_YEAR}){END}", needs=_ANY_MONTH)
def _month_and_year(match: Match) -> str:
    return f"{_month(match[1])} {match[2]}"


@rule(rf"\b({_WEEKDAY}|{_MONTH})\.? ?[-–] ?({_WEEKDAY}\b\.?|{_MONTH})", needs="[-–]")
def _span_of_names(match: Match) -> str:
    first, last = (_SHORT_DAYS.get(name.rstrip("."), _month(name)) for name in match.groups())
    return f"{first} to {last}"


@rule(rf"\b({any_of(_SHORT_MONTHS)})\b(?:\.(?!\.))?+(?![ ,-]*[0-9'’]| [A-Z])")
def _lone_month(match: Match) -> str | None:
    """Jan and Jun are people too."""
    cue = r"(?i:\b(?:in|since|until|early|mid|late|last|next|this|every))[ -]"
    return _SHORT_MONTHS[match[1]] if preceded_by(match, cue) else None


@rule(rf"\b({any_of(_SHORT_DAYS)})\b\.?")
def _weekday(match: Match) -> str | None:
    is_day = (
        followed_by(match, rf",? (?:{_MONTH}|[0-9]|at [0-9])")
        or match[1] not in ("Sun", "Sat", "Mon", "Wed", "Thu")
        or (preceded_by(match, r"\b(?:on|next|every|last) ") and not followed_by(match, " [A-Z]"))
    )
    return _SHORT_DAYS[match[1]] if is_day else None


@rule(rf"{START}(?:((?:1[0-9]|20)[0-9]0)|['’]?([1-9]0))['’]?s\b", needs="0['’]?s")
def _decade(match: Match) -> str | None:
    """The 80s are a decade, but a wait of 30s is not."""
    if match[1]:
        return plural(year(int(match[1])))
    cue = r"(?i:\b(?:the|his|her|their|my|your|our|early|mid|late|low|high|upper))[ -]|(?:0s|ties),? (?:and |or |to )?"
    is_decade = (
        not match[0][:-1].isdecimal() or preceded_by(match, cue) or followed_by(match, " (?:music|style|and [0-9]0s)")
    )
    return plural(cardinal(int(match[2]))) if is_decade and not followed_by(match, " (?:timeout|limit|mark)") else None


@rule(rf"{START}(?<!-)({_YEAR})(?: ?[-–] ?|/)({_YEAR}|[0-9]{{2}}|present|now){END}(?![-%])", needs="[0-9]{4} ?[-–/]")
def _span_of_years(match: Match) -> str | None:
    if match[2].isalpha():
        return f"{_year(match[1])} to {match[2]}"
    return None if followed_by(match, _COUNTED) and int(match[1]) < 1900 else f"{_year(match[1])} to {_year(match[2])}"


@rule(rf"{START}([1-9][0-9]{{2,3}})(?= ?(?:BCE?|AD|CE|B\.C\.|A\.D\.)(?!\w))", needs="[0-9] ?[ABC]")
def _year_of_an_era(match: Match) -> str:
    return label(match[1]) + ("" if followed_by(match, " ") else " ")


@rule(rf"{START}({_YEAR}){END}|(?<!\w)['’]([0-9]{{2}}){END}(?!['’])", needs="[0-9'’][0-9][0-9]")
def lone_year(match: Match) -> str | None:
    if match[2]:
        return pair(match[2])
    value, is_counted = int(match[1]), followed_by(match, _COUNTED)
    if preceded_by(match, _YEAR_CUE):
        return None if is_counted and value < 1700 and value % 100 else year(value)
    is_amount = preceded_by(match, r"\b(?:plus|minus|times|equals|scored|sold|paid|costs?|nearly|exactly) ")
    return year(value) if value >= 1400 and value != _ROUND_IN_BINARY and not (is_counted or is_amount) else None


NAME_HINT = re.compile(any_of({name[:3] for name in (*WEEKDAYS, *MONTHS, *_CAPITALS)}))
NAME_RULES = (_span_of_names, _lone_month, _weekday)
DATE_RULES = (_year_first, _year_last, _two_parts, _day_first, _month_first, _month_and_year, _decade)
YEAR_RULES = (_span_of_years, _year_of_an_era)
