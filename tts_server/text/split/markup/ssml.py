"""The reader of SSML and of Cartesia's tags.

The tags are blanked out like HTML's, and the styles and readings that they ask for are noted by their offsets. A wrong
value raises InvalidInput.
"""

import html
import re
from contextlib import nullcontext
from typing import NamedTuple

from tts_server.errors import InvalidInput
from tts_server.text.clean.readings import DATE_FORMAT, SAY_AS_KINDS, DictatedReading, PendingReadings
from tts_server.text.clean.stand_ins import GAP, PARAGRAPH_BREAK, SENTENCE_BREAK
from tts_server.text.patterns import words
from tts_server.text.rules import TextRules
from tts_server.text.segment import MAX_SPEED, MAX_VOLUME, MIN_SPEED, PLAIN, Style
from tts_server.text.split.markup.cursor import Cursor, Resumable
from tts_server.text.split.markup.html_tag import TAG, TAG_SO_FAR, attributes_in
from tts_server.text.split.pauses import SECONDS_BY_STRENGTH
from tts_server.text.split.style_changes import StyleChanges, StyleSource
from tts_server.utils.language_codes import LANGUAGE_CODE

MAX_DEPTH = 32
MAX_READING_LENGTH = 500

SPEECH_TAG = re.compile(
    r"(?i)<(?:speak[\s>]|spell>|(?:voice|prosody|say-as|sub|lang|speed|volume|break)\s+"
    r"(?:name|rate|pitch|volume|interpret-as|alias|xml:lang|ratio|time|strength)\s*=)"
)
"""The start of a tag that nobody writes for any other purpose."""
_CHANGE_THE_STYLE = words("speak voice prosody lang")
_NEED_ATTRIBUTES = words("voice prosody lang say-as phoneme")
_RATIOS = words("speed volume")
_IGNORED = words("emphasis phoneme")
_BREAKS = {"speak": SENTENCE_BREAK, "s": SENTENCE_BREAK, "p": PARAGRAPH_BREAK}
_ONLY_IN_SSML = words("p s w token desc par seq media lookup")
_AFTER_A_SENTENCE_TAG = re.compile(rf"{GAP}\s*\Z")
_AFTER_AN_OPENING_MARK = re.compile(r"(?:\s[\"'*_]|[(“‘„¿¡])\Z")
_AFTER_A_WORD = re.compile(r"\s(?:[^A-Z\d]|\Z)|[.,;:!?)\"'”’*](?:\W|\Z)")
"""As in `Cast <spell> on it`."""
_CLINGS = re.compile(r"[.,;:!?…)\"'”’*_<。，！？]")

_RATES = {"x-slow": 0.6, "slow": 0.8, "medium": 1.0, "default": 1.0, "fast": 1.25, "x-fast": 1.5}
_VOLUMES = {"silent": 0.0, "x-soft": 0.25, "soft": 0.5, "medium": 1.0, "default": 1.0, "loud": 1.5, "x-loud": 2.0}
_AMOUNT = re.compile(r"(?P<sign>[-+]?)(?:[0-9]{1,3}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?= ?(?P<unit>%|db|)\Z)")


class _SsmlTag(NamedTuple):
    """A tag whose attribute values keep their letter case, unlike an `HtmlTag`'s."""

    text: str
    name: str
    is_closing: bool
    is_empty: bool
    attributes: dict[str, str]


