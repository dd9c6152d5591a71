"""The turns of a manuscript: the lines at which a speaker begins, gives way to the narrator, or goes on."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from tts_server.text.plays.cast import Cast, name_key
from tts_server.text.plays.labels import OPENER, LabelMark, SpeakerLabel, interrupts, may_be_a_speaker, read_label
from tts_server.text.plays.lines import ENTRANCE, FINISHED, IN_BRACKETS, PERSONAL, ScriptRow, rows_of
from tts_server.text.plays.speeches import MAX_PARAGRAPHS_IN_A_SPEECH, Speech, find_speeches

_MIN_LENGTH_OF_A_LONG_SPEECH = 200
_MIN_BRACKETED_DIRECTIONS = 3

_WORD = re.compile(r"[^\W\d_]+")
_THIRD_PERSON = re.compile(r"[*_]*(?:He|She|They)\b")
_STORY = re.compile(r"[\"“‘«]|(?:I|We) (?:\w+ed|said|put|sat|took|went|left|felt|stood|read|wrote|shut)\b")
_NAME_THEN_VERB = re.compile(r"([A-ZÀ-Þ][A-ZÀ-Þ. ]+) [a-z]+s\b")
_LIKE_A_NAME = re.compile(r"(?:[A-Z\d]\S* +(?:and )?){0,3}[A-Z]\w*\.")
_SLUG_LINE = re.compile(r"[\s*_]*(?:\d+ +)?(?:INT|EXT)[./ ]")
_PAUSE = re.compile(r"\[pause[^\]]*\]")


class SpeakerTurn(NamedTuple):
    """A change of who speaks."""

    member: str | None = None
    """The speaker, as the cast spells them. None stands for the narrator, who also reads those that the cast lacks."""
    label: SpeakerLabel | None = None
    """The label, where a speech begins."""


def find_turns(text: str, cast: Cast) -> dict[int, SpeakerTurn]:
    """The turns of a text whose markup has been read, by the offsets of their lines."""
    rows = list(rows_of(text))
    speeches = find_speeches(rows, cast)
    if not speeches:
        return {}
    members, extent = _members(speeches, text, cast), _SpeechExtent(rows, speeches)
    turns = {}
    for speech, following in zip(speeches, [*speeches[1:], None], strict=True):
        member = members[speech.label.name]
        turns[rows[speech.row].start] = SpeakerTurn(member, speech.label)
        was_spoken = True
        for row, is_spoken in extent.rows_after(speech, following):
            if is_spoken != was_spoken:
                turns[row.start], was_spoken = SpeakerTurn(member if is_spoken else None), is_spoken
    return turns


def _members(speeches: Sequence[Speech], text: str, cast: Cast) -> dict[str, str | None]:
    """The member of the cast for each name. One that is used as a word, like Ann, is short for no other, like Anna."""
    members = {speech.label.name: cast.member(speech.label.name) for speech in speeches}
    stopped = Counter(speech.label.name for speech in speeches if speech.label.mark is LabelMark.STOP)
    labelled = Counter(members[speech.label.name] for speech in speeches)
    short = {name: cast.members_abbreviated_as(name) for name in stopped if members[name] is None}
    if any(short.values()):
        uses = Counter(_WORD.findall(text))
        uses.subtract(word for speech in speeches for word in _WORD.findall(speech.label.name))
        for name, found in short.items():
            last = name.split()[-1]
            is_a_word = len(last) > 1 and uses[last.title()] + uses[last.upper()] > stopped[name] / 10
            if len(found) == 1 and not is_a_word and not labelled[found[0]]:
                members[name] = found[0]
    return members


class _SpeechExtent:
    """The judge of which lines without a label belong to the speech before them."""

    def __init__(self, rows: Sequence[ScriptRow], speeches: Sequence[Speech]) -> None:
        self._rows = rows
        self._speakers = {speech.key for speech in speeches}
        self._is_screenplay = any(_SLUG_LINE.match(row.text) for row in rows)
        self._margin = min(row.indent for row in rows)
        labelled = {rows[speech.row + below].paragraph for speech in speeches for below in range(1 + speech.is_alone)}
        others = (row for row in rows[speeches[0].row : speeches[-1].row] if row.paragraph not in labelled)
        paragraphs = [text for _, text in _paragraphs(list(others)) if not _PAUSE.fullmatch(text)]
        bracketed = sum(bool(IN_BRACKETS.fullmatch(text)) for text in paragraphs)
        impersonal = sum(not (IN_BRACKETS.fullmatch(text) or PERSONAL.search(text)) for text in paragraphs)
        self._brackets_its_directions = bracketed >= max(_MIN_BRACKETED_DIRECTIONS, 2 * impersonal)

    def rows_after(self, speech: Speech, following: Speech | None) -> Iterator[tuple[ScriptRow, bool]]:
        """The lines after a label, each with whether its speaker says it. The rest are like the last."""
        rows = self._rows[speech.row : following.row if following else None]
        heading = next((index for index, row in enumerate(rows) if index and row.is_heading and row.opens_paragraph), 0)
        is_answered = following and not heading and rows[-1].paragraph - rows[0].paragraph < MAX_PARAGRAPHS_IN_A_SPEECH
        answer = following if is_answered else None
        said, is_spoken, is_after_prose = "", True, False
        for paragraph, text in _paragraphs(rows[: heading or None]):
            is_direction = self._is_direction(text)
            if paragraph[0] is rows[0]:
                said, paragraph = "" if speech.is_alone and len(paragraph) == 1 else speech.sample, paragraph[1:]
            elif not said:
                said = "" if IN_BRACKETS.fullmatch(text) else text
            elif speech.label.mark is LabelMark.CERTAIN:
                is_spoken = is_spoken and paragraph[0].indent > 0
            else:
                is_spoken = not (is_direction or is_after_prose) and self._goes_on(speech, said, paragraph, answer)
                is_after_prose = is_after_prose or (speech.label.has_colon and not (is_spoken or is_direction))
            yield from self._lines(speech, paragraph) if is_spoken else [(paragraph[0], False)]
        if heading:
            yield rows[heading], False

    def _lines(self, speech: Speech, paragraph: Sequence[ScriptRow]) -> Iterator[tuple[ScriptRow, bool]]:
        """Without a blank line a speech goes on, but for a line that is plainly something else."""
        is_over = is_entrance = False
        above = self._rows[speech.row].text if paragraph and not paragraph[0].opens_paragraph else ""
        open_brackets = _brackets_left_open(above)
        for row in paragraph:
            if speech.label.mark is not LabelMark.CERTAIN and open_brackets <= 0:
                is_over = is_over or row.is_heading or _is_another_label(row, speech.label, above)
                acting = _NAME_THEN_VERB.match(row.words) if speech.label.is_in_capitals else None
                is_staging = ENTRANCE.match(row.text) or (acting and name_key(acting[1]) in self._speakers)
                is_entrance = bool(is_entrance or is_staging) and not PERSONAL.search(row.text)
            yield row, not (is_over or is_entrance)
            is_entrance = is_entrance and not row.words.rstrip("*_").endswith((".", "]"))
            open_brackets, above = open_brackets + _brackets_left_open(row.text), row.text

    def _is_direction(self, text: str) -> bool:
        if IN_BRACKETS.fullmatch(text) or ENTRANCE.match(text):
            return True
        if self._brackets_its_directions:
            return text.isupper()
        names_a_speaker = any(name_key(word) in self._speakers for word in _WORD.findall(text) if word[0].isupper())
        return not PERSONAL.search(text) and bool(names_a_speaker or text.isupper() or _THIRD_PERSON.match(text))

    def _goes_on(self, speech: Speech, said: str, paragraph: Sequence[ScriptRow], answer: Speech | None) -> bool:
        """Whether a paragraph that is no plain direction is more of the speech."""
        label_row, first = self._rows[speech.row], paragraph[0]
        text = " ".join(row.words for row in paragraph)
        # Perhaps it is a speaker whom nothing else gave away.
        if (label := read_label(first.text)) and (label.is_set_off or label.has_colon) and len(label.name) > 1:
            return False
        if speech.is_alone and len(paragraph) > 1 and _LIKE_A_NAME.fullmatch(first.words):
            return False
        if speech.is_alone and label_row.indent > (indent := self._rows[speech.row + 1].indent) > self._margin:
            return first.indent == indent
        if self._is_screenplay:
            return False
        if first.indent > label_row.indent:
            return True
        is_long = len(said) >= _MIN_LENGTH_OF_A_LONG_SPEECH
        # Such labels also stand in stories, as messages, and a story goes on after the last of them.
        if speech.label.has_colon and not speech.label.is_in_capitals and not is_long:
            return bool(answer and PERSONAL.search(text) and not _STORY.match(text))
        if PERSONAL.search(text):
            return is_long or not (speech.label.has_colon and _STORY.match(text))
        is_verse = len(paragraph) > 1 and all(row.words[0].isupper() for row in paragraph)
        is_interview = is_long and speech.label.has_colon
        return bool(answer and answer.key != speech.key and (self._brackets_its_directions or is_verse or is_interview))


def _is_another_label(row: ScriptRow, speaking: SpeakerLabel, above: str) -> bool:
    """Whether a line inside a paragraph opens like a speech, though it was not taken for one."""
    label = read_label(row.text) if speaking.has_colon or speaking.is_in_capitals else None
    if label is None or label.has_colon:
        return label is not None and speaking.has_colon and interrupts(label, speaking)
    is_alike = label.is_in_capitals and label.mark is LabelMark.STOP and label.length < len(row.text.rstrip())
    return is_alike and may_be_a_speaker(label) and FINISHED.search(above[-20:]) is not None


def _brackets_left_open(text: str) -> int:
    return len(OPENER.findall(text)) - text.count(")") - text.count("]")


def _paragraphs(rows: Sequence[ScriptRow]) -> Iterator[tuple[list[ScriptRow], str]]:
    for _, group in groupby(rows, key=lambda row: row.paragraph):
        paragraph = list(group)
        yield paragraph, " ".join(row.words for row in paragraph)
