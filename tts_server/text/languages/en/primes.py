"""Numbers with ' or ": feet and inches, and the minutes and seconds of an angle. Most such marks are quotes."""

from tts_server.text.languages.en.context import describes_a_noun, is_before_a_noun
from tts_server.text.languages.en.fractions import FRACTION, VULGAR, fraction, is_fraction
from tts_server.text.languages.en.numbers import NUMBER, START, number
from tts_server.text.languages.en.tokens import DIGITS, Category, Reading, Token, kind, table
from tts_server.text.languages.en.units import UNITS
from tts_server.text.traced import words

_FOOT = "['’′]"
_INCH = "(?:[\"”″]|''|’’)"
_BEARINGS = table("N north, S south, E east, W west")
_SIZE_AFTER = words("tall wide long deep high thick across diagonal diagonally apart square")
_SIZE_CUES = _SIZE_AFTER | words(
    "measures measure measuring size height width length depth diameter ceiling ceilings screen snow rain clearance"
)
_SPEAKER = r",? (?:\w+ )?(?:said|says|asked|replied|answered|cried|whispered|shouted)\b"
_PARTNER_AND_NOUN = (
    rf"(?: ?[-–x×] ?| (?:or|and|to|by) )[0-9./]+(?:{_INCH}|{_FOOT}) "
    r"(?!(?:in|with|and|or|of|on|for|at|wide|long)\b)[a-z]"
)
_LONGEST_QUOTATION = 300


def _is_inside_quotes(token: Token, marks: str) -> bool:
    """Whether the last quotation mark before the token opens a quotation."""
    text, start = token.sentence.text, token.match.start()
    last = max(text.rfind(mark, max(0, start - _LONGEST_QUOTATION), start) for mark in marks)
    while last > 0 and text[last - 1].isalpha() and text[last + 1].isalpha() and start - last < _LONGEST_QUOTATION:
        last = max(text.rfind(mark, max(0, start - _LONGEST_QUOTATION), last) for mark in marks)  # an apostrophe
    return last >= 0 and text[last - 1 : last] in " ([{—=:" and text[last + 1] != " "


def _is_a_length(token: Token) -> bool:
    is_feet = token["mark"] in "'’"
    if token["mark"] in "′″" or token.followed_by(" ?[x×] ?[0-9]") or token.preceded_by("['\"’”] ?[x×] ?"):
        return True
    if _is_inside_quotes(token, "'‘’" if is_feet else '"“”'):
        return False
    if token.mentions(_SIZE_CUES) or describes_a_noun(token):
        return True
    # A quotation may have opened in an earlier sentence. Then this one ends here, or goes on with its speaker.
    if token.followed_by(_SPEAKER):
        return False
    is_among_lengths = token.follows(Category.QUANTITY, gap=".*")
    return is_among_lengths or token.next_word != "" or (not is_feet and (token.followed_by(".") or "." in token[0]))


def _describes_a_noun(token: Token) -> bool:
    """As in: 17" wheels, and 17" or 18" wheels."""
    return is_before_a_noun(token) or token.followed_by(_PARTNER_AND_NOUN)


@kind(
    rf"(?:{START}|(?<=[x×]))(?P<amount>{FRACTION}|{NUMBER})(?P<mark>{_INCH}|{_FOOT})(?:(?![\w'\"])|(?=x ?[0-9]))",
    starts=(*DIGITS, *VULGAR),
    when=_is_a_length,
    category=Category.QUANTITY,
)
def _length(token: Token) -> Reading:
    amount, unit = token["amount"], UNITS["ft" if token["mark"] in "'’′" else "in"]
    is_singular = amount == "1" or _describes_a_noun(token)
    spoken = fraction(amount, singular=is_singular) if is_fraction(amount) else number(amount)
    return token.parts(amount=spoken, mark=unit.one if is_singular else unit.many)


@kind(
    rf"(?:{START}|(?<=[x×]))(?P<feet>[0-9]{{1,2}})(?P<foot>{_FOOT}[ -]?)(?P<inches>(?:1[01]|[0-9])(?:\.[0-9])?)"
    rf"(?P<inch>{_INCH}|(?![\w'’]|[.,][0-9]))",
    category=Category.QUANTITY,
)
def _feet_and_inches(token: Token) -> Reading:
    return token.parts(feet=number(token["feet"]), foot="foot", inches=number(token["inches"]), inch="")


@kind(
    rf"{START}(?P<degrees>{NUMBER}) ?(?P<sign>[°˚])(?![CF]\b| [CF]\b)"
    rf"(?: ?(?P<minutes>[0-9]{{1,2}}(?:\.[0-9]+)?)(?P<minute_mark>{_FOOT})"
    rf"(?: ?(?P<seconds>[0-9]{{1,2}}(?:\.[0-9]+)?)(?P<second_mark>{_INCH}))?)?"
    r"(?: ?(?P<bearing>[NSEW])\b)?",
    category=Category.QUANTITY,
)
def _angle(token: Token) -> Reading:
    return token.parts(
        **{part: number(token[part]) for part in ("degrees", "minutes", "seconds")},
        sign="degree" if token["degrees"] == "1" or describes_a_noun(token) else "degrees",
        minute_mark="minutes",
        second_mark="seconds",
        bearing=_BEARINGS.get(token["bearing"], ""),
    )


KINDS = (_angle, _feet_and_inches, _length)
