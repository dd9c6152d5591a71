"""Postal addresses: house numbers, streets, the states of the United States and ZIP codes.

The St. that is a saint is here too, since only its neighbours tell it from a street.
"""

from tts_server.text.languages.en.codes import in_groups
from tts_server.text.languages.en.context import counts_something
from tts_server.text.languages.en.numbers import END, START, label
from tts_server.text.languages.en.tokens import (
    DOT,
    Category,
    Reading,
    Token,
    any_case,
    digits_before,
    fixed,
    kind,
    table,
)
from tts_server.text.languages.en.vocabulary import LINKING_WORDS, SENTENCE_OPENERS
from tts_server.text.patterns import any_of, words

_STREETS = table(
    """St Street, Dr Drive, Rd Road, Ave Avenue, Ln Lane, Ct Court, Pl Place, Sq Square, Blvd Boulevard, Hwy Highway,
    Pkwy Parkway, Cir Circle, Ter Terrace"""
)
_DIRECTIONS = table("N North, S South, E East, W West, NE Northeast, NW Northwest, SE Southeast, SW Southwest")
_STREET_NAMES = words("main high wall elm oak maple pine market park broad baker oxford fleet state")
_AFTER_A_STREET = words("station bridge market journal suite ste apt apartment unit north south east west exit") | {
    word.lower() for word in (*SENTENCE_OPENERS, *_DIRECTIONS)
}

_ORDINAL = "[0-9]+(?i:st|nd|rd|th)"
_STREET_WORD = rf"(?i:{any_of([*_STREETS, *_STREETS.values(), 'Way'])})\b"
_STREET = rf"(?:(?:(?:[A-Z][\w']+|{_ORDINAL}) ){{1,3}}{_STREET_WORD}|Broadway)"
_NUMBER_AND_NAME = r"(?<![\w:,.$])(?<![Ii]n )[0-9]+[A-Z]? (?![AP]M )(?:[A-Z0-9][\w.']* ){1,3}(?<!day )"
_HIGHWAY = r"\b(?:I|US|SR|Route|Highway|Hwy)[- ][0-9]+ "
_FIRST_NAME = "[a-z0-9] [A-Z][a-z]+ "

_STATES = table(
    """AL Alabama, AK Alaska, AZ Arizona, AR Arkansas, CA California, CO Colorado, CT Connecticut, DE Delaware, DC DC,
    FL Florida, GA Georgia, HI Hawaii, ID Idaho, IL Illinois, IN Indiana, IA Iowa, KS Kansas, KY Kentucky, LA Louisiana,
    ME Maine, MD Maryland, MA Massachusetts, MI Michigan, MN Minnesota, MS Mississippi, MO Missouri, MT Montana,
    NE Nebraska, NV Nevada, NH New Hampshire, NJ New Jersey, NM New Mexico, NY New York, NC North Carolina,
    ND North Dakota, OH Ohio, OK Oklahoma, OR Oregon, PA Pennsylvania, RI Rhode Island, SC South Carolina,
    SD South Dakota, TN Tennessee, TX Texas, UT Utah, VT Vermont, VA Virginia, WA Washington, WV West Virginia,
    WI Wisconsin, WY Wyoming"""
)
_NEWS_STATES = table(
    """Ala Alabama, Ariz Arizona, Calif California, Colo Colorado, Conn Connecticut, Fla Florida, Ga Georgia,
    Ill Illinois, Kan Kansas, Ky Kentucky, Md Maryland, Mass Massachusetts, Mich Michigan, Minn Minnesota,
    Neb Nebraska, Nev Nevada, Okla Oklahoma, Ore Oregon, Tenn Tennessee, Va Virginia, Vt Vermont, Wis Wisconsin"""
)
_AFTER_PEOPLE_TOO = words("MD MA MS PA OK HI ME ID LA")
_WORDS_TOO = _AFTER_PEOPLE_TOO | words("OR IN OH CO AR AL CT MI DE")
_LARGE_TOWNS = words(
    """baltimore bethesda annapolis boston cambridge worcester springfield jackson philadelphia pittsburgh tulsa city
    honolulu portland bangor boise orleans rouge salem eugene indianapolis columbus cleveland cincinnati dayton denver
    boulder springs rock birmingham hartford haven detroit arbor wilmington"""
)
"""Towns whose state's code is also a word or a degree."""

_TOWN = r"(?:[A-Z][\w.]+ ){0,2}[A-Z][a-z]+, "
_ZIP = "[0-9]{5}(?:-[0-9]{4})?"
_STATE = rf", {any_of([*_STATES, *_STATES.values()])},? "
_BEFORE_A_TOWN = r"\b(?i:in|near|outside|mov(?:ed|ing) to) "
_BEFORE_A_TOWN_OR_PERSON = r"\b(?i:in|near|outside|to|from|at|of|for) "


@kind(rf"{START}[0-9]{{3,5}}(?= (?:[NSEW]{{1,2}}\.? )?{_STREET})", starts=digits_before(" "), category=Category.PLACE)
def _house_number(token: Token) -> str:
    return label(token[0])


