"""Times of day, and the other numbers with a colon: durations, verses and ratios."""

from tts_server.text.languages.en.context import counts_something
from tts_server.text.languages.en.numbers import END, START, cardinal, counted, label, number, pair
from tts_server.text.languages.en.tokens import Category, Reading, Token, digits_before, fixed, kind
from tts_server.text.patterns import words

_ZONE = r"(?:[ECMP][SD]?T|UTC|GMT|[BIJ]ST|CES?T|AE[SD]T|Z)\b"
_HALF_OF_DAY = rf"(?i:[ap](?:m|\. ?m))(?:\b(?:(?<![apAP].)\.)?|(?={_ZONE}))"
TIME = rf"[0-9]{{1,2}}(?::[0-5][0-9]|(?:\.[0-5][0-9])? ?{_HALF_OF_DAY})"
_UNTIL = " ?(?:[-–—]|to|until|till) ?"
_TIME_START = rf"(?:{START}(?<![0-9]:)|(?<=[0-9]T))"

_SURE_CLOCK_CUES = words(
    """hours weekdays weekends tonight tomorrow morning afternoon evening night monday tuesday wednesday thursday friday
    saturday sunday meet meeting leave leaves depart departs arrive arrives lunch dinner breakfast train bus ferry
    flight appointment alarm wake woke sharp kickoff home bed"""
)
# A dose or a price also starts at 1.25, or closes at 4.50 today.
CLOCK_CUES = _SURE_CLOCK_CUES | words(
    "open opens opening close closes start starts begin begins end ends work shift daily today yesterday left late call"
    " there back ready"
)
_BEFORE_A_TIME = words("at by from until till before after around about between the for")
_PRICE_CUES = words(
    "shares stock stocks price priced traded trading rate rates index ratio yield each per valued sold ph gpa level"
)
_RATIO_CUES = words("ratio ratios scale scales odds aspect dilute diluted dilution mix proportion titer")
_BEFORE_A_DURATION = words("lasts lasted took takes duration length pace")
_AFTER_A_DURATION = words("left remaining long minutes pace")
_BOOKS = words(
    """genesis exodus leviticus numbers deuteronomy joshua judges samuel kings chronicles job psalm psalms proverbs
    ecclesiastes isaiah jeremiah ezekiel daniel micah matthew mark luke john acts romans corinthians galatians ephesians
    philippians colossians thessalonians timothy hebrews james peter revelation quran surah"""
)


def _pause_after_a_date(token: Token) -> str:
    """Without it, "March third ten thirty" runs together."""
    is_after_a_date = token.follows(Category.DATE, gap=" ") or token.preceded_by("[0-9](?:st|nd|rd|th) ")
    return ", " if is_after_a_date else ""


def _and_seconds(written: str) -> str:
    return f" and {counted(written, 'second')}" if written.strip("0") else ""


def _is_a_ratio(token: Token) -> bool:
    if token.next_word in _RATIO_CUES:
        return True
    is_a_time = (
        token.last_word in ("at", "by", "until", "till", "before", "after", "from")
        or token[0][0] == "0"
        or token[2][0] == "0"
    )
    # A scale starts with 1, and only a ratio is called one. Other cues must stand near.
    is_near = not _RATIO_CUES.isdisjoint(token.words_before(3))
    is_cued = is_near or token.mentions(_RATIO_CUES if token[1] == "1" else {"ratio", "ratios"})
    return is_cued and not (is_a_time or token.followed_by(f" ?{_ZONE}") or token[0][-1].isalpha())


def _clock(hours: str, minutes: str) -> str:
    if minutes != "00":
        return f"{cardinal(int(hours))} {pair(minutes)}"
    if int(hours) in (0, 24):
        return "midnight"
    return cardinal(int(hours)) + (" o'clock" if int(hours) <= 12 else " hundred")


