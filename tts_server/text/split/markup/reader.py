"""The markup reader's main loop, which finds where markup may start and hands over to the reader of its kind."""

import re
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from tts_server.errors import InvalidInput
from tts_server.text.clean.characters import TERMINAL_COLOUR
from tts_server.text.clean.readings import PendingReadings
from tts_server.text.clean.stand_ins import GAP, STAND_INS, literal
from tts_server.text.plays.cast import Cast
from tts_server.text.plays.turns import SpeakerTurn, find_turns
from tts_server.text.rules import TextRules
from tts_server.text.split.markup import code, links
from tts_server.text.split.markup.chat import FENCE_START, ChatReader
from tts_server.text.split.markup.chat_marks import MARK_START
from tts_server.text.split.markup.cursor import Cursor, FlushReason, Resumable
from tts_server.text.split.markup.html import HtmlReader
from tts_server.text.split.markup.inline_controls import OBJECT_START, PHONES_START, InlineControlReader
from tts_server.text.split.markup.mentions import read_pause_mark
from tts_server.text.split.markup.speakers import VOICE_TAG_START, SpeakerReader, read_voice_tag
from tts_server.text.split.markup.ssml import SsmlReader
from tts_server.text.split.style_changes import StyleChanges

_OPENER = re.compile(
    rf"[<`~\[{{(\\; \t\x1b{STAND_INS}]"
    r"(?:(?<=<)(?![^A-Za-z/!?<|｜])|(?<=\[)(?![^\w^/\]])|(?<=\]\()|(?<=;)(?![^b])|(?<=\n[ \t])|(?<![<\[(; \t]))"
)
_OPENER_IN_PLAIN_TEXT = re.compile(rf"[<\[{STAND_INS}]")
_BARE_PAUSE_SO_FAR = re.compile(r"(?i)\[[pause]*")
_BARE_PAUSE_START = re.compile(r"\[(?:[Pp]|\Z)")
_COLOUR_SO_FAR = re.compile(r"\x1b(?:\[[0-9;]*[A-Za-z]?)?")
_MAX_COLOUR = 30
_BASE64 = ";base64,"
_DATA = re.compile(r"[A-Za-z0-9+/=]*")


class _KindReader(NamedTuple):
    """The reader of one kind of markup."""

    read: Callable[[Cursor], Resumable[None]]
    start: re.Pattern[str] | None = None
    """A quick test that spares a rare kind's reader most of its calls."""


class MarkupReader:
    """The stage that passes text on at its own length, with hidden parts blanked out and code marked as literal.

    It holds back only what may yet turn out to be markup, and never more than a limit for each kind.
    """

    def __init__(
        self,
        rules: TextRules,
        changes: StyleChanges,
        readings: PendingReadings,
        offset: int = 0,
        *,
        shows_voices: bool = False,
    ) -> None:
        """With `shows_voices` or a cast, a voice of subtitles is passed on as a speaker's label."""
        cursor, mistakes = Cursor(offset), deque[tuple[int, InvalidInput]]()
        self.mistakes = mistakes
        """The errors of wrong tags, each with its offset. Whoever uses them rejects those that are not cut off."""
        rules = replace(rules, on_bad_markup=lambda error: mistakes.append((cursor.offset, error)))
        ssml = SsmlReader(rules, changes, readings)
        chat = None if rules.manuscript else ChatReader(ssml)
        self.hidden = cursor.hidden
        """The stretches that are not for a listener, in order. Whoever uses them removes them."""
        self.cut_offs = chat.cut_offs if chat else []
        """The same for the ends of hidden blocks whose starts were passed on as text."""
        readers = _readers_by_opener(ssml, chat, InlineControlReader(rules, readings))
        read_voice = partial(read_voice_tag, as_label=shows_voices or bool(rules.cast))
        readers["<"].insert(0, _KindReader(read_voice, VOICE_TAG_START))
        self._stages = [(cursor, _read(cursor, readers) if rules.markup else _read_plain_text(cursor))]
        self._rules = rules
        self._speakers = SpeakerReader(rules, changes) if rules.cast else None
        if self._speakers:
            second = Cursor(offset)
            self._stages.append((second, self._speakers.read(second)))

    @property
    def waiting_text(self) -> str:
        """What a flush would release."""
        return "".join(cursor.waiting_text for cursor, _ in reversed(self._stages))

    @property
    def is_suspended(self) -> bool:
        return any(cursor.is_suspended for cursor, _ in self._stages)

    def survey(self, text: str) -> None:
        """Take note of the whole text before any of it is fed, to tell its speeches by its layout."""
        if self._speakers:
            self._speakers.turns = turns_of(text, self._rules)

    def forgive(self, start: int, end: int) -> None:
        """Forget the mistakes in a stretch that has turned out to be hidden."""
        kept = [mistake for mistake in self.mistakes if not start <= mistake[0] < end]
        self.mistakes.clear()
        self.mistakes.extend(kept)

    def feed(self, text: str, reason: FlushReason | None = None, step: int | None = None) -> str:
        """Take more text, and return what can be passed on.

        At the END, what is still held is ordinary text. A FLUSH leaves hidden blocks and half a tag held. With
        `step`, reading may be suspended after about so many characters, and the next feed goes on from there.
        """
        for cursor, reader in self._stages:
            text = cursor.run_through(reader, text, reason, step)
            reason = None if cursor.is_suspended else reason
        return text


