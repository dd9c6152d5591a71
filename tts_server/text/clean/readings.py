"""Readings that markup dictates, with `<sub>`, `<spell>`, `<say-as>` or a word's phonemes.

A reading passes through its sentence as one placeholder word, which no rule can change. Its words are put in last.
"""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from tts_server.text.clean.punctuation import tidy
from tts_server.text.clean.stand_ins import GAP
from tts_server.text.languages.en import fractions, numbers
from tts_server.text.languages.en.codes import MARKS
from tts_server.text.languages.en.vocabulary import MONTHS
from tts_server.text.number_words import rbnf_engine, spell
from tts_server.text.patterns import UNSPACED
from tts_server.text.segment import find_words
from tts_server.text.sign_words import sign_words
from tts_server.text.traced import CharRange, Traced
from tts_server.utils.ipa import WordPhonemes

_FIRST_SIGN = 0x12000
"""The placeholders are cuneiform signs: every rule takes them for letters, and no language with rules uses them."""
_SIGN = re.compile("[\U00012000-\U00012399]")
_ENDS_IN_A_LETTER = re.compile(r"(?<![\w'])[A-Z]\Z")
_WORDS_GO_ON = re.compile(r"""(?!['’]s\b)[\s"'”’)–—-]*\w""")
_NEEDS_A_SPACE = re.compile(rf"[^\W_{UNSPACED}]")
_WORD_LENGTH = 4

DATE_FORMAT = re.compile(r"(?:(?:d{1,2}|m{1,2}|y{1,4})[-/.]?){0,3}")
_PIECE = re.compile(r"\d+|\S")
_DIGITS = re.compile("[0-9]{1,15}")
_ORDINAL = re.compile(r"([0-9]{1,15}|[0-9]{1,3}(?:[,. ][0-9]{3}){1,4})(?:\.|[^\W\d]{1,3})?")
_FRACTION = re.compile(r"(?:[0-9]{1,9}[ +-])?[0-9]{1,9}/[1-9][0-9]{0,8}")
_CLOCK = re.compile(r"(?i)([01]?[0-9]|2[0-3])[.h]?([0-5][0-9])( ?[ap]\.?m\.?)?")
_MARKS = MARKS | {"-": "dash", ":": "colon", "\\": "backslash", "<": "less than", ">": "greater than", "|": "bar"}
_ORDINAL_STYLES = ("ordinal", "ordinal-masculine")


class DictatedReading(NamedTuple):
    """The words that markup dictates for a stretch of the caller's text."""

    span: CharRange
    text: str
    kind: str | None = None
    """SSML's `interpret-as`. Without one, `text` is read like any other."""
    order: str = ""
    """The order of a date's parts, such as "dmy"."""
    ipa: str | None = None
    """How `text` sounds, for an engine that takes phonemes."""


class PendingReadings:
    """The queue of dictated readings that the markup reader has found and that are not yet said."""

    def __init__(self) -> None:
        self.waiting: deque[tuple[int, DictatedReading]] = deque()
        self._with_phonemes: deque[tuple[CharRange, str]] = deque()
        """The IPA of readings that are said but in no segment yet, each with the range of its words' origins."""

    def stand_in(self, reading: DictatedReading, offset: int, length: int) -> str:
        """Queue a reading, and return the placeholder for its whole element.

        The placeholder starts with the same kind of character as the reading, which is all that the end of a sentence
        depends on.
        """
        self.waiting.append((offset, reading))
        first = reading.text[:1]
        word = "0" * _WORD_LENGTH if first.isdecimal() else ("x" if first.islower() else "X").ljust(_WORD_LENGTH, "x")
        return word.ljust(length, GAP)

    def drop(self, start: int, end: int) -> None:
        self.waiting = deque(queued for queued in self.waiting if not start <= queued[0] < end)

    def say(self, text: Traced, reword: Callable[[Traced], Traced], read: Callable[[DictatedReading], str]) -> Traced:
        """`text` is a passage as it came, `reword` says its words, and `read` says one reading."""
        if self.waiting[0][0] > text.origins[-1]:
            return reword(text)
        start, last = text.origins[0], text.origins[-1]
        readings: dict[str, DictatedReading] = {}
        signs = []
        while self.waiting and self.waiting[0][0] <= last:
            offset, reading = self.waiting.popleft()
            readings[sign := chr(_FIRST_SIGN + len(readings))] = reading
            index = max(0, offset - start)
            signs.append((index, min(index + _WORD_LENGTH, len(text.text)), sign))
        signed = text.edited(signs)
        spoken, done, result = reword(Traced(signed.text, signed.origins)), 0, Traced("", [])
        for found in _SIGN.finditer(spoken.text):
            if found[0] in readings:
                result += spoken[done : found.start()]
                done, reading = found.end(), readings.pop(found[0])
                span = min(reading.span[0], last), min(reading.span[1], last + 1)
                result += _placed(read(reading), span, result.text[-1:], spoken.text[done:])
                if reading.ipa:
                    self._with_phonemes.append((span, reading.ipa))
        return tidy(result + spoken[done:])  # A reading may be empty.

    def take_phonemes(self, spoken: Traced, start: int, end: int) -> tuple[WordPhonemes, ...]:
        """Those of a segment, which stands for the text from `start` to `end`. A phrase that is cut in two has none."""
        found = []
        while self._with_phonemes and self._with_phonemes[0][0][0] < end:
            (low, high), ipa = self._with_phonemes.popleft()
            first, last = bisect_left(spoken.origins, low), bisect_left(spoken.origins, high)
            if start <= low and high <= end and (words := find_words(spoken.text[first:last])):
                found.append(WordPhonemes(first + words[0].start(), first + words[-1].end(), ipa))
        return tuple(found)