class SsmlReader:
    """The reader of SSML's tags, which tracks the open elements. With `rules.as_written` it obeys and refuses none."""

    def __init__(self, rules: TextRules, changes: StyleChanges, readings: PendingReadings) -> None:
        self._rules = rules
        self._changes = changes
        self._readings = readings
        self._open: list[tuple[str, Style]] = []
        self._ratios = PLAIN
        self._previous_tag = ""

    def read(self, cursor: Cursor, text: str) -> Resumable[None]:
        """`text` is at the cursor, and may be a tag. The cursor moves only if it is a tag of this reader's."""
        previous, self._previous_tag = self._previous_tag, text
        if (tag := _parsed(text)) is None:
            return self._check_not_broken(text)
        if tag.name in _NEED_ATTRIBUTES and not (tag.attributes or tag.is_closing):
            if (yield from cursor.peek(1, start=len(text))).isalnum():  # Otherwise it is a word: `Use <prosody> here`.
                yield from _blank(cursor, tag)
        elif tag.name in ("spell", "say-as") or (tag.name == "sub" and "alias" in tag.attributes):
            yield from self._read_reading(cursor, tag)
        elif tag.name in _RATIOS and ("ratio" in tag.attributes or tag.is_closing or tag.is_empty):
            self._set_ratio(cursor.offset, tag)
            yield from _blank(cursor, tag)
        elif tag.name in _CHANGE_THE_STYLE or (tag.name in _ONLY_IN_SSML and self._is_open("speak")):
            self._nest(cursor.offset, tag)
            yield from _blank(cursor, tag)
        elif tag.name in _IGNORED:
            yield from _blank(cursor, tag)
        elif (previous, text) == ("</s>", "<s>") and cursor.follows(_AFTER_A_SENTENCE_TAG):
            yield from _blank(cursor, tag)  # HTML strikes words out with it, but seldom twice in a row.
        elif tag.name == "break" and tag.attributes.keys() & {"time", "strength"} and not self._rules.as_written:
            strengths = ", ".join(SECONDS_BY_STRENGTH)
            raise _bad_markup(f'{text[:60]!r} is no pause. Give it a time such as "500ms", or a strength: {strengths}.')

    def _check_not_broken(self, text: str) -> None:
        """A tag that the text's end cuts short is not broken: a caller who is interrupted may stop anywhere."""
        is_cut_short = ">" not in text and TAG_SO_FAR.fullmatch(text)
        if SPEECH_TAG.match(text) and "=" in text and not (is_cut_short or self._rules.as_written):
            raise _bad_markup(f"The tag {text[:60]!r} is broken. Check its quotation marks and its closing >.")

    def _is_open(self, name: str) -> bool:
        return any(name == opened for opened, _ in self._open)

    @property
    def _style(self) -> Style:
        return self._open[-1][1] if self._open else PLAIN

    def _nest(self, offset: int, tag: _SsmlTag) -> None:
        """A closing tag also closes what was left open inside its element. One that closes nothing is harmless."""
        before = self._style
        # As in HTML, a paragraph or a sentence needs no closing tag before the next.
        if tag.is_closing or tag.name in _BREAKS:
            while self._is_open(tag.name) and self._open.pop()[0] != tag.name:
                pass
        if not (tag.is_closing or self._rules.as_written):
            style = self._style.with_inner(self._asked_by(tag))
            if len(self._open) == MAX_DEPTH and not tag.is_empty:
                raise _bad_markup(f"More than {MAX_DEPTH} tags are open at once. Close each, as with </{tag.name}>.")
            if not tag.is_empty:
                self._open.append((tag.name, style))
        elif tag.name == "speak" and not tag.is_closing:
            self._open.append((tag.name, PLAIN))
        if self._style != before:
            self._changes.note(offset + len(tag.text) * tag.is_closing, StyleSource.ELEMENTS, self._style)

    def _asked_by(self, tag: _SsmlTag) -> Style:
        given = tag.attributes
        code = given.get("xml:lang", given.get("lang", given.get("language")))
        style = Style(language=None if code is None else _parse_language(tag.name, code))
        if tag.name == "prosody":
            speed, volume = _parse_rate(given.get("rate", "default")), _parse_volume(given.get("volume", "default"))
            return style._replace(speed=speed, volume=volume)
        if tag.name == "voice" and "name" in given:
            return style._replace(voice=self._rules.for_voice(given["name"]).name)
        if tag.name in ("voice", "lang") and code is None:
            example = '<voice name="NAME">' if tag.name == "voice" else '<lang xml:lang="de">'
            raise _bad_markup(f"{tag.text[:60]!r} does not say which. Write it as {example}.")
        return style

    def _set_ratio(self, offset: int, tag: _SsmlTag) -> None:
        if not self._rules.as_written:
            ratio = 1.0 if tag.is_closing else _parse_ratio(tag.name, tag.attributes.get("ratio", ""))
            ratios = self._ratios
            self._ratios = ratios._replace(speed=ratio) if tag.name == "speed" else ratios._replace(volume=ratio)
            self._changes.note(offset + len(tag.text) * tag.is_closing, StyleSource.RATIO_TAGS, self._ratios)

    def _read_reading(self, cursor: Cursor, tag: _SsmlTag) -> Resumable[None]:
        if tag.is_closing or tag.is_empty or (self._rules.as_written and tag.attributes):
            return (yield from _blank(cursor, tag))
        start, closer = len(tag.text), re.compile(rf"(?i)</{tag.name}\s{{0,9}}>|<{tag.name}(?=[\s>])")
        with cursor.despite_flushes():
            following = yield from cursor.peek(2, start)
        may_be_a_word = not tag.attributes and (not following or _AFTER_A_WORD.match(following))
        with nullcontext() if may_be_a_word else cursor.despite_flushes():
            found = yield from cursor.find(closer, start + MAX_READING_LENGTH + len(f"</{tag.name}>"), start)
        element = yield from cursor.peek(found[1] if found else 0)
        if found is None or not element.endswith(">"):
            if not (self._rules.as_written or may_be_a_word):
                cause = f"<{tag.name}> is not closed within {MAX_READING_LENGTH} characters."
                raise _bad_markup(f"{cause} Add </{tag.name}>.")
        elif self._rules.as_written:
            yield from _blank(cursor, tag)
        else:
            reading = _reading_of(tag, element[start : found[0]], cursor.offset + start)
            cursor.pass_on(self._readings.stand_in(reading, cursor.offset, len(element)))


