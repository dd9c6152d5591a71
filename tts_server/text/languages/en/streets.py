"""Street addresses, and the St. that is a saint."""

from tts_server.text.languages.en.numbers import START, label
from tts_server.text.languages.en.tokens import DOT, Category, Token, any_case, fixed, kind, table
from tts_server.text.languages.en.vocabulary import LINKING_WORDS, SENTENCE_OPENERS
from tts_server.text.traced import any_of, words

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


@kind(rf"{START}[0-9]{{3,5}}(?= (?:[NSEW]{{1,2}}\.? )?{_STREET})", category=Category.PLACE)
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


KINDS = (
    _house_number,
    _direction,
    _street,
    fixed(r"(?<![\w'’])S[tT]\.?(?= ?[A-ZÀ-Þ])", "Saint", starts=("St", "ST"), when=_is_a_saint),
)
