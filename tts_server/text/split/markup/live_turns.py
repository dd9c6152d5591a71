"""The finder of a script's turns in text that is still arriving. It knows only the cast, and the labels so far."""

import re

from tts_server.text.clean.stand_ins import GAP, PARAGRAPH_BREAK, SENTENCE_BREAK
from tts_server.text.plays.cast import Cast, folded
from tts_server.text.plays.labels import (
    LEAD,
    MAX_LABEL_LENGTH,
    NAME_SO_FAR,
    STRESS,
    LabelMark,
    SpeakerLabel,
    interrupts,
    may_be_a_speaker,
    read_label,
)
from tts_server.text.plays.lines import ENTRANCE, FINISHED, LINE_END, LINE_ENDS, MAX_SHORT_LINE, SCENE_HEADING
from tts_server.text.plays.turns import SpeakerTurn
from tts_server.text.split.markup.cursor import Cursor, Resumable

PHRASE = rf"(?:[^()\[\].!?…。！？{LINE_ENDS}]|[.!?…](?!\s))*+"
"""What a bracket holds, but no further than the end of a sentence, where a stream must speak."""

_MAX_INDENT = 200
"""A longer blank is a hidden block, which may be of any length."""
_BLANKS = re.compile(rf"[ \t{GAP}]*")
_LEAD = re.compile(LEAD)
_BREAK_SO_FAR = re.compile(rf"[ \t{GAP}{LINE_ENDS}]*")
_PARAGRAPH_END = re.compile(rf"(?:\n[ \t]*\r?\n|\r\r|{PARAGRAPH_BREAK})\s*\Z")
_AFTER_A_SHORT_LINE = re.compile(rf"\n[^\n]{{0,{MAX_SHORT_LINE}}}\n\Z")


def _tail_so_far(direction: str, marks: str) -> re.Pattern[str]:
    return re.compile(rf"{STRESS} ?(?:{STRESS}[(\[]{direction}[)\]]?{STRESS} ?){{0,2}}(?:[{marks}]{STRESS})?")


_TAIL_SO_FAR = _tail_so_far(PHRASE, ":：.")
_MEMBERS_TAIL_SO_FAR = _tail_so_far(rf"[^()\[\]{LINE_ENDS}]*+", ":：.")
_TAIL_TO_COLON_SO_FAR = _tail_so_far(rf"[^()\[\]{LINE_ENDS}]*+", ":：")


class LiveTurns:
    """The judge of each line as it comes. It holds back no words that could have been spoken."""

    def __init__(self, cast: Cast) -> None:
        self._cast = cast
        self._names = {folded(name.strip()) for name in cast.voices}
        self._beginnings = {name[:length] for name in self._names for length in range(1, len(name) + 1)}
        self._last: SpeakerLabel | None = None
        """The last label of a member of the cast, which shows the script's layout."""

    def read(self, cursor: Cursor, *, awaits_speech: bool) -> Resumable[SpeakerTurn | None]:
        """The turn that starts with this line. A blank line, or a new paragraph of HTML, ends a speech."""
        before = cursor.before[-_MAX_INDENT:]
        while len(blank := (yield from cursor.run(_BLANKS, _MAX_INDENT))) == _MAX_INDENT:
            cursor.pass_on(blank)
        head = yield from self._read_head(cursor)
        label = read_label(head, self._cast)
        if label and self._is_real(label, before, awaits_speech=awaits_speech):
            if (member := self._cast.member(label.name)) is None:
                return SpeakerTurn()
            if not (yield from self._may_be_a_sentence(cursor, label, head)):
                self._last = label
                return SpeakerTurn(member, label)
        is_blank = not head.replace(GAP, "").strip() and before[-1] != SENTENCE_BREAK
        is_staging = head.startswith(("# ", "## ")) or SCENE_HEADING.match(head) or ENTRANCE.match(head)
        is_over = is_blank or before[-1] == PARAGRAPH_BREAK or (is_staging and FINISHED.search(before[-20:]))
        return SpeakerTurn() if is_over and not awaits_speech else None

    def _read_head(self, cursor: Cursor) -> Resumable[str]:
        """As much of the line as could be a label, and one more character. A flush cuts no name of the cast in two."""
        lead, name = (yield from cursor.run(_LEAD, MAX_LABEL_LENGTH)), ""
        with cursor.despite_flushes():
            while (longer := (yield from cursor.peek(len(name) + 1, start=len(lead)))) != name:
                if folded(longer) not in self._beginnings:
                    break
                name = longer
            length = 0
            if folded(name := name.rstrip()) in self._names:
                tail = _TAIL_TO_COLON_SO_FAR if self._last and self._last.has_colon else _MEMBERS_TAIL_SO_FAR
                length = len(lead + name + (yield from cursor.run(tail, MAX_LABEL_LENGTH, start=len(lead + name))))
        label = read_label((yield from cursor.peek(length)), self._cast)
        if not (label and label.has_colon):
            other = lead + (yield from cursor.run(NAME_SO_FAR, MAX_LABEL_LENGTH, start=len(lead)))
            length = max(length, len(other + (yield from cursor.run(_TAIL_SO_FAR, MAX_LABEL_LENGTH, start=len(other)))))
        head = yield from cursor.peek(length + 1)
        # The tilde keeps the end of the head from passing for the end of its line.
        return head[:-1] + "\n" if LINE_END.match(head[length:]) else head + "~"

    def _is_real(self, label: SpeakerLabel, before: str, *, awaits_speech: bool) -> bool:
        is_member, last = self._cast.member(label.name) is not None, self._last
        if label.has_colon:
            return is_member or (not awaits_speech and interrupts(label, last))
        if awaits_speech or not (is_member or (last and may_be_a_speaker(label))):
            return False
        is_after_end = _PARAGRAPH_END.search(before) or FINISHED.search(before[-20:])
        if label.is_set_off:
            is_alike = is_member or (last and last.is_set_off)
            return bool(is_alike and (is_after_end or _AFTER_A_SHORT_LINE.search(before)))
        marks = (LabelMark.STOP, LabelMark.LINE_END) if last is None else () if last.is_set_off else (last.mark,)
        return bool(is_after_end) and label.mark in marks

    def _may_be_a_sentence(self, cursor: Cursor, label: SpeakerLabel, head: str) -> Resumable[bool]:
        """A plain name that is a paragraph by itself is as likely a story's, unless a script has begun."""
        if self._last or label.is_set_off or label.has_colon or not head.endswith("\n"):
            return False
        with cursor.despite_flushes():
            gap = yield from cursor.run(_BREAK_SO_FAR, _MAX_INDENT, start=len(head) - 1)
        return _PARAGRAPH_END.search(gap) is not None
