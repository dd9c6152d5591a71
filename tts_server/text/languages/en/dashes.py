"""A dash beside a number: a sign, a subtraction, a range or only a pause."""

import re

from tts_server.text.languages.en.arithmetic import LONE_LETTER, VARIABLE
from tts_server.text.languages.en.context import ASKED, MATHS_CUES, SCORE_CUES, is_algebra
from tts_server.text.languages.en.dates import MONTH
from tts_server.text.languages.en.fractions import VULGAR
from tts_server.text.languages.en.money import CURRENCY
from tts_server.text.languages.en.times import CLOCK_CUES, TIME
from tts_server.text.languages.en.tokens import Category, Token, fixed, kind
from tts_server.text.patterns import words

_DASHES = "-–−"
_DASH = f"[{_DASHES}]"
_BESIDE_A_NUMBER = rf"−|{_DASH}(?! ?[A-Za-z]{{2}}|{_DASH})"
"""Spares the hyphens of plain prose every question below."""
_AMOUNT = rf"(?:{CURRENCY} ?)?\.?[0-9{VULGAR}]"
_TERM = r"[$£€]?[0-9][0-9,]*+(?:\.[0-9]++|/[1-9][0-9]*+)?"
_CHAIN = re.compile(rf"(?<![0-9.,:/]){_TERM}(?: ?{_DASH} ?{_TERM})+")
_LONGEST_CHAIN = 40
_MORE_OF_A_SUM = (
    rf" ?{_TERM}[a-z]?[)|]?[²³]? ?"
    r"(?:=|equals|(?:leaves|gives|makes) [0-9]|[+*×÷] ?[$£€0-9(]|is (?:negative|-[0-9]))"
)
_START_OF_A_SUM = rf"(?:{ASKED}|[=+*×÷] ?){_TERM}[a-z]? ?"
_ANOTHER_AMOUNT = rf" {_TERM}(?:%|[kKmM]\b| [a-z]{{3,}}s\b| people\b)"
_HEADINGS = r"\b(?:Step|Day|Week|Part|Chapter|Option|Level|Phase|Tip|Question|Item|Lesson|Round) [0-9]+ "
_LETTERED_THING = r"(?i:\b(?:vitamin|option|plan|type|part|item|choice|answer)) \w |(?i:\b(?:is|was|got|had)) a "
_LETTER = rf"(?:{LONE_LETTER}|a(?!\w| [a-z]{{2}}))"
_BRACKETED_SUM = r"\((?:[-−]|[0-9]*\w ?[-+*/^] ?)+[0-9]*\w\)"
_FUNCTION = r"(?:sin|cos|tan|log|ln|exp|sqrt)(?:\(| [\wθ]\b)"
_END_OF_A_PERIOD = rf"(?:['’]?[0-9]|{MONTH}|(?:(?i:noon|midnight|present)|now|close|early|mid|late)\b)"
_BEFORE_A_VALUE = words("is was be are equals gives get becomes of by to from and or than then so if add plus times")
_AFFIX_CUES = words("flag flags option options switch command run suffix ending endings plural verbs nouns adjectives")


def _terms(token: Token) -> list[float]:
    """The numbers that this dash and its neighbours join."""
    start = token.match.start()
    for chain in _CHAIN.finditer(token.sentence.text, max(0, start - _LONGEST_CHAIN), start + _LONGEST_CHAIN):
        if chain.start() < start < chain.end():
            terms = re.findall("([0-9.]+)(?:/([0-9]+))?", chain[0].replace(",", ""))
            return [float(top) / float(bottom or 1) for top, bottom in terms]
    return []


def _descends(token: Token) -> bool:
    terms = _terms(token)
    return bool(terms) and terms[0] > max(terms[1:])


