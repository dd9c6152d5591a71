"""Operators, comparisons and powers, in plain text and in LaTeX. The numbers around them are tokens of their own."""

import re

from tts_server.text.languages.en.context import ARTICLES, MATHS_CUES, is_algebra
from tts_server.text.languages.en.numbers import END, NUMBER, START, number
from tts_server.text.languages.en.tokens import Category, Token, digits_before, fixed, kind, table
from tts_server.text.patterns import any_of, words

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
EXPONENT = (
    rf"(?:[{_SUPERSCRIPTS}]{{1,6}}"
    rf"|\^(?:\{{[-−]?\w{{1,6}}\}}|\([-−]?\w{{1,6}}\)|[-−]?(?:[0-9]++(?:\.[0-9]++)?|[a-z]\b)))"
)
LONE_LETTER = r"[b-zα-ω](?![^\W\d²³]|['’][a-z])"
"""Not "a", which is too often a word."""
VARIABLE = rf"(?<![^\W\d])(?<!['’./-]){LONE_LETTER}"
_OPERAND_BEFORE = rf"(?:[0-9)²³%|⌋⌉]|[\w)]!|{VARIABLE}|\ba)"
_OPERAND_AFTER = rf"(?:[-−$£€]?[0-9]|[(√]|\|\S|{LONE_LETTER})"

_LENGTH = r"(?:['’′\"”″]|(?:[cmk]?m|in|ft|px|inch(?:es)?|f[eo]{2}t|\w*met(?:er|re)s?|pixels|grid|matrix)\b)"
_RAISED_TO_A_POWER = r"\b(?:sin|cos|tan|sec|\w*met(?:er|re)s?|f[eo]{2}t|inch(?:es)?|miles?|yards?|radius|side)"
_TERM = re.compile(r"[0-9]+(?:\.[0-9]+)?|[^\W\d_]+")
_AFTER_A_VARIABLE = words("is and or from to by into with") | {""}
_BEFORE_A_STAR = words("with marked an the or and select import use type")
_FROM_SUPERSCRIPT = str.maketrans(f"{_SUPERSCRIPTS}−", "0123456789--", "^{}()")
_COMPARISONS = table(
    """< less than, > greater than, ≤ less than or equal to, <= less than or equal to, ≥ greater than or equal to,
    >= greater than or equal to"""
)
_SILENT_LATEX = words("frac dfrac tfrac text mathrm mathbf mathit left right rvert boxed")
_LATEX = dict.fromkeys(_SILENT_LATEX, " ") | table(
    """sqrt the square root of, cdot times, times times, div divided by, pm plus or minus, approx is approximately,
    le is less than or equal to, leq is less than or equal to, ge is greater than or equal to, infty infinity,
    geq is greater than or equal to, ne is not equal to, neq is not equal to, lvert the absolute value of,
    circ degrees, lt is less than, gt is greater than"""
)


def power(written: str) -> str:
    """Any match of `EXPONENT`."""
    exponent = written.translate(_FROM_SUPERSCRIPT)
    if exponent in ("2", "3"):
        return "squared" if exponent == "2" else "cubed"
    size = exponent.replace("-", "")
    spoken = " ".join(number(part) if part[0].isdecimal() else part for part in _TERM.findall(size))
    return f"to the power of {'minus ' if exponent.startswith('-') else ''}{spoken}"


def _is_a_power(token: Token) -> bool:
    """Digits that are raised after a word are more often the mark of a note."""
    is_after_a_word = token[0][0] != "^" and token.preceded_by("[A-Za-z]{3}")
    return not is_after_a_word or is_algebra(token) or token.preceded_by(_RAISED_TO_A_POWER)


@kind(rf"(?<=[\w)|]){EXPONENT}", starts=f"^{_SUPERSCRIPTS}", when=_is_a_power, category=Category.NUMBER)
def _power(token: Token) -> str:
    return power(token[0])


@kind(f"[{_SUPERSCRIPTS[:10]}]+", starts=_SUPERSCRIPTS)
def _raised_number(token: Token) -> str:
    return number(token[0].translate(_FROM_SUPERSCRIPT))


@kind(
    rf"{START}({NUMBER})[eE](?=[-+][0-9]|[0-9]{{1,2}}\b)\+?(-?[0-9]{{1,3}}){END}",
    starts=digits_before("a.,"),
    category=Category.NUMBER,
)
def scientific(token: Token) -> str:
    return f"{number(token[1])} times ten {power(token[2])}"


def _is_between_sizes(token: Token) -> bool:
    return token.follows(Category.NUMBER, Category.QUANTITY, Category.TERM) and token.followed_by(r" ?[$£€]?\.?[0-9]")


