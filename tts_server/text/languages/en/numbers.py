"""Numbers as English words, and the patterns for them, for all the kinds to use."""

import re

from tts_server.text.number_words import MAX_DIGITS, spell

INTEGER = (
    r"(?:(?<![0-9],)(?!0)(?:[0-9]{1,3}(?:,[0-9]{3}){1,20}|[0-9]{1,2}(?:,[0-9]{2}){1,8},[0-9]{3})(?!,?[0-9])|[0-9]++)"
)
CONTINENTAL = r"[0-9]{1,3}(?:(?:[. ][0-9]{3}){1,11},[0-9]{1,2}(?!,?[0-9])|(?:\.[0-9]{3}){2,11}|(?: [0-9]{3}){1,11})"
"""With stops or spaces between its thousands."""
DECIMAL_COMMA = r"[0-9]{1,3},[0-9]{1,2}(?!,?[0-9])"
"""Before a unit, this is no list."""
NUMBER = rf"(?:{INTEGER}(?:\.[0-9]++)?+|(?<![\w.])\.[0-9]++)"
START = r"(?<![^\W_])(?<![0-9][.,])"
"""Not inside a word or a longer number."""
END = r"(?![^\W_])(?![.,][0-9])"
SCALES = {
    **dict.fromkeys(("k", "K"), "thousand"),
    **dict.fromkeys(("m", "M", "mn", "MM", "mil", "mill", "mln"), "million"),
    **dict.fromkeys(("b", "B", "bn", "Bn", "BN", "bil", "bln"), "billion"),
    **dict.fromkeys(("T", "tn", "tril", "trn"), "trillion"),
}
SCALE_WORD = "(?i:thousand|million|billion|trillion|lakh|crore)"

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_POWERS_OF_A_THOUSAND = (
    *("", "thousand", "million", "billion", "trillion", "quadrillion", "quintillion", "sextillion", "septillion"),
    *("octillion", "nonillion", "decillion", "undecillion", "duodecillion", "tredecillion", "quattuordecillion"),
)
_IS_CONTINENTAL = re.compile(f"{CONTINENTAL}|{DECIMAL_COMMA}")
_SWAPPED_MARKS = str.maketrans(". ,", ",,.")


def cardinal(value: int) -> str:
    return spell("en", value, "cardinal")


def ordinal(value: int) -> str:
    return spell("en", value, "ordinal")


def year(value: int) -> str:
    return spell("en", value, "numbering-year").replace("oh-", "oh ")


def digits(written: str) -> str:
    """One by one. Anything but a digit is skipped."""
    return " ".join([_DIGITS[int(digit)] for digit in written if "0" <= digit <= "9"])


def pair(written: str) -> str:
    """The two digits that follow an hour or a century: "oh five", "forty"."""
    return f"oh {digits(written[1])}" if written[0] == "0" else cardinal(int(written))


def label(written: str) -> str:
    """A number that names something, such as a room or a model: "four oh four", "ten eighty"."""
    if len(written) > 4 or (written[0] == "0" and len(written) > 1):
        return digits(written)
    if len(written) < 3 or written[1:-1] == "00":
        return cardinal(int(written))
    return f"{cardinal(int(written[:-2]))} {'hundred' if written.endswith('00') else pair(written[-2:])}"


def with_decimal_point(written: str) -> str:
    return written.translate(_SWAPPED_MARKS) if _IS_CONTINENTAL.fullmatch(written) else written


def number(written: str) -> str:
    """Any match of `NUMBER`, `CONTINENTAL` or `DECIMAL_COMMA`."""
    written = with_decimal_point(written)
    whole, _, decimals = written.replace(",", "").partition(".")
    if len(whole) > MAX_DIGITS:
        is_an_amount = ("," in written or whole.endswith("000000")) and whole[0] != "0"
        spoken = (
            _by_thousands(whole) if is_an_amount and len(whole) <= 3 * len(_POWERS_OF_A_THOUSAND) else digits(whole)
        )
    elif len(whole) > 1 and whole[0] == "0":
        spoken = digits(whole)
    else:
        spoken = cardinal(int(whole)) if whole else ""
    return f"{spoken} point {digits(decimals)}".lstrip() if decimals else spoken


def _by_thousands(whole: str) -> str:
    groups = zip(map(int, reversed(f"{int(whole):,}".split(","))), _POWERS_OF_A_THOUSAND, strict=False)
    return " ".join(reversed([f"{cardinal(value)} {name}" for value, name in groups if value])).rstrip()


def plural(spoken: str) -> str:
    if spoken.endswith("y"):
        return spoken[:-1] + "ies"
    return spoken + ("es" if spoken.endswith("x") else "s")


def counted(written: str, unit: str) -> str:
    return f"{cardinal(int(written))} {unit}{'' if int(written) == 1 else 's'}"
