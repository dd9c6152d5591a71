"""Times of day, durations, ratios and verses: numbers with a colon."""

from tts_server.text.languages.en.numbers import END, START, cardinal, number, pair
from tts_server.text.traced import Match, followed_by, preceded_by, rule, swap

_HALF_OF_DAY = r"(?i:[ap](?:m\b|\. ?m\b\.?))"
_TIME = rf"[0-9]{{1,2}}(?::[0-5][0-9](?: ?{_HALF_OF_DAY})?|(?:\.[0-5][0-9])? ?{_HALF_OF_DAY})"
_RANGE = swap(rf"{START}(?<![:-])({_TIME}|[0-9]{{1,2}}) ?[-–—] ?(?={_TIME})", r"\1 to ", needs="[-–—] ?[0-9]")


def _count(written: str, unit: str) -> str:
    return f"{cardinal(int(written))} {unit}{'' if int(written) == 1 else 's'}"


@rule(rf"{START}(1[0-2]|0?[1-9])(?:[:.]([0-5][0-9])(?::([0-5][0-9]))?)? ?({_HALF_OF_DAY})", needs="[0-9] ?[apAP]")
def _twelve_hour(match: Match) -> str:
    minutes = f" {pair(match[2])}" if match[2] and match[2] != "00" else ""
    seconds = f" and {_count(match[3], 'second')}" if match[3] and match[3] != "00" else ""
    return f"{cardinal(int(match[1]))}{minutes} {match[4][0].upper()}M{seconds}"


@rule(rf"{START}(?<!:)([0-9]{{1,2}}):([0-5][0-9]):([0-5][0-9])(?:\.[0-9]{{3,6}}(?=Z))?(Z\b)?(?![0-9:])", needs=":[0-9]")
def _with_seconds(match: Match) -> str:
    if match[4] or preceded_by(match, r"\b(?:at|[a-z]+-[a-z]+) ") or followed_by(match, " (?:UTC|GMT)"):
        seconds = f" and {_count(match[3], 'second')}" if match[3] != "00" else ""
        return _clock(match[1], match[2]) + seconds + (" UTC" if match[4] else "")
    parts = [
        _count(part, unit)
        for part, unit in zip(match.groups(), ("hour", "minute", "second"), strict=False)
        if int(part)
    ]
    return " ".join(parts) or "zero seconds"


def _clock(hours: str, minutes: str) -> str:
    if minutes != "00":
        return f"{cardinal(int(hours))} {pair(minutes)}"
    if int(hours) in (0, 24):
        return "midnight"
    return cardinal(int(hours)) + (" o'clock" if int(hours) <= 12 else " hundred")


@rule(rf"{START}(?<![0-9]:)([0-9]{{1,3}}):([0-5][0-9]){END}(?!:[0-9])( o['’]clock)?", needs=":[0-9]")
def _twenty_four_hour(match: Match) -> str | None:
    if preceded_by(match, r"\b(?:ratio|scale|odds)(?: of| is| are)? ") or followed_by(
        match, " (?:ratio|scale|split|aspect)"
    ):
        return None
    return None if match[1] == match[2] == "50" else _clock(match[1], match[2])


@rule(rf"{START}(?<!:)([0-9]{{1,2}}):([0-5][0-9])(\.[0-9]{{1,3}}){END}", needs=":[0-9]")
def _stopwatch(match: Match) -> str:
    return f"{_count(match[1], 'minute')} {number(str(int(match[2])) + match[3])} seconds"


@rule(r":(?<=[0-9]:)(?=[0-9])")
def _ratio(match: Match) -> str:
    is_verse = preceded_by(match, r"(?<!^)\b[A-Z][a-z]+ [0-9]+|\b(?:John|Luke|Mark|Matthew|Genesis|Psalms?) [0-9]+")
    return ", " if is_verse else " to "


RULES = (_RANGE, _twelve_hour, _with_seconds, _twenty_four_hour, _stopwatch, _ratio)
