"""The states of the United States after a town's name, and their ZIP codes."""

from tts_server.text.languages.en.context import counts_something
from tts_server.text.languages.en.numbers import END, START
from tts_server.text.languages.en.spelling import in_groups
from tts_server.text.languages.en.tokens import Category, Reading, Token, kind, table
from tts_server.text.languages.en.vocabulary import SENTENCE_OPENERS
from tts_server.text.traced import any_of, words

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
"""Those whose state is also a word or a degree."""

_TOWN = r"(?:[A-Z][\w.]+ ){0,2}[A-Z][a-z]+, "
_ZIP = "[0-9]{5}(?:-[0-9]{4})?"
_STATE = rf", {any_of([*_STATES, *_STATES.values()])},? "
_BEFORE_A_TOWN = r"\b(?i:in|near|outside|mov(?:ed|ing) to) "
_BEFORE_A_TOWN_OR_PERSON = r"\b(?i:in|near|outside|to|from|at|of|for) "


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


KINDS = (_state, _state_in_the_news, _zip_code)
