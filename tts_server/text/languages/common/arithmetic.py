"""The rules for formulas: operators, signs, powers, variables, and the LaTeX that chat models write them in.

They run before all others, so that "4m - 3 = 9" is not taken for a range of metres.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from tts_server.text.languages.common.language import Language
from tts_server.text.languages.common.notation import (
    CURRENCY_SIGN,
    END,
    FRACTION_SLASH,
    NOT_A_UNIT,
    START,
    is_rising,
    only_digits,
)
from tts_server.text.languages.common.table import Cues
from tts_server.text.number_words import MAX_DIGITS
from tts_server.text.patterns import Match, any_of, followed_by, preceded_by
from tts_server.text.traced import Rule, rule, swap

VARIABLE = "(?<![A-Za-zÀ-ÿ'’])[A-Za-zα-ω](?![A-Za-zÀ-ÿ'’])"
_RELATIONS = "=<>≤≥≠"
_OPERATORS = f"-–−+*/×÷^{_RELATIONS}"
_RAISED = "⁰¹²³⁴-⁹"
_NUMBER = "[0-9]++(?:[.,][0-9]++)*+"
_NOUN = rf"[^{_OPERATORS}\s0-9().,;:!|，。；：、]{{1,12}}+"
_OPERAND = rf"{CURRENCY_SIGN}?{_NUMBER}(?: ?(?!x [0-9]){_NOUN})?|{VARIABLE}"
_PIECE = rf"(?> x (?=[0-9])| ?[{_OPERATORS}] ?| : |{_OPERAND}|[()√!|{_RAISED}])"
_BEFORE = re.compile(rf"{_PIECE}*+\Z")
_AFTER = re.compile(rf"{_PIECE}*+")
_REACH = 40
_EQUATION = re.compile(rf"[^{_OPERATORS} ] ?[{_RELATIONS}] ?[-−]?[^{_OPERATORS} ]")
_ONE_NUMBER = re.compile(rf"{CURRENCY_SIGN}?({_NUMBER})(?: ?{_NOUN})?")
_TERMS = re.compile(rf"(?=.*[*×]|(?=.*[a-z]).*[+(])(?:[{_OPERATORS}0-9.,() ]|(?<![0-9] )(?<![0-9]){VARIABLE})++")
_END_OF_ASIDE = re.compile(r"[^-–]{0,200}\w[-–](?!\w)")
_SIDES = re.compile(f" ?[{_RELATIONS}] ?")

HINT = re.compile(rf"[−+*/^{_RELATIONS}{_RAISED}$\\|＋＝＜＞⋅]|[-–] ?(?![A-Za-z]{{2}}| )|[0-9](?: ?x| :|!|[.,' ]000)")
"""Most sentences have no match of this, and need none of these rules."""

_LATEX = {
    **dict(zip(("times", "cdot", "div", "pm", "approx", "sqrt", "infty", "pi"), "××÷±≈√∞π", strict=True)),
    **dict(zip(("le", "leq", "ge", "geq", "ne", "neq"), "≤≤≥≥≠≠", strict=True)),
    **dict.fromkeys(("text", "mathrm", "mathbf", "left", "right", "boxed"), ""),
}
_TYPED_SIGNS = {"<=": "≤", ">=": "≥", "!=": "≠", "==": "=", "+/-": "±", "+/−": "±"}
_TYPED_SIGNS |= dict(zip("＋＝＜＞⋅", "+=<>×", strict=True))
_IN_DOLLARS = re.compile(r"(?:\\[a-z]++|(?<![A-Za-z])[A-Za-z]{1,3}+(?![A-Za-z])|[^A-Za-z$\u0900-\ud7ff])++")


class _Formula(NamedTuple):
    """The operands and operators on each side of a sign."""

    before: str
    sign: str
    after: str

    @classmethod
    def around(cls, match: Match) -> "_Formula":
        text, (start, end) = match.string, match.span()
        before, after = _BEFORE.search(text, max(0, start - _REACH), start), _AFTER.match(text, end, end + _REACH)
        return cls(before[0] if before else "", match[0], after[0] if after else "")

    @property
    def is_equation(self) -> bool:
        return bool(self.before and self.after and _EQUATION.search("".join(self)))

    @property
    def is_only_terms(self) -> bool:
        """Whether it has only numbers and variables, and more to do with them than to subtract: "12 * 3 - 4"."""
        return _TERMS.fullmatch("".join(self)) is not None

    @property
    def is_a_range(self) -> bool:
        """As in "2-3 cups = 500 ml" and "n = 10-20", where a subtraction would have to give less than nothing."""
        low = _ONE_NUMBER.fullmatch(_SIDES.split(self.before)[-1])
        high = _ONE_NUMBER.fullmatch(_SIDES.split(self.after)[0])
        has_negative = re.search(f"[{_RELATIONS}] ?[-−]", "".join(self))
        return bool(low and high and is_rising(low[1], high[1]) and not has_negative)


@rule(r"(?<![0-9A-Za-z$])(\$\$?)(?! )([^$]{1,200})(?<! )\1(?![0-9$])", needs=r"\$[^$]*\$")
def _formula_in_dollars(match: Match) -> str | None:
    is_two_prices = re.fullmatch(rf"{_NUMBER}[^{_RELATIONS}+^\\]* {_NUMBER}", match[2])
    is_formula = "\\" in match[2] or (_IN_DOLLARS.fullmatch(match[2]) and not is_two_prices)
    return match[2].replace("-", "−") if is_formula else None


@rule(r"\\[dt]?frac\{([^{}]{1,40})\}\{([^{}]{1,40})\}", needs="frac{")
def _latex_fraction(match: Match) -> str:
    if (match[1] + match[2]).isdecimal():
        return f"{' ' * preceded_by(match, '[0-9]')}{match[1]}{FRACTION_SLASH}{match[2]}"
    return " ÷ ".join(part if part.isalnum() else f"({part})" for part in match.groups())


@rule(rf"(?<![-=<>!]){any_of(_TYPED_SIGNS)}(?![=>])", needs=r"[<>!=]=|\+/|[＋＝＜＞⋅]")
def _typed_sign(match: Match) -> str | None:
    is_factorial = match[0] == "!=" and preceded_by(match, "[0-9]")
    return None if is_factorial else _TYPED_SIGNS[match[0]]


_NOTATION = (
    _formula_in_dollars,
    _latex_fraction,
    rule(rf"\\({any_of(_LATEX)})(?![A-Za-z])", needs=r"\\")(lambda match: _LATEX[match[1]]),
    _typed_sign,
    swap(rf"(?<![\w.,-])({_NUMBER})[eE](?:\+|(?=-))(-?[0-9]{{1,3}})(?![\w-])", r"\1 × 10^\2", needs="[eE][-+]"),
)


def arithmetic_rules(language: Language) -> Iterator[Rule]:
    table = language.table
    minus = table.subtract or table.minus
    unit = re.compile(rf"[0-9](?![a-z](?![A-Za-z²³])) ?{language.unit}|{CURRENCY_SIGN}")

    def spaced(word: str) -> str:
        return f"{table.space}{word}{table.space}"

    def is_asked(match: Match) -> bool:
        """Where words have spaces, an operator has them too: "What is 24/7?" asks for no sum."""
        terms = f"[{_OPERATORS}0-9.,:() ]*"
        cues = Cues(f"(?:{table.sum_cues.before}){terms}", f"{terms}(?:{table.sum_cues.after})")
        return (" " in match[0] or not table.space) and language.is_cued(match, cues)

    @rule(rf"{START}[1-9][0-9]{{0,2}}([.,' ])[0-9]{{3}}(?:\1[0-9]{{3}}){{4,40}}{END}", needs="[.,' ]000")
    def huge_number(match: Match) -> str | None:
        """It is beyond the words for numbers, and its digits alone would not tell its size."""
        digits = only_digits(match[0])
        leading = f"{digits[0]}{table.decimal_mark}{digits[1:]}".rstrip("0").rstrip(table.decimal_mark)
        return f"{leading} × 10^{len(digits) - 1}" if len(digits) > MAX_DIGITS else None

    @rule(r"(?<=[0-9])[a-z](?![A-Za-zÀ-ÿ0-9'’])", needs=f"[+−{_RELATIONS}]| - ")
    def variable(match: Match) -> str | None:
        formula = _Formula.around(match)
        text = "".join(formula)
        is_algebra = _EQUATION.search(text) or re.search(r"\w ?[+−] ?\w|[0-9](?!h)[a-z] - [0-9]++(?![a-z])", text)
        return NOT_A_UNIT + match[0] if is_algebra and not unit.search(text) else None

    @rule(rf"(?<=[^{_OPERATORS}\s(]) ?[-–−] ?(?=[0-9(√|]|{CURRENCY_SIGN}|{VARIABLE})", needs="[-–−] ?(?![A-Za-z]{2}| )")
    def subtraction(match: Match) -> str | None:
        formula = _Formula.around(match)
        if formula.before in ("", "|") or not formula.after or followed_by(match, "0[0-9]"):
            return None
        if match[0] in (" -", " −") and not _EQUATION.search(formula.after):
            return None  # the sign of the next number
        has_variable = NOT_A_UNIT in formula.before + formula.after or (
            preceded_by(match, r"(?<![0-9A-Za-zÀ-ÿ'’])(?<![0-9] )[xyn][²³]?") and followed_by(match, "[0-9xz]")
        )
        is_certain = match[0] in ("−", " − ") or (match[0] == " - " and formula.is_only_terms) or is_asked(match)
        is_minus = is_certain or has_variable or (formula.is_equation and not formula.is_a_range)
        return spaced(minus) if is_minus else None

    @rule(r"(?<=[^\s/]) ?/ ?(?=[^\s/])| : ", needs="/| : ")
    def division(match: Match) -> str | None:
        formula = _Formula.around(match)
        adds_fractions = re.search("[0-9]/[0-9]+ ?[+×*] ?[0-9]/[0-9]", "".join(formula))
        is_a_sum = formula.is_equation or adds_fractions or (formula.before and formula.after and is_asked(match))
        if not is_a_sum or (unit.search(formula.before) and not followed_by(match, "[0-9]")):
            return None
        top, bottom = re.search("[0-9.,]*$", formula.before), re.match("[0-9.,]*", formula.after)
        is_fraction = match[0] == "/" and top and bottom and top[0].isdecimal() and is_rising(top[0], bottom[0])
        return FRACTION_SLASH if is_fraction else " ÷ "

    @rule(rf"(?:(?<=[0-9)])|(?<=\b[nk]))!(?= ?[=×*/÷+)]| ?{minus})", needs="! ?[^ A-Z]")
    def factorial(match: Match) -> str | None:
        return table.factorial if _Formula.around(match).after.strip(") ") else None

    @rule(r"(?<![0-9A-Za-z|])\|(?! )([^|]{1,30})(?<! )\|(?![0-9A-Za-z|])", needs=r"\|")
    def absolute_value(match: Match) -> str | None:
        inside = match[1].replace(minus, "-")
        return table.absolute.format(match[1].replace("-", "−")) if _AFTER.fullmatch(inside) else None

    @rule(rf"(?<![0-9A-Za-zÀ-ÿ)'’-])[-–](?={VARIABLE}|[(√][0-9a-z(])", needs="[-–](?![A-Za-z]{2})[A-Za-zα-ω(√]")
    def negated(match: Match) -> str | None:
        """A hyphen also opens an aside in Spanish, where "y" is a word, and marks an ending such as "-s"."""
        is_operand = preceded_by(match, f"[{_RELATIONS}+×÷] ?") or followed_by(match, f"(?:. ?[{_RELATIONS}+]|[√π])")
        is_aside = preceded_by(match, r"^|[.,!?…] ") or _END_OF_ASIDE.match(match.string, match.end())
        return "−" if is_operand or (followed_by(match, "[xyz]") and not is_aside) else None

    @rule(r"(?<=[0-9])(?!(?<=\b0)x) ?[x*] ?(?=[0-9])", needs="[x*]")
    def times(match: Match) -> str:
        return spaced(table.symbols["×"])

    exponent = rf"[-−]?(?:{_NUMBER}|[b-z](?![A-Za-z]))"

    @rule(rf"\^(?:{exponent}|\{{[^{{}}]{{1,20}}\}}|\([^()]{{1,20}}\))|⁻?[{_RAISED}]++", needs=f"[\\^{_RAISED}]")
    def power(match: Match) -> str | None:
        is_area = match[0] in "²³" and preceded_by(match, "m")
        if is_area or not preceded_by(match, f"[0-9)]|{VARIABLE}|= ?[a-z]{{2}}"):
            return None
        return table.power.format(unicodedata.normalize("NFKC", match[0]).strip("^{}()").replace("-", "−"))

    yield from (*_NOTATION, huge_number, division, variable, subtraction, factorial, absolute_value, negated)
    yield from (times, power)
