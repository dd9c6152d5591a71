"""The reader of SSML and of Cartesia's tags.

The tags are blanked out like HTML's, and the styles and readings that they ask for are noted by their offsets. A wrong
tag goes to `TextRules.reject`, and is passed over if that returns.
"""

import html
import re
from contextlib import nullcontext
from typing import NamedTuple

from tts_server.text.clean.readings import DATE_FORMAT, SAY_AS_KINDS, DictatedReading, PendingReadings
from tts_server.text.clean.stand_ins import GAP, PARAGRAPH_BREAK, SENTENCE_BREAK
from tts_server.text.patterns import words
from tts_server.text.phonetic_alphabets import respelled, to_ipa
from tts_server.text.rules import TextRules
from tts_server.text.segment import PLAIN, Style
from tts_server.text.split.markup import ssml_values
from tts_server.text.split.markup.cursor import Cursor, Resumable
from tts_server.text.split.markup.html_tag import TAG, TAG_SO_FAR, attributes_in
from tts_server.text.split.pauses import SECONDS_BY_STRENGTH
from tts_server.text.split.style_changes import StyleChanges, StyleSource
from tts_server.text.traced import CharRange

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
TAG_NAMES = _CHANGE_THE_STYLE | _NEED_ATTRIBUTES | _RATIOS | words("spell")
_BREAKS = {"speak": SENTENCE_BREAK, "s": SENTENCE_BREAK, "p": PARAGRAPH_BREAK}
_ONLY_IN_SSML = words("p s w token desc par seq media lookup")
_AFTER_A_SENTENCE_TAG = re.compile(rf"{GAP}\s*\Z")
_AFTER_AN_OPENING_MARK = re.compile(r"(?:\s[\"'*_]|[(“‘„¿¡])\Z")
_AFTER_A_WORD = re.compile(r"\s(?:[^A-Z\d]|\Z)|[.,;:!?)\"'”’*](?:\W|\Z)")
"""As in `Cast <spell> on it`."""
_CLINGS = re.compile(r"[.,;:!?…)\"'”’*_<。，！？]")
_BROKEN_TAG = re.compile(r"""<[\w-]+(?:\s+[\w:-]+\s*=\s*(?:"[^"<>]*"|'[^'<>]*'|["'“”]*[^\s<>]*))*\s*/?>?""")
"""As much of a broken tag as is surely no speech: its name, its attributes, and any closing bracket."""
_BROKEN_TAG_SO_FAR = re.compile(r"<[^<>\n]*")
_MAX_BROKEN_LENGTH = 200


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
            return (yield from self._read_broken(cursor, text))
        if tag.name in _NEED_ATTRIBUTES and not (tag.attributes or tag.is_closing):
            if (yield from cursor.peek(1, start=len(text))).isalnum():  # Otherwise it is a word: `Use <prosody> here`.
                yield from _blank(cursor, tag)
        elif tag.name in ("spell", "say-as", "phoneme") or (tag.name == "sub" and "alias" in tag.attributes):
            yield from self._read_reading(cursor, tag)
        elif tag.name in _RATIOS and ("ratio" in tag.attributes or tag.is_closing or tag.is_empty):
            self._set_ratio(cursor.offset, tag)
            yield from _blank(cursor, tag)
        elif tag.name in _CHANGE_THE_STYLE or (tag.name in _ONLY_IN_SSML and self._is_open("speak")):
            self._nest(cursor.offset, tag)
            yield from _blank(cursor, tag)
        elif tag.name == "emphasis":
            yield from _blank(cursor, tag)
        elif (previous, text) == ("</s>", "<s>") and cursor.follows(_AFTER_A_SENTENCE_TAG):
            yield from _blank(cursor, tag)  # HTML strikes words out with it, but seldom twice in a row.
        elif tag.name == "break" and tag.attributes.keys() & {"time", "strength"} and not self._rules.as_written:
            strengths = ", ".join(SECONDS_BY_STRENGTH)
            self._reject(f'{text[:60]!r} is no pause. Give it a time such as "500ms", or a strength: {strengths}.')
            yield from _blank(cursor, tag)

    def close_all(self, offset: int) -> None:
        """Undo all that tags have asked for, since the text that they stood in has turned out to be hidden."""
        self._open, self._ratios = [], PLAIN
        if not self._changes.are_none:
            for source in (StyleSource.ELEMENTS, StyleSource.RATIO_TAGS):
                self._changes.note(offset, source, PLAIN)

    def _reject(self, message: str) -> None:
        if not self._rules.as_written:
            self._rules.reject(ssml_values.bad_markup(message))

    def _read_broken(self, cursor: Cursor, text: str) -> Resumable[None]:
        """A tag that the text's end cuts short is not broken: a caller who is interrupted may stop anywhere."""
        if not (SPEECH_TAG.match(text) and "=" in text):
            return
        if ">" in text or not TAG_SO_FAR.fullmatch(text):
            self._reject(f"The tag {text[:60]!r} is broken. Check its quotation marks and its closing >.")
        with cursor.despite_flushes():
            so_far = yield from cursor.run(_BROKEN_TAG_SO_FAR, _MAX_BROKEN_LENGTH)
        if broken := _BROKEN_TAG.match((yield from cursor.peek(len(so_far) + 1))):
            cursor.pass_on(" " * broken.end())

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
                self._reject(f"More than {MAX_DEPTH} tags are open at once. Close each, as with </{tag.name}>.")
                del self._open[0]  # Its style lives on in those of the tags inside it.
            if not tag.is_empty:
                self._open.append((tag.name, style))
        elif tag.name == "speak" and not tag.is_closing:
            self._open.append((tag.name, PLAIN))
        if self._style != before:
            self._changes.note(offset + len(tag.text) * tag.is_closing, StyleSource.ELEMENTS, self._style)

    def _asked_by(self, tag: _SsmlTag) -> Style:
        given = tag.attributes
        code = given.get("xml:lang", given.get("lang", given.get("language")))
        style = Style(language=None if code is None else ssml_values.parse_language(tag.name, code, self._rules))
        if tag.name == "prosody":
            speed = ssml_values.parse_rate(given.get("rate", "default"), self._rules)
            volume = ssml_values.parse_volume(given.get("volume", "default"), self._rules)
            return style._replace(speed=speed, volume=volume)
        if tag.name == "voice" and "name" in given:
            return style._replace(voice=ssml_values.parse_voice(given["name"], self._rules))
        if tag.name in ("voice", "lang") and code is None:
            example = '<voice name="NAME">' if tag.name == "voice" else '<lang xml:lang="de">'
            self._reject(f"{tag.text[:60]!r} does not say which. Write it as {example}.")
        return style

    def _set_ratio(self, offset: int, tag: _SsmlTag) -> None:
        if not self._rules.as_written:
            value = "1" if tag.is_closing else tag.attributes.get("ratio", "")
            ratio = ssml_values.parse_ratio(tag.name, value, self._rules)
            ratios = self._ratios
            self._ratios = ratios._replace(speed=ratio) if tag.name == "speed" else ratios._replace(volume=ratio)
            self._changes.note(offset + len(tag.text) * tag.is_closing, StyleSource.RATIO_TAGS, self._ratios)

    def _read_reading(self, cursor: Cursor, tag: _SsmlTag) -> Resumable[None]:
        if tag.is_closing or (tag.is_empty and tag.name != "phoneme"):
            return (yield from _blank(cursor, tag))
        if tag.is_empty:
            return (yield from self._dictate(cursor, tag, len(tag.text), ""))
        start, closer = len(tag.text), re.compile(rf"(?i)</{tag.name}\s{{0,9}}>|<{tag.name}(?=[\s>])")
        with cursor.despite_flushes():
            following = yield from cursor.peek(2, start)
        may_be_a_word = not tag.attributes and (not following or _AFTER_A_WORD.match(following))
        with nullcontext() if may_be_a_word else cursor.despite_flushes():
            found = yield from cursor.find(closer, start + MAX_READING_LENGTH + len(f"</{tag.name}>"), start)
        element = yield from cursor.peek(found[1] if found else 0)
        if found is None or not element.endswith(">"):
            if may_be_a_word:
                return
            if tag.name != "phoneme":  # Its word is right without it.
                self._reject(f"<{tag.name}> is not closed within {MAX_READING_LENGTH} characters. Add </{tag.name}>.")
            return (yield from _blank(cursor, tag))
        yield from self._dictate(cursor, tag, len(element), element[start : found[0]])

    def _dictate(self, cursor: Cursor, tag: _SsmlTag, length: int, content: str) -> Resumable[None]:
        """Pass on an element of this length as its reading. If it has none, only its opening tag is read."""
        start = cursor.offset + len(tag.text)
        span = start + len(content) - len(content.lstrip()), start + len(content.rstrip())
        if self._rules.as_written:
            reading = None
        elif tag.name == "phoneme":
            reading = self._pronunciation(tag, content, span if content.strip() else (cursor.offset, start))
        else:
            reading = self._reading_of(tag, content, span)
        if reading is None:
            return (yield from _blank(cursor, tag))
        cursor.pass_on(self._readings.stand_in(reading, cursor.offset, length))

    def _pronunciation(self, tag: _SsmlTag, content: str, span: CharRange) -> DictatedReading | None:
        ipa = to_ipa(tag.attributes.get("ph", ""), tag.attributes.get("alphabet", "ipa").lower())
        if ipa is None or "<" in content:
            return None
        return DictatedReading(
            span, html.unescape(content).strip() or respelled(ipa, self._rules.base_language), ipa=ipa
        )

    def _reading_of(self, tag: _SsmlTag, content: str, span: CharRange) -> DictatedReading | None:
        if SPEECH_TAG.search(content):
            self._reject(f"<{tag.name}> can hold only text. Close it before the next tag.")
            return None
        if tag.name == "sub":
            return DictatedReading(span, tag.attributes["alias"])
        kind = "characters" if tag.name == "spell" else tag.attributes.get("interpret-as", "").lower()
        order = tag.attributes.get("format", "").lower()
        if kind not in SAY_AS_KINDS:
            wrong = "interpret-as", kind, f"one of: {', '.join(SAY_AS_KINDS)}"
        elif kind == "date" and not DATE_FORMAT.fullmatch(order):
            wrong = "format", order, "the order of the date's parts, such as mdy, dmy, ymd or md"
        else:
            return DictatedReading(span, html.unescape(TAG.sub("", content)).strip(), kind, order)
        self._rules.reject(ssml_values.wrong_value(tag.name, *wrong))
        return None


def _parsed(text: str) -> _SsmlTag | None:
    tag = TAG.fullmatch(text)
    if tag is None or (tag["attributes"] and "=" not in text):  # as in `if a<speed and b>c`
        return None
    # A value without quotation marks takes the tag's closing slash for its own.
    is_empty = text.endswith("/>")
    given = attributes_in(tag["attributes"].removesuffix("/"))
    attributes = {key: html.unescape(value).strip().strip("“”‘’") for key, value in given.items()}
    return _SsmlTag(text, tag["name"].lower(), bool(tag["slash"]), is_empty, attributes)


def _blank(cursor: Cursor, tag: _SsmlTag) -> Resumable[None]:
    """A tag parts two words, but no word from its punctuation."""
    length = len(tag.text)
    if tag.name in _BREAKS:
        return cursor.pass_on(_BREAKS[tag.name].ljust(length))
    if tag.is_closing and (cursor.before[-1].isalnum() or cursor.before[-1] == GAP):
        clings = bool(_CLINGS.match((yield from cursor.peek(1, start=length))))
    else:
        clings = not tag.is_closing and bool(_AFTER_AN_OPENING_MARK.search(cursor.before[-2:]))
    cursor.pass_on((GAP if clings else " ") * length)
