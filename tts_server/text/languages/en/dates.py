"""Dates, years and decades, and the short names of months and days."""

import re

from tts_server.text.languages.en.context import (
    DURATION_CUES,
    counts_something,
    is_algebra,
    is_an_amount,
    is_in_a_sum,
    is_plural,
)
from tts_server.text.languages.en.fractions import is_a_score, is_everyday, is_maths, is_part_of_something
from tts_server.text.languages.en.numbers import END, START, cardinal, label, ordinal, pair, plural, year
from tts_server.text.languages.en.tokens import Category, Reading, Token, any_case, digits_before, fixed, kind
from tts_server.text.languages.en.vocabulary import MONTHS, WEEKDAYS
from tts_server.text.patterns import any_of, words

_MONTHS = {name.lower(): month for month in MONTHS for name in (month, month[:3])} | {"sept": "September"}
_SHORT_MONTHS = [name for name, month in _MONTHS.items() if name != month.lower()]
_SHORT_DAYS = {day[:3]: day for day in WEEKDAYS} | {"Tues": "Tuesday", "Thur": "Thursday", "Thurs": "Thursday"}
_DAY_NAMES = frozenset(name.lower() for name in (*WEEKDAYS, *_SHORT_DAYS))
_MONTH_NAMES = frozenset(_MONTHS)

MONTH = rf"(?i:{any_of(MONTHS)}|{any_of(_SHORT_MONTHS)}(?:\.(?!\.))?)(?![A-Za-z])"
_YEAR = r"(?:1[0-9]|20)[0-9]{2}"
_WEEKDAY = rf"{any_of(any_case([*WEEKDAYS, *_SHORT_DAYS]))}\b"
_DAY = r"(?:3[01]|[12][0-9]|0?[1-9])"
_NTH = "(?i:st|nd|rd|th)?"
_JOINED = "(?: ?[-–/,&] ?| (?:to|through|thru|and|or) )"
_NO_TIME = r"(?!:[0-9]| ?(?i:[ap]\.? ?m\b|o['’]clock))"

_BEFORE_A_DATE = _DAY_NAMES | words(
    """on due until till since dated date dates deadline birthday dob born starting effective expires thru today
    tomorrow yesterday"""
)
_MAYBE_BEFORE_A_DATE = words("by from before after through between for starts begins ends of")
_CALENDAR_CUES = _DAY_NAMES | words(
    """appointment arrive arrives arriving available booked booking closed deadline deliver delivered delivery due
    holiday holidays meeting open reservation reschedule rescheduled return returning schedule scheduled ship ships
    vacation date dates flight away birthday anniversary wedding see sale valid expires week weekend opens reopens
    closes resumes payment trip visit party exam"""
)
_BEFORE_A_MONTH = words("in since until till early mid late last next this every through thru during")
_FILLERS = words("is was are be will the")
_OFFERS = words("offer coupon sale trial deal")
_EXPIRY_CUES = words("exp expire expires expired expiring expiry expiration valid")
_CARD_CUES = words("card cards visa mastercard amex debit")
_NAMES_TOO = words("jan mar jun")
_WORDS_TOO = words("may march mar august")

_BEFORE_A_YEAR = _MONTH_NAMES | words(
    """in since by from until till of year circa before after during between early late mid the a an spring summer
    autumn fall winter copyright born died ad est"""
)
_BEFORE_A_DECADE = words("the his her their my your our early mid late low high upper lower")
_DECADE_CUES = words("music style songs movies fashion hits highs lows temperatures temps aged women men adults kids")
_ROUND_IN_BINARY = "2048"
_EARLIEST_WITHOUT_A_CUE = 1400


def _month(written: str) -> str:
    return _MONTHS.get(written.rstrip(".").lower(), "")


def _day(written: str) -> str:
    return ordinal(int(re.sub("[^0-9]", "", written))) if written else ""


def _year(written: str) -> str:
    figures = re.sub("[^0-9]", "", written)
    return year(int(figures)) if len(figures) == 4 else pair(figures) if figures else ""


