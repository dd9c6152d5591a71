"""Phone numbers, and the keys of a keypad."""

from tts_server.text.languages.en.codes import in_groups
from tts_server.text.languages.en.context import counts_something
from tts_server.text.languages.en.numbers import END, START, digits
from tts_server.text.languages.en.tokens import DIGITS, Category, Reading, Token, digits_before, kind
from tts_server.text.patterns import words

_CALLING = words(
    """call calls called calling dial dials dialed dialled dialing dialling phone phoned tel telephone text texted fax
    ring rang rung number contact reach mobile cell hotline helpline lifeline whatsapp"""
)
_KEYPAD_CUES = words("press pressing pressed dial dialing dialling dialed key keys keypad hit enter tap button")
_EMERGENCY_NOUNS = words("call calls caller callers operator operators dispatcher dispatchers dispatch services")
_KEYS = {"*": "star", "#": "pound"}
_KEY_OR_DIGITS = "[*#]|[0-9]+"
_SHORTEST_INTERNATIONAL = 8
_SHORTEST_IN_GROUPS = 6


def _is_called(token: Token) -> bool:
    return not _CALLING.isdisjoint(token.words_before(4))


@kind(
    r"(?<![\w+])(?P<plus>\+)(?P<number>[0-9]{1,3}(?:[ .-]?\([0-9]{1,4}\))?(?:[ .-]?[0-9]{1,5}){2,6})(?![0-9%]|,[0-9])",
    starts="+",
    when=lambda token: sum(map(str.isdecimal, token[0])) >= _SHORTEST_INTERNATIONAL,
    category=Category.CODE,
)
def _international(token: Token) -> Reading:
    return token.parts(plus="plus") + in_groups(token, "number")


@kind(
    rf"{START}(?:(?:1[ .-]?)?(?:\([0-9]{{3}}\)[ .-]?[0-9]{{3}}[ .-]?"
    r"|[0-9]{3}( - |[ ./-])[0-9]{3}(?:\1|-))[0-9]{4}"
    rf"|(?:\(0[0-9]\)|\(?0[0-9]{{2,4}}\)?)(?: [0-9]{{3,6}}){{1,2}}(?<! 000)){END}",
    starts=(*DIGITS, "("),
    category=Category.CODE,
)
def _national(token: Token) -> Reading:
    return in_groups(token)


@kind(rf"{START}1-8[0-9]{{2}}(?=-[A-Z])", starts=digits_before("-"), category=Category.CODE)
def _before_letters(token: Token) -> Reading:
    """As in 1-800-FLOWERS."""
    return in_groups(token)


def _is_local(token: Token) -> bool:
    if len(token[1]) > 3:
        return _is_called(token) and token[2] == "-" and token[1][:2] not in ("19", "20")
    is_a_round_range = int(token[1]) % 10 == int(token[3]) % 50 == 0 and token[3][0] != "0"
    return _is_called(token) or (token[2] == "-" and not (is_a_round_range or counts_something(token)))


@kind(
    rf"{START}(?<!-)([0-9]{{3,5}})([ .-])([0-9]{{4}}){END}(?!-[0-9])",
    starts=digits_before(" .-"),
    when=_is_local,
    category=Category.CODE,
)
def _local(token: Token) -> Reading:
    return in_groups(token)


def _is_in_spaced_groups(token: Token) -> bool:
    """Whether the groups are one number to dial, and neither thousands nor a list."""
    groups = token[0].split()
    if sum(map(len, groups)) < _SHORTEST_IN_GROUPS or counts_something(token):
        return False
    if len(groups[0]) <= 3 and all(len(group) == 3 for group in groups[1:]):
        is_registered = len(groups) > 2 and token.preceded_by(r"\b[A-Z]{3}(?::| is)? ")  # ABN 51 824 753 556
        return (_is_called(token) or is_registered) and groups[-1] != "000"
    is_padded = any(group[0] == "0" for group in groups)
    is_toll_free = len(groups) == 3 and len(groups[0]) == 4 and len(groups[1]) == 3
    return is_padded or is_toll_free or _is_called(token) or token.follows(Category.CODE, gap=",? (?:or|and) ")


@kind(
    rf"{START}[0-9]{{1,5}}(?: [0-9]{{2,6}}){{1,5}}+{END}(?![-–/:][0-9]|%)",
    starts=digits_before(" "),
    when=_is_in_spaced_groups,
    category=Category.CODE,
)
def spaced(token: Token) -> Reading:
    """Each country groups its numbers in its own way."""
    return in_groups(token)


def _is_a_short_number(token: Token) -> bool:
    written = token[0]
    if written == "911":
        return token.next_word in _EMERGENCY_NOUNS or not (
            counts_something(token) or token.last_word in ("porsche", "of")
        )
    if counts_something(token):
        return False
    if len(written) == 3:
        return _is_called(token) and (written.endswith("11") or written in ("999", "112", "988", "101", "000"))
    is_dialled = token.last_word in ("dial", "text") or token.preceded_by(r"(?i:\b(?:text|reply|send)) [A-Z]+ to ")
    return is_dialled or (len(written) >= 7 and _is_called(token))


@kind(rf"{START}[0-9]{{3,15}}{END}(?![-–/:][0-9])", when=_is_a_short_number, category=Category.CODE)
def unbroken(token: Token) -> str:
    """An emergency number, a short code, or a whole number without spaces."""
    return digits(token[0])


@kind(r"(?P<x>x)(?P<number>[0-9]{1,5})\b", starts="x", when=lambda token: token.preceded_by("[0-9][ .-][0-9]{4},? ?"))
def _extension(token: Token) -> Reading:
    return token.parts(x="extension", number=digits(token["number"]))


def _is_on_a_keypad(token: Token) -> bool:
    if len(token[0]) > 2 and token[0][0] in _KEYS and token[0][-1] == "#" and token[0].strip("#*"):
        return True
    if token[0][0] == "#" and token[0][1:].isdecimal():
        return token.last_word in ("press", "dial")
    multiplies = token.preceded_by("[0-9] ") and token.followed_by(" [0-9]") and token[0] == "*"
    is_cued = token.mentions(_KEYPAD_CUES) or (token[0][0] == "*" and token[0][1:].isdecimal() and _is_called(token))
    return is_cued and not (multiplies or token.followed_by(r" of\b"))


@kind(
    r"(?<![\w*#])(?:[*#]{1,3}(?:[0-9]{1,12}[*#]{0,2}){0,6}+|[0-9]{1,12}#)(?![\w*#])",
    starts=(*digits_before("#"), *_KEYS),
    when=_is_on_a_keypad,
    category=Category.CODE,
)
def _keys(token: Token) -> Reading:
    return token.each(_KEY_OR_DIGITS, lambda piece: _KEYS.get(piece) or digits(piece))


KINDS = (_international, _national, _before_letters, _local, _extension, _keys)
