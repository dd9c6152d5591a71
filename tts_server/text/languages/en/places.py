"""Postal addresses, and the St. that is a saint."""

from tts_server.text.languages.en.context import counts_something
from tts_server.text.languages.en.numbers import END, START, label
from tts_server.text.languages.en.spelling import in_groups
from tts_server.text.languages.en.tokens import Category, Reading, Token, any_case, kind, table
from tts_server.text.languages.en.vocabulary import SENTENCE_OPENERS
from tts_server.text.traced import any_of, words

_STREETS = table(
    """St Street, Dr Drive, Rd Road, Ave Avenue, Ln Lane, Ct Court, Pl Place, Sq Square, Blvd Boulevard, Hwy Highway,
    Pkwy Parkway, Cir Circle, Ter Terrace"""
)
_DIRECTIONS = table("N North, S South, E East, W West, NE Northeast, NW Northwest, SE Southeast, SW Southwest")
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
_STREET_NAMES = words("main high wall elm oak maple pine market church park broad baker oxford fleet state king queen")
_AFTER_A_STREET = words(
    "station bridge market journal suite ste apt apartment unit north south east west exit entrance"
) | {word.lower() for word in (*SENTENCE_OPENERS, *_DIRECTIONS)}

_STREET = rf"(?i:{any_of([*_STREETS, *_STREETS.values(), 'Way', 'Broadway'])})\b"
_STREET_NAME = rf"(?:(?:[A-Z][\w']+|[0-9]+(?:st|nd|rd|th)) ){{1,3}}{_STREET}"
_NUMBERED_STREET = r"(?:(?<![\w:,.$])[0-9]+[A-Z]? (?:[A-Z0-9][\w.']* ){1,3}|[0-9](?i:st|nd|rd|th) )"
_TOWN = r"(?:[A-Z][\w.]+ ){0,2}[A-Z][a-z]+, "
_ZIP = "[0-9]{5}(?:-[0-9]{4})?"
_DOT = r"(?:\.(?!\.)|(?![\w'’-]))"


@kind(rf"{START}[0-9]{{3,5}}(?= (?:[NSEW]{{1,2}}\.? )?(?:{_STREET_NAME}|Broadway))", category=Category.PLACE)
def _house_number(token: Token) -> str:
    return label(token[0])


def _is_a_direction(token: Token) -> bool:
    if token.follows(Category.PLACE, gap=" ") and token.preceded_by("[A-Za-z.] "):
        return len(token[1]) == 2 or not token.followed_by(" [A-Z]")
    if token.preceded_by(r"\b(?:I|US|SR|Route|Highway|Hwy)[- ][0-9]+ "):
        return True
    is_an_initial = token.preceded_by(r"[a-z] [A-Z][a-z]+ |[0-9] [A-Z][a-z]+ ")  # John F Kennedy Blvd
    is_after_a_number = token.preceded_by(r"\b[0-9]{2,5} ") and token.followed_by(
        r" (?:Broadway|[0-9]+(?:st|nd|rd|th))"
    )
    is_before_a_street = token.followed_by(f" {_STREET_NAME}") and not token.followed_by(
        r" (?:\w+ )?(?:St|Dr)\. [A-Z][a-z]+ [a-z]"
    )
    return (
        is_after_a_number
        or (is_before_a_street and not is_an_initial)
        or (token.last_word in ("on", "onto", "at") and token.next_word in _STREET_NAMES)
    )


@kind(
    rf"(?<![\w.'’/-])({any_of(_DIRECTIONS)})(?:\.(?= )|(?![\w.'’/-])|(?=\.$))", starts=_DIRECTIONS, when=_is_a_direction
)
def _direction(token: Token) -> str:
    return _DIRECTIONS[token[1]]


