"""Units of measurement, after a number or after "per"."""

from tts_server.text.languages.en.numbers import END, NUMBER, SCALE_WORD, SCALES, START, describes_a_noun, number
from tts_server.text.traced import Match, any_of, followed_by, preceded_by, rule, swap

# Each entry is "symbols: name". A plural that is not the name with an s follows a slash.
_TABLE = """
    nm: nanometer; µm: micrometer; mm: millimeter; cm: centimeter; m: meter; km kms: kilometer; in: inch/inches;
    ft: foot/feet; yd yds: yard; mi: mile; ha: hectare; sqft: square foot/square feet; cc: cubic centimeter;
    µg mcg: microgram; mg: milligram; g: gram; kg kgs Kg: kilogram; oz: ounce; lb lbs: pound;
    ml mL: milliliter; cl: centiliter; dl dL: deciliter; l L: liter; gal: gallon; qt: quart; floz: fluid ounce;
    tsp: teaspoon; tbsp Tbsp: tablespoon; ns: nanosecond; µs: microsecond; ms: millisecond; s sec secs: second;
    min mins: minute; h hr hrs: hour; wk wks: week; mo mos: month; yr yrs: year;
    kB KB kb: kilobyte; MB mb: megabyte; GB gb: gigabyte; TB: terabyte; PB: petabyte; Mb: megabit; Gb: gigabit;
    KiB: kibibyte; MiB: mebibyte; GiB: gibibyte; TiB: tebibyte; px: pixel; MP: megapixel; pt pts: point;
    kbps Kbps: kilobit per second/kilobits per second; Mbps: megabit per second/megabits per second;
    Gbps: gigabit per second/gigabits per second; fps FPS: frame per second/frames per second;
    mph MPH: mile per hour/miles per hour; kph kmh: kilometer per hour/kilometers per hour;
    mpg: mile per gallon/miles per gallon; rpm RPM: revolution per minute/revolutions per minute;
    bpm BPM: beat per minute/beats per minute; ppm: part per million/parts per million;
    Hz: hertz/hertz; kHz: kilohertz/kilohertz; MHz: megahertz/megahertz; GHz: gigahertz/gigahertz; dB: decibel;
    mW: milliwatt; W: watt; kW: kilowatt; MW: megawatt; GW: gigawatt; Wh: watt hour; kWh: kilowatt hour;
    MWh: megawatt hour; mV: millivolt; V: volt; kV: kilovolt; mA: milliamp; mAh: milliamp hour; Ω: ohm; kΩ: kilohm;
    kJ: kilojoule; cal: calorie; kcal: kilocalorie; hp: horsepower/horsepower; Nm: newton meter; mol: mole;
    mmol: millimole; kPa: kilopascal; hPa: hectopascal; psi: pound per square inch/pounds per square inch;
    mmHg: millimeter of mercury/millimeters of mercury; °: degree;
    bp bps: basis point; bbl: barrel;
    °C ºC: degree Celsius/degrees Celsius; °F ºF: degree Fahrenheit/degrees Fahrenheit"""


def _read_table() -> dict[str, tuple[str, str]]:
    units = {}
    for entry in _TABLE.split(";"):
        symbols, _, names = entry.partition(": ")
        one, _, many = names.partition("/")
        units.update(dict.fromkeys(symbols.split(), (one, many or one + "s")))
    return units


_UNITS = _read_table()
_UNIT = any_of(_UNITS)
_PERIODS = "second|minute|hour|day|night|week|month|year|person|user|seat|unit|item|share|head|gallon|lit(?:er|re)|mile"
_POWERS = {
    **dict.fromkeys(("²", "2", "^2", "sq"), "square "),
    **dict.fromkeys(("³", "3", "^3", "cu"), "cubic "),
}
_FRACTION = r"(?:half|halves|thirds?|quarters?|eighths?)"
_POURED = r" (?:of )?(?:\w+ )?(?:cream|milk|beer|water|stock|broth|\w*berries)\b"
_HEAT = r"(?i:\b(?:bake|roast|cook|oven|(?:pre)?heat|temp|fever|highs? of|lows? of)|°[CF]).*"
_AFTER_INCHES = r" ?[x×] ?[0-9]|\)| (?:tall|long|wide|deep|thick)(?:[.,;]| and)"
_NAMED = (
    r"(?i:\b(?:room|seat|gate|apartment|apt|flat|unit|suite|row|class|figure|fig|table|section|exit|grade|size)\.? )"
)


@rule(
    rf"(?=[0-9.htqe])(?:{START}(?P<amount>{NUMBER})(?P<scale> {SCALE_WORD})?|\b(?P<fraction>{_FRACTION})(?= ))"
    rf"(?P<gap>[ -]?)(?:(?P<shape>sq|cu)\.? ?)?(?P<unit>{_UNIT})(?P<power>(?<=[mtn])(?:[²³]|\^?[23]))?"
    r"(?![^\W_]|['’][a-z]|&|-[0-9A-Z])"
    r"(?P<dot>\.(?= [a-z0-9(]|[,;)]))?",
    needs="[0-9]|hal[fv]|third|quarter|eighth",
)
def _measure(match: Match) -> str | None:
    if not _is_unit(match):
        return None
    is_pint = match["unit"] == "pt" and followed_by(match, _POURED)
    one, many = ("pint", "pints") if is_pint else _UNITS[match["unit"]]
    shape = _POWERS.get(match["shape"] or match["power"], "")
    if match["fraction"]:
        is_mixed = preceded_by(match, r"\band \w+ ")
        article = "an" if one.startswith(("inch", "ounce", "hour")) and not shape else "a"
        return f"{match['fraction']} {shape}{many}" if is_mixed else f"{match['fraction']} of {article} {shape}{one}"
    is_singular = (match["amount"] == "1" and not match["scale"]) or match["gap"] == "-" or describes_a_noun(match)
    return f"{number(match['amount'])}{match['scale'] or ''} {shape}{one if is_singular else many}"


