"""PINs, IDs and passwords, which are dictated one character at a time."""

import re
from itertools import pairwise

from tts_server.text.languages.en.context import MATHS_CUES, counts_something, is_an_amount, is_in_a_sum
from tts_server.text.languages.en.numbers import END, START, digits, number
from tts_server.text.languages.en.tokens import COMPOUNDS, DIGITS, Category, Reading, Token, digits_before, kind, table
from tts_server.text.patterns import words
from tts_server.text.traced import Edit

_DIGITS_OR_OTHERS = "[0-9]+|[^0-9]+"
_RUN = r"[0-9]+|[^\W\d_]+|."
_LONGEST_SPELLED = 3
MARKS = table(
    """$ dollar sign, ! exclamation mark, ? question mark, # hash, @ at, % percent, & ampersand, * star, + plus,
    = equals, _ underscore, . dot, / slash, ^ caret, ~ tilde"""
)

_SECRETS = words("code codes pin pins otp passcode password cvv cvc digits combination id")
_CODES = _SECRETS | words(
    "zip zipcode postcode ssn isbn imei iban vin sku ref reference tracking confirmation serial routing extension ext"
)
_NUMBERED = words(
    """account acct order card invoice ticket case policy member membership booking reservation claim customer licence
    license passport plate transaction receipt visa mastercard amex checking savings"""
)
"""These have a number, but also amounts: "order 4821", but "the order was 4800"."""
_NUMBER_WORDS = words("number numbers no num nr")
_ANY_CUE = _CODES | _NUMBERED | _NUMBER_WORDS | words("last ending ends")
_BEFORE_NUMBER = _CODES | _NUMBERED | words("phone my your")
_LINKS = words("is was are were s be will should would reads as now still again has been changed set reset to it that")
_BEFORE_A_VERB = words("to i we please can ll")
_DESCRIBING = words("for to of on from in at with that which you we i they sent shown printed")
_TYPING = words("enter type use input with")
_TYPING_CUES = _SECRETS | words("keypad verify log login sign unlock gate door")
_AMOUNT_CUES = MATHS_CUES | words("total population sum answer result about around over under balance salary revenue")

_REPEATED = (
    r"(?i:\b(?:again|repeat|repeating|once more|one more time|did you say)\W+(?:(?:that|it)(?: is| was|['’]s)\W+)?)"
)
_MASK = r"(?:[xX*•]{3}[- ]?|(?<= )(?:\.\.\.|…))"
_LAST_DIGITS = r"(?i:\blast (?:four|4|three|3)\b(?:[a-z ]*(?:is|are|:)|,)?) "
_IS_YOUR_CODE = r" (?:is|as) (?:your|the|my) (?:[\w-]+ ){0,3}(?i:code|pin|otp|passcode|password|id|number)\b"
_PASSWORD_IS = r"(?i:\bpass(?:word|code|phrase))(?: (?:for|to) [\w -]+)?(?: is|:| is:| to)? [\"“'‘]?"
_NO_IDENTIFIER = re.compile(r"[0-9]+(?i:st|nd|rd|th|am|pm|s|(?:x[0-9]+)+)|(?:FY[0-9]{2,4}|[QH][1-4]|20[0-9]{2})+")
_CHEMICAL = re.compile("(?:(?:[CHONSPK]|Na|Ca|Cl|Fe|Mg|Al)(?:[1-9][0-9]?)?)+")
_HAS_A_WORD = re.compile("(?![a-f]{3})[a-z]{3}")
_JUMBLED = re.compile("[0-9][A-Za-z]+[0-9]|[A-Za-z][0-9]+[A-Za-z]")


def in_groups(token: Token, group: int | str = 0) -> list[Edit]:
    """Digit by digit, with a pause for whatever stands between the groups."""
    _remember(token)
    start, end = token.match.span(group)
    pieces = token.each(_DIGITS_OR_OTHERS, lambda piece: digits(piece) or ",", group)
    return [(low, high, "" if said == "," and (low == start or high == end) else said) for low, high, said in pieces]


