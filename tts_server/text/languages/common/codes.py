"""The rules for phone numbers, PINs and other digits that are not a quantity."""

import re
from collections.abc import Iterator

from tts_server.text.languages.common.language import Language
from tts_server.text.languages.common.notation import CURRENCY_SIGN, END, NOT_A_UNIT, START, YEAR, only_digits
from tts_server.text.patterns import Match, followed_by, preceded_by
from tts_server.text.traced import Rule, rule, swap

_GROUP = r"(?:\([0-9]++\)|[0-9]++)"
_GROUPS = rf"(?:\+ ?)?{START}{_GROUP}(?:(?:[ ./-]| [/-] |(?<=\))|(?=\()){_GROUP}){{0,11}}+"
_START_OF_A_NAME = r"(?<![A-Za-z])[A-Z]{1,6}-|[A-Za-z]|(?<![A-Za-z])[A-Z]{2}[0-9]{2} "
"""AB-1234, LH1234, or the DE89 of an IBAN. Up to three digits there are a number: A380."""
_YEAR = re.compile(YEAR)
_SERVICE_PREFIX = re.compile("1[0-9]00")
"""As in 1300 555 019, which opens like a year."""
_A_WORD = r" ?(?!है|입니다|이에요|예요)[^\W\d]"
_MIN_PHONE_DIGITS = 7
_MIN_UNANNOUNCED_DIGITS = 9


def code_rules(language: Language) -> Iterator[Rule]:
    table = language.table
    filler = rf" ?(?:{table.cue_fillers}|[:：#.])"
    fillers = f"(?:{filler})*"
    repeated = f"(?:{table.repeat_cues})(?: ?[,，]|{filler})*"

    def is_announced(match: Match, length: int) -> bool:
        if preceded_by(match, _START_OF_A_NAME):
            return len(re.split("[^0-9]", match[0])[0]) > 3
        is_labelled = length > 4 and match[0].isdecimal() and language.follows(match, f"(?:{table.labels}){fillers}")
        is_round, has_a_word = match[0].endswith("00"), followed_by(match, _A_WORD)
        if length > 3 and match[0].isdecimal() and not (is_round or has_a_word) and language.follows(match, repeated):
            return True
        is_a_count = is_round and has_a_word and re.fullmatch("[1-9][0-9]{2,5}", match[0])
        return not is_a_count and (is_labelled or language.follows(match, f"(?:{table.code_cues}){fillers}"))

    def is_code(match: Match) -> bool:
        written, length = match[0], len(only_digits(match[0]))
        if length < 3 or followed_by(match, "[,:][0-9]") or language.has_unit(match):
            return False
        if written.count(".") == 1 or preceded_by(match, f"{CURRENCY_SIGN} ?"):
            return False
        return is_announced(match, length) or _has_the_shape_of_a_code(language, written, length)

    @rule(_GROUPS, needs="[0-9]")
    def code(match: Match) -> str | None:
        if not is_code(match):
            return None
        spoken = table.pause.join([language.code(group, match) for group in re.findall("[0-9]+", match[0])])
        return language.set_apart(match, table.plus + table.space + spoken if match[0][0] == "+" else spoken)

    @rule(rf"{START}[1-9][0-9]{{1,2}}(?:\.(?:1[0-9]{{2}}|2[0-5][0-9])){{3}}{END}", needs=r"\.[12][0-9]{2}\.")
    def address(match: Match) -> str | None:
        """An IP address that could pass for billions."""
        point = table.space + table.points["."] + table.space
        return None if language.has_unit(match) else match[0].replace(".", point)

    yield swap(r"(?<=[0-9])W(?=-?[0-9]{2}(?![0-9]| ?W))", f"{NOT_A_UNIT}W", needs="[0-9]W")  # 10W-40 oil
    yield address
    yield code


def _has_the_shape_of_a_code(language: Language, written: str, length: int) -> bool:
    groups = re.findall("[0-9]+", written)
    if len(groups) == 1:
        return length >= _MIN_UNANNOUNCED_DIGITS and not written.endswith("000")
    has_country_code = re.match(r"\+[0-9]{2} .{11}", written)
    if language.notation.is_number(written.lstrip("+ ")) and not has_country_code:
        return False
    if written[0] == "+" or groups[0][0] == "0":
        return length >= _MIN_PHONE_DIGITS
    if "." in written:
        return len(groups) > 4 and all(len(group) == 2 for group in groups)
    ends = re.split(" ?[-/] ?", written)
    if len(ends) == 2 and all(map(language.notation.is_number, ends)):
        return not _is_range(*map(only_digits, ends))
    opens_with_year = _YEAR.fullmatch(groups[0]) and not _SERVICE_PREFIX.fullmatch(groups[0])
    if opens_with_year and (len(groups) < 4 or all(map(_YEAR.fullmatch, groups))) and " " in written:
        return False  # "en 2020 12 500 personnes", or a row of years
    return length >= (_MIN_PHONE_DIGITS if written.count("-") > 1 else _MIN_UNANNOUNCED_DIGITS)


def _is_range(low: str, high: str) -> bool:
    """Rather than a phone number such as 555-1234. The ends of a range are short, round, or years close together."""
    if len(low + high) < _MIN_PHONE_DIGITS or len(low) < 3 or len(high) < 3:
        return len(low + high) < _MIN_UNANNOUNCED_DIGITS
    if high[0] == "0" or (len(low), low) >= (len(high), high):
        return False
    return low[-1] == high[-1] == "0" or (len(high) == 4 and bool(_YEAR.fullmatch(high)) and int(high) - int(low) < 300)