def _has_a_half_of_day(token: Token) -> bool:
    """A lone a or p needs a cue: 5p is also five pence."""
    if len(token["half"]) > 1 or ":" in token[0] or token.follows(Category.TIME, gap=_UNTIL):
        return True
    is_in_a_span = token.followed_by(f"{_UNTIL}[0-9:]+" + ("p" if token["half"] == "a" else "(?:a|pm)"))
    is_cued = token.last_word in _BEFORE_A_TIME - {"the", "for"} and token.mentions(CLOCK_CUES)
    return is_in_a_span or ((is_cued or token.followed_by(f" {_ZONE}")) and not token.mentions(_PRICE_CUES))


@kind(
    rf"{_TIME_START}(?P<clock>(?P<hours>1[0-2]|0?[1-9])(?:[:.]?(?P<minutes>[0-5][0-9])(?::(?P<seconds>[0-5][0-9]))?)?)"
    rf" ?(?P<half>{_HALF_OF_DAY}|(?<=[0-9])(?<![0-9]{{3}})[ap]\b|(?<=:[0-9]{{2}})[AP]\b)",
    when=_has_a_half_of_day,
    category=Category.TIME,
)
def _twelve_hour(token: Token) -> Reading:
    minutes = f" {pair(token['minutes'])}" if token["minutes"].strip("0") else ""
    clock = _pause_after_a_date(token) + cardinal(int(token["hours"])) + minutes
    return token.parts(clock=clock, half=f"{token['half'][0].upper()}M{_and_seconds(token['seconds'])}")


@kind(
    rf"{START}(?:1[0-2]|[1-9])(?={_UNTIL}(?:{TIME}|(?P<pence_too>[0-9]{{1,2}}p)\b))",
    when=lambda token: not token["pence_too"] or (token.mentions(CLOCK_CUES) and not token.mentions(_PRICE_CUES)),
    category=Category.TIME,
)
def _first_hour_of_a_span(token: Token) -> str:
    return _pause_after_a_date(token) + cardinal(int(token[0]))


@kind(
    rf"{_TIME_START}([0-9]{{1,2}}):([0-5][0-9]):([0-5][0-9])(\.[0-9]{{1,9}})?(?![0-9]|:[0-9])",
    starts=digits_before(":"),
    when=lambda token: not _is_a_ratio(token),
    category=Category.TIME,
)
def _with_seconds(token: Token) -> str:
    is_a_clock = token.follows(Category.DATE, gap=",? |T") or token.preceded_by("[0-9]T") or token.last_word == "at"
    if is_a_clock or token.followed_by(f" ?{_ZONE}"):
        return _pause_after_a_date(token) + _clock(token[1], token[2]) + _and_seconds(token[3])
    parts = [counted(token[group], unit) for group, unit in ((1, "hour"), (2, "minute")) if int(token[group])]
    if token[4]:
        return " ".join([*parts, number(f"{int(token[3])}{token[4]}"), "seconds"])
    return " ".join([*parts, counted(token[3], "second")] if int(token[3]) or not parts else parts)


@kind(
    rf"{START}(?<!:)([0-9]{{1,2}}):([0-5][0-9])(\.[0-9]{{1,3}}){END}",
    starts=digits_before(":"),
    category=Category.QUANTITY,
)
def _stopwatch(token: Token) -> str:
    return f"{counted(token[1], 'minute')} {number(str(int(token[2])) + token[3])} seconds"


def _is_a_verse(token: Token) -> bool:
    return token.last_word in _BOOKS and token.preceded_by(r"\b[A-Z]\w+ ") and not token.followed_by(f" ?{_ZONE}")


@kind(
    rf"{START}(?P<chapter>[0-9]{{1,3}})(?P<colon>:)(?P<verse>[1-9][0-9]{{0,2}}){END}",
    starts=digits_before(":"),
    when=_is_a_verse,
    category=Category.NUMBER,
)
def _verse(token: Token) -> Reading:
    colon = " " if len(token["chapter"]) == 1 and len(token["verse"]) == 2 else ","  # 23:1 is not "twenty-three one"
    return token.parts(chapter=number(token["chapter"]), colon=colon, verse=number(token["verse"]))


def _is_on_a_clock(token: Token) -> bool:
    adds_up_to_a_whole = int(token[1]) > 24 and int(token[1]) + int(token[2]) == 100
    return not (adds_up_to_a_whole or _is_a_ratio(token))