def _month_and_day(token: Token, *, day_first: bool = False) -> tuple[int, int]:
    """The month comes first, as in the United States, unless it cannot."""
    first, second = int(token["first"]), int(token["second"])
    return (second, first) if first > 12 or (day_first and second <= 12) else (first, second)


def _is_real(token: Token) -> bool:
    month, day = _month_and_day(token)
    return 1 <= month <= 12 and 1 <= day <= 31


@kind(
    rf"{START}(?<!-)(?P<year>[12][0-9]{{3}})(?P<mark>[-/.])(?P<first>0?[1-9]|1[0-2]|{MONTH})(?P=mark)"
    rf"(?P<second>{_DAY})"
    rf"(?:(?=T[0-9])|{END}(?!-[0-9]{{1,3}}\b))",
    starts=digits_before("-/."),
    category=Category.DATE,
)
def _year_first(token: Token) -> str:
    month = _month(token["first"]) or MONTHS[int(token["first"]) - 1]
    return f"{month} {_day(token['second'])}, {_year(token['year'])}"


@kind(
    rf"{START}(?<![0-9]/)(?P<date>(?P<first>[0-9]{{1,2}})(?P<mark>[-/.])(?P<second>[0-9]{{1,2}})(?P=mark))"
    rf"(?P<year>{_YEAR}|(?<=/)[0-9]{{2}}|(?<=-[0-9]{{2}}-)[0-9]{{2}}){END}(?!/)",
    starts=digits_before("-/."),
    when=lambda token: _is_real(token) and (token["mark"] != "-" or len(token["year"]) == 4 or _has_a_date_cue(token)),
    category=Category.DATE,
)
def _year_last(token: Token) -> Reading:
    month, day = _month_and_day(token, day_first=token["mark"] == ".")
    return token.parts(date=f"{MONTHS[month - 1]} {ordinal(day)},", year=_year(token["year"]))


@kind(
    rf"{START}(?<!/)(?P<month>0?[1-9]|1[0-2])(?P<slash>/)(?P<year>(?:19|20)[0-9]{{2}}){END}(?!/)",
    starts=digits_before("/"),
    when=lambda token: token[0] != "1/2000",  # a shutter speed
    category=Category.DATE,
)
def _month_and_year(token: Token) -> Reading:
    return token.parts(month=MONTHS[int(token["month"]) - 1], slash=" ", year=_year(token["year"]))


def _may_be_an_expiry(token: Token) -> bool:
    if token.mentions(_OFFERS) or counts_something(token) or is_part_of_something(token):
        return False
    if int(token["year"]) < 20:
        return token.mentions(_EXPIRY_CUES) and token.mentions(_CARD_CUES)
    if token.mentions(_EXPIRY_CUES) or token.preceded_by(r"(?i:\bgood (?:through|thru|until|till)):? "):
        return True
    return not _has_a_date_cue(token) and (
        token.mentions(_CARD_CUES) or (token[0][0] == "0" and int(token["year"]) > 31)
    )


@kind(
    rf"{START}(?<!/)(?P<month>0?[1-9]|1[0-2])(?P<slash> ?/ ?)(?P<year>[0-9]{{2}}){END}(?!/)",
    starts=digits_before("/ "),
    when=_may_be_an_expiry,
    category=Category.DATE,
)
def _expiry(token: Token) -> Reading:
    """The second number may be a year or a day, so both are said as they are written."""
    slash = " " if len(token["month"]) == 2 else "slash"
    return token.parts(month=pair(token["month"]), slash=slash, year=pair(token["year"]))


def _has_a_date_cue(token: Token) -> bool:
    return token.word_before(ignoring=_FILLERS) in _BEFORE_A_DATE