def turns_of(text: str, rules: TextRules) -> dict[int, SpeakerTurn]:
    """The turns of a whole text. No label counts in code or in a hidden block."""
    reader = MarkupReader(rules.for_showing(), StyleChanges(), PendingReadings(), shows_voices=True)
    return find_turns(reader.feed(text, FlushReason.END), Cast(rules.cast))


def _read(cursor: Cursor, readers: Mapping[str, Sequence[_KindReader]]) -> Resumable[None]:
    """At each opener its readers are tried in turn, until one moves the cursor."""
    while True:
        if cursor.has_made_its_step:
            yield from cursor.suspend()
        opener = cursor.pass_on_until(_OPENER)
        if not opener:
            yield
        elif opener in readers:
            offset = cursor.offset
            for read, start in readers[opener]:
                if start is None or cursor.sees(start):
                    yield from read(cursor)
                    if cursor.offset > offset:
                        break
            else:  # It was no markup.
                cursor.pass_on(opener)
        else:  # The caller's own control characters must not pass for stand-ins.
            cursor.pass_on(GAP)


def _readers_by_opener(
    ssml: SsmlReader, chat: ChatReader | None, inline: InlineControlReader
) -> dict[str, list[_KindReader]]:
    readers = {
        "<": [_KindReader(inline.read_phones, PHONES_START), _KindReader(HtmlReader(ssml, chat).read)],
        "{": [_KindReader(inline.read_object, OBJECT_START)],
        "`": [_KindReader(code.read_backticks)],
        "~": [_KindReader(code.read_tildes)],
        " ": [_KindReader(code.read_indent)],
        "\t": [_KindReader(code.read_indent)],
        "[": [_KindReader(_read_bare_pause, _BARE_PAUSE_START), _KindReader(links.read_label)],
        "(": [_KindReader(links.read_destination)],
        "\\": [_KindReader(inline.read_object, OBJECT_START), _KindReader(_read_escape)],
        ";": [_KindReader(_read_embedded_data)],
        "\x1b": [_KindReader(_read_terminal_colour)],
    }
    if chat:
        readers["<"].insert(0, _KindReader(chat.read, MARK_START))
        readers["["].insert(0, _KindReader(chat.read, MARK_START))
        readers["`"].insert(0, _KindReader(chat.read_fence, FENCE_START))
    return readers


def _read_plain_text(cursor: Cursor) -> Resumable[None]:
    """Read no markup, and disguise the brackets with which a later stage's marks open."""
    while True:
        if opener := cursor.pass_on_until(_OPENER_IN_PLAIN_TEXT):
            cursor.pass_on(literal(opener))
        else:
            yield


def _read_bare_pause(cursor: Cursor) -> Resumable[None]:
    so_far = yield from cursor.run(_BARE_PAUSE_SO_FAR, len("[pause"))
    if so_far.lower() == "[pause" and (yield from cursor.peek(1, start=len(so_far))) == "]":
        yield from read_pause_mark(cursor, so_far + "]")


def _read_escape(cursor: Cursor) -> Resumable[None]:
    escaped = yield from cursor.peek(1, start=1)
    if escaped in ("<", "*", "_", "&"):
        cursor.pass_on(GAP + literal(escaped))
    elif escaped in ("\\", "`"):
        cursor.pass_on("\\" + escaped)


def _read_terminal_colour(cursor: Cursor) -> Resumable[None]:
    with cursor.despite_flushes():
        code = yield from cursor.run(_COLOUR_SO_FAR, _MAX_COLOUR)
    if TERMINAL_COLOUR.pattern.fullmatch(code):
        cursor.pass_on(GAP * len(code))


def _read_embedded_data(cursor: Cursor) -> Resumable[None]:
    if (yield from cursor.peek(len(_BASE64))) == _BASE64:
        cursor.pass_on(" " * len(_BASE64))
        yield from links.blank_run(cursor, _DATA)
