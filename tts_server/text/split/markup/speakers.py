"""The reader of a script's labels. It gives each speech its voice, and stage directions to the narrator."""

import re
from collections.abc import Mapping

from tts_server.text.clean.directions import is_direction
from tts_server.text.clean.stand_ins import GAP, LINK, PARAGRAPH_BREAK, SENTENCE_BREAK
from tts_server.text.plays.cast import Cast, folded
from tts_server.text.plays.directions import is_stage_direction
from tts_server.text.plays.labels import (
    CERTAIN_COLON,
    LEAD,
    MAX_LABEL_LENGTH,
    NAME_SO_FAR,
    SQUARE_OPENER,
    STRESS,
    LabelMark,
    SpeakerLabel,
    may_be_a_speaker,
    read_label,
)
from tts_server.text.plays.lines import ENTRANCE, FINISHED, LINE_ENDS, SCENE_HEADING, VERSE_END
from tts_server.text.plays.turns import SpeakerTurn
from tts_server.text.rules import TextRules
from tts_server.text.segment import Style
from tts_server.text.split.markup.cursor import Cursor, Resumable
from tts_server.text.split.style_changes import StyleChanges, StyleSource

_MAX_INDENT = 200
"""A longer blank is a hidden block, which may be of any length."""
_MAX_PHRASE = 200
_LINE_END = re.compile(f"[{LINE_ENDS}]")
_LEAD = re.compile(LEAD)
_BLANKS = re.compile(rf"[ \t{GAP}]*")
# No look ahead goes past the end of a sentence, where a stream must speak.
_PHRASE = rf"(?:[^()\[\].!?…。！？{LINE_ENDS}]|[.!?…](?!\s))*+"
_TAIL = rf"{STRESS} ?(?:{STRESS}[(\[]%s[)\]]?{STRESS} ?){{0,2}}(?:[:：.]{STRESS})?"
_TAIL_SO_FAR = re.compile(_TAIL % _PHRASE)
_MEMBERS_TAIL_SO_FAR = re.compile(_TAIL % rf"[^()\[\]{LINE_ENDS}]*+")
_PHRASE_SO_FAR = re.compile(_PHRASE)
_SIGN_OR_LINE_END = re.compile(rf"[()\[\]`|{LINE_ENDS}]|(?<= )E")
_BLANK_SO_FAR = re.compile(r"[\r\n][ \t]*\Z")
_WIDE_GAP = re.compile(r"   \Z")
_WORD_SO_FAR = re.compile("[A-Za-z]*")
_EXIT = re.compile(r"_?Ex(?:it|eunt)\b")
_OPENER = re.compile(rf"\(|{SQUARE_OPENER}")
_OPENER_SO_FAR = re.compile(r"`[^\w\s`]?`?|.")
_END_OF_LABEL = re.compile(rf"{STRESS}[:：.]?{STRESS}")
_VERSE_END = re.compile(VERSE_END)
_CONTINUED = re.compile(r"(?i)cont['’.]?d?\.?|continued|continuing|more")
_BREAK_SO_FAR = re.compile(rf"[ \t{GAP}{LINE_ENDS}]*")
_PARAGRAPH_END = re.compile(rf"(?:(?:\r?\n|\r(?!\n))[ \t]*\r?\n|{PARAGRAPH_BREAK})\s*\Z")
VOICE_TAG_START = re.compile(r"(?<=\n)<(?:v |v?\Z)")
_VOICE_TAG_SO_FAR = re.compile(r"<(?:v(?: (?:[^<>:\x00-\x1f]+>?)?)?)?")
_NARRATOR = SpeakerTurn()


class SpeakerReader:
    """The reader of speakers' names. It runs after the other readers, so it sees none in code or in a hidden block."""

    def __init__(self, rules: TextRules, changes: StyleChanges) -> None:
        self.turns: Mapping[int, SpeakerTurn] | None = None
        """The turns of a text that is known as a whole. Without them, each line is judged as it comes."""
        self._cast = Cast(rules.cast)
        self._is_manuscript = rules.manuscript
        self._changes = changes
        self._live = _LiveTurns(self._cast)
        self._voice: str | None = None
        self._label: SpeakerLabel | None = None
        self._awaits_speech = False
        self._open_brackets = 0
        """How deep in a stage direction the reader is."""
        self._is_exit = False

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
        self._label = label = turn.label or self._label
        if not (turn.label and label and turn.member):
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
                self._awaits_speech = first in "([`" or _LINE_END.match(first) is not None
            sign = cursor.pass_on_until(_SIGN_OR_LINE_END if self._voice else _LINE_END)
            if _LINE_END.match(sign):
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
            sign = yield from cursor.run(_OPENER_SO_FAR, len("`[`"))
        if sign == "|" and self._label and self._label.mark is LabelMark.COLUMN:
            cursor.pass_on(" ")
        elif _OPENER.fullmatch(sign) and not self._open_brackets:
            yield from self._read_opener(cursor, sign)
        elif sign in (")", "]") and self._open_brackets == 1:
            cursor.pass_on(sign)
            self._end_direction(cursor)
            yield from self._drop_end_of_label(cursor)
        elif sign == "E" and cursor.follows(_WIDE_GAP) and not self._open_brackets:
            if _EXIT.fullmatch((yield from cursor.run(_WORD_SO_FAR, _MAX_PHRASE))):
                self._begin_direction(cursor, is_exit=True)
            cursor.pass_on(sign)
        else:
            if self._open_brackets:
                self._open_brackets += 1 if _OPENER.fullmatch(sign) else -(sign in (")", "]"))
            cursor.pass_on(sign)

    def _read_opener(self, cursor: Cursor, opener: str) -> Resumable[None]:
        phrase = yield from cursor.run(_PHRASE_SO_FAR, _MAX_PHRASE, start=len(opener))
        whole = yield from cursor.peek(len(opener + phrase) + 1)
        is_link = whole.endswith("]") and (yield from cursor.peek(1, start=len(whole))) == LINK
        # In a chat model's reply, a sound or a mood is the speaker's to perform.
        is_performed = not self._is_manuscript and whole[-1] in ")]" and "_" not in phrase and is_direction(phrase)
        is_continued = (
            whole.endswith(")") and _CONTINUED.fullmatch(phrase) and (self._awaits_speech or phrase.isupper())
        )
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