def _is_unit(match: Match) -> bool:
    """Some symbols are also words, initials or plural endings."""
    unit = match["unit"]
    if unit == "in":
        is_marked = not match["gap"] or any(match.group("dot", "shape", "power"))
        return is_marked or preceded_by(match, "[0-9] ?ft\\.? ") or followed_by(match, _AFTER_INCHES)
    if unit == "bps":
        return len(match["amount"] or "") <= 3  # a modem's are bits per second
    if unit == "s" and not match["gap"]:
        is_plural = preceded_by(match, r"\b(?:[Tt]he|Boeing|iPhone|and|two|all) ") or followed_by(match, " and [0-9]s")
        return not (is_plural or match["amount"] in ("737", "747", "777", "787"))
    if len(unit) == 1 and unit.isalpha():
        return not (
            preceded_by(match, _NAMED) or (unit.isupper() and followed_by(match, r"\.? [A-Z0-9]") and match["gap"])
        )
    return True


@rule(rf"{START}({NUMBER})({any_of(SCALES)}){END}", needs="[0-9][kKmMbBtT]")
def _scaled(match: Match) -> str | None:
    """10k is ten thousand and 7B seven billion, but a 4K screen, seat 12B and 5m of rope are not."""
    amount, scale = match[1], match[2]
    counts_things = followed_by(match, r"\+?[ -](?:[a-z]+s|people|parameter|model)\b") and not followed_by(
        match, r" (?:is|was|has|across|screens|displays|monitors|videos)\b"
    )
    if (
        preceded_by(match, _NAMED)
        or match[0].lower() == "401k"
        or (match[0].upper() in ("4K", "5K", "8K") and not counts_things and not (scale == "k" and amount == "5"))
    ):
        return None
    is_scale = counts_things or scale in ("k", "K", "bn", "M") or (scale == "B" and "." in amount)
    return f"{amount} {SCALES[scale]}" if is_scale else None


@rule(
    rf"(?<=[\w%]) ?/ ?(?:(?P<period>(?:{_PERIODS}))|(?P<unit>{_UNIT})(?P<power>[²³]|\^2)?)"
    rf"(?!\w|/(?!{_PERIODS}|{_UNIT}\b)|\.\w)",
    needs="/",
)
def _per(match: Match) -> str | None:
    is_second_rate = preceded_by(match, r"(?:[a-z]s|[0-9]|dollar)/\w+")
    is_choice = match["period"] and preceded_by(match, rf"\b(?:{_PERIODS})")
    if not is_second_rate and (is_choice or not preceded_by(match, rf"[a-z]s|[0-9%]|\b(?:{_SINGULARS})")):
        return None
    if match["period"]:
        return f" per {match['period']}"
    if match["unit"] == "s" and match["power"]:
        return " per second squared"
    return f" per {_POWERS.get(match['power'], '')}{_UNITS[match['unit']][0]}"


_SINGULARS = "dollar|cent|euro|pence|yen|feet|foot|[a-z]*(?:meter|gram|byte|bit|liter)|mile|pound|hour|req|tok"


@rule(rf"\bper (?:(sq)\.? ?)?({_UNIT})(?<!\bin)(?![\w'’])")
def _per_symbol(match: Match) -> str:
    return f"per {_POWERS.get(match[1], '')}{_UNITS[match[2]][0]}"


@rule(
    rf"{START}([0-9]{{1,2}})['’′] ?([0-9]{{1,2}}(?:\.[0-9])?)(?:[\"”″]|''|(?![\w'’]))"
    rf"|{START}({NUMBER})([′″\"'])(?![\w'])",
    needs="[0-9]['’′″\"]",
)
def _feet_and_inches(match: Match) -> str | None:
    if preceded_by(match, r"(?:°|degrees) ?"):
        return f" {number(match[1] or match[3])} minutes " + (f"{number(match[2])} seconds " if match[2] else "")
    if match[1]:
        return f"{number(match[1])} foot {number(match[2])}"
    opened = match.string.count(match[4], max(0, match.start() - 300), match.start())
    is_size = describes_a_noun(match) or followed_by(match, r" (?:x |by |tall|wide|long|deep|high|thick|screen)")
    if match[4] in "\"'" and (opened % 2 or not is_size):
        return None
    one, many = _UNITS["ft" if match[4] in "′'" else "in"]
    is_singular = match[3] == "1" or describes_a_noun(match)
    return f"{number(match[3])} {one if is_singular else many}"


@rule(rf"{START}([0-9]{{1,3}}(?:\.[0-9])?) ?([CF])\b(?![-&])", needs="[0-9] ?[CF]")
def _bare_temperature(match: Match) -> str | None:
    return f"{match[1]}°{match[2]}" if preceded_by(match, _HEAT) and not preceded_by(match, _NAMED) else None


RULES = (
    swap(r"\bfl\.? oz\b", "floz", needs=" oz"),
    swap(r"(?<=[0-9]) ?[°º˚] ?(?=[CF]\b)", "°", needs="[°º˚]"),
    swap(r"h(?<=[0-9]h) ?([0-9]{1,2})m(?:in)?(?![a-z])", r"h \1min "),
    swap(r"m(?<=[0-9]m) ?(?=[0-9]{1,2}s\b)", "min "),
    swap(r"°(?<=[0-9]°)(?=[0-9]|[NSEW]\b)", "° "),
    _bare_temperature,
    _feet_and_inches,
    _scaled,
    _measure,
)
PER_RULES = (_per, _per_symbol)
