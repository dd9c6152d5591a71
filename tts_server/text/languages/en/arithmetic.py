"""Signs, ranges, fractions and operators. These rules leave most digits for the later rules to read."""

import unicodedata

from tts_server.text.languages.en.numbers import END, NUMBER, START, cardinal, number, ordinal, set_apart
from tts_server.text.traced import Match, followed_by, preceded_by, rule, swap

VULGAR_FRACTIONS = "¼½¾⅐-⅞"
_DENOMINATORS = {2: ("half", "halves"), 4: ("quarter", "quarters")}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_POWERS = {"2": " squared", "3": " cubed"}
_SET_PHRASES = ("24/7", "24/7/365", "50/50", "20/20", "9/11", "50-50", "60/40", "70/30", "80/20")


def _fraction(match: Match, whole: str | None, top: int, bottom: int) -> str:
    if (whole, top, bottom) == (None, 1, 2) and followed_by(match, " an? "):
        return "half"
    one, many = _DENOMINATORS.get(bottom) or (name := ordinal(bottom).removeprefix("one "), name + "s")
    if top != 1:
        part = f"{cardinal(top)} {many}"
    else:
        part = f"{'an' if one.startswith('e') else 'a'} {one}" if whole else f"one {one}"
    return f"{number(whole)} and {part}" if whole else part


@rule(rf"(?:{START}([0-9]{{1,4}}) ?)?([{VULGAR_FRACTIONS}])", needs=f"[{VULGAR_FRACTIONS}]")
def _vulgar_fraction(match: Match) -> str:
    top, bottom = unicodedata.normalize("NFKD", match[2]).split("⁄")
    return set_apart(match, _fraction(match, match[1], int(top), int(bottom)))


@rule(rf"{START}(?<!/)[0-9]{{1,2}}[/-][0-9]{{1,2}}(?:/365)?{END}(?![/-][0-9])", needs="[/-][0-9]")
def _set_phrase(match: Match) -> str | None:
    if match[0] not in _SET_PHRASES:
        return None
    return " ".join(map(number, match[0].replace("-", "/").split("/"))).replace("three hundred ", "three ")


@rule(
    rf"{START}(?<!/)(?:([0-9]{{1,4}})[ -](?=[0-9]{{1,2}}/))?({NUMBER})/([0-9]{{1,6}})(?:st|nd|rd|th)?s?{END}(?!/[0-9])",
    needs="/[0-9]",
)
def _slashed(match: Match) -> str:
    whole, top, bottom = match[1], match[2], int(match[3])
    is_score = preceded_by(
        match, r"(?i:\b(?:rated?|rating|scored?|score of|got|gave it|give it|page|step)(?: it)?:? (?:an? )?)"
    )
    is_score = (
        is_score
        or followed_by(match, " (?:stars|points|rating)")
        or (bottom in (10, 100) and top != "1" and not followed_by(match, " of"))
    )
    is_proper = top.isdecimal() and len(top) < 7 and 0 < int(top) < bottom
    if is_proper and not is_score and (bottom <= 12 or bottom in (16, 32, 64, 100, 1000)):
        return _fraction(match, whole, int(top), bottom)
    is_score = is_score or is_proper or top == match[3] or (bottom in (5, 10) and "." in top)
    return f"{whole or ''} {top} {'out of' if is_score else 'over'} {match[3]}".lstrip()


@rule(
    rf"(?<![\w.-])({NUMBER})(%|°[CF]?|st|nd|rd|th|s|[a-zA-Z]{{1,3}}(?=[-–][0-9.]+[a-zA-Z]))?( ?)[-–−]\3(?=\.?[0-9])",
    needs="[-–−] ?[.0-9]",
)
def _range(match: Match) -> str | None:
    low = match[1] + (match[2] or "")
    if match[3] and preceded_by(match, r"\b(?:Step|Day|Week|Part|Chapter|Option|Level|Phase|Tip) "):
        return f"{low}, "
    if followed_by(match, r"[0-9.]+ ?[=+*×]") or preceded_by(match, r"[=+*×] ?") or "−" in match[0]:
        return f"{low} minus "
    return f"{low} to "


@rule(r"(?<![\w)%.,!?'\"’”–^{-])[-−–](?=[$£€¥₹]?\.?[0-9])|(?<=[\w)])−(?=[a-z])|(?<= )−(?= )", needs="[-–−]")
def _minus(match: Match) -> str:
    return set_apart(match, "minus").rstrip() + " "


@rule(r"(?<=[\w)])(?:([⁻⁰¹²³⁴-⁹]{1,6})|\^\{?(-?[0-9]{1,6}|[a-z])\b\}?)")
def power(match: Match) -> str:
    if match[1] and preceded_by(match, r"[A-Za-z]{3}"):
        return ""  # a footnote
    exponent = (match[1] or match[2]).translate(_SUPERSCRIPTS)
    spoken = _POWERS.get(exponent, f" to the power of {exponent.replace('-', 'minus ')}")
    return spoken + (" " if followed_by(match, r"\w") else "")


@rule(r"(?<=[0-9])(?: ?[x×] ?(?=[0-9$])| ?[x×](?!\w)(?! ?[-+=^]))", needs="[0-9] ?[x×]")
def _times(match: Match) -> str | None:
    if preceded_by(match, r"\b0"):
        return None
    if not followed_by(match, "[0-9$]"):
        return " times"
    return " times " if followed_by(match, r"[0-9.,]+ ?(?:=|is\b|equals)|10[\^⁻⁰¹²³⁴-⁹]|\$") else " by "


_SCIENTIFIC = swap(
    rf"{START}({NUMBER})[eE](?=[-+][0-9]|[0-9]{{1,2}}\b)\+?(-?[0-9]{{1,3}}){END}", r"\1 times 10^\2", needs="[0-9][eE]"
)
_RANGE_OF_FRACTIONS = swap(
    rf"[-–](?:(?<=[{VULGAR_FRACTIONS}].)|(?<=\b[0-9]/[0-9].))(?=[0-9{VULGAR_FRACTIONS}])"
    rf"|[-–](?<=[0-9].)(?=[0-9] [0-9]/[0-9]|[0-9] ?[{VULGAR_FRACTIONS}])",
    " to ",
    needs="[-–]",
)
SIGN_RULES = (_SCIENTIFIC, _minus)
RULES = (_set_phrase, _RANGE_OF_FRACTIONS, _vulgar_fraction, _slashed, _range, _times)
