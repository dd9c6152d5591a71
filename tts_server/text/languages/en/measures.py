"""Numbers with a unit or a scale, and the rates that follow "per" or a slash.

The marks ' and " are units too, of a length or an angle, though most of them are quotation marks.
"""

from tts_server.text.languages.en.arithmetic import EXPONENT, power
from tts_server.text.languages.en.context import (
    ARTICLES,
    DURATION_CUES,
    counts_something,
    describes_a_noun,
    follows_a_name,
    is_before_a_noun,
    is_plural,
    names_something,
)
from tts_server.text.languages.en.fractions import FRACTION, VULGAR, fraction, is_fraction, is_mixed, is_proper
from tts_server.text.languages.en.numbers import DECIMAL_COMMA, END, NUMBER, SCALE_WORD, SCALES, START, number
from tts_server.text.languages.en.tokens import DIGITS, Category, Reading, Token, digits_before, fixed, kind, table
from tts_server.text.languages.en.units import CUED_UNITS, SHAPES, UNITS, Unit
from tts_server.text.patterns import any_of, words

_AMOUNT_START = rf"(?:{START}(?<![^0-9°][A-Z]-)(?<!^[A-Z]-)|(?<=[0-9a-z][x×])|(?<=[0-9][dhm]))"
_AS_IN_THE_TABLE = str.maketrans("º˚", "°°", ". ")
_POURED = r" (?:of )?(?:\w+ )?(?:cream|milk|beer|water|stock|broth|\w*berries)\b"
_HEAT_CUES = words("bake roast cook oven heat preheat temp temperature temperatures fever high highs low lows degrees")
_AFTER_INCHES = r" ?[x×] ?[0-9]|\)| (?:tall|long|wide|deep|thick)(?:[.,;]| and)"

_BEFORE_PLURALS = words(
    """two three four five six seven eight nine both all any many some few several more no
    those these mostly by into iphone"""
)
_COUNTING_CUES = words("count counts counted counting pair pairs groups multiples dice cards aces kings bills pay")
_TIMING_CUES = DURATION_CUES | words(
    """time times timed latency elapsed slow slower fast faster quicker ago later behind ahead lap gap lead margin ms
    load loads response runtime runs ran finished spent long clip video silence limit average median"""
)
_BEFORE_SECONDS = (
    r"(?i:\b(?:in|after|for|under|over|about|only|just|at|an?|is|was|then|x|first|last|next|every)) |[~<>=≈+:(×] ?"
)

_BEFORE_MINUTES = (
    r"(?i:\b(?:in|after|for|last|next|past|another|me|running)) (?:about |around |just )?~?(?:[0-9]+(?:[-–]| to ))?"
)
_AFTER_MINUTES = words("ago late later early earlier left remaining break timer timeout delay wait walk drive ride nap")
_AFTER_METERS = words("of long tall wide deep high thick above below apart ahead square radius away from across")
_DISTANCE_CUES = words(
    """turn exit swim swam sprint sprints dive dived depth height width length distance km cm mm ft ran run race races
    north south east west walk walked jump jumped fell climb climbed threw altitude elevation tall long wide deep high
    cable cables rope ropes measures range relay hurdles freestyle"""
)
_COUNTED_IN_MILLIONS = words(
    """people users viewers views visitors customers subscribers followers members residents voters votes workers jobs
    homes households copies units shares downloads streams passengers tourists fans children adults dollars pounds euros
    tons tonnes barrels doses cases records rows tokens parameters parameter params model models years"""
)
_TIMED = words("video clip film movie episode song track podcast recording meeting call lesson session")
_MONEY_CUES = words("raised funding revenue valuation worth budget profit sales population")
_NAMED_IN_K = words("gold run runs race races resistor resistors screens displays monitors videos")
_LONGEST_IN_MINUTES = 90
_PEOPLE = words("male female man woman boy girl patient")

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

