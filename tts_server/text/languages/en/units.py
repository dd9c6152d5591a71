"""The names of units of measurement."""

from typing import NamedTuple

from tts_server.text.patterns import words


class Unit(NamedTuple):
    """The singular and plural names of a unit."""

    one: str
    many: str


# Each entry is "symbols: name". A plural that is not the name with an s follows a slash.
_TABLE = """
    nm: nanometer; µm: micrometer; mm: millimeter; cm: centimeter; m: meter; km kms: kilometer; in: inch/inches;
    ft: foot/feet; yd yds: yard; mi: mile; ha: hectare; sqm: square meter; cc: cubic centimeter;
    µg ug mcg: microgram; mg: milligram; g: gram; kg kgs: kilogram; oz: ounce; lb lbs: pound;
    ml mL: milliliter; cl: centiliter; dl dL: deciliter; l L: liter; gal: gallon; qt: quart; floz: fluid ounce;
    tsp: teaspoon; tbsp tbs: tablespoon; ns: nanosecond; µs: microsecond; ms: millisecond; s sec secs: second;
    min mins: minute; h hr hrs: hour; wk wks: week; mo mos: month; yr yrs: year;
    kB KB: kilobyte; MB: megabyte; GB: gigabyte; TB: terabyte; PB: petabyte; Mb: megabit; Gb: gigabit;
    KiB: kibibyte; MiB: mebibyte; GiB: gibibyte; TiB: tebibyte; px: pixel; MP: megapixel; pt pts: point;
    kbps: kilobit per second/kilobits per second; Mbps: megabit per second/megabits per second;
    Gbps: gigabit per second/gigabits per second; fps: frame per second/frames per second;
    mph: mile per hour/miles per hour; kph kmh: kilometer per hour/kilometers per hour;
    mpg: mile per gallon/miles per gallon; rpm: revolution per minute/revolutions per minute;
    bpm: beat per minute/beats per minute; ppm: part per million/parts per million;
    Hz: hertz/hertz; kHz: kilohertz/kilohertz; MHz: megahertz/megahertz; GHz: gigahertz/gigahertz; dB: decibel;
    mW: milliwatt; W: watt; kW: kilowatt; MW: megawatt; GW: gigawatt; Wh: watt hour; kWh: kilowatt hour;
    MWh: megawatt hour; mV: millivolt; V: volt; kV: kilovolt; mA: milliamp; mAh: milliamp hour; Ω: ohm; kΩ: kilohm;
    kJ: kilojoule; cal: calorie; kcal: kilocalorie; hp: horsepower/horsepower; Nm: newton meter; mol: mole;
    mmol: millimole; kPa: kilopascal; hPa: hectopascal; psi: pound per square inch/pounds per square inch;
    mmHg: millimeter of mercury/millimeters of mercury; °: degree;
    bp bps: basis point; bbl: barrel; kn kts: knot; kN: kilonewton; MPa: megapascal; Ah: amp hour; µF: microfarad;
    IU: international unit; dpi: dot per inch/dots per inch; wpm: word per minute/words per minute;
    °C: degree Celsius/degrees Celsius; °F: degree Fahrenheit/degrees Fahrenheit"""

_IN_ANY_CASE = words(
    """mm cm km kms ft yd yds mg mcg kg kgs oz lb lbs ml gal tsp tbsp secs min mins hr hrs yr yrs kB MB GB TB kbps Mbps
    Gbps fps mph kph kmh mpg rpm bpm ppm Hz kHz MHz GHz dB kW kWh mAh kcal hp psi mmHg dpi wpm px"""
)
"""These mean the same however their capitals are typed, unless the table has that spelling: Mb is not MB."""


def _read_table(listing: str) -> dict[str, Unit]:
    units = {}
    for entry in listing.split(";"):
        symbols, _, names = entry.partition(": ")
        one, _, many = names.partition("/")
        units.update(dict.fromkeys(symbols.split(), Unit(one, many or one + "s")))
    return units


_AS_LISTED = _read_table(_TABLE)
UNITS = {
    form: _AS_LISTED[symbol]
    for symbol in _IN_ANY_CASE
    for form in (symbol.lower(), symbol.upper(), symbol.capitalize())
} | _AS_LISTED

CUED_UNITS = {
    symbol: (unit, words(cues))
    for listing, cues in {
        "A: amp": """amp amps volt volts v w kw watts voltage current draw draws drawing drew fuse socket circuit
            breaker charger charging charges plug battery rated supply supplies outlet wire cable motor output adapter
            power""",
        "N: newton": "force forces thrust tension friction load weight push pull",
        "J: joule": "energy work heat",
        "K: kelvin": "temperature temperatures boils melts freezes cooled heated absolute bulb bulbs",
        "Pa: pascal": "pressure",
        "t: ton": "weighs weighed weighing weight cargo payload load truck",
        "c: cup": "flour sugar milk water butter rice oats broth",
        "d: day": "ago every within expires retention uptime shipping delivery takes took h",
        "w: watt": "bulb bulbs charger power panel speaker",
        "v: volt": "battery batteries charger power supply adapter outlet voltage dc ac",
        "y: year": "ago",
    }.items()
    for symbol, unit in _read_table(listing).items()
}
"""Letters that are a unit only in a sentence with one of these words."""

SHAPES = {**dict.fromkeys(("²", "2", "^2", "sq"), "square "), **dict.fromkeys(("³", "3", "^3", "cu"), "cubic ")}
