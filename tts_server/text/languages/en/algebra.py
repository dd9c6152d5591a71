"""Terms such as 2k, and the marks of mathematics that are also punctuation: | ! ' and %."""

import re

from tts_server.text.languages.en.arithmetic import EXPONENT, LONE_LETTER, VARIABLE
from tts_server.text.languages.en.context import ASKED, is_algebra, is_plural
from tts_server.text.languages.en.numbers import NUMBER, START, number
from tts_server.text.languages.en.tokens import Category, Reading, Token, digits_before, fixed, kind, table
from tts_server.text.patterns import words

_OPERAND = r"(?:[-−]?\.?[0-9]|[(√|]|[A-Za-zα-ω]\b)"
_OPERATOR = "[+−*⋅÷]"
_RELATION = "(?:[<>=]=?|[≤≥≠])"
_END_OF_AN_OPERAND = r"(?:[0-9)²³|]|(?<![^\W\d])[A-Za-zα-ω])"
_IN_A_PRODUCT = r"!(?:.*[+−*⋅÷×/] ?\(?| ?[-x] ?)?\w+|= ?\w+ ?[×*⋅] ?\w+"
_ENCLOSED = re.compile(
    r"(?<![^\W\d]|\|)(\|\|?)(?=[^|]{0,5}\w)(?! )"
    r"(?:[-−+*/^_(),.'²³√0-9 ]|(?:[A-Za-zα-ω]{1,2}|sin|cos|tan|log)(?![A-Za-z])){1,30}(?<! )(\1)(?![0-9A-Za-z|])"
)
_LONGEST_ENCLOSED = 100
_TERMS = words("term terms expression monomial divide multiply simplify factor subtract expand")
_FUNCTIONS = table("| the absolute value of, || the norm of, ⌊ the floor of, ⌈ the ceiling of")


def _is_in_an_expression(token: Token) -> bool:
    """Whether an operator joins the token to another operand. A × or a dash also joins measures."""
    if token.followed_by(rf"{EXPONENT}?(?: ?{_OPERATOR} ?{_OPERAND}|\(\w ?[-+−]|\$)"):
        return True
    if token.preceded_by(rf"{_END_OF_AN_OPERAND} ?{_OPERATOR} ?") or token.follows(Category.TERM, gap=" ?[-–/] ?"):
        return True
    if token.followed_by(rf"{EXPONENT}? ?{_RELATION} ?{_OPERAND}"):
        return not token.followed_by(r" ?= ?[0-9.,]+ ?[a-z]{2,}\b(?<!\band)(?<!\bso)(?<!\bthen)")  # 1m = 100cm
    if token.preceded_by(rf"{_END_OF_AN_OPERAND} ?{_RELATION} ?-?"):
        return token["letters"].islower()  # P = 24W
    previous = token.sentence.previous
    if previous and previous[0].isdecimal() and token.follows(Category.NUMBER, gap=" [-–] "):
        return is_algebra(token) or float(previous[0]) > float(token["number"].replace(",", ""))  # A range goes up.
    if is_algebra(token):
        return token.followed_by(rf"{EXPONENT}? ?[-–/×x] ?[0-9(]") or token.preceded_by(rf"{_END_OF_AN_OPERAND} - ")
    is_less_a_digit = token.followed_by(r" [-–] [0-9]\b(?![.,][0-9]|%)")
    is_less_one = token["letters"] in "kmn" and token.followed_by(r"-1\b(?![.,][0-9])")
    return (is_less_a_digit or is_less_one) and len(token["number"]) == 1


def _is_a_term(token: Token) -> bool:
    letters = token["letters"]
    is_a_multiple = letters == "x" and not (is_algebra(token) or token.followed_by(r"\$"))  # 3x faster
    if is_a_multiple or token.followed_by(r" ?[0-9]|/[sh]\b"):  # 1h 30m, 5m/s
        return False
    if (len(letters) == 1 or letters == "mn") and (token.last_word in _TERMS or _is_in_an_expression(token)):
        return True
    return letters.islower() and all(letter != "a" and _stands_alone(letter, token) for letter in letters)