def _is_a_street(token: Token) -> bool:
    """Before a name, St. is Saint and Dr. is Doctor, unless a street's name comes first."""
    short = token[1].title()
    if token.last_word in ("mount", "mt"):
        return False
    if token.preceded_by(_NUMBERED_STREET):
        return (
            short == "St"
            or not token.followed_by(" [A-Z][a-z]")
            or token.preceded_by(r"[0-9]+ (?:[A-Z]\w* )+(?<![AP]M )(?<!day )")
        )
    if short in ("Blvd", "Hwy", "Pkwy") or (token.last_word in _STREET_NAMES and short in ("St", "Rd", "Ave")):
        return token.last_word not in ("king", "queen", "church") or not token.followed_by(" [A-Z][a-z]")
    if not token.preceded_by(r"\b[A-Z][\w']* ") or token.last_word.title() in SENTENCE_OPENERS:
        return False
    if not token[1].istitle():
        return token[1].islower() and short in ("St", "Rd", "Ave")
    if short in ("St", "Dr") and token.followed_by(" [A-ZÀ-Þ]"):
        is_walked = token.preceded_by(r"\b(?:on|onto|down|along|up|off) [A-Z][a-z]+ ")
        return short == "St" and (is_walked or token.next_word in _AFTER_A_STREET)
    return True


@kind(
    rf"(?<![\w'’])((?i:{any_of(_STREETS)})){_DOT}",
    starts=any_case(_STREETS),
    when=_is_a_street,
    category=Category.PLACE,
)
def _street(token: Token) -> str:
    return _STREETS[token[1].title()]


@kind(
    r"(?<![\w'’])(?:St|ST)(?:\. ?(?=[A-ZÀ-Þ])| (?=[A-ZÀ-Þ]))",
    starts=("St", "ST"),
    when=lambda token: token[0] != "ST " or (token.followed_by(r"[A-Z]{3}") and token.sentence.text.isupper()),
)
def _saint(_: Token) -> str:
    return "Saint "


def _is_a_state(token: Token) -> bool:
    """OR, IN and MD are also words and degrees."""
    if token.followed_by(rf",? {_ZIP}\b"):
        return token.preceded_by(r"[A-Za-z], |\b[A-Z][a-z]+ ") and (token[0] != "ID" or token.followed_by(",? 83"))
    if not token.preceded_by(_TOWN) or token.word_before().title() in SENTENCE_OPENERS:
        return False
    if (
        token[0] not in _WORDS_TOO
        or token.word_before() in _LARGE_TOWNS
        or token.follows(Category.PLACE, gap=f",? {_TOWN}")
    ):
        return True
    places = "in|near|outside" if token[0] in _AFTER_PEOPLE_TOO else "in|near|outside|to|from|at|of|for"
    return token.preceded_by(rf"\b(?i:{places}|mov(?:ed|ing) to) {_TOWN}") and not (
        token[0] == "OK" and token.followed_by(r"\?")
    )


@kind(r"(?<= )[A-Z]{2}(?![\w'’/&-])", starts=_STATES, when=_is_a_state, category=Category.PLACE)
def _state(token: Token) -> str:
    return _STATES[token[0]]


@kind(
    r"(?<=, )(\w+)\.",
    starts=_NEWS_STATES,
    when=lambda token: token.preceded_by(rf"\b(?:in|of|at|near|from|to) {_TOWN}"),
    category=Category.PLACE,
)
def _state_in_the_news(token: Token) -> str:
    return _NEWS_STATES[token[1]]


_AFTER_A_STATE = rf", {any_of([*_STATES, *_STATES.values()])},? "


def _is_a_zip_code(token: Token) -> bool:
    if token.follows(Category.PLACE, gap=",? ") or token.preceded_by(_AFTER_A_STATE):
        return not (token[0].endswith("00") and counts_something(token))
    is_after_a_town = token.preceded_by(r"(?:\b(?:in|at|to|near)|,) (?:[A-Z][a-z]+ ){1,3}")
    return is_after_a_town and not (token[0].endswith("00") or counts_something(token))


@kind(rf"{START}{_ZIP}{END}", when=_is_a_zip_code, category=Category.CODE)
def _zip_code(token: Token) -> Reading:
    return in_groups(token)


KINDS = (_house_number, _zip_code, _direction, _street, _saint, _state, _state_in_the_news)