def _is_a_short_date(token: Token) -> bool:
    """Whether 3/4 is a day, and not a fraction or a score."""
    if not _is_real(token) or is_part_of_something(token) or counts_something(token) or is_a_score(token):
        return False
    if token.followed_by(rf" ?[-–] ?[0-9]+/{token['second']}\b") and not token.mentions(_CALENDAR_CUES):
        return _has_a_date_cue(token)  # 5/12 - 1/12
    if _has_a_date_cue(token) or token.follows(Category.DATE, gap=_JOINED):
        return True
    is_padded = "0" in (token["first"][0], token["second"][0])
    if is_padded or token.followed_by(r",? (?:at |@ ?)?[0-9]{1,2}(?::[0-9]| ?[ap]m)"):
        return True
    if is_maths(token) or is_algebra(token) or int(token["first"]) > 12:
        return False
    is_in_a_span = token.followed_by(" ?(?:[-–]|to|through|thru|until) ?[0-9]{1,2}/[0-9]")
    is_placed = is_in_a_span or token.last_word in _MAYBE_BEFORE_A_DATE
    if is_everyday(int(token["first"]), int(token["second"])):
        return is_placed and token.mentions(_CALENDAR_CUES)
    return is_placed or token.mentions(_CALENDAR_CUES) or token["last"] != ""


@kind(
    rf"{START}(?<!/)(?P<first>[0-9]{{1,2}})(?P<slash>/)(?P<second>[0-9]{{1,2}})"
    rf"(?:(?P<dash>[-–])(?P<last>{_DAY})(?![0-9/]){_NO_TIME})?{END}(?![/\"”%])",
    starts=digits_before("/"),
    when=_is_a_short_date,
    category=Category.DATE,
)
def _short_date(token: Token) -> Reading:
    month, day = _month_and_day(token)
    if int(token["first"]) > 12 and not token["last"]:
        return f"{MONTHS[month - 1]} {ordinal(day)}"
    return token.parts(first=MONTHS[month - 1], slash=" ", second=ordinal(day), dash="to", last=_day(token["last"]))


def _is_a_month(token: Token) -> bool:
    """In lower case, "may" and "march" are more often verbs."""
    if token["month"] not in _WORDS_TOO or token["year"] or not token["day"].isdecimal():
        return True
    return token.last_word in _BEFORE_A_DATE and not counts_something(token)


@kind(
    rf"{START}(?<![:$])(?P<day>{_DAY}{_NTH})(?:(?P<dash> ?[-–] ?)(?P<last>{_DAY}{_NTH}))?(?P<of> of)?(?P<gap>[-/ ]?)"
    rf"(?P<month>{MONTH})(?! {_DAY}{_NTH}{END}{_NO_TIME}(?!-))"
    rf"(?:(?P<comma>,? ?|[-/])(?P<year>{_YEAR}|(?:(?<=[A-Za-z][-/])|(?<=[A-Z]{{3}}))[0-9]{{2}})"
    rf"{END}{_NO_TIME})?(?![0-9])",
    when=_is_a_month,
    category=Category.DATE,
)
def _day_first(token: Token) -> Reading:
    article, of = "" if token.last_word == "the" else "the ", "" if token["of"] else " of"
    day = article + _day(token["day"]) + ("" if token["last"] else of)
    last, month = f"the {_day(token['last'])}{of}", _month(token["month"])
    return token.parts(day=day, dash=" to ", last=last, gap=" ", month=month, comma=", ", year=_year(token["year"]))


def _is_a_day_of_the_month(token: Token) -> bool:
    """Whether the number after a month is its day. In "In March 15 people left" it is not."""
    if token["year"] or not token["day"].isdecimal():
        return True
    is_a_count = token.next_word in ("dollars", "percent", "times", "minutes", "hours", "miles")
    return _is_a_month(token) and not (is_a_count or (token.last_word == "in" and is_plural(token.next_word)))


