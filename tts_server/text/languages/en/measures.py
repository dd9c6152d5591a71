"""Numbers with a unit or a scale."""

from tts_server.text.languages.en.arithmetic import EXPONENT, power
from tts_server.text.languages.en.context import (
    ARTICLES,
    DURATION_CUES,
    counts_something,
    describes_a_noun,
    names_something,
)
from tts_server.text.languages.en.fractions import FRACTION, VULGAR, fraction, is_fraction, is_mixed, is_proper
from tts_server.text.languages.en.numbers import END, NUMBER, SCALE_WORD, SCALES, START, number
from tts_server.text.languages.en.tokens import DIGITS, Category, Reading, Token, fixed, kind
from tts_server.text.languages.en.units import CUED_UNITS, SHAPES, UNITS, Unit
from tts_server.text.traced import any_of, words

_AMOUNT_START = rf"(?:{START}(?<![A-Z]-)|(?<=[0-9a-z][x×])|(?<=[0-9][dhm]))"
_POURED = r" (?:of )?(?:\w+ )?(?:cream|milk|beer|water|stock|broth|\w*berries)\b"
_HEAT_CUES = words("bake roast cook oven heat preheat temp temperature temperatures fever high highs low lows degrees")
_AFTER_INCHES = r" ?[x×] ?[0-9]|\)| (?:tall|long|wide|deep|thick)(?:[.,;]| and)"
_BEFORE_PLURAL_DIGITS = words("the boeing iphone and two all")

_BEFORE_MINUTES = (
    r"(?i:\b(?:in|after|for|last|next|past|another|me|running)) (?:about |around |just )?~?(?:[0-9]+(?:[-–]| to ))?"
)
_AFTER_MINUTES = words("ago late later early earlier left remaining break timer timeout delay wait walk drive ride nap")
_AFTER_METERS = words("of long tall wide deep high thick above below apart ahead square radius")
_DISTANCE_CUES = words("turn exit swim swam sprint dive dived depth height width length distance km cm ft")
_TIMED = words("video clip film movie episode song track podcast recording meeting call lesson session")
_MONEY_CUES = words("raised funding revenue valuation worth budget profit sales population")
_LONGEST_IN_MINUTES = 90
_PEOPLE = words("male female man woman boy girl patient")


def _unit_symbol(token: Token) -> str:
    """As the table has it: "º C" gives "°C"."""
    return "".join(token["symbol"].replace("º", "°").replace("˚", "°").replace(".", "").split())


def _is_minutes(token: Token) -> bool:
    """Whether an m stands for minutes, not meters."""
    if token.preceded_by("[0-9] ?(?:h|hrs?) ?") or token.followed_by(r" ?[0-9]{1,2}s\b"):
        return True
    if token["shape"] or token["power"] or not token["amount"].isdecimal() or token.followed_by("/| ?[x×]"):
        return False
    if token.next_word in ("ago", "later", "late", "timeout") or (token.next_word == "long" and token.mentions(_TIMED)):
        return True
    is_a_distance = token.next_word in _AFTER_METERS or token.mentions(_DISTANCE_CUES)
    if is_a_distance or float(token["amount"]) > _LONGEST_IN_MINUTES:
        return False
    return (
        token.next_word in _AFTER_MINUTES
        or not DURATION_CUES.isdisjoint(token.words_before(4))
        or token.preceded_by(_BEFORE_MINUTES)
    )


def _is_inches(token: Token) -> bool:
    is_marked = not token["gap"] or any(token.match.group("dot", "shape", "power"))
    return is_marked or token.preceded_by(r"[0-9] ?ft\.? ") or token.followed_by(_AFTER_INCHES)


def _is_seconds(token: Token) -> bool:
    """Whether an s is a unit, not a plural ending."""
    if token["gap"] or "." in token["amount"]:
        return True
    is_a_plural = token.last_word in _BEFORE_PLURAL_DIGITS or token.followed_by(" and [0-9]s")
    return not (is_a_plural or token["amount"] in ("737", "747", "777", "787"))


def _unit_of(token: Token) -> Unit | None:
    """Some symbols are also words, initials or other units."""
    symbol = _unit_symbol(token)
    if symbol == "in":
        return UNITS[symbol] if _is_inches(token) else None
    if len(symbol) == 1 and symbol.isalpha():
        return None if names_something(token) else _unit_of_a_letter(token, symbol)
    if symbol == "pt" and token.followed_by(_POURED):
        return Unit("pint", "pints")
    if symbol == "bps" and len(token["amount"]) > 3:
        return Unit("bit per second", "bits per second")
    if symbol in ("ML", "HR", "HP", "MM", "DB", "CM") and counts_something(token):
        return None  # 3 ML models
    return UNITS.get(symbol)


