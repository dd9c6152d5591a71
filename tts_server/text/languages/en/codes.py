"""Digits that name something and count nothing: phone numbers, versions, postcodes, IDs, rooms."""

import re

from tts_server.text.languages.en.numbers import END, START, digit_groups, digits, label, number
from tts_server.text.traced import Match, followed_by, preceded_by, rule, swap

_STATE = (
    r"(?:A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ADLN]|K[SY]|LA|M[ADEINOST]|"
    r"N[CDEHJMVY]|O[HKR]|PA|RI|S[CD]|T[NX]|UT|V[AT]|W[AIVY])"
)
_CALLING = r"(?i:\b(?:call|dial|phone|tel|text|fax|ring|number)\b\D{0,12})"
_ID_CUE = (
    r"(?:(?i:\b(?:zip|postcode|code|pin|id|card|otp|passcode|password|account|acct|invoice|ticket|reference|ref|"
    r"tracking|confirmation|serial|isbn|extension|ext|ending in|ending with|ends in|(?:your|my|the|an) order|"
    r"(?:phone|order|card|case|policy|member|account|tracking|reference|serial|ticket|invoice|confirmation) "
    r"(?:number|no))"
    rf"\b\.?(?: is| was)?|, {_STATE}|\bOrder)[: ]{{0,2}}(?:number )?|\b[Nn]umber )"
)
_LABEL_CUE = (
    r"(?i:\b(?:room|suite|flight|route|highway|gate|apartment|apt|ste|error|status|http|port|boeing|rtx|gtx|rfc|"
    r"code|form|box)\.?:? (?:number )?)(?:[A-Z]{2} )?"
)
_STREET = r" (?:[NSEW]\.? )?(?:[A-Z0-9]\w+ ){1,3}(?:St|Street|Ave|Avenue|Rd|Road|Dr|Drive|Blvd|Boulevard|Ln|Lane|Way)\b"
_LABELLED = rf"{_STREET}| (?:error|status|response)\b"


@rule(r"(?<![\w+])\+([0-9]{1,3}(?:[ .-]?\([0-9]{1,4}\))?(?:[ .-]?[0-9]{1,5}){2,6})(?![0-9%]|,[0-9])", needs=r"\+")
def _international_phone(match: Match) -> str | None:
    return f"plus {digit_groups(match[1])}" if sum(map(str.isdecimal, match[1])) >= 8 else None


@rule(
    rf"{START}(?:(?:1[ .-])?(?:\([0-9]{{3}}\) ?[0-9]{{3}}[ .-]|[0-9]{{3}}([ .-])[0-9]{{3}}(?:\1|-))[0-9]{{4}}"
    rf"|\(?0[0-9]{{2,4}}\)?(?: [0-9]{{3,6}}){{1,2}}(?<! 000)"
    rf"|[0-9]{{4}}(?: [0-9]{{4}}){{3}}|1-8[0-9]{{2}}(?=-[A-Z])){END}",
    needs="[0-9][0-9][0-9][ .)-]",
)
def _phone(match: Match) -> str:
    return digit_groups(match[0])


@rule(rf"{START}[0-9]{{3}}[ .][0-9]{{4}}{END}", needs="[ .][0-9]{4}")
def _local_phone(match: Match) -> str | None:
    return digit_groups(match[0]) if preceded_by(match, _CALLING) else None


@rule(
    rf"{START}(?<!-)(?:([0-9]{{3}})-([0-9]{{4}})|[0-9]{{5}}-[0-9]{{4}}|[0-9]++(?:-[0-9]++){{2,}}+(?:-X)?){END}",
    needs="-[0-9]",
)
def _hyphenated(match: Match) -> str | None:
    is_round_range = match[1] and int(match[1]) % 10 == int(match[2]) % 50 == 0 and match[2][0] != "0"
    if is_round_range and not preceded_by(match, _CALLING):
        return None
    groups = match[0].split("-")
    if all(len(group) <= 2 and group.isdecimal() for group in groups):
        return ", ".join(map(number, groups))
    return digit_groups(match[0]) + (", X" if groups[-1] == "X" else "")


@rule(rf"{START}([0-9]{{1,3}}(?:\.[0-9]{{1,3}}){{3}})(?::([0-9]{{2,5}})|/([0-9]{{1,2}}))?{END}", needs=r"\.[0-9]+\.")
def ip_address(match: Match) -> str:
    spoken = " dot ".join(digits(part) if len(part) == 3 else number(part) for part in match[1].split("."))
    return (
        spoken + (f", port {label(match[2])}" if match[2] else "") + (f" slash {number(match[3])}" if match[3] else "")
    )


@rule(r"(?<![\w.])(?P<v>[vV](?=[0-9]))?(?P<parts>[0-9]++(?:\.(?:[0-9]++|x\b))*+)", needs=r"\.[0-9x]|v[0-9]")
def _version(match: Match) -> str | None:
    parts = match["parts"].split(".")
    is_named = preceded_by(match, r"(?i:\b(?:version|release|python|ubuntu|ios|macos|android|node|java|go|section)) ")
    if not (
        len(parts) > 2 or parts[-1] == "x" or match[0].startswith("v") or (len(parts) == 2 and (is_named or match["v"]))
    ):
        return None
    spoken = " point ".join(part if part == "x" else number(part) for part in parts)
    spoken = f"version {spoken}" if match["v"] and not is_named else spoken
    return spoken + (" " if followed_by(match, r"[^\W_]") else "")


@rule(rf"{START}[0-9]{{3,}}+{END}(?![%°]|[-–/][0-9])", needs="[0-9][0-9][0-9]")
def _identifier(match: Match) -> str | None:
    written = match[0]
    if len(written) >= 10 and not written.endswith("0000"):
        return digits(written)
    if len(written) <= 4 and (preceded_by(match, _LABEL_CUE) or followed_by(match, _LABELLED)):
        return digits(written) if len(written) == 4 and preceded_by(match, "(?i:code):? ") else label(written)
    if preceded_by(match, _CALLING) and re.fullmatch(r"[2-9]11|999|112|988|[0-9]{7,}", written):
        return digits(written)
    if len(written) in (5, 6) and preceded_by(match, r"(?i:\b(?:text|dial)) (?:[A-Z]+ to )?") and written[-3:] != "000":
        return digits(written)
    is_count = followed_by(match, r" (?:percent|(?!is|was|has)[a-z]+s)\b") and len(written) < 5
    is_count = is_count or (written.endswith("00") and preceded_by(match, r"(?:account|invoice|order) (?:is|was) "))
    return digits(written) if preceded_by(match, _ID_CUE) and not is_count and not _is_rank(match) else None


def _is_rank(match: Match) -> bool:
    return (len(match[0]) == 3 or match[0].endswith("000")) and preceded_by(match, "[Nn]umber ")


_EXTENSION = swap(r"x(?<=[0-9][ .-][0-9]{4} x)(?=[0-9]{1,5}\b)", "extension ")
PHONE_RULES = (_EXTENSION, _international_phone, _phone, _local_phone)
RULES = (_hyphenated, _version, _identifier)