def _parsed(text: str) -> _SsmlTag | None:
    tag = TAG.fullmatch(text)
    if tag is None or (tag["attributes"] and "=" not in text):  # as in `if a<speed and b>c`
        return None
    # A value without quotation marks takes the tag's closing slash for its own.
    is_empty = text.endswith("/>")
    given = attributes_in(tag["attributes"].removesuffix("/"))
    attributes = {key: html.unescape(value).strip().strip("“”‘’") for key, value in given.items()}
    return _SsmlTag(text, tag["name"].lower(), bool(tag["slash"]), is_empty, attributes)


def _reading_of(tag: _SsmlTag, content: str, start: int) -> DictatedReading:
    if SPEECH_TAG.search(content):
        raise _bad_markup(f"<{tag.name}> can hold only text. Close it before the next tag.")
    span = start + len(content) - len(content.lstrip()), start + len(content.rstrip())
    if tag.name == "sub":
        return DictatedReading(span, tag.attributes["alias"])
    kind = "characters" if tag.name == "spell" else tag.attributes.get("interpret-as", "").lower()
    if kind not in SAY_AS_KINDS:
        raise _wrong_value(tag.name, "interpret-as", kind, f"one of: {', '.join(SAY_AS_KINDS)}")
    order = tag.attributes.get("format", "").lower()
    if kind == "date" and not DATE_FORMAT.fullmatch(order):
        raise _wrong_value(tag.name, "format", order, "the order of the date's parts, such as mdy, dmy, ymd or md")
    return DictatedReading(span, html.unescape(TAG.sub("", content)).strip(), kind, order)


def _blank(cursor: Cursor, tag: _SsmlTag) -> Resumable[None]:
    """A tag parts two words, but no word from its punctuation."""
    length = len(tag.text)
    if tag.name in _BREAKS:
        return cursor.pass_on(_BREAKS[tag.name].ljust(length))
    if tag.is_closing and (cursor.before[-1].isalnum() or cursor.before[-1] == GAP):
        clings = bool(_CLINGS.match((yield from cursor.peek(1, start=length))))
    else:
        clings = not tag.is_closing and cursor.follows(_AFTER_AN_OPENING_MARK)
    cursor.pass_on((GAP if clings else " ") * length)


def _parse_rate(value: str) -> float:
    factor = _RATES.get(value.lower(), _factor(value, ("", "%")))
    if factor is None or not MIN_SPEED <= factor <= MAX_SPEED:
        choices = f"{MIN_SPEED:.0%} to {MAX_SPEED:.0%}, a change such as +10%, or one of: {', '.join(_RATES)}"
        raise _wrong_value("prosody", "rate", value, choices)
    return factor


def _parse_volume(value: str) -> float:
    """A plain number is a percentage, as in SSML 1.0."""
    factor = _VOLUMES.get(value.lower(), _factor(value if value[-1:] in "%bB" else f"{value}%", ("%", "db")))
    if factor is None or not 0 <= factor <= MAX_VOLUME:
        raise _wrong_value("prosody", "volume", value, f"a change of up to +12dB, or one of: {', '.join(_VOLUMES)}")
    return factor


def _parse_ratio(tag: str, value: str) -> float:
    low, high = (MIN_SPEED, MAX_SPEED) if tag == "speed" else (0, MAX_VOLUME)
    factor = _factor(value.removeprefix("+"), ("",))
    if factor is None or value.startswith("-") or not low <= factor <= high:
        raise _wrong_value(tag, "ratio", value, f"a number from {low:g} to {high:g}")
    return factor


def _parse_language(tag: str, value: str) -> str:
    if not LANGUAGE_CODE.fullmatch(value):
        raise _wrong_value(tag, "xml:lang", value, "a code, such as de or pt-BR")
    return value


def _factor(value: str, units: tuple[str, ...]) -> float | None:
    """The factor that a value stands for. A value with a sign is a change from 1."""
    amount = _AMOUNT.match(value.lower())
    if amount is None or amount["unit"] not in units:
        return None
    number = float(amount[0])
    if amount["unit"] == "db":
        return float(10 ** (number / 20))
    return bool(amount["sign"]) + number / (100 if amount["unit"] else 1)


def _bad_markup(message: str) -> InvalidInput:
    return InvalidInput(message, code="invalid_markup", field="text")


def _wrong_value(tag: str, attribute: str, value: str, choices: str) -> InvalidInput:
    return _bad_markup(f"The {attribute} of <{tag}> cannot be {value[:40]!r}. Give {choices}.")