@kind(
    rf"(?<![^\W_])(?P<month>{MONTH})(?P<gap>[-–/ ]|(?<=\.))(?P<day>{_DAY}{_NTH})"
    rf"(?:(?P<dash> ?[-–] ?| (?:to|through|and|or|&) )(?P<last>{_DAY}{_NTH}){END}{_NO_TIME}"
    r"(?! (?!and|for|at|in|to|as|is|was)[a-z]+s\b))?"
    rf"(?:(?P<comma>, ?| |-)(?P<year>{_YEAR}|['’][0-9]{{2}}))?{END}(?![%/]){_NO_TIME}",
    starts=any_case(_MONTHS),
    when=_is_a_day_of_the_month,
    category=Category.DATE,
)
def _month_first(token: Token) -> Reading:
    dash = " to " if token["dash"].strip() in "-–" else token["dash"].replace("&", "and")
    # Spreadsheets write March 2024 as Mar-24.
    may_be_a_year = token["gap"].strip() and not token["year"] and token["day"].isdecimal() and int(token["day"]) > 19
    day = pair(token["day"]) if may_be_a_year and not _has_a_date_cue(token) else _day(token["day"])
    last = _day(token["last"])
    month, year = _month(token["month"]), _year(token["year"])
    return token.parts(month=month, gap=" ", day=day, dash=dash, last=last, comma=", ", year=year)


def _is_a_lone_month(token: Token) -> bool:
    """Jan is a person too, and APR a rate."""
    name = token[0].rstrip(".")
    if token.followed_by(rf"(?:,? |-)(?:{_YEAR}|['’][0-9]{{2}})\b|-[0-9]{{2}}\b"):
        return name not in ("may", "march")
    is_paired = token.follows(Category.DATE, gap=_JOINED) or token.followed_by(_JOINED + MONTH)
    if is_paired or name.lower() not in _SHORT_MONTHS:
        return is_paired and name not in _WORDS_TOO
    is_certain = name.istitle() and name.lower() not in _NAMES_TOO
    return (is_certain or token.last_word in _BEFORE_A_MONTH) and not token.followed_by("['’]| [A-Z][a-z]")


@kind(rf"(?<![^\W_]){MONTH}", starts=any_case(_MONTHS), when=_is_a_lone_month, category=Category.DATE)
def _lone_month(token: Token) -> str:
    return _month(token[0])


def _is_a_weekday(token: Token) -> bool:
    """Sun, Sat and Wed are words too, and Thu is a name."""
    name = token["name"]
    if name in WEEKDAYS or (name.istitle() and name not in ("Sun", "Sat", "Mon", "Wed", "Thu")):
        return True
    if token.follows(Category.WEEKDAY, gap=_JOINED) or token.followed_by(f"{_JOINED}{_WEEKDAY}|,? {MONTH} [0-9]"):
        return True
    if name.istitle() and token.followed_by("[,:]? (?:at )?[0-9]"):
        return True
    is_named = token.last_word in ("on", "next", "every", "last", "this") and not token.followed_by(" [A-Z]")
    return is_named and name not in ("sun", "SAT")


@kind(
    rf"(?<![^\W_])(?P<name>{_WEEKDAY})(?:(?<!day)\.(?!\.))?",
    starts=(*any_case(_SHORT_DAYS), *WEEKDAYS),
    when=_is_a_weekday,
    category=Category.WEEKDAY,
)
def _weekday(token: Token) -> str:
    return _SHORT_DAYS.get(token["name"].title(), token[0])


def _joins_names(token: Token) -> bool:
    if token.follows(Category.WEEKDAY):
        return token.followed_by(f" ?{_WEEKDAY}")
    return token.follows(Category.DATE) and token.followed_by(f" ?(?:{_WEEKDAY}|{MONTH}|['’]?[0-9]0s)")


@kind("[-–/]", starts="-–/", when=_joins_names)
def _between_names(token: Token) -> str:
    """As in "Mon–Fri" and "Jan/Feb"."""
    return "or" if token[0] == "/" else "to"


def _follows_a_month(token: Token) -> bool:
    previous = token.sentence.previous
    return token.follows(Category.DATE, gap="") and previous is not None and _month(previous[0]) != ""


