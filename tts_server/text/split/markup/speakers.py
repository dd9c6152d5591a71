"""The reader of a script's labels. It gives each speech its voice, and stage directions to the narrator."""

import re
from collections.abc import Mapping

from tts_server.text.clean.directions import is_direction
from tts_server.text.clean.stand_ins import LINK, PARAGRAPH_BREAK, SENTENCE_BREAK
from tts_server.text.plays.cast import Cast
from tts_server.text.plays.directions import is_stage_direction
from tts_server.text.plays.labels import (
    CERTAIN_COLON,
    LEAD,
    MAX_LABEL_LENGTH,
    OPENER,
    STRESS,
    LabelMark,
    SpeakerLabel,
)
from tts_server.text.plays.lines import FINISHED, LINE_END, LINE_ENDS, VERSE_END
from tts_server.text.plays.turns import SpeakerTurn
from tts_server.text.rules import TextRules
from tts_server.text.segment import Style
from tts_server.text.split.markup.cursor import Cursor, Resumable
from tts_server.text.split.markup.live_turns import PHRASE, LiveTurns
from tts_server.text.split.style_changes import StyleChanges, StyleSource

VOICE_TAG_START = re.compile(r"(?<=\n)<(?:v |v?\Z)")
_VOICE_TAG_SO_FAR = re.compile(r"<(?:v(?: (?:[^<>:\x00-\x1f]+>?)?)?)?")

_MAX_PHRASE = 200
_LEAD = re.compile(LEAD)
_END_OF_LABEL = re.compile(rf"{STRESS}[:：.]?{STRESS}")
_SIGN_OR_LINE_END = re.compile(rf"[()\[\]`|{LINE_ENDS}]|(?<= )E")
_ESCAPE_SO_FAR = re.compile(r"`[^\w\s`]?`?")
_PHRASE_SO_FAR = re.compile(PHRASE)
_WORD_SO_FAR = re.compile("[A-Za-z]*")
_BLANK_SO_FAR = re.compile(r"[\r\n][ \t]*\Z")
_EXIT = re.compile(r"_?Ex(?:it|eunt)\b")
_CONTINUED = re.compile(r"(?i)cont['’.]?d?\.?|continued|more")
_VERSE_END = re.compile(VERSE_END)