def _is_a_direction(token: Token) -> bool:
    if token.follows(Category.PLACE, gap=" ") and token.preceded_by("[A-Za-z.] "):
        return len(token[1]) == 2 or not token.followed_by(" [A-Z]")
    if token.preceded_by(_HIGHWAY) or (token.preceded_by(r"\b[0-9]+ ") and token.followed_by(f" {_ORDINAL}")):
        return True
    if token.last_word in ("on", "onto", "at") and token.next_word in _STREET_NAMES:
        return True
    is_an_initial = token.preceded_by(_FIRST_NAME) or token.followed_by(r" \w+ (?:St|Dr)\. [A-Z][a-z]+ [a-z]")
    return token.followed_by(f" {_STREET}") and not is_an_initial


@kind(r"(?<![\w.'’/-])([NSEW]+)(?:\.(?= |$)|(?![\w.'’/-]))", starts=_DIRECTIONS, when=_is_a_direction)
def _direction(token: Token) -> str:
    return _DIRECTIONS[token[1]]


def _is_a_street(token: Token) -> bool:
    """Before a name, St. is Saint and Dr. is Doctor, unless a street's name comes first."""
    short, name = token[1].title(), token.last_word
    if short in ("Blvd", "Hwy", "Pkwy"):
        return True
    if name in ("mount", "mt") or (name in LINKING_WORDS and name != "a"):
        return False
    if token.preceded_by(_NUMBER_AND_NAME):
        return True
    is_common = short in ("St", "Rd", "Ave")
    if is_common and (name in _STREET_NAMES or token.preceded_by(f"{_ORDINAL} ")):
        return True
    if not token.preceded_by(r"\b[A-Z][\w']* ") or name.title() in SENTENCE_OPENERS:
        return False
    if short in ("St", "Dr") and token.followed_by(" [A-ZÀ-Þ]"):
        is_walked = token.preceded_by(r"\b(?:on|onto|down|along|up|off) [A-Z][a-z]+ ")
        return short == "St" and (is_walked or token.next_word in _AFTER_A_STREET)
    return is_common or token[1].istitle()


@kind(rf"(?<![\w'’])([A-Za-z]+){DOT}", starts=any_case(_STREETS), when=_is_a_street, category=Category.PLACE)
def _street(token: Token) -> str:
    return _STREETS[token[1].title()]


def _is_a_saint(token: Token) -> bool:
    return token[0] != "ST" or token.sentence.text.isupper()


def _is_a_state(token: Token) -> bool:
    """OR, IN and MD are also words and degrees."""
    code, town = token[0], token.word_before()
    if token.followed_by(rf",? {_ZIP}\b"):
        is_in_idaho = token.followed_by(",? 83")
        return token.preceded_by(r"[A-Za-z], |\b[A-Z][a-z]+ ") and (code != "ID" or is_in_idaho)
    if not token.preceded_by(_TOWN) or town.title() in SENTENCE_OPENERS:
        return False
    if (
        code not in _WORDS_TOO
        or town in _LARGE_TOWNS
        or token.follows(Category.PLACE, gap=f"[,;]? (?:and |or )?{_TOWN}")
    ):
        return True
    if code == "OK" and token.followed_by(r"\?"):
        return False
    return token.preceded_by((_BEFORE_A_TOWN if code in _AFTER_PEOPLE_TOO else _BEFORE_A_TOWN_OR_PERSON) + _TOWN)


@kind(r"(?<= )[A-Z]{2}(?![\w'’/&-])", starts=_STATES, when=_is_a_state, category=Category.PLACE)
def _state(token: Token) -> str:
    return _STATES[token[0]]


@kind(
    r"(?<=, )([A-Za-z]+)\.",
    starts=_NEWS_STATES,
    when=lambda token: token.preceded_by(_BEFORE_A_TOWN_OR_PERSON + _TOWN),
    category=Category.PLACE,
)
def _state_in_the_news(token: Token) -> str:
    return _NEWS_STATES[token[1]]


def _is_a_zip_code(token: Token) -> bool:
    is_round, is_a_count = token[0].endswith("00"), counts_something(token)
    if token.follows(Category.PLACE, gap=",? ") or token.preceded_by(_STATE):
        return not (is_round and is_a_count)
    is_after_a_town = token.preceded_by(r"(?:\b(?:in|at|to|near)|,) (?:[A-Z][a-z]+ ){1,3}")
    return is_after_a_town and not (is_round or is_a_count)


@kind(rf"{START}{_ZIP}{END}", when=_is_a_zip_code, category=Category.CODE)
def _zip_code(token: Token) -> Reading:
    return in_groups(token)


KINDS = (
    _house_number,
    _direction,
    _street,
    fixed(r"(?<![\w'’])S[tT]\.?(?= ?[A-ZÀ-Þ])", "Saint", starts=("St", "ST"), when=_is_a_saint),
    _state,
    _state_in_the_news,
    _zip_code,
)
