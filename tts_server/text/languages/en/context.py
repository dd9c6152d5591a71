"""The questions about a token's neighbours that several kinds of token ask."""

from tts_server.text.languages.en.tokens import Token
from tts_server.text.languages.en.units import UNITS
from tts_server.text.languages.en.vocabulary import LINKING_WORDS
from tts_server.text.patterns import words

_NOT_NOUNS = LINKING_WORDS | words(
    """each per it this now more less off i you he she we they also only will would can could should may might must
    goes went comes came covers covered includes included does did gets got makes made takes took across apart away ago
    long wide deep high tall thick up down over under through x"""
)
ARTICLES = words("a an the this my your our his her their each")
_NOT_PLURALS = words(
    """was has as does its yes always perhaps sometimes towards afterwards besides expires works ends starts opens needs
    seems looks means belongs matches remains appears comes goes gets says unlocks arrives leaves ships shows includes
    departs contains requires thanks nevertheless"""
)
_OTHER_PLURALS = words("people men women children feet staff sheep more percent hundred thousand million billion")
_NAMING_WORDS = words("room seat gate apartment apt flat unit suite row class figure fig table section exit grade size")
_AMOUNT_CUES = words(
    "plus minus times equals scored sold paid cost costs nearly exactly approximately roughly balance total sum owe"
)
DURATION_CUES = words(
    """wait waits waited waiting timeout timer delay delayed every within take takes took lasts lasted rest hold eta
    duration interval sleep pause retry ttl uptime countdown cooldown simmer bake boil cook"""
)
MATHS_CUES = words(
    """solve solving calculate compute evaluate simplify simplifies expand subtract subtracting multiply divide equals
    equation expression formula fraction fractions derivative probability polynomial coefficient integer
    factorial"""
)
SCORE_CUES = words(
    """won win wins winning lost lose loses losing loss beat beats beating defeated defeat victory draw drew tied led
    lead leads leading trailed trailing score scored scores match game halftime vote voted ruled final record passed"""
)
ASKED = r"(?i:\bwhat(?: is|['’]s| does)?|\bhow much is) "


def is_algebra(token: Token) -> bool:
    """Whether letters that stand alone in this sentence are variables."""
    return "=" in token.sentence.text or token.mentions(MATHS_CUES)


def is_plural(word: str) -> bool:
    return word in _OTHER_PLURALS or (
        len(word) > 3 and word[-1] == "s" and word[-2] not in "sui" and word not in _NOT_PLURALS
    )


def counts_something(token: Token) -> bool:
    """As in "1500 people", "1500 ms" and "1500%"."""
    word = token.next_word
    return is_plural(word) or (len(word) > 1 and word != "in" and word in UNITS) or token.followed_by(" ?[%°]")


def is_an_amount(token: Token) -> bool:
    """As in "paid 1500" and "1500 + 20"."""
    return token.word_before(ignoring=("is", "was")) in _AMOUNT_CUES or is_in_a_sum(token)


def is_in_a_sum(token: Token) -> bool:
    return token.followed_by(r"(?: ?[-−] ?[0-9.]+)? ?[=+*×÷^] ?[-(0-9]") or token.preceded_by(r"[0-9)] ?[=+*×÷] ?")


def is_before_a_noun(token: Token) -> bool:
    return (word := token.next_word) != "" and word not in _NOT_NOUNS


def describes_a_noun(token: Token) -> bool:
    """As in "a $5 bill" and "a 9x13 in. pan", where English keeps the unit singular."""
    if not (is_before_a_noun(token) or token.followed_by("-[a-z]")):
        return False
    return token.last_word in ARTICLES or token.preceded_by(r"\b(?:[Aa]n?|[Tt]he) [0-9.]+ ?(?:[-–x×]|by|to) ?")


def follows_a_name(token: Token) -> bool:
    """As in "a Boeing 737" and "RTX 4090". The capital that opens a sentence shows no name."""
    return token.preceded_by(r"(?:[\w,] [A-Z][a-z]*[a-rt-z]|\b[A-Z]{2,}) ") and not token.sentence.text.isupper()


def names_something(token: Token) -> bool:
    """As in "seat 12C", where the letter is no unit."""
    return token.last_word in _NAMING_WORDS
