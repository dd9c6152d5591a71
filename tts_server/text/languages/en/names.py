"""Numbers that name something: a room, an error, a chapter, an aircraft or a law."""

from tts_server.text.languages.en.context import (
    ARTICLES,
    SCORE_CUES,
    counts_something,
    follows_a_name,
    is_algebra,
    is_before_a_noun,
    is_plural,
)
from tts_server.text.languages.en.numbers import END, START, cardinal, label, plural
from tts_server.text.languages.en.tokens import Category, Reading, Token, digits_before, kind
from tts_server.text.patterns import words

_LABELLED = words(
    """room rm suite ste flight route highway hwy gate apartment apt unit error exit status http port boeing airbus
    porsche rtx gtx rfc form box bus interstate"""
)
_HYPHENATED = _LABELLED - {"status", "http", "port", "error"} | words(
    "figure fig table exhibit rule model lot ordinance resolution regulation docket law statute"
)
_IN_A_SERIES = words(
    """chapter chap ch part book volume vol section episode ep season track lesson module unit step day week page level
    scene act stage phase question exercise slide figure fig table issue round session lecture disc appendix
    canto item tip letter story"""
)
_BEFORE_A_RANGE = words("from between about around approximately roughly of by range page pp verse age aged")
_ERAS = words("bc bce")
_LARGEST_SCORE = 500
_LONGEST_NAMED_SPAN = 12


def _is_a_label(token: Token) -> bool:
    if token.next_word in ("error", "errors", "status", "response"):
        return len(token[0]) == 3
    if token.preceded_by(r"\b[Ff]light (?:number )?[A-Z]{2} ") or token.followed_by(r"-[A-Z]+\b(?<!-I)|\([a-z]\)"):
        return True
    is_cued = token.word_before(ignoring=("number", "no", "code")) in _LABELLED and not token.preceded_by("[,;] ")
    return is_cued and not counts_something(token)


@kind(rf"{START}[0-9]{{3,4}}{END}(?![%°]|[-–/:][0-9])", when=_is_a_label, category=Category.CODE)
def numbered_thing(token: Token) -> str:
    """A number that names something, such as a room or an error, is said in pairs."""
    return label(token[0])


def _is_in_a_series(token: Token) -> bool:
    word = token.word_before(ignoring=("no", "number")) if token.last_word else ""
    if word.removesuffix("s") in _IN_A_SERIES or (len(token[0]) == 2 and counts_something(token)):
        return True
    if len(token[0]) == 2 and token.preceded_by("^ ?") and token.followed_by("[.):]? (?:[-–] )?[A-Z][a-z]"):
        return True  # a heading
    previous = token.sentence.previous
    is_joined = token.follows(Category.NUMBER, gap=" ?[-–] ?|,? (?:and |or |to |of )?")
    return is_joined and previous is not None and previous.kind is token.kind


@kind(rf"{START}0[0-9]{{1,2}}{END}(?![:/][0-9])", when=_is_in_a_series, category=Category.NUMBER)
def padded(token: Token) -> str:
    """The zero in "Chapter 07" only makes it sort well. In "gate 07" it may be part of the name."""
    return cardinal(int(token[0]))


def _is_a_name(token: Token) -> bool:
    """Whether two numbers with a hyphen are no range, score or subtraction."""
    first, second, word = token["first"], token["second"], token.last_word
    low, high = int(first), int(second)
    if word in _BEFORE_A_RANGE or (is_plural(word) and low < high) or is_algebra(token) or token.next_word in _ERAS:
        return False
    # The verb in "the 737-800 seats 189" is no unit.
    may_be_a_model = low > 100 and low % 5 != 0 and (word in ARTICLES or word in _HYPHENATED)
    if low < high and _is_measured(token) and not may_be_a_model:
        return False
    if word in _HYPHENATED or token.preceded_by(r"\b(?:No\.|[Nn]umber) |#") or (second[0] == "0" and len(first) != 4):
        return second != "0"
    if len(first) == 4 and len(second) == 2:  # A span of years leaves out the century.
        years = (high - low) % 100
        return not 0 < years <= (_LONGEST_NAMED_SPAN if follows_a_name(token) else 99 if low % 100 < high else 50)
    if token.preceded_by(r"\b[Aa]n? [A-Z][a-z]+ ") and not is_before_a_noun(token):
        return True  # a Saab 9-3
    if max(len(first), len(second)) < 3 or 1000 <= low < high <= 2100:
        return False
    if low >= high:
        is_a_score = low < _LARGEST_SCORE and high % 100 != 0 and len(first) - len(second) < 2
        return not (is_a_score or token.mentions(SCORE_CUES) or (low < 1000 and _is_measured(token)))
    if low < 2 or low % 5 == high % 5 == 0:
        return follows_a_name(token) and high > 10 * low > 10
    return high > 2 * low or (low > 100 and (high % 100 == 0 or (follows_a_name(token) and high - low > 100)))


def _is_measured(token: Token) -> bool:
    return not token["plural"] and (counts_something(token) or token.followed_by(r" [a-zA-Z]\b(?<![aI])|\+| ?[$£€]"))


@kind(
    rf"{START}(?<![-/:])(?P<first>[1-9][0-9]{{0,4}})(?P<dash>-)(?P<second>[0-9]{{1,5}})"
    r"(?:(?P<plural>s\b)|(?=(?:ER|LR|F)\b)(?<=00)|(?![^\W_]))(?![-/:.,][0-9]|-[a-z])",
    starts=digits_before("-"),
    when=_is_a_name,
    category=Category.CODE,
)
def hyphenated(token: Token) -> Reading:
    second = plural(label(token["second"])) if token["plural"] else label(token["second"])
    return token.parts(first=label(token["first"]), dash="dash", second=second, plural="")