def _stands_alone(letter: str, token: Token) -> bool:
    """As the m does in "find m". It is a unit in "5 m" and "m/s", and an ending in "I'm"."""
    pattern = rf"{letter}(?<![\w'’./(-].)(?<![0-9] .)(?![\w'’/-]|\.\w)"
    return letter in token.sentence.words and re.search(pattern, token.sentence.text) is not None


@kind(
    rf"{START}(?P<number>{NUMBER})(?P<letters>[A-Za-z]{{1,2}})(?![^\W²³]|['’][a-z]|-[A-Za-z]{{2}})",
    starts=digits_before("a.,"),
    when=_is_a_term,
    category=Category.TERM,
)
def term(token: Token) -> Reading:
    """The letter stays a letter. That is never wrong, even where it does stand for a unit."""
    return token.parts(number=number(token["number"]))


def _is_a_bar(token: Token, side: int) -> bool:
    """Whether the token is the first or the second of a pair of bars. Others only part the cells of a row."""
    start = token.match.start()
    pairs = _ENCLOSED.finditer(token.sentence.text, max(0, start - _LONGEST_ENCLOSED), start + _LONGEST_ENCLOSED)
    return any(pair.span(side) == token.match.span() for pair in pairs)


@kind(r"\|\|?(?! )|[⌊⌈]", starts="|⌊⌈", when=lambda token: token[0] in "⌊⌈" or _is_a_bar(token, 1))
def _opening(token: Token) -> str:
    return _FUNCTIONS[token[0]] + " "


@kind(r"(?<! )\|\|?|[⌋⌉]", starts="|⌋⌉", when=lambda token: token[0] in "⌋⌉" or _is_a_bar(token, 2))
def _closing(token: Token) -> str:
    """A pause shows where a sum ends."""
    return "," if token.preceded_by(r"\w ?[-−+] ?[\w.]+") and token.followed_by(" ") else ""


def _is_a_factorial(token: Token) -> bool:
    """After a number, most of these marks only exclaim."""
    if token.preceded_by(r"(?<![\w'’-])n|\((?:\w+ ?[-−+] ?\w+|[0-9][kmn])\)"):
        return True
    if not token.preceded_by(rf"[0-9]|{VARIABLE}"):
        return False
    is_an_operand = token.followed_by(rf" ?(?:[-+−*⋅÷×/=<>≤≥≈]|x ) ?{_OPERAND}|\(") or token.preceded_by(_IN_A_PRODUCT)
    if is_an_operand or token.preceded_by(rf"(?:{ASKED}|(?i:calculate|compute|evaluate|simplify) )\w+"):
        return True
    goes_on = token.next_word == "is" or is_plural(token.next_word) or token.followed_by(r"[.,](?!\.)")
    return goes_on and (is_algebra(token) or token.preceded_by(r"(?<![\w$£€.,-])(?:[0-9]{1,2}|k)"))


def _is_a_remainder(token: Token) -> bool:
    """Some writers put a space before a percent sign too."""
    if token.preceded_by(f"{VARIABLE} "):
        return True
    return token.preceded_by("[0-9)] ") and (is_algebra(token) or token.followed_by(r" [0-9]+(?:\?| is\b)"))


@kind(r"(?<=\b[fghy])(?:['’′]{1,2}|″)(?=\(\w+\)| ?=)", starts="'’′″")
def _prime(token: Token) -> str:
    return "double prime" if len(token[0]) > 1 or token[0] == "″" else "prime"


KINDS = (
    _opening,
    _closing,
    _prime,
    fixed(r"(?<=[\w)])!(?!!|=[ =])", "factorial", starts="!", when=_is_a_factorial),
    fixed(r"\|(?= ?\w+\))", "given", starts="|", when=lambda token: token.preceded_by(r"\b(?:Pr?|E)\(\w+ ?")),
    fixed(r"(?<=[\w)] )\|\|(?= [\w(!])", "or", starts="|"),
    fixed(
        rf"%(?= (?:[0-9]+\b(?! [a-z]{{3}}|%)|{LONE_LETTER}))",
        "mod",
        starts="%",
        when=_is_a_remainder,
    ),
)
