"""Whatever digits the other rules have left: ordinals, model names and plain numbers."""

import unicodedata

from tts_server.text.languages.en.numbers import END, INTEGER, NUMBER, START, label, number, ordinal, plural, set_apart
from tts_server.text.traced import Match, rule, swap


@rule(r"[^\D0-9]|[₀-₉]")
def ascii_digit(match: Match) -> str:
    return str(unicodedata.digit(match[0]))


@rule(rf"{START}({INTEGER})(?i:st|nd|rd|th)(s)?\b", needs="[0-9][snrtSNRT]")
def ordinal_number(match: Match) -> str | None:
    written = match[1].replace(",", "")
    return ordinal(int(written)) + (match[2] or "") if len(written) <= 15 else None


@rule(rf"{START}([0-9]{{1,4}})['’]?s\b", needs="[0-9]['’]?s")
def _plural(match: Match) -> str:
    if match[1].rstrip("0") == "1" and len(match[1]) > 1:
        return plural(number(match[1]).removeprefix("one "))
    return plural(label(match[1]))


@rule(
    r"(?:(?<=[A-Za-z])|(?<=[A-Z]-))[0-9]++(?![.,][0-9])|(?<![0-9])(?<![0-9][.,])[0-9]++(?=[A-Za-z])",
    needs="[0-9](?:[A-Za-z]|(?<=[A-Za-z-].))",
)
def _beside_letters(match: Match) -> str:
    return set_apart(match, label(match[0]))


@rule(NUMBER, needs="[0-9]")
def _number(match: Match) -> str:
    return set_apart(match, number(match[0]))


@rule(
    rf"{START}(?:[0-9]{{1,3}}(?: [0-9]{{3}}){{0,3}} 000|[0-9]{{1,2}}(?: [0-9]{{3}}){{2,4}}){END}", needs=r" [0-9]{3}\b"
)
def spaced_thousands(match: Match) -> str:
    return match[0].replace(" ", ",")


RULES = (
    swap(rf"{START}401\(?[kK]\)?", "four oh one K", needs="401"),
    swap(r"/(?<=[0-9]/)(?=[0-9])", " slash "),
    swap(r",(?<=[0-9],)(?=[0-9]{1,2}\b(?!,[0-9]{3}|,[0-9]{2},[0-9]{3}))", ", "),
    swap(r"\.(?<=[a-z]\.)(?=[0-9])", " "),
    _plural,
    _beside_letters,
    _number,
)