class _LiveTurns:
    """The finder of turns in text that is still arriving. It knows only the cast, and the labels so far."""

    def __init__(self, cast: Cast) -> None:
        self._cast = cast
        names = [folded(name.strip()) for name in cast.voices]
        self._names = set(names)
        self._beginnings = {name[:length] for name in names for length in range(1, len(name) + 1)}
        self._last: SpeakerLabel | None = None

    def read(self, cursor: Cursor, *, awaits_speech: bool) -> Resumable[SpeakerTurn | None]:
        """The turn that starts with this line. A blank line, or a new paragraph of HTML, ends a speech."""
        before = cursor.before
        while len(blank := (yield from cursor.run(_BLANKS, _MAX_INDENT))) == _MAX_INDENT:
            cursor.pass_on(blank)
        head = yield from self._read_head(cursor)
        label = read_label(head, self._cast)
        if label and self._is_real(label, before, awaits_speech=awaits_speech):
            member = self._cast.member(label.name)
            if self._last is None and not (label.is_set_off or label.has_colon) and head.endswith("\n"):
                # A name that is a paragraph by itself is as likely a story's sentence.
                with cursor.despite_flushes():
                    gap = yield from cursor.run(_BREAK_SO_FAR, _MAX_INDENT, start=len(head) - 1)
                if _PARAGRAPH_END.search(gap):
                    return None
            self._last = label if member or self._last is None else self._last
            return SpeakerTurn(member, label if member else None)
        is_blank = not head.replace(GAP, "").strip() and head.endswith(("\n", "\r")) and before[-1] != SENTENCE_BREAK
        is_staging = head.startswith(("# ", "## ")) or SCENE_HEADING.match(head) or ENTRANCE.match(head)
        is_over = is_blank or before[-1] == PARAGRAPH_BREAK or (is_staging and FINISHED.search(before[-20:]))
        return _NARRATOR if is_over and not awaits_speech else None

    def _read_head(self, cursor: Cursor) -> Resumable[str]:
        """As much of the line as could be a label, and one more character. A flush cuts no name of the cast in two."""
        lead, name = (yield from cursor.run(_LEAD, MAX_LABEL_LENGTH)), ""
        with cursor.despite_flushes():
            while (longer := (yield from cursor.peek(len(name) + 1, start=len(lead)))) != name:
                if folded(longer) not in self._beginnings:
                    break
                name = longer
            length = len(lead) + len(name := name.rstrip())
            if is_in_cast := folded(name) in self._names:
                length += len((yield from cursor.run(_MEMBERS_TAIL_SO_FAR, MAX_LABEL_LENGTH, start=length)))
        label = read_label((yield from cursor.peek(length)), self._cast) if is_in_cast else None
        if not (label and label.has_colon):
            other = len(lead) + len((yield from cursor.run(NAME_SO_FAR, MAX_LABEL_LENGTH, start=len(lead))))
            other += len((yield from cursor.run(_TAIL_SO_FAR, MAX_LABEL_LENGTH, start=other)))
            length = max(other, length if is_in_cast else 0)
        head = yield from cursor.peek(length + 1)
        # The line's end counts, but where the head is only cut off, nothing ends.
        return head[:-1] + "\n" if _LINE_END.match(head[length:]) else head + "~"

    def _is_real(self, label: SpeakerLabel, before: str, *, awaits_speech: bool) -> bool:
        is_member = self._cast.member(label.name) is not None
        if label.has_colon:
            return is_member or not (awaits_speech or label.name[0].isdecimal() or label.name[0].islower())
        last = self._last
        if awaits_speech or not (is_member or (last and may_be_a_speaker(label))):
            return False
        opens_paragraph = _PARAGRAPH_END.search(before[-_MAX_INDENT:]) is not None
        if not (opens_paragraph or FINISHED.search(before[-20:])):
            return False
        if last is None:
            return label.is_set_off or label.mark in (LabelMark.STOP, LabelMark.LINE_END)
        if label.is_set_off:
            return is_member or last.is_set_off
        return label.mark is last.mark and not last.is_set_off
