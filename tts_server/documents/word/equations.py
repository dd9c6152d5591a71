"""The translation of Word's equations (OMML) into MathML, which `formulas.py` reads."""

import html
import re

from tts_server.documents.xml_parts import Node, attribute, local_name, text_in

_TOKEN = re.compile(
    r"(?P<mn>\d+(?:[.,]\d+)*)|(?P<mi>(?:arc)?(?:sin|cos|tan)h?|log|ln|exp|[^\W\d]{4,}|\w)|(?P<mo>[^\s&])"
)
_ELEMENTS = {"f": "mfrac", "sSup": "msup", "sSub": "msub", "sSubSup": "msubsup", "limLow": "munder", "limUpp": "mover"}
_ROWS = ("oMath", "e", "num", "den", "sup", "sub", "deg", "lim", "func", "fName", "box", "borderBox", "ins")


def as_mathml(equation: Node) -> str:
    return f"<math>{_element(equation)}</math>"


def _element(node: Node) -> str:
    name = local_name(node)
    if name == "r":
        return _run(node)
    parts = [_element(child) for child in node.iterfind("{*}*") if _is_content(child)]
    inner = "".join(parts)
    if name == "rad":
        return f"<mroot>{inner}</mroot>" if node.find("{*}deg//{*}t") is not None else f"<msqrt>{inner}</msqrt>"
    if name == "d":
        inner = _sign(node, "sepChr", "|").join(parts)
        return f"<mrow>{_sign(node, 'begChr', '(')}{inner}{_sign(node, 'endChr', ')')}</mrow>"
    if name == "eqArr":
        return f"<mrow>{'<mo>;</mo>'.join(parts)}</mrow>"
    if name == "nary":
        return f"<munderover>{_sign(node, 'chr', '∫')}{''.join(parts[:-1])}</munderover>{''.join(parts[-1:])}"
    if name == "f" and attribute(node.find("{*}fPr/{*}type"), "val") == "noBar":
        return f'<mfrac linethickness="0">{inner}</mfrac>'
    # Matrices, accents and the like are not said, so any element that is not simple will do for them.
    tag = "mrow" if name in _ROWS else _ELEMENTS.get(name, "mtable")
    return f"<{tag}>{inner}</{tag}>"


def _is_content(node: Node) -> bool:
    return not re.fullmatch(r".*Pr|del|bookmark.*|proofErr|comment.*", local_name(node))


def _run(run: Node) -> str:
    text = text_in(run, "{*}t")
    is_upright = run.find("{*}rPr/{*}nor") is not None or attribute(run.find("{*}rPr/{*}sty"), "val") == "p"
    if is_upright and re.search("[A-Za-z]", text):
        return f"<mtext>{html.escape(text)}</mtext>"
    return "".join(f"<{each.lastgroup}>{html.escape(each[0])}</{each.lastgroup}>" for each in _TOKEN.finditer(text))


def _sign(node: Node, setting: str, default: str) -> str:
    sign = attribute(node.find(f"{{*}}{local_name(node)}Pr/{{*}}{setting}"), "val")
    return f"<mo>{html.escape(default if sign is None else sign)}</mo>"
