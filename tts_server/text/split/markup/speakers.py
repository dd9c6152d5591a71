"""The `Name:` lines of a script. The name is not spoken, and its voice speaks to the next name or blank line."""

import re
import unicodedata
from collections.abc import Mapping

from tts_server.text.clean.stand_ins import GAP, PARAGRAPH_BREAK, SENTENCE_BREAK
from tts_server.text.segment import Style
from tts_server.text.split.markup.cursor import Cursor, Resumable
from tts_server.text.split.style_changes import StyleChanges, StyleSource

_MAX_LENGTH = 400
_MAX_INDENT = 200
"""A longer blank is a hidden block, which may be of any length."""
_LINE_END = re.compile(rf"[\n\r\v\f\x85\u2028\u2029{SENTENCE_BREAK}{PARAGRAPH_BREAK}]")
_LEAD = re.compile(rf"[ \t\xa0\ufeff{GAP}*_>•-]*")
_BLANKS = re.compile(rf"[ \t{GAP}]*")
_STRESS = rf"[*_{GAP}]*+"
_TAIL_SO_FAR = re.compile(rf"{_STRESS} ?(?:\([^()\n]*+\)?)?{_STRESS}(?:[:：]{_STRESS})?")
_TAIL = re.compile(rf"(?P<before>{_STRESS} ?)(?P<direction>\([^()\n]*+\))?{_STRESS}[:：](?P<after>{_STRESS})")
_OTHER_NAME = re.compile(rf"(?:[A-ZÀ-Þ0-9]\w*+ ?){{0,3}}{_STRESS}")


class SpeakerReader:
    """The reader of speakers' names. It runs after the other readers, so it sees none in code or in a hidden block."""

    def __init__(self, cast: Mapping[str, str], changes: StyleChanges) -> None:
        self._voices = {_key(name.strip()): voice for name, voice in cast.items()}
        self._beginnings = {name[:length] for name in self._voices for length in range(1, len(name) + 1)}
        self._changes = changes

    def read(self, cursor: Cursor) -> Resumable[None]:
        awaits_speech = False
        while True:
            yield from cursor.wait_for_text()
            previous_ending, start = cursor.before[-1], cursor.offset
            while len(blank := (yield from cursor.run(_BLANKS, _MAX_INDENT))) == _MAX_INDENT:
                cursor.pass_on(blank)
            lead = yield from cursor.run(_LEAD, _MAX_LENGTH)
            if voice := (yield from self._read_name(cursor, lead)):
                self._changes.note(start, StyleSource.CAST, Style(voice))
                awaits_speech, lead = True, (yield from cursor.run(_BLANKS, _MAX_LENGTH))
            elif not awaits_speech and (yield from _ends_a_turn(cursor, previous_ending, lead)):
                self._changes.note(start, StyleSource.CAST, Style())
            with cursor.despite_flushes():
                first = yield from cursor.peek(1, start=len(lead))
            awaits_speech = awaits_speech and (not first or _LINE_END.match(first) is not None)
            yield from _pass_on_line(cursor)

    def _read_name(self, cursor: Cursor, lead: str) -> Resumable[str | None]:
        """Blanks out the name of a member of the cast, and gives their voice."""
        name = ""
        with cursor.despite_flushes():
            while (longer := (yield from cursor.peek(len(name) + 1, start=len(lead)))) != name:
                if _key(longer) not in self._beginnings:
                    break
                name = longer
            if _key(name := name.rstrip()) not in self._voices:
                return None
            tail = _TAIL.fullmatch((yield from cursor.run(_TAIL_SO_FAR, _MAX_LENGTH, start=len(lead) + len(name))))
        if tail is None:
            return None
        length = len(lead) + len(name) + (tail.end() if lead.strip() else tail.start("after"))
        up_to_direction = SENTENCE_BREAK.ljust(len(lead) + len(name) + len(tail["before"]))
        cursor.pass_on((up_to_direction + (tail["direction"] or "")).ljust(length))
        return self._voices[_key(name)]


def _ends_a_turn(cursor: Cursor, previous_ending: str, lead: str) -> Resumable[bool]:
    """Whether a speaker's turn ends: at a blank line, a new paragraph of HTML, or a name that is not in the cast."""
    if previous_ending in (PARAGRAPH_BREAK, SENTENCE_BREAK):
        return previous_ending == PARAGRAPH_BREAK
    name = yield from cursor.run(_OTHER_NAME, _MAX_LENGTH, start=len(lead))
    following = yield from cursor.peek(1, start=len(lead) + len(name))
    if not name:
        return following in ("\n", "\r")
    return following in (":", "：") and not name[0].isdecimal()


def _pass_on_line(cursor: Cursor) -> Resumable[None]:
    while not (ending := cursor.pass_on_until(_LINE_END)):
        yield
    cursor.pass_on(ending)
    if ending == "\r":
        yield from cursor.wait_for_text()
        if (yield from cursor.peek(1)) == "\n":
            cursor.pass_on("\n")


def _key(name: str) -> str:
    return unicodedata.normalize("NFKD", name).casefold()