def _by_character(token: Token, group: int | str = 0) -> list[Edit]:
    """Digit by digit and letter by letter. What may be a word stays whole, and so does a hyphen."""
    _remember(token)
    return token.each(_RUN, _dictated, group)


def _bare(token: Token) -> str:
    return "".join(filter(str.isalnum, token[0]))


def _remember(token: Token) -> None:
    if not _was_dictated(token):
        token.sentence.codes.append(_bare(token))


def _was_dictated(token: Token) -> bool:
    return _bare(token) in token.sentence.codes


def _dictated(run: str) -> str:
    if "0" <= run[0] <= "9":
        return digits(run)
    is_a_word = len(run) > _LONGEST_SPELLED and re.search("[aeiouyAEIOUY]", run)
    return " ".join(run) if run.isalpha() and not is_a_word else MARKS.get(run, run)


def _is_introduced(token: Token) -> bool:
    """Whether the words before the token say that it is a code."""
    if not (token.mentions(_ANY_CUE) or token.preceded_by("# ?")):
        return False
    if token.preceded_by(_LAST_DIGITS):
        return not counts_something(token)
    if token.preceded_by(r"(?i:(?<!no|nr)(?<!ext|ref)(?<!acct|code)(?<!number))[,;.!?] "):
        return False
    before = token.words_before(9)
    is_linked = bool(before) and before[-1] in _LINKS
    while before and before[-1] in _LINKS:
        before.pop()
    *_, earlier, cue = "", "", *before
    if cue in _CODES:
        return True
    if cue in _NUMBER_WORDS or token.preceded_by("# ?"):
        is_a_value = earlier == "the" and token.next_word in ("is", "has")  # the number 2048 is even
        return earlier in _BEFORE_NUMBER or (len(token[0]) > 3 and not (token[0].endswith("000") or is_a_value))
    if cue in _NUMBERED:
        may_be_a_price = len(token[0]) < 5 and token[0].endswith("0") if is_linked else re.fullmatch(".00", token[0])
        return not (earlier in _BEFORE_A_VERB or may_be_a_price or (is_linked and token[0].endswith("00")))
    if {"ending", "ends"} & {cue, earlier if cue in ("in", "with") else ""}:
        may_be_a_year = re.fullmatch("(?:19|20)[0-9]{2}", token[0])
        return not may_be_a_year or any(word in _NUMBERED or word in _NUMBER_WORDS for word in before[-6:])
    # Your code for Acme Bank is 4821.
    is_described = any(noun in _SECRETS and word in _DESCRIBING for noun, word in pairwise(before))
    return is_described and (is_linked or token.preceded_by(": "))


def _is_a_code(token: Token) -> bool:
    written, previous = token[0], token.sentence.previous
    if sum(map(str.isdecimal, written)) < 3:
        return False
    is_beyond_doubt = not written.endswith("00") and (len(written) >= 6 or token.last_word in _SECRETS)
    if counts_something(token) and not is_beyond_doubt:
        return False
    if previous and len(previous[0]) == len(written) and token.follows(Category.CODE, gap=",? (?:and |or |not )?"):
        return previous.kind is token.kind
    if (_was_dictated(token) and not is_in_a_sum(token)) or token.followed_by(" base [0-9]"):
        return True
    if token.preceded_by(_MASK) or (token.preceded_by(_REPEATED) and not (token.next_word or written.endswith("00"))):
        return True
    if _is_introduced(token):
        is_a_range = written.count("-") == 1 and token.last_word in ("codes", "numbers", "pins")
        is_a_status = len(written) == 3 and token.preceded_by(r"(?i:(?:error|status|http|exit) code)(?: is|:)? ")
        return not (is_a_range or is_a_status)
    is_typed = token.last_word in _TYPING and token.mentions(_TYPING_CUES if len(written) > 3 else _SECRETS)
    is_typed = is_typed or (token.last_word == "enter" and len(written) >= 6 and not written.endswith("00"))
    return (is_typed and not is_in_a_sum(token)) or token.followed_by(_IS_YOUR_CODE)