def _subtracts_numbers(token: Token) -> bool:
    if not (token.follows(Category.NUMBER, Category.QUANTITY) and token.followed_by(f" ?{_AMOUNT}")):
        return False
    if token[0] == "−" or token.followed_by(_MORE_OF_A_SUM) or token.preceded_by(rf"\|-?{_TERM} ?"):
        return True
    if token.followed_by(r"[0-9]+(?:\?|[.,]?(?: |$))(?![a-z]{3})") and token.preceded_by(rf"{ASKED}{_TERM}|\^[0-9]+"):
        return True
    if token.followed_by(f" ?{_TERM} is [0-9]++(?! [a-z]|%)") and _descends(token):
        return True
    is_cued = token.mentions(MATHS_CUES) or token.preceded_by(_START_OF_A_SUM)
    if not token.followed_by(" "):
        return is_cued and _descends(token)
    if is_cued or len(_terms(token)) > 2:
        return is_cued or _descends(token) or "=" in token.sentence.text
    # A range goes up. What goes down is a subtraction, unless it is a score or the hours of a day.
    is_hours = token.preceded_by(r"\b(?:1[0-2]|[1-9]) ") and token.mentions(CLOCK_CUES)
    is_a_range = is_hours or token.preceded_by(rf"\b(?:from|between) {_TERM} ")
    is_a_score = token.mentions(SCORE_CUES) or token.followed_by(" [0-9]+ [A-Z][a-z]")
    return _descends(token) and not (is_a_range or is_a_score or token.followed_by(_ANOTHER_AMOUNT))


def _subtracts_variables(token: Token) -> bool:
    gap = " " if token.followed_by(" ") else ""
    if not token.followed_by(rf"{gap}(?:[0-9(|√]|{_LETTER})"):
        return False
    if token.follows(Category.TERM, gap=gap) or token.preceded_by(rf"[\w)][|!]{gap}|\|[a-z]{gap}|[{{(][a-z]"):
        return is_algebra(token) or not token.preceded_by("! ?")
    if token.preceded_by(rf"(?:[²³]|{_BRACKETED_SUM}|[0-9][xyn]){gap}"):
        return is_algebra(token) or not token.followed_by(rf"{gap}[0-9.]+x\b(?! ?[-+=])")  # not 2x-3x faster
    if token.follows(Category.QUANTITY, Category.TIME):
        return False
    if token.preceded_by(f"[0-9]{gap}"):
        return token.followed_by(rf"{gap}(?:{_LETTER}|{_BRACKETED_SUM})") and bool(gap or is_algebra(token))
    if is_algebra(token):
        is_a_product = token.preceded_by(r"[0-9][a-z] |[-+=] [0-9]*[a-z]{2} ")
        is_a_name = token.followed_by(r"\w (?:plane|axis)")
        return is_a_product or (token.preceded_by(rf"(?:{VARIABLE}|\ba){gap}") and not is_a_name)
    if gap:
        return token.preceded_by(rf"(?:{VARIABLE}|\ba) ") and not token.preceded_by(_LETTERED_THING)
    return token.preceded_by(r"\b[ijknx]") and token.followed_by(r"[0-9]\b")


def _is_a_sign(token: Token) -> bool:
    if token[0] == "−":
        return True
    if token.preceded_by(r"[\w)%]|[\w%][.!?'\"’”]|(?<![\w%])[–-]"):
        return False
    if token.followed_by(rf" (?:{_AMOUNT}|{_LETTER})") and token.preceded_by("[=(] ?"):
        return True
    if token.followed_by(f" {CURRENCY}") and token.preceded_by(": "):
        return True
    if token.followed_by(rf"{_AMOUNT}|[√∞πθ]|\|[\w-]|{_FUNCTION}|\\(?:frac|sqrt|infty|pi)|{_BRACKETED_SUM}"):
        return True
    if token.followed_by(r"[a-z]{1,2}\b|[A-Zα-ω]\b|[(|]") and token.preceded_by(r"(?:[=(+×*<>≤≥|$]|[0-9a-z]\^) ?"):
        return is_algebra(token) or token.followed_by(_LETTER)
    if is_algebra(token) and token.last_word in _BEFORE_A_VALUE and token.followed_by(r"[a-z]{2}\b"):
        return True
    if not token.followed_by(rf"(?:{_LETTER}|a\b|[A-Z]\b)(?!-[a-z]{{2}}| [0-9])") or token.mentions(_AFFIX_CUES):
        return False
    return token.last_word in _BEFORE_A_VALUE or token.followed_by("[xyz]|.[²³^]") or is_algebra(token)


def _is_between_numbers(token: Token) -> bool:
    return token.follows(Category.NUMBER, Category.QUANTITY, Category.TERM)


