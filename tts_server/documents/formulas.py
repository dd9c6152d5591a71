"""The reader of MathML. It writes a simple formula on one line, with the signs that the text layer says."""

import re
import unicodedata

from selectolax.lexbor import LexborNode

from tts_server.documents.blocks import AS_A_POWER, one_line

_MAX_DEPTH = 30
_ROWS = ("math", "mrow", "mstyle", "mpadded", "semantics")
_TOKENS = ("mi", "mn", "mo", "mtext", "ms")
_UNSHOWN = ("annotation", "annotation-xml", "mspace", "mphantom", "none", "mprescripts")
_JOINTS = {
    "mfrac": ("/",),
    "mroot": ("^1/",),
    **dict.fromkeys(("msup", "mover"), ("^",)),
    **dict.fromkeys(("msub", "munder"), ("_",)),
    **dict.fromkeys(("msubsup", "munderover"), ("_", "^")),
}

_SIGNS = str.maketrans({"-": "−", "*": "×", "∗": "×", "⋅": "×", "·": "×", "∙": "×", "/": "÷", "∕": "÷"})
_INVISIBLE_OPERATORS = re.compile("[\u2061-\u2064\u200b]")
_SAYABLE = re.compile(r"[\w\s+−×÷±=≠<>≤≥≈∞%°$€£(),.;:?]*")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_ONE_TERM = re.compile(r"−?[\w.,∞]+|\([^()]*\)[⁰¹²³⁴-⁹]*")
# After a number, the text layer would say these as a unit or a scale: "2 m" is two metres.
_ALSO_A_UNIT = re.compile(r"[dghklmstA-Z](?![A-Za-z])")
_ENDS_IN_A_GROUP = re.compile(r"\)\Z|[÷√^] ?\w+\Z")
_OPENS_A_FACTOR = re.compile(r"[(√\d]|[^\W\d](?![A-Za-z])")
_NO_WORDS = re.compile(
    r".*[\\^_{}].*|(?:an? |inline |display )?(?:math\w*|equation|formula|expression|image)?[\W\d]*|alt\w* ?text.*", re.I
)
_VULGAR_FRACTIONS = {unicodedata.normalize("NFKC", sign): sign for sign in "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"}


class _NotSimple(Exception):
    """The error for a formula that would be misheard if it were said sign by sign."""


def said_formula(math: LexborNode) -> str | None:
    """The publisher's own words for a formula, or else the formula itself. None if it cannot be said."""
    description = one_line(math.attributes.get("alttext") or math.attributes.get("aria-label") or "")
    if not _NO_WORDS.fullmatch(description):
        return description
    try:
        return _said(math, _MAX_DEPTH)
    except _NotSimple:
        return None


def written_formula(node: LexborNode, depth: int = _MAX_DEPTH) -> str:
    """Any formula on one line, for a person to recognise it by."""
    if node.tag in _TOKENS or not depth or not _children(node):
        return one_line(_INVISIBLE_OPERATORS.sub("", node.text()))
    parts = [written_formula(child, depth - 1) for child in _children(node)]
    if joints := _JOINTS.get(node.tag or ""):
        first, *others = (f"({part})" if " " in part else part for part in parts)
        return first + "".join(joint + part for joint, part in zip(joints, others, strict=False) if part)
    row = one_line(" ".join(parts))
    return f"√({row})" if node.tag == "msqrt" else row


def _children(node: LexborNode) -> list[LexborNode]:
    return [child for child in node.iter() if child.is_element_node and child.tag not in _UNSHOWN]


def _said(node: LexborNode, depth: int) -> str:
    if not depth:
        raise _NotSimple
    if node.tag in _TOKENS or not _children(node):
        return _token(node)
    if node.tag == "msup" and _children(node)[-1].text().strip() in ("∘", "°"):
        return _said(_children(node)[0], depth - 1) + "°"
    parts = [_said(child, depth - 1) for child in _children(node)]
    match node.tag, parts:
        case "mfrac", [above, below] if not re.match(r"0(?![.\d])", node.attributes.get("linethickness") or ""):
            return _VULGAR_FRACTIONS.get(f"{above}⁄{below}") or f"{_as_one_term(above)} ÷ {_as_one_term(below)}"
        case "msup", [base, power]:
            return _power(base, power)
        case "msub", [base, index]:
            return _indexed(base, index)
        case "msubsup", [base, index, power]:
            return _power(_indexed(base, index), power)
        case "msqrt", _:
            return f"√{_as_one_term(_row(parts))}"
        case "mfenced", _ if node.attributes.get("open", "(") == "(":
            return f"({', '.join(parts)})"
        case tag, _ if tag in _ROWS:
            return _row(parts)
    raise _NotSimple


def _token(node: LexborNode) -> str:
    # NFKC turns the italic letters of mathematics into plain ones, but also a raised digit.
    letters = (unicodedata.normalize("NFKC", each) if each.isalpha() else each for each in node.text())
    text = one_line(_INVISIBLE_OPERATORS.sub("", "".join(letters)))
    if node.tag != "mtext" and not _SAYABLE.fullmatch(text := text.translate(_SIGNS)):
        raise _NotSimple
    return text


def _row(parts: list[str]) -> str:
    row = previous = ""
    for part in filter(None, parts):
        is_sign_of_a_term = previous == "−" and row[:-1].rstrip()[-1:] in "(=×÷"
        if not row or part[0] in "),.;:?%°" or previous == "(" or is_sign_of_a_term or _is_one_number(row, part):
            row += part
        else:
            row += f" × {part}" if _is_product(previous, part) else f" {part}"
        previous = part
    return row


def _is_one_number(row: str, part: str) -> bool:
    """Converters often give the point of 3.14, or the comma of 1,000, as an operator."""
    if not (part[0].isdecimal() and row[-2:-1].isdecimal()):
        return False
    return row[-1] == "." or (row[-1] == "," and len(part) == len("000") and "(" not in row)


def _is_product(left: str, right: str) -> bool:
    """Whether two neighbours are multiplied, and would be heard as something else if nothing said so."""
    if _NUMBER.fullmatch(left) or left in _VULGAR_FRACTIONS.values():
        if _NUMBER.match(right) and "÷" in right:  # Two and five seventeenths, or twice that fraction?
            raise _NotSimple
        return bool(_ALSO_A_UNIT.match(right)) or right[0] == "("
    return bool(_ENDS_IN_A_GROUP.search(left) and _OPENS_A_FACTOR.match(right))


def _as_one_term(text: str) -> str:
    """Brackets are only a change of tone, so a listener can follow one pair, but not one within another."""
    if _ONE_TERM.fullmatch(text) or re.fullmatch(r"√\w+", text):
        return text
    if "(" in text or "÷" in text:
        raise _NotSimple
    return f"({text})"


def _power(base: str, power: str) -> str:
    if re.fullmatch(r"−?[0-9]+", power):
        return (base if base == ")" else _as_one_term(base)) + power.translate(AS_A_POWER)
    if not re.fullmatch(r"[^\W\d]", power) or not re.fullmatch(r"[\w.]+", base):
        raise _NotSimple
    return f"{base}^{power}"


def _indexed(base: str, index: str) -> str:
    if not (re.fullmatch(r"[^\W\d]", base) and index.isalnum()):
        raise _NotSimple
    return base + index.translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")) if index.isdecimal() else f"{base} {index}"