@kind("[xX×]", starts="xX×", when=_is_between_sizes)
def _by(token: Token) -> str:
    """Sizes say "by", and need evidence: "times" is never wrong."""
    is_a_product = token.followed_by(rf" ?(?:[0-9.,]+ ?(?:[=+]|is\b|equals)|10[\^{_SUPERSCRIPTS}]|\$)")
    is_a_product = is_a_product or token.follows(Category.TERM)
    if is_a_product or token.mentions(MATHS_CUES) or token.preceded_by(r"(?:=|[Ww]hat(?: is|['’]s)) ?[0-9.,]+ ?"):
        return "times"
    is_a_size = (
        token.follows(Category.QUANTITY)
        or token.followed_by(rf"[0-9]+\b(?!\.[0-9])| ?[0-9.]+(?: ?[x×] ?[0-9.]+)?[ -]?{_LENGTH}")
        or (token[0] != "×" and token.followed_by(r" [0-9.]+ (?!reps|sets|makes|gives|times)[a-z]{4}"))
        or token.preceded_by(rf"\b(?i:{any_of(ARTICLES)}) [0-9.]+ ?")
        or (token.preceded_by("[0-9]{3} ?") and token.followed_by(" ?[0-9]{3}"))
    )
    return "by" if is_a_size else "times"


def _is_a_multiple(token: Token) -> bool:
    """Where nothing is multiplied, the x stays a letter. People say "ten x" too."""
    if not token.follows(Category.NUMBER) or is_algebra(token):
        return False
    is_a_factor = token[0] == "×" or token.preceded_by(r"\.[0-9]+") or token.followed_by("/")
    return is_a_factor or token.next_word not in _AFTER_A_VARIABLE


@kind(
    r"[x×](?!\w| ?[-+=^] ?[\w(])",
    starts="x×",
    when=_is_a_multiple,
    category=Category.QUANTITY,
)
def _multiple(_: Token) -> str:
    """As in "3x faster"."""
    return "times"


def _divides(token: Token) -> bool:
    if token.preceded_by(r"[0-9]/[0-9]+") or token.followed_by("[0-9]+/[0-9]"):
        return False
    if is_algebra(token) and token.preceded_by(r"\bd?[a-z]") and token.followed_by(r"d?[a-z]\b"):
        return True
    has_a_number = token.preceded_by("[0-9)²³π!|] ?") or token.followed_by(" ?[0-9(π√]")
    is_between = token.preceded_by(f"{_OPERAND_BEFORE} ?") and token.followed_by(f" ?{_OPERAND_AFTER}")
    is_a_choice = token.follows(Category.DATE, Category.TIME, Category.QUANTITY, Category.CODE)
    return is_between and (is_algebra(token) or (has_a_number and not is_a_choice))


@kind("/", starts="/", when=_divides)
def _division(token: Token) -> str:
    if token.followed_by(r" [0-9]+ stars\b") or token.preceded_by(r"(?i:rated|rating|score|page|step):? [0-9.]+ "):
        return "out of"
    return "divided by" if token.followed_by(" ") else "over"


def _compares(token: Token) -> bool:
    if len(token[0]) > 1 or token[0] in "≤≥" or token.followed_by(r" ?[-−]?[$£€]?\.?[0-9]"):
        return True
    if token.followed_by(r" [\w($£€|√−-]"):
        return token.preceded_by(r"[\w)%|!] ")
    return token.followed_by(r"\w") and token.preceded_by(r"[\w)]")


@kind(rf"(?<![-=<>]){any_of(_COMPARISONS)}(?![<>])", starts="<>≤≥", when=_compares)
def _comparison(token: Token) -> str:
    if token[0] == ">" and token.followed_by(" [A-Z][a-z]") and token.preceded_by("[A-Za-z]{4} "):
        return ","  # a way through menus
    # Without its verb, "five less than six" is a subtraction.
    verb = "is " if token.preceded_by(f"{_OPERAND_BEFORE} ?") else ""
    return verb + _COMPARISONS[token[0]]


@kind(rf"(?:\^(?=\\circ))?\\({any_of(_LATEX)})(?![A-Za-z])", starts="\\^")
def _latex_command(token: Token) -> str:
    return _LATEX[token[1]]


@kind(r"\}\{", starts="}", when=lambda token: token.preceded_by(r"frac\{.*"))
def _fraction_bar(token: Token) -> str:
    return "all over" if token.preceded_by(r"\w ?[-+] ?[^{}]+") else "over"


def _multiplies(token: Token) -> bool:
    return token.preceded_by(" ") == token.followed_by(" ") and token.last_word not in _BEFORE_A_STAR


KINDS = (
    _power,
    _raised_number,
    _by,
    _multiple,
    _division,
    _comparison,
    _latex_command,
    _fraction_bar,
    fixed("<<(?= ?[0-9])", "shifted left by", starts="<", when=lambda token: token.preceded_by(f"{_OPERAND_BEFORE} ?")),
    fixed(">>(?= ?[0-9])", "shifted right by", starts=">", when=lambda token: token.preceded_by(f"{VARIABLE} ?")),
    fixed(r"(?<=[0-9])\.\.(?=[0-9])", "to", starts="."),
    fixed(r"(?<=[\w)])\^(?=[({]|[A-Zα-ω]\b)", "to the power of", starts="^"),
    fixed("(?<=[0-9)])ⁿ", "to the power of n", starts="ⁿ"),
    fixed(r"(?:(?<=[\w)%])|(?<=[\w)%] ))\*(?= ?[-−]?[\w($])", "times", starts="*", when=_multiplies),
)