@kind(rf"{_DASH}(?= ?[-−+]{_AMOUNT})", starts=_DASHES, when=_is_between_numbers)
def _before_a_sign(token: Token) -> str:
    """As in "-8–-3" and "3 - -2"."""
    if token[0] == "−" or token.followed_by(rf" ?.{_MORE_OF_A_SUM}") or token.preceded_by(rf"{ASKED}.*"):
        return "minus "
    is_a_range = token[0] == "–" or token.preceded_by(rf"[-−+]{_TERM}\S* ?") or token.followed_by(r" ?.[0-9.]+ ?[°%]")
    return "to " if is_a_range and not token.mentions(MATHS_CUES) else "minus "


def _is_a_typed_dash(token: Token) -> bool:
    """As in "pages 3--5", where the second hyphen is no sign."""
    is_signed = token.preceded_by(rf"[-−]{_TERM}\S*") or token.followed_by(_MORE_OF_A_SUM)
    return token.follows(Category.NUMBER, Category.DATE, gap="") and not is_signed


def _is_a_pause(token: Token) -> bool:
    if token.follows(Category.DATE, Category.TIME) and token.followed_by(_ANOTHER_AMOUNT):
        return True
    if token.follows(Category.DATE):
        return token.followed_by(f" ?{TIME}")
    if token.followed_by(" ") and token.preceded_by(_HEADINGS):
        return True
    if not token.followed_by(" ") or _subtracts_numbers(token):
        return False
    is_before_a_year = token.preceded_by(r"(?<![0-9.,-])[0-9]{1,2} ") and token.followed_by(r" (?:19|20)[0-9][1-9]\b")
    return is_before_a_year or len(_terms(token)) > 2


def _joins_a_period(token: Token) -> bool:
    if token[0] == "—":
        return token.follows(Category.TIME) and token.followed_by(" ?[0-9]")
    return token.follows(Category.DATE, Category.TIME) or token.preceded_by(r"\b(?i:noon) ?")


def _joins_a_range(token: Token) -> bool:
    if not (token.follows(Category.NUMBER, Category.QUANTITY) and token.followed_by(rf" ?-?{_AMOUNT}")):
        return False
    is_padded = token.followed_by("0[0-9]") and not token.preceded_by(r"\b0[0-9]+")
    if is_padded or (token[0] == "-" and token.preceded_by(r"[A-Z][A-Za-z]*-?[0-9.]+")):
        return False  # Llama-3-70B
    is_spaced = token.followed_by(" ")
    is_an_aside = is_spaced and token.follows(Category.QUANTITY) and _descends(token)  # $20 - 15% off
    return is_spaced == token.preceded_by(" ") and not is_an_aside


def _subtracts(token: Token) -> bool:
    return _subtracts_numbers(token) or _subtracts_variables(token)


KINDS = (
    fixed(f"[{_DASHES}—](?= ?[0-9])", ",", starts=f"{_DASHES}—", when=_is_a_pause),
    fixed("--(?=[0-9])", "to", starts="-", when=_is_a_typed_dash),
    _before_a_sign,
    fixed(_BESIDE_A_NUMBER, "minus", starts=_DASHES, when=_subtracts),
    fixed(f"[{_DASHES}—](?= ?{_END_OF_A_PERIOD})", "to", starts=f"{_DASHES}—", when=_joins_a_period),
    fixed(_BESIDE_A_NUMBER, "to", starts=_DASHES, when=_joins_a_range),
    fixed(
        rf"−|{_DASH}(?={CURRENCY}|{_FUNCTION}| ?(?:[A-Za-z]{{1,2}}(?![A-Za-z])|[^A-Za-z ]))",
        "minus ",
        starts=_DASHES,
        when=_is_a_sign,
    ),
    fixed(r"(?<!\w)[－﹣](?=[0-9])", "minus", starts="－﹣"),
    fixed(r"(?<=[0-9]\.[0-9]{2})-(?![^ .,]| (?:[0-9$£€]|to |and |or ))", "minus", starts="-"),
    fixed(r"(?<= )-(?=(?:[A-HJ-Zb-z]|a(?! [a-z]))\b(?!['’-]))|(?<=[0-9])-(?=[0-9])", "dash", starts="-"),
)