def _placed(words: str, span: CharRange, before: str, after: str) -> Traced:
    """The words, set off from their neighbours, and all pointing to what was written for them."""
    if _ENDS_IN_A_LETTER.search(words) and _WORDS_GO_ON.match(after):
        words += ","  # Or a last "A" would be read as the article.
    if words:
        words = " " * bool(_NEEDS_A_SPACE.match(before)) + words + " " * bool(_NEEDS_A_SPACE.match(after))
    start, end = span[0], max(span[1], span[0] + 1)
    return Traced.at(start, " " * (end - start)).edited([(0, end - start, words)])


class SayAs(NamedTuple):
    """SSML's `say-as` in one language: a reading that is asked for by name, where a speller would have to guess."""

    language: str
    """A base code, such as en."""
    ordinary: Callable[[str], str]
    """Spells out a text as it would be without markup."""

    def __call__(self, kind: str, text: str, order: str = "") -> str:
        """Text that is not of its kind is read in the ordinary way, as SSML has it."""
        read = SAY_AS_KINDS[kind]
        return (read and read(self, text, order)) or self.ordinary(text)


def _characters(say: SayAs, text: str, _: str) -> str:
    """Capitals between commas: a phonemizer takes no "A," for the article, and a language model reads them as a list.

    Written-out names would do worse, since "ay" is read as "aye".
    """
    return ", ".join(filter(None, (_character(say, piece) for piece in _PIECE.findall(text))))


def _character(say: SayAs, piece: str) -> str:
    if piece.isdecimal():
        return " ".join(_number(say, int(digit), "numbering") or digit for digit in piece)
    if piece.isalpha():
        return piece.upper() if len(piece.upper()) == 1 else piece
    name = (_MARKS if say.language == "en" else {}).get(piece) or sign_words(say.language).names.get(piece)
    name = name or say.ordinary(piece)
    return name if any(map(str.isalpha, name)) else ""


def _digits(say: SayAs, text: str, order: str) -> str:
    """The marks between the groups are only pauses."""
    return _characters(say, re.sub(r"[-().,/]", " ", text), order)


def _cardinal(say: SayAs, text: str, _: str) -> str | None:
    """A number with a sign or a separator is never mistaken for a year or a code."""
    value = _whole_number(text)
    return None if value is None else _number(say, value, "numbering")


def _ordinal(say: SayAs, text: str, _: str) -> str | None:
    written = _ORDINAL.fullmatch(text)
    value = _whole_number(re.sub(r"\D", "", written[1]) if written else text)
    return None if value is None else next(filter(None, (_number(say, value, each) for each in _ORDINAL_STYLES)), None)


def _whole_number(text: str) -> int | None:
    from tts_server.text.languages.common.notation import ROMAN, roman_value

    return int(text) if _DIGITS.fullmatch(text) else roman_value(text) if re.fullmatch(ROMAN, text) else None


def _number(say: SayAs, value: int, style: str) -> str | None:
    from tts_server.text.languages.plain import find_locale

    locale = find_locale(say.language, [])
    return spell(locale, value, style) if locale and f"spellout-{style}" in rbnf_engine(locale).rulesets else None


def _date(say: SayAs, text: str, order: str) -> str | None:
    parts, names = re.findall("[0-9]+", text), [*dict.fromkeys(re.findall("[dmy]", order))]
    if len(parts) == 1 < len(names):
        widths = {"d": 2, "m": 2, "y": 4 if len(text) > 2 * len(names) else 2}
        packed = re.fullmatch("".join(f"([0-9]{{{widths[name]}}})" for name in names), text)
        parts = list(packed.groups()) if packed else parts
    if not parts or len(parts) != len(names) or max(map(len, parts)) > 4 or re.search(r"[^\W\d]", text):
        return None
    year, month, day = (dict(zip(names, parts, strict=True)).get(name, "") for name in "ymd")
    if not (1 <= int(month or 1) <= 12 and 1 <= int(day or 1) <= 31):
        return None
    if say.language != "en":
        return say.ordinary(f"{year}-{month:0>2}-{day:0>2}") if len(year) == 4 and month and day else None
    month_and_day = f"{month and MONTHS[int(month) - 1]} {day and numbers.ordinal(int(day))}".strip()
    spoken_year = year and (numbers.pair(year) if len(year) == 2 else numbers.year(int(year)))
    return (", " if day else " ").join(filter(None, (month_and_day, spoken_year)))


def _time(say: SayAs, text: str, _: str) -> str | None:
    clock = _CLOCK.fullmatch(text)
    return clock and say.ordinary(clock.expand(r"\1:\2\3"))


def _fraction(say: SayAs, text: str, _: str) -> str | None:
    return fractions.fraction(text) if say.language == "en" and _FRACTION.fullmatch(text) else None


SAY_AS_KINDS: dict[str, Callable[[SayAs, str, str], str | None] | None] = {
    **dict.fromkeys(("characters", "spell-out", "verbatim", "letters", "alphanumeric"), _characters),
    **dict.fromkeys(("digits", "number_digit", "telephone"), _digits),
    **dict.fromkeys(("cardinal", "number"), _cardinal),
    "ordinal": _ordinal,
    "date": _date,
    "time": _time,
    "fraction": _fraction,
    # The ordinary rules recognise these without help.
    **dict.fromkeys(("currency", "unit", "duration", "address", "name", "interjection"), None),
}
