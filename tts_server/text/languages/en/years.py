"""Years and decades."""

from tts_server.text.languages.en.context import DURATION_CUES, counts_something, is_an_amount, is_in_a_sum
from tts_server.text.languages.en.dates import MONTH_NAMES, YEAR
from tts_server.text.languages.en.numbers import END, START, cardinal, label, pair, plural, year
from tts_server.text.languages.en.tokens import DIGITS, Category, Reading, Token, kind
from tts_server.text.traced import words

_BEFORE_A_YEAR = MONTH_NAMES | words(
    """in since by from until till of year circa before after during between early late mid the a an spring summer
    autumn fall winter copyright born died ad est"""
)
_BEFORE_A_DECADE = words("the his her their my your our early mid late low high upper lower")
_DECADE_CUES = words("music style songs movies fashion hits highs lows temperatures temps aged women men adults kids")
_ROUND_IN_BINARY = "2048"
_EARLIEST_WITHOUT_A_CUE = 1400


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
    rf"{START}(?:['’‘](?=[1-9]0s))?(?P<number>(?:1[0-9]|20)[0-9]0|[1-9]0)['’]?s\b",
    starts=(*DIGITS, *"'’‘"),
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
    rf"{START}(?<!-)(?P<first>{YEAR})(?P<dash> ?[-–] ?|/)(?P<last>{YEAR}|(?<! )[0-9]{{2}}){END}(?![-%:])",
    when=_is_a_span,
    category=Category.DATE,
)
def _span_of_years(token: Token) -> Reading:
    last = year(int(token["last"])) if len(token["last"]) == 4 else pair(token["last"])
    return token.parts(first=year(int(token["first"])), dash=" to ", last=last)


@kind(rf"{START}[1-9][0-9]{{2,3}}(?= ?(?:BCE?|AD|CE|B\.C\.|A\.D\.)(?!\w))", category=Category.DATE)
def _year_of_an_era(token: Token) -> str:
    return label(token[0])


def _is_a_year(token: Token) -> bool:
    value, is_a_count = int(token[0]), counts_something(token)
    # A span of years would have been read by now, so a number beyond a dash makes a range or a sum.
    is_before_a_number = token.followed_by(r"[-–][0-9]{3}| [-–] [0-9]++(?! [A-Z]|:| ?[ap]m| [a-z]{3,}s\b| people\b)")
    is_after_a_number = token.follows(Category.NUMBER, gap=" ?[-–] ?") and token.preceded_by("[0-9]{3} ?[-–] ?")
    if is_before_a_number or is_after_a_number or is_in_a_sum(token) or token.followed_by("%"):
        return False
    if (
        token.last_word in _BEFORE_A_YEAR
        or token.preceded_by(r"[(©] ?|\bca?\. ?")
        or token.follows(Category.DATE, gap=",? ")
    ):
        return not (is_a_count and value < 1700 and value % 100)
    return value >= _EARLIEST_WITHOUT_A_CUE and token[0] != _ROUND_IN_BINARY and not (is_a_count or is_an_amount(token))


@kind(rf"{START}{YEAR}{END}", when=_is_a_year, category=Category.DATE)
def lone_year(token: Token) -> str:
    return year(int(token[0]))


@kind(rf"(?<!\w)['’]([0-9]{{2}}){END}(?!['’])", starts="'’", category=Category.DATE)
def _short_year(token: Token) -> str:
    return pair(token[1])


KINDS = (_decade, _span_of_years, _year_of_an_era, _short_year)