def _unit_of_a_letter(token: Token, letter: str) -> Unit | None:
    if letter.isupper() and token["gap"] and token.followed_by(r"\.? [A-Z0-9][a-z0-9]"):
        return None  # 410 W Elm
    if letter in CUED_UNITS:
        unit, cues = CUED_UNITS[letter]
        return unit if token.mentions(cues) or token.preceded_by("[0-9]V[ /,]+") else None
    if letter in "CF":
        return UNITS[f"°{letter}"] if token.mentions(_HEAT_CUES) or token.preceded_by("°[CF].*") else None
    if letter == "m" and _is_minutes(token):
        return UNITS["min"]
    return None if letter == "s" and not _is_seconds(token) else UNITS.get(letter)


def _is_a_measure(token: Token) -> bool:
    return _unit_of(token) is not None and (not is_fraction(token["amount"]) or is_proper(token["amount"]))


@kind(
    rf"{_AMOUNT_START}(?P<amount>{FRACTION}|{NUMBER})(?P<exponent>{EXPONENT})?(?P<scale> {SCALE_WORD})?(?P<gap>[ -]?)"
    r"(?P<unit>(?:(?P<shape>sq|cu)\.? ?(?=[fmikcy]))?(?P<symbol>fl\.? ?oz|[°º˚] ?[CF]|[A-Za-zµΩ]{1,4})"
    r"(?P<power>(?<=[mtn])(?:[²³]|\^?[23](?![0-9])))?"
    r"(?:(?![^\W_]|['’][a-z]|&|-[A-Z])|(?<=[0-9][dhm])(?=[0-9]{1,2}[hms])|(?=x[0-9]))(?P<dot>\.(?= [a-z0-9(]|[,;)]))?)",
    starts=(*DIGITS, *VULGAR, "."),
    when=_is_a_measure,
    category=Category.QUANTITY,
)
def _measure(token: Token) -> Reading:
    amount, unit = token["amount"], _unit_of(token)
    assert unit is not None
    shape = SHAPES.get(token["shape"] or token["power"], "")
    is_singular = token["gap"] == "-" or describes_a_noun(token)
    spoken = fraction(amount) if is_fraction(amount) else number(amount)
    if is_fraction(amount) and not is_mixed(amount):
        article = "an" if unit.one.startswith(("inch", "ounce", "hour", "amp")) and not shape else "a"
        spoken, is_singular = f"half {article}" if spoken == "one half" else f"{spoken} of {article}", True
    is_singular = is_singular or (amount == "1" and not token["scale"])
    name = shape + (unit.one if is_singular else unit.many)
    return token.parts(amount=spoken, exponent=power(token["exponent"]), gap=" ", unit=name)


def _is_scaled(token: Token) -> bool:
    """10k is ten thousand and 7B seven billion, but a 4K screen, seat 12B and 5m of rope are not."""
    amount, scale = token["amount"], token["scale"]
    counts_things = token.followed_by(r"\+?[ -](?:[a-z]+s|people|parameter|model)\b") and not token.followed_by(
        r" (?:is|was|has|across|screens|displays|monitors|videos|intervals|cables|[a-z]+wards)\b"
    )
    if names_something(token):
        return False
    if token[0] in ("4K", "4k", "5K", "8K", "8k"):
        return counts_things
    if scale == "m" and token.mentions(_MONEY_CUES):
        return True
    return counts_things or scale in ("k", "K", "bn", "M", "mn") or (scale == "B" and "." in amount)


@kind(rf"{START}(?P<amount>{NUMBER})(?P<scale>{any_of(SCALES)}){END}", when=_is_scaled, category=Category.NUMBER)
def _scaled(token: Token) -> Reading:
    return token.parts(amount=number(token["amount"]), scale=SCALES[token["scale"]])


@kind(r"(?P<age>[0-9]{1,3})(?P<old>[ -]?(?i:y/o|y\.o\b\.?|yo\b|yrs?\.?[ -]old\b))(?!-yo)", category=Category.QUANTITY)
def _age(token: Token) -> Reading:
    is_singular = token["age"] == "1" or token.last_word in ARTICLES or token.next_word in _PEOPLE
    return token.parts(age=number(token["age"]), old="year old" if is_singular else "years old")


@kind(r"%", starts="%", category=Category.QUANTITY)
def _percent(_: Token) -> str:
    return "percent"


@kind(
    r"(?<=[0-9] )(?P<symbol>mmHg|mph|kg|lbs)\b",
    starts=("mmHg", "mph", "kg", "lbs"),
    when=lambda token: token.follows(Category.NUMBER),
)
def _unit_after_a_pair(token: Token) -> str:
    """As in "120/80 mmHg"."""
    return UNITS[token["symbol"]].many


KINDS = (
    fixed(rf"{START}401\(?[kK]\)?(?![a-z])", "four oh one K", starts=DIGITS),
    _age,
    _scaled,
    _measure,
    _percent,
    _unit_after_a_pair,
)