@kind(
    rf"{_TIME_START}([0-9]{{1,3}}):([0-5][0-9])(?![0-9]|[:.,][0-9])(?: o['’]clock|h\b| ?(?:hrs|[apAP]\.?[mM])\b)?",
    starts=digits_before(":"),
    when=_is_on_a_clock,
    category=Category.TIME,
)
def _twenty_four_hour(token: Token) -> str:
    is_a_duration = int(token[1]) > 24 or token.next_word in _AFTER_A_DURATION or token.last_word in _BEFORE_A_DURATION
    if is_a_duration and token[2] == "00":  # Nothing tells hours from minutes.
        return f"{cardinal(int(token[1]))} oh oh"
    return _pause_after_a_date(token) + _clock(token[1], token[2])


def _is_a_dotted_time(token: Token) -> bool:
    if token["mark"] == "h":
        return not token.followed_by(" ?m")
    is_in_a_span = token.follows(Category.TIME, gap=f"{_UNTIL}| and | or ") or token.followed_by(_UNTIL + TIME)
    if is_in_a_span or token.followed_by(f" ?{_ZONE}| o['’]clock"):
        return True
    if counts_something(token) or token.mentions(_PRICE_CUES) or token.followed_by(r"\w| [a-zA-Z]\b(?<![aI])"):
        return False
    is_placed = token.last_word in _BEFORE_A_TIME or token.follows(Category.DATE, Category.WEEKDAY, gap=",? ")
    is_a_quarter = token["minutes"] in ("15", "30", "45")
    return is_placed and token.mentions(CLOCK_CUES if is_a_quarter else _SURE_CLOCK_CUES)


@kind(
    rf"{START}(?P<hours>2[0-3]|[01]?[1-9]|10)(?P<mark>[.h])(?P<minutes>[0-5][0-9])(?![0-9%]|[.,][0-9])",
    starts=digits_before(".a"),
    when=_is_a_dotted_time,
    category=Category.TIME,
)
def _dotted(token: Token) -> str:
    spoken = _clock(token["hours"], token["minutes"])
    return _pause_after_a_date(token) + (spoken.removesuffix(" o'clock") if token.next_word == "o" else spoken)


@kind(
    rf"{START}(?P<clock>(?:[01][0-9]|2[0-3])[0-5][0-9])(?: ?(?P<hours>hours|hrs)\b|(?= ?{_ZONE}))",
    starts=digits_before("a "),
    when=lambda token: token[0][0] == "0" or token.last_word in ("at", "until", "by"),
    category=Category.TIME,
)
def _military(token: Token) -> Reading:
    written = token["clock"]
    clock = f"oh {label(written[1:])}" if written[0] == "0" else label(written).replace("one thousand", "ten hundred")
    return token.parts(clock=clock, hours="hours")


def _is_an_offset(token: Token) -> bool:
    return token.preceded_by(r"UTC|GMT|T[0-9]{2}:[0-9]{2}(?::[0-9.]+)?")


@kind(r"([-+−])([01]?[0-9])(?::?([0-5][0-9]))?(?![0-9:])", starts="-+−", when=_is_an_offset)
def _offset(token: Token) -> str:
    zone = "" if token.preceded_by("UTC|GMT") else "UTC "
    minutes = f" {pair(token[3])}" if token[3].strip("0") else ""
    return f"{zone}{'plus' if token[1] == '+' else 'minus'} {cardinal(int(token[2]))}{minutes}"


KINDS = (
    _twelve_hour,
    _first_hour_of_a_span,
    _with_seconds,
    _stopwatch,
    _verse,
    _twenty_four_hour,
    _dotted,
    _military,
    _offset,
    fixed("T(?=[0-9])", "at", starts="T", when=lambda token: token.follows(Category.DATE, gap="")),
    fixed(r"Z\b", "UTC", starts="Z", when=lambda token: token.follows(Category.TIME, gap="")),
    fixed("(?<=[0-9]):(?=[0-9])|(?<=[0-9] ):(?= [0-9])", "to", starts=":"),
)