def _is_a_decade(token: Token) -> bool:
    """The 80s are a decade, but a wait of 30s is not."""
    if len(token["number"]) == 4 or not token[0][:-1].isdecimal():
        return True
    if token.next_word in ("timeout", "limit", "mark", "delay", "timer", "clip", "video", "interval", "window"):
        return False
    if token.last_word in _BEFORE_A_DECADE or token.follows(Category.DATE, gap=",? ?(?:[-–/]|and|or|to)? ?"):
        return True
    if token.mentions(DURATION_CUES) or token.last_word in ("in", "after", "for") or token.next_word == "ago":
        return False
    return int(token["number"]) >= 70 or token.mentions(_DECADE_CUES) or token.followed_by(",? (?:and )?[0-9]0s")


@kind(
    rf"{START}(?:['’‘](?=[1-9]0s))?(?P<number>(?:1[0-9]|20)[0-9]0|[1-9]0)['’]?(?:s|(?<=[0-9]{{4}})S)\b",
    starts=(*digits_before("a'’"), *"'’‘"),
    when=_is_a_decade,
    category=Category.DATE,
)
def _decade(token: Token) -> str:
    value = int(token["number"])
    return plural(year(value) if value > 100 else cardinal(value))


def _is_a_span(token: Token) -> bool:
    first, last = token["first"], token["last"]
    is_a_count = counts_something(token) and (int(first) < 1900 or int(last) % 500 == 0)
    return not (is_a_count or is_in_a_sum(token)) and (len(last) == 2 or int(last) > int(first))


@kind(
    rf"{START}(?<!-)(?P<first>{_YEAR})(?P<dash> ?[-–] ?|/)(?P<last>{_YEAR}|(?<! )[0-9]{{2}}){END}(?![-%:])",
    starts=digits_before("-–/ "),
    when=_is_a_span,
    category=Category.DATE,
)
def _span_of_years(token: Token) -> Reading:
    first = int(token["first"])
    last = year(first // 100 * 100 + 100) if token["last"] == "00" else _year(token["last"])
    return token.parts(first=year(first), dash=" to ", last=last)


@kind(rf"{START}[1-9][0-9]{{2,3}}(?= ?(?:BCE?|AD|CE|B\.C\.|A\.D\.)(?!\w))", category=Category.DATE)
def _year_of_an_era(token: Token) -> str:
    return label(token[0])


def _is_a_year(token: Token) -> bool:
    value, is_a_count = int(token[0]), counts_something(token)
    # A span of years would have been read by now, so a number beyond a dash makes a range or a sum.
    is_before_a_number = token.followed_by(r"[-–][0-9]{3}| [-–] [0-9]++(?! [A-Z]|:| ?[ap]m| [a-z]{3,}s\b| people\b)")
    is_after_a_number = token.follows(Category.NUMBER, gap=" ?[-–] ?") and token.preceded_by("[0-9]{3} ?[-–] ?")
    if is_before_a_number or is_after_a_number or is_in_a_sum(token) or token.followed_by("%| x [0-9]"):
        return False
    if (
        token.last_word in _BEFORE_A_YEAR
        or token.preceded_by(r"[(©] ?|\bca?\. ?")
        or token.follows(Category.DATE, gap=",? ")
    ):
        return not (is_a_count and value < 1700 and value % 100)
    return value >= _EARLIEST_WITHOUT_A_CUE and token[0] != _ROUND_IN_BINARY and not (is_a_count or is_an_amount(token))


@kind(rf"{START}{_YEAR}{END}", when=_is_a_year, category=Category.DATE)
def lone_year(token: Token) -> str:
    return year(int(token[0]))


@kind(rf"(?<!\w)['’]([0-9]{{2}}){END}(?!['’])", starts="'’", category=Category.DATE)
def _short_year(token: Token) -> str:
    return pair(token[1])


KINDS = (
    _year_first,
    _year_last,
    _month_and_year,
    _expiry,
    _short_date,
    _day_first,
    _month_first,
    _lone_month,
    _weekday,
    _between_names,
    fixed(r"(?<=[A-Za-z.])[-–](?=(?:[0-9]{2}){1,2}\b(?! [A-Z]))", " ", starts="-–", when=_follows_a_month),
)
YEAR_KINDS = (_decade, _span_of_years, _year_of_an_era, _short_year)