_PERIODS = words(
    """second minute hour day night week month quarter year person user seat unit item share head gallon liter litre
    mile adult child guest visit session serving dose piece page"""
)
_SHORT_PERIODS = {"d": "day", "y": "year", "mth": "month", "nt": "night", "pp": "person", "pc": "piece"}


def _unit_symbol(token: Token) -> str:
    """As the table has it: "º C" gives "°C"."""
    return token["symbol"].translate(_AS_IN_THE_TABLE)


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
    if token.next_word in _AFTER_MINUTES or describes_a_noun(token):
        return token.next_word in _AFTER_MINUTES | _TIMED
    return not DURATION_CUES.isdisjoint(token.words_before(4)) or token.preceded_by(_BEFORE_MINUTES)


def _is_inches(token: Token) -> bool:
    is_marked = not token["gap"] or any(token.match.group("dot", "shape", "power"))
    return is_marked or token.preceded_by(r"[0-9] ?ft\.? ") or token.followed_by(_AFTER_INCHES)


def _is_seconds(token: Token) -> bool:
    """Whether an s is a unit. Without evidence it is a plural ending, which is how it sounds as written."""
    if token["gap"] or not token["amount"].isdecimal() or token.follows(Category.QUANTITY, gap=" ?(?:[-–]|to|or)? ?"):
        return True
    if token.preceded_by(r"\b1/"):  # a shutter speed
        return True
    is_paired = token.followed_by(r" and [0-9]s\b") or token.preceded_by(r"\b[0-9]s and ")
    if is_paired or token.last_word in _BEFORE_PLURALS or token.mentions(_COUNTING_CUES) or follows_a_name(token):
        return False
    if token.last_word in ("the", "his", "her", "my", "your") and not is_before_a_noun(token):
        return False
    if token.next_word in _AFTER_MINUTES or token.preceded_by(f"(?:{_BEFORE_SECONDS})(?:[0-9]+[-–])?"):
        return True
    is_rarely_a_plural = len(token["amount"]) == 2 and token["amount"][1] != "0"
    return is_rarely_a_plural or not _TIMING_CUES.isdisjoint([*token.words_before(6), token.next_word])


def _is_meters(token: Token) -> bool:
    """Whether an m that is no minute is a meter. It may also be a million, so without evidence it stays a letter."""
    if any(token.match.group("gap", "shape", "power", "exponent", "scale")) or token.followed_by("/| ?[x×] ?[0-9]"):
        return True
    is_among_lengths = token.follows(Category.QUANTITY, gap=".*") or token.preceded_by("[0-9] ?[x×] ?")
    is_placed = token.next_word in _AFTER_METERS or token.last_word in ARTICLES
    return is_among_lengths or is_placed or token.mentions(_DISTANCE_CUES) or token.followed_by(" ?= ?[0-9]")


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
    if not token["gap"] and token.followed_by(r"-[0-9]++(?![.,][0-9]|[A-Za-z])"):
        return None  # 10W-40
    if letter in CUED_UNITS:
        unit, cues = CUED_UNITS[letter]
        return unit if token.mentions(cues) or token.preceded_by("[0-9]V[ /,]+") else None
    if letter in "CF":
        return UNITS[f"°{letter}"] if token.mentions(_HEAT_CUES) or token.preceded_by("°[CF].*") else None
    if letter == "m":
        return UNITS["min"] if _is_minutes(token) else UNITS["m"] if _is_meters(token) else None
    return None if letter == "s" and not _is_seconds(token) else UNITS.get(letter)


def _is_counted(token: Token) -> bool:
    """As in "two 5 mg tablets"."""
    return is_plural(token.next_word) and (
        token.last_word in _BEFORE_PLURALS or token.follows(Category.NUMBER, gap=" ")
    )


def _is_a_measure(token: Token) -> bool:
    return _unit_of(token) is not None and (not is_fraction(token["amount"]) or is_proper(token["amount"]))