class SpeakerReader:
    """The reader of speakers' names. It runs after the other readers, so it sees none in code or in a hidden block."""

    def __init__(self, rules: TextRules, changes: StyleChanges) -> None:
        self.turns: Mapping[int, SpeakerTurn] | None = None
        """The turns of a text that is known as a whole. Without them, each line is judged as it comes."""
        self._cast = Cast(rules.cast)
        self._is_manuscript = rules.manuscript
        self._changes = changes
        self._live = LiveTurns(self._cast)
        self._voice: str | None = None
        self._label: SpeakerLabel | None = None
        self._awaits_speech = False
        self._open_brackets = 0
        """How deep in a stage direction the reader is."""
        self._is_exit = False
        """Whether that direction is an exit, which ends with its line."""

    def read(self, cursor: Cursor) -> Resumable[None]:
        while True:
            yield from cursor.wait_for_text()
            start = cursor.offset
            if self.turns is None:
                turn = yield from self._live.read(cursor, awaits_speech=self._awaits_speech)
            else:
                turn = self.turns.get(start)
            if turn:
                yield from self._begin(cursor, turn, start)
            yield from self._read_line(cursor)

    def _begin(self, cursor: Cursor, turn: SpeakerTurn, start: int) -> Resumable[None]:
        self._voice = turn.member and self._cast.voices[turn.member]
        self._open_brackets, self._awaits_speech = 0, turn.label is not None
        self._label = turn.label or self._label
        if (label := turn.label) is None or turn.member is None:
            return self._note(start, self._voice)
        with cursor.despite_flushes():
            written = yield from cursor.peek(label.length)
        # One voice cannot show that several speak, so the narrator names them.
        is_joint = label.name not in self._cast and self._cast.member(label.name) is not None
        kept = range(label.length) if is_joint else label.time
        shown = "".join(character if index in kept else " " for index, character in enumerate(written))
        self._note(start, None if kept else self._voice)
        cursor.pass_on(shown if kept else SENTENCE_BREAK + shown[1:])
        self._note(cursor.offset, self._voice)
        if self.turns is not None and (pause := _VERSE_END.match((yield from cursor.peek(20)))):
            cursor.pass_on(" " * pause.end())

    def _read_line(self, cursor: Cursor) -> Resumable[None]:
        self._is_exit = False
        while True:
            yield from cursor.wait_for_text()
            if self._awaits_speech and not self._open_brackets:
                with cursor.despite_flushes():
                    lead = yield from cursor.run(_LEAD, MAX_LABEL_LENGTH)
                    first = yield from cursor.peek(1, start=len(lead))
                self._awaits_speech = first in "([`" or LINE_END.match(first) is not None
            sign = cursor.pass_on_until(_SIGN_OR_LINE_END if self._voice else LINE_END)
            if LINE_END.match(sign):
                break
            if sign:
                yield from self._read_sign(cursor, sign)
        # Older books leave the bracket open: `[Exit.`
        is_exit_over = self._is_exit and cursor.follows(FINISHED)
        if self._open_brackets and (is_exit_over or sign == PARAGRAPH_BREAK or cursor.follows(_BLANK_SO_FAR)):
            self._end_direction(cursor)
        cursor.pass_on(sign)
        if sign == "\r":
            yield from cursor.wait_for_text()
            if (yield from cursor.peek(1)) == "\n":
                cursor.pass_on("\n")

    def _read_sign(self, cursor: Cursor, sign: str) -> Resumable[None]:
        if sign == "`":
            sign = yield from cursor.run(_ESCAPE_SO_FAR, len("`[`"))
        if sign == "|" and self._label and self._label.mark is LabelMark.COLUMN:
            cursor.pass_on(" ")
        elif OPENER.fullmatch(sign) and not self._open_brackets:
            yield from self._read_opener(cursor, sign)
        elif sign in (")", "]") and self._open_brackets == 1:
            cursor.pass_on(sign)
            self._end_direction(cursor)
            yield from self._drop_end_of_label(cursor)
        elif sign == "E" and cursor.before.endswith("   ") and not self._open_brackets:
            if _EXIT.fullmatch((yield from cursor.run(_WORD_SO_FAR, _MAX_PHRASE))):
                self._begin_direction(cursor, is_exit=True)
            cursor.pass_on(sign)
        else:
            if self._open_brackets:
                self._open_brackets += 1 if OPENER.fullmatch(sign) else -(sign in (")", "]"))
            cursor.pass_on(sign)

    def _read_opener(self, cursor: Cursor, opener: str) -> Resumable[None]:
        phrase = yield from cursor.run(_PHRASE_SO_FAR, _MAX_PHRASE, start=len(opener))
        whole = yield from cursor.peek(len(opener + phrase) + 1)
        is_link = whole.endswith("]") and (yield from cursor.peek(1, start=len(whole))) == LINK
        # In a chat model's reply, a sound or a mood is the speaker's to perform.
        is_performed = not self._is_manuscript and whole[-1] in ")]" and "_" not in phrase and is_direction(phrase)
        # A screenplay's (CONT'D) is part of the label.
        is_continued = whole[-1] == ")" and _CONTINUED.fullmatch(phrase) and (self._awaits_speech or phrase.isupper())
        if is_continued or is_performed:
            cursor.pass_on(" " * len(whole) if is_continued else whole)
            return (yield from self._drop_end_of_label(cursor))
        label, before = self._label, cursor.before
        is_play = label is not None and (label.mark is not LabelMark.COLON or label.is_in_capitals)
        if not is_link and is_stage_direction(opener, phrase, before, is_play=is_play, is_first=self._awaits_speech):
            self._begin_direction(cursor, is_exit=_EXIT.match(phrase) is not None)
        else:
            self._awaits_speech = False
        cursor.pass_on(opener)

    def _begin_direction(self, cursor: Cursor, *, is_exit: bool) -> None:
        self._open_brackets, self._is_exit = 1, is_exit
        self._note(cursor.offset, None)

    def _end_direction(self, cursor: Cursor) -> None:
        self._open_brackets = 0
        self._note(cursor.offset, self._voice)

    def _drop_end_of_label(self, cursor: Cursor) -> Resumable[None]:
        """The stop or the colon that follows the direction in `ANN [rising].`"""
        if self._awaits_speech:
            ending = yield from cursor.run(_END_OF_LABEL, MAX_LABEL_LENGTH)
            cursor.pass_on(re.sub("[:：.]", " ", ending))

    def _note(self, offset: int, voice: str | None) -> None:
        self._changes.note(offset, StyleSource.CAST, Style(voice))


def read_voice_tag(cursor: Cursor, *, as_label: bool) -> Resumable[None]:
    """Read WebVTT's `<v Ann> ` at the start of a line. A viewer does not see the name, so it is a label or nothing."""
    so_far = yield from cursor.run(_VOICE_TAG_SO_FAR, MAX_LABEL_LENGTH)
    if so_far.endswith(">") and (yield from cursor.peek(1, start=len(so_far))) == " ":
        label = so_far[len("<v ") : -1] + CERTAIN_COLON
        cursor.pass_on((label if as_label else "").rjust(len(so_far) + 1))
