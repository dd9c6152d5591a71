"""SSML and Cartesia's tags. They are blanked like HTML's, and what they ask for is noted by its place in the text."""

import html
import re
from contextlib import nullcontext
from typing import NamedTuple

from tts_server.text.clean.readings import DATE_FORMAT, SAY_AS_KINDS, DictatedReading, PendingReadings
from tts_server.text.clean.stand_ins import GAP, PARAGRAPH_BREAK, SENTENCE_BREAK
from tts_server.text.patterns import words
from tts_server.text.rules import TextRules
from tts_server.text.segment import PLAIN, Style
from tts_server.text.split.markup import speech_values as values
from tts_server.text.split.markup.cursor import Cursor, Resumable
from tts_server.text.split.markup.html_tag import TAG, TAG_SO_FAR, attributes_in
from tts_server.text.split.markup.speech_values import bad_markup, wrong_value
from tts_server.text.split.pauses import SECONDS_BY_STRENGTH
from tts_server.text.split.style_changes import StyleChanges, StyleSource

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


class _SsmlTag(NamedTuple):
    """Its attributes keep their letter case."""

    text: str
    name: str
    is_closing: bool
    is_empty: bool
    attributes: dict[str, str]


class SsmlReader:
    """Keeps track of the elements that are open. With `rules.as_written` it obeys none, and refuses none."""

    def __init__(self, rules: TextRules, changes: StyleChanges, readings: PendingReadings) -> None:
        self._rules = rules
        self._changes = changes
        self._readings = readings
        self._open: list[tuple[str, Style]] = []
        self._ratios = PLAIN
        self._previous_tag = ""

    def read(self, cursor: Cursor, text: str) -> Resumable[None]:
        """`text` is at the cursor, and may be a tag. The cursor moves only if it is one of these."""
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
            raise bad_markup(f'{text[:60]!r} is no pause. Give it a time such as "500ms", or a strength: {strengths}.')

    def _check_not_broken(self, text: str) -> None:
        """One that the text's end cuts short is not: a caller who is interrupted may stop anywhere."""
        is_cut_short = ">" not in text and TAG_SO_FAR.fullmatch(text)
        if SPEECH_TAG.match(text) and "=" in text and not (is_cut_short or self._rules.as_written):
            raise bad_markup(f"The tag {text[:60]!r} is broken. Check its quotation marks and its closing >.")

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
                raise bad_markup(f"More than {MAX_DEPTH} tags are open at once. Close each, as with </{tag.name}>.")
            if not tag.is_empty:
                self._open.append((tag.name, style))
        elif tag.name == "speak" and not tag.is_closing:
            self._open.append((tag.name, PLAIN))
        if self._style != before:
            self._changes.note(offset + len(tag.text) * tag.is_closing, StyleSource.ELEMENTS, self._style)

    def _asked_by(self, tag: _SsmlTag) -> Style:
        given = tag.attributes
        code = given.get("xml:lang", given.get("lang", given.get("language")))
        style = Style(language=None if code is None else values.language(tag.name, code))
        if tag.name == "prosody":
            speed, volume = values.rate(given.get("rate", "default")), values.volume(given.get("volume", "default"))
            return style._replace(speed=speed, volume=volume)
        if tag.name == "voice" and "name" in given:
            return style._replace(voice=self._rules.for_voice(given["name"]).name)
        if tag.name in ("voice", "lang") and code is None:
            example = '<voice name="NAME">' if tag.name == "voice" else '<lang xml:lang="de">'
            raise bad_markup(f"{tag.text[:60]!r} does not say which. Write it as {example}.")
        return style

    def _set_ratio(self, offset: int, tag: _SsmlTag) -> None:
        if not self._rules.as_written:
            ratio = 1.0 if tag.is_closing else values.ratio(tag.name, tag.attributes.get("ratio", ""))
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
                raise bad_markup(f"{cause} Add </{tag.name}>.")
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
        raise bad_markup(f"<{tag.name}> can hold only text. Close it before the next tag.")
    span = start + len(content) - len(content.lstrip()), start + len(content.rstrip())
    if tag.name == "sub":
        return DictatedReading(span, tag.attributes["alias"])
    kind = "characters" if tag.name == "spell" else tag.attributes.get("interpret-as", "").lower()
    if kind not in SAY_AS_KINDS:
        raise wrong_value(tag.name, "interpret-as", kind, f"one of: {', '.join(SAY_AS_KINDS)}")
    order = tag.attributes.get("format", "").lower()
    if kind == "date" and not DATE_FORMAT.fullmatch(order):
        raise wrong_value(tag.name, "format", order, "the order of the date's parts, such as mdy, dmy, ymd or md")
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