@kind(
    rf"{_AMOUNT_START}(?P<amount>{FRACTION}|{DECIMAL_COMMA}|{NUMBER})(?P<exponent>{EXPONENT})?"
    rf"(?P<scale> {SCALE_WORD})?(?P<gap>[ -]?)"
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
    is_singular = token["gap"] == "-" or describes_a_noun(token) or _is_counted(token)
    spoken = fraction(amount) if is_fraction(amount) else number(amount)
    if is_fraction(amount) and not is_mixed(amount):
        article = "an" if unit.one.startswith(("inch", "ounce", "hour", "amp")) and not shape else "a"
        spoken, is_singular = f"half {article}" if spoken == "one half" else f"{spoken} of {article}", True
    is_singular = is_singular or (amount == "1" and not token["scale"])
    name = shape + (unit.one if is_singular else unit.many)
    return token.parts(amount=spoken, exponent=power(token["exponent"]), gap=" ", unit=name)


def _is_scaled(token: Token) -> bool:
    """10k is ten thousand and 7B users seven billion, but 14K gold, seat 12B and 5m of rope are not."""
    amount, scale = token["amount"], token["scale"].strip(" .")
    noun = token.next_word
    if names_something(token) or token.followed_by(r"-[0-9]+\b"):
        return False
    if scale in ("bn", "mn", "bln", "mln") or noun in _COUNTED_IN_MILLIONS:
        return True
    if scale in ("k", "K"):
        is_a_name = len(amount) == 1 or (token.last_word in ARTICLES and len(amount) < 3)
        if is_a_name:
            return (is_plural(noun) and noun not in _NAMED_IN_K) or token.mentions(_MONEY_CUES)
        return noun not in _NAMED_IN_K and len(amount.partition(".")[0]) < 4
    if scale == "M":
        return is_plural(noun) or (amount != "3" and amount[0] != "0" and not is_before_a_noun(token))
    return (scale in ("m", "B", "T") and token.mentions(_MONEY_CUES)) or (scale == "B" and "." in amount)


@kind(
    rf"{START}(?P<amount>{NUMBER})(?P<scale>{any_of(SCALES)}| (?:bn|mn|bln|mln|mil|bil)(?:\.(?= [a-z]))?){END}",
    when=_is_scaled,
    category=Category.NUMBER,
)
def _scaled(token: Token) -> Reading:
    return token.parts(amount=number(token["amount"]), scale=SCALES[token["scale"].strip(" .")])


@kind(
    r"(?P<age>[0-9]{1,3})(?P<old>[ -]?(?i:y/o|y\.o\b\.?|yo\b|yrs?\.?[ -]old\b))(?!-yo)",
    starts=digits_before("a -"),
    category=Category.QUANTITY,
)
def _age(token: Token) -> Reading:
    is_singular = token["age"] == "1" or token.last_word in ARTICLES or token.next_word in _PEOPLE
    return token.parts(age=number(token["age"]), old="year old" if is_singular else "years old")


@kind(r"%", starts="%", category=Category.QUANTITY)
def _percent(_: Token) -> str:
    return "percent"


@kind(
    r"(?<=[0-9] )(?P<symbol>[A-Za-z]+)\b",
    starts=("mmHg", "mph", "kg", "lbs", "mg", "mcg", "ml", "mL", "IU", "km", "Mbps", "Hz"),
    when=lambda token: token.follows(Category.NUMBER),
)
def _unit_after_a_pair(token: Token) -> str:
    """As in "120/80 mmHg"."""
    return UNITS[token["symbol"]].many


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
    return is_among_lengths or (token.next_word == "of" if is_feet else token.followed_by(".") or "." in token[0])


def _is_size_of_a_noun(token: Token) -> bool:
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
    is_singular = amount == "1" or _is_size_of_a_noun(token)
    spoken = fraction(amount, singular=is_singular) if is_fraction(amount) else number(amount)
    return token.parts(amount=spoken, mark=unit.one if is_singular else unit.many)


@kind(
    rf"(?:{START}|(?<=[x×]))(?P<feet>[0-9]{{1,2}})(?P<foot>{_FOOT}[ -]?)(?P<inches>(?:1[01]|[0-9])(?:\.[0-9])?)"
    rf"(?P<inch>{_INCH}|(?![\w'’]|[.,][0-9]))",
    starts=digits_before("'’′"),
    category=Category.QUANTITY,
)
def _feet_and_inches(token: Token) -> Reading:
    return token.parts(feet=number(token["feet"]), foot="foot", inches=number(token["inches"]), inch="")


@kind(
    rf"{START}(?P<degrees>{NUMBER}) ?(?P<sign>[°˚º])(?![CF]\b| [CF]\b)"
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


def _is_a_rate(token: Token) -> bool:
    """Whether a slash says "per": it does in "$5/day" and "tokens/sec", but not in "day/night"."""
    name = token["name"]
    is_after_an_amount = token.follows(Category.QUANTITY)
    if name in _SHORT_PERIODS or name in ("ea", "each"):
        return is_after_an_amount
    if name.lower() not in _PERIODS and name not in UNITS:
        return is_after_an_amount and name.isalpha() and len(name) > 2 and name.islower()
    if is_after_an_amount or token.follows(Category.NUMBER):
        return True
    counted = token.word_before()
    return is_plural(counted) or (len(counted) > 1 and counted in UNITS) or counted in ("req", "tok", "m", "g")


@kind(
    r"(?<=[\w% ])(?P<slash>/) ?(?P<unit>(?:(?P<shape>sq)\.? ?)?(?P<name>[A-Za-zµ]{1,12})(?P<power>[²³]|\^?2)?)"
    r"(?!\w|\.\w)",
    starts="/",
    when=_is_a_rate,
    category=Category.QUANTITY,
)
def _rate(token: Token) -> Reading:
    name = token["name"]
    if name in ("ea", "each"):
        return "each"
    if name == "s" and token["power"]:
        return token.parts(slash="per", unit="second squared")
    is_monthly = name == "m" and not token["power"] and token.preceded_by(r"[$£€][0-9.,]+ ?")
    name = "month" if is_monthly else UNITS[name].one if name in UNITS else _SHORT_PERIODS.get(name, name)
    return token.parts(slash="per", unit=SHAPES.get(token["shape"] or token["power"], "") + name)


@kind(
    r"per (?P<unit>(?:(?P<shape>sq)\.? ?)?(?P<symbol>[A-Za-zµ]{1,4}))(?![\w'’])",
    starts=["per"],
    when=lambda token: token["symbol"] in UNITS and token["symbol"] not in ("in", "HR"),
)
def _per_unit(token: Token) -> Reading:
    return token.parts(unit=SHAPES.get(token["shape"], "") + UNITS[token["symbol"]].one)


def _is_per_amount(token: Token) -> bool:
    """As in "250 mg/5 mL" and "$2/100g". Two amounts of one unit, as in "5 mg/10 mg", are a choice."""
    return token.follows(Category.QUANTITY) and not token.preceded_by(rf"[0-9] ?(?:{token['symbol']}|oz|lbs?|mi) ?")


@kind(r"/(?= ?[0-9.]+ ?(?P<symbol>m[lL]|[lL]|k?g|km|hr?)\b)", starts="/", when=_is_per_amount)
def _per_amount(_: Token) -> str:
    return "per"


KINDS = (
    _angle,
    _feet_and_inches,
    _length,
    fixed(rf"{START}401\(?[kK]\)?(?![a-z])", "four oh one K", starts=digits_before("a(")),
    _age,
    _scaled,
    _measure,
    _percent,
    _unit_after_a_pair,
)
RATE_KINDS = (
    _rate,
    _per_unit,
    _per_amount,
)