@kind(
    rf"{START}(?=(?:[0-9][ -]{{0,3}}){{3}})[0-9]++"
    r"(?:(?:-| - )[0-9]++|(?<![0-9]{7}) [0-9]{1,6}+(?! [a-z]{2,}[^\Wsui]s\b| ?%)){0,7}"
    rf"{END}(?![:/][0-9]|[%°])",
    when=_is_a_code,
    category=Category.CODE,
)
def cued(token: Token) -> Reading:
    return in_groups(token)


@kind(
    r"(?:(?<=[a-z:] )|(?<=[\"“'‘]))(?=\S{0,40}(?:[0-9]|[$#@&*!]\w))"
    r"[\w$#@%&*+=!?^~./-]{4,40}(?<![.?])(?![\w$#@%&*+=^~/-])",
    starts=(*DIGITS, *COMPOUNDS, *"$#@!"),
    when=lambda token: not token[0].replace("-", "").isdecimal() and token.preceded_by(_PASSWORD_IS),
    category=Category.CODE,
)
def password(token: Token) -> Reading:
    return _by_character(token)


def _is_an_identifier(token: Token) -> bool:
    """Whether letters and digits are dictated, like AB12CD, or are a name, like A100 and H2SO4."""
    written = token[0]
    if _NO_IDENTIFIER.fullmatch(written):
        return False
    is_jumbled = _JUMBLED.search(written) and len(written) > (5 if written.isupper() else 6)
    is_a_name = _CHEMICAL.fullmatch(written) or _HAS_A_WORD.search(written)
    return _is_introduced(token) or _was_dictated(token) or bool(is_jumbled and not is_a_name)


@kind(
    rf"{START}(?=[A-Za-z]{{0,40}}[0-9])(?=[0-9]{{0,40}}[A-Za-z])[A-Za-z0-9]{{4,64}}+{END}",
    starts=(*digits_before("a"), *COMPOUNDS),
    when=_is_an_identifier,
    category=Category.CODE,
)
def _identifier(token: Token) -> Reading:
    return _by_character(token)


@kind(
    r"(?<!\w)(?:#(?![0-9]{6})[0-9A-Fa-f]{6}|0x[0-9A-Fa-f]{1,16})\b",
    starts=(*digits_before("a"), "#"),
    category=Category.CODE,
)
def _hexadecimal(token: Token) -> Reading:
    return token.each(".", lambda character: "hash" if character == "#" else f"{digits(character) or character} ")


@kind(
    rf"{START}(?<!-)(?:[0-9]{{5}}-[0-9]{{4}}|[0-9]++(?:-[0-9]++){{2,}}+|[0-9]{{4}}(?: [0-9]{{4}}){{3}}){END}",
    starts=digits_before("- "),
    when=lambda token: not (token.followed_by(" ?=") or token.mentions(MATHS_CUES)),
    category=Category.CODE,
)
def _grouped(token: Token) -> Reading:
    if all(len(group) <= 2 for group in token[0].split("-")):  # a team's record, or a lock's combination
        return token.each("[0-9]+|-", lambda piece: "," if piece == "-" else number(piece))
    return in_groups(token)


def _is_no_amount(token: Token) -> bool:
    """A long amount has commas, is round, or says what it counts."""
    if len(token[0]) >= 10:
        return not token[0].endswith("0000")
    is_round = token[0].endswith("00") or int(token[0]).bit_count() == 1
    if is_round or token.last_word in ("a", "an", "of", "by", "than"):
        return False
    return not (counts_something(token) or is_an_amount(token) or token.mentions(_AMOUNT_CUES))


@kind(rf"{START}[0-9]{{6,}}+{END}(?![%°]|[-–/][0-9])", when=_is_no_amount, category=Category.CODE)
def _long(token: Token) -> str:
    return digits(token[0])


KINDS = (_hexadecimal, _identifier, _grouped, _long)
