"""Numbers that name something, and are said in pairs or parts: rooms, flights, errors and versions."""

from tts_server.text.languages.en.context import counts_something
from tts_server.text.languages.en.numbers import END, START, label, number
from tts_server.text.languages.en.tokens import DIGITS, Category, Reading, Token, kind
from tts_server.text.traced import words

_LABELLED = words(
    """room rm suite ste flight route highway hwy gate apartment apt unit error exit status http port boeing airbus
    porsche rtx gtx rfc form box bus interstate"""
)
_VERSIONED = words("version release python ubuntu ios macos android node java go section")


def _is_a_version(token: Token) -> bool:
    dots = token[0].count(".")
    if dots > 1 or token[0].endswith("x") or token["v"] == "v":
        return True
    return dots == 1 and (token["v"] == "V" or token.last_word in _VERSIONED)


@kind(
    r"(?<![\w.])(?P<v>[vV])?(?P<parts>[0-9]++(?:\.(?:[0-9]++|x\b))*+)",
    starts=(*DIGITS, "v", "V"),
    when=_is_a_version,
    category=Category.NUMBER,
)
def version(token: Token) -> Reading:
    prefix = token.parts(v="" if token.last_word in _VERSIONED else "version")
    return prefix + token.each(r"[0-9]+|\.", lambda piece: "point" if piece == "." else number(piece), "parts")


def _is_a_label(token: Token) -> bool:
    if token.next_word in ("error", "errors", "status", "response"):
        return len(token[0]) == 3
    if token.preceded_by(r"\b[Ff]light (?:number )?[A-Z]{2} "):
        return True
    is_cued = token.word_before(ignoring=("number", "no", "code")) in _LABELLED and not token.preceded_by("[,;] ")
    return is_cued and not counts_something(token)


@kind(rf"{START}[0-9]{{3,4}}{END}(?![%°]|[-–/:][0-9])", when=_is_a_label, category=Category.CODE)
def numbered_thing(token: Token) -> str:
    return label(token[0])
