"""The finder of a manuscript's speeches.

Many lines have the form of a label: a glossary's, a recipe's, a sentence of one word. Those of a play show by being
alike, by answering each other, by names that come again, and by words that people say to each other.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tts_server.text.plays.cast import Cast, joint_names, name_key
from tts_server.text.plays.labels import LabelMark, SpeakerLabel, is_common_word, may_be_a_speaker, read_label
from tts_server.text.plays.lines import ENTRANCE, FINISHED, MAX_SHORT_LINE, SCENE_HEADING, TALK, ScriptRow

MAX_PARAGRAPHS_IN_A_SPEECH = 12
_ROWS_IN_A_SAMPLE = 8
_MAX_PARAGRAPHS_TO_AN_ANSWER = 4
_MIN_SHARE_OF_TALK = 0.3
_MAX_LENGTH_OF_A_REMARK = 150
_MIN_SHARE_OF_A_LAYOUT = 0.05
_MIN_SHARE_WITHOUT_A_MARK = 0.2

_ANSWERS_ITSELF = re.compile(r"\? +\w.*\.\Z")
_AFTER_A_PERSON = re.compile(r"[,(—–*_]| -|  ")
_LIST_OF_PERSONS = re.compile(
    r"(?i)\W*(?:the |list of )?(?:dramatis person\w+|(?:cast of |principal )?characters|cast|persons|people|speakers"
    r"|participants|personen|personnages|personajes|personaggi)(?: represented| (?:of|in) the \w+)?[\W_]*"
)


class Speech(NamedTuple):
    """The start of a speech, or of what may be one."""

    row: int
    label: SpeakerLabel
    is_alone: bool
    """Whether the label has its line to itself."""
    sample: str
    """The first of its words."""
    is_name: bool
    """False for a word that is a name only where the layout leaves no doubt."""

    @property
    def key(self) -> str:
        return name_key(self.label.name)


def find_speeches(rows: Sequence[ScriptRow], cast: Cast) -> list[Speech]:
    """The speeches in order. A cast is further evidence, so its names are found where others would not be."""
    candidates = list(_outside_lists_of_persons(_candidates(rows, cast), rows))
    by_style: defaultdict[object, list[Speech]] = defaultdict(list)
    for each in candidates:
        by_style[_style(each.label)].append(each)
    judge = _LabelJudge(rows, cast)
    found = {speech.row: speech for alike in by_style.values() for speech in judge.speeches_among(alike)}
    speakers = {speech.key for speech in found.values()}
    for each in candidates:
        is_known = each.key in speakers or cast.member(each.label.name)
        if each.label.mark is LabelMark.CERTAIN or (is_known and judge.is_unmistakable(each)):
            found[each.row] = each
    speeches: list[Speech] = []
    for speech in _without_strays([found[row] for row in sorted(found)], rows):
        row = speech.row
        # What stands under a lone name is its speech, even if that is a name too.
        is_answer = speeches and speeches[-1].is_alone and speeches[-1].row == row - 1
        if not is_answer or speech.label.has_colon or (rows[row].opens_paragraph and not speech.is_alone):
            speeches.append(speech)
    return speeches


def _without_strays(speeches: list[Speech], rows: Sequence[ScriptRow]) -> Iterator[Speech]:
    """Inside a speech, a line may open with a name too: "Horatio: come here". Its style is then a rare one."""
    styles = Counter(_style(each.label) for each in speeches)
    for each in speeches:
        is_rare = styles[_style(each.label)] < _MIN_SHARE_OF_A_LAYOUT * len(speeches)
        if not is_rare or rows[each.row].opens_paragraph or each.label.mark is LabelMark.CERTAIN:
            yield each


def is_dialogue(lines: Sequence[tuple[str, str]]) -> bool:
    """Whether these names, each with what follows it, are people who talk to each other."""
    if not _are_several(name for name, _ in lines):
        return False
    if names_come_again(name for name, _ in lines):
        return _share(TALK.search(said) for _, said in lines) >= _MIN_SHARE_OF_TALK
    # A glossary goes on in lower case, and a list of questions answers each by itself.
    remarks = [said for _, said in lines if len(said) <= _MAX_LENGTH_OF_A_REMARK and not said[:1].islower()]
    return sum(bool(TALK.search(said)) and not _ANSWERS_ITSELF.search(said) for said in remarks) >= len(lines) / 2


def names_come_again(names: Iterable[str]) -> bool:
    counts = Counter(map(name_key, names))
    return sum(count for count in counts.values() if count > 1) > (counts.total() - 1) / 2 > 0


class _LabelJudge:
    """The judge of which of a text's labels are real."""

    def __init__(self, rows: Sequence[ScriptRow], cast: Cast) -> None:
        self._rows = rows
        self._cast = cast
        self._is_staged = any(SCENE_HEADING.match(row.text) for row in rows)

    def speeches_among(self, alike: list[Speech]) -> list[Speech]:
        """The real ones among labels of one style."""
        alike = self._in_usual_layouts(alike)
        named = [each for each in alike if each.is_name]
        exchanges = {each.row for pair in pairwise(named) if self._is_exchange(*pair) for each in pair}
        talking = [each for each in named if each.row in exchanges]
        if self._is_play(talking) or self._is_for_the_cast(talking):
            counts = Counter(each.key for each in talking)
            scenes = (scene for scene in self._scenes(alike) if self._is_part_of_play(scene, counts))
            return [each for scene in scenes for each in scene if each.is_name or self._speaks_after_all(each)]
        is_monologue = self._fill_the_text(named) and self._is_for_the_cast(named)
        return [each for each in named if each.label.mark is LabelMark.STOP] if is_monologue else []

    def _scenes(self, alike: list[Speech]) -> list[list[Speech]]:
        """The runs of labels that neither a heading nor much prose parts."""
        scenes = [alike[:1]]
        for last, each in pairwise(alike):
            between = self._rows[last.row + 1 : each.row]
            is_far = self._rows[each.row].paragraph - self._rows[last.row].paragraph > MAX_PARAGRAPHS_IN_A_SPEECH
            if is_far or any(row.opens_paragraph and row.is_heading for row in between):
                scenes.append([])
            scenes[-1].append(each)
        return scenes

    def _is_part_of_play(self, scene: list[Speech], counts: Counter[str]) -> bool:
        """A glossary may stand in the same book."""
        if any(counts[each.key] > 1 or self._cast.member(each.label.name) for each in scene):
            return True
        if len(scene) == 1:
            return self._is_staged and not scene[0].label.has_colon and TALK.search(scene[0].sample) is not None
        return is_dialogue([(each.label.name, each.sample) for each in scene])

    def _speaks_after_all(self, speech: Speech) -> bool:
        """Whether a common word is laid out as only a speaker's name is."""
        row, label = self._rows[speech.row], speech.label
        is_above = speech.is_alone and not self._rows[speech.row + 1].opens_paragraph
        if is_above and row.opens_paragraph and label.mark is LabelMark.STOP:
            return True
        return label.is_in_capitals and (is_above or not speech.is_alone) and TALK.search(speech.sample) is not None

    def is_unmistakable(self, speech: Speech) -> bool:
        """Whether a speaker's name in this form can be nothing but a label."""
        label = speech.label
        if label.mark is LabelMark.LINE_END:
            return label.is_set_off and not self._rows[speech.row + 1].opens_paragraph
        return label.has_colon or (label.is_set_off and (label.has_direction or label.mark is LabelMark.STOP))

    def _in_usual_layouts(self, alike: list[Speech]) -> list[Speech]:
        """A name that comes only once must be laid out like those that come often, or it is a title or a cry."""
        counts = Counter(each.key for each in alike)
        layouts = Counter(self._layout(each) for each in alike if counts[each.key] > 1)

        def is_usual(speech: Speech) -> bool:
            share = layouts[self._layout(speech)] / layouts.total() if layouts else 1
            if speech.label.mark is LabelMark.SPACE and not speech.label.has_direction:
                return share >= _MIN_SHARE_WITHOUT_A_MARK
            if (counts[speech.key] > 1 and speech.is_name) or self._cast.member(speech.label.name):
                return True
            if names := joint_names(speech.label.name):
                return "," not in speech.label.name or all(name_key(name) in counts for name in names)
            return share >= _MIN_SHARE_OF_A_LAYOUT or self._is_plain_label(speech)

        return list(filter(is_usual, alike))

    def _is_plain_label(self, speech: Speech) -> bool:
        is_plain = self.is_unmistakable(speech) or speech.label.has_direction
        return is_plain and not speech.is_alone and self._rows[speech.row].opens_paragraph

    def _layout(self, speech: Speech) -> object:
        is_apart = speech.is_alone and self._rows[speech.row + 1].opens_paragraph
        # The first line of a text, or the one under a heading, says nothing of how speeches are parted.
        is_first = speech.row == 0 or self._rows[speech.row - 1].is_heading
        is_in_a_paragraph = not (self._rows[speech.row].opens_paragraph or is_first or speech.label.is_set_off)
        return speech.label.mark, speech.is_alone, is_apart, is_in_a_paragraph and not speech.label.has_colon

    def _is_exchange(self, first: Speech, second: Speech) -> bool:
        distance = self._rows[second.row].paragraph - self._rows[first.row].paragraph
        has_words = second.row > first.row + first.is_alone
        return first.key != second.key and has_words and distance - first.is_alone <= _MAX_PARAGRAPHS_TO_AN_ANSWER

    def _is_play(self, talking: list[Speech]) -> bool:
        lines = [(each.label.name, each.sample) for each in talking]
        if names_come_again(name for name, _ in lines):
            return (self._is_staged and _are_several(name for name, _ in lines)) or is_dialogue(lines)
        # Each name comes once, as the titles of poems do.
        titles = (each.label.mark is LabelMark.LINE_END or self._may_be_a_sentence(each) for each in talking)
        return (self._is_staged or (self._fill_the_text(talking) and _share(titles) <= 0.5)) and is_dialogue(lines)

    def _may_be_a_sentence(self, speech: Speech) -> bool:
        return speech.is_alone and not speech.label.is_set_off and self._rows[speech.row + 1].opens_paragraph

    def _is_for_the_cast(self, speeches: list[Speech]) -> bool:
        return _share(self._cast.member(each.label.name) for each in speeches) >= 0.5

    def _fill_the_text(self, speeches: list[Speech]) -> bool:
        return sum(1 + each.is_alone for each in speeches) >= self._rows[-1].paragraph / 2


def _candidates(rows: Sequence[ScriptRow], cast: Cast) -> Iterator[Speech]:
    for index, row in enumerate(rows):
        lines = [each.text for each in rows[index : index + _ROWS_IN_A_SAMPLE] if each.paragraph == row.paragraph]
        text = "\n".join(lines)
        if (label := read_label(text, cast)) is None:
            continue
        rest, *below = text[label.speech_start :].split("\n")
        is_alone, is_name = not rest.strip(), label.name in cast or may_be_a_speaker(label)
        if not (is_name or is_common_word(label)):
            continue
        if is_alone and not below:
            # Such a word ends a speech, as "Farewell." does, or in italics it is a direction.
            is_in_italics = len(label.stress) == 1 and not label.is_in_capitals
            is_last_word = not (row.opens_paragraph or label.has_colon or label.is_set_off)
            if is_last_word or is_in_italics or index == len(rows) - 1:
                continue
            below = [rows[index + 1].text]
        above = rows[index - 1]
        is_after_end = row.opens_paragraph or FINISHED.search(above.words[-8:]) or above.is_heading
        is_unwrapped = is_alone or row.follows_verse or len(above.words) <= MAX_SHORT_LINE
        if is_after_end or label.has_colon or (label.is_set_off and is_unwrapped):
            yield Speech(index, label, is_alone, _up_to_next_label([rest, *below]), is_name)


def _up_to_next_label(lines: list[str]) -> str:
    said: list[str] = []
    for line in filter(str.strip, lines):
        if said and read_label(line):
            break
        said.append(line.strip())
    return " ".join(said)


def _outside_lists_of_persons(candidates: Iterable[Speech], rows: Sequence[ScriptRow]) -> Iterator[Speech]:
    """Such a list ends at a heading, or where a name comes again or someone talks."""
    listed: set[str] | None = None
    done = 0
    for each in candidates:
        for index, row in enumerate(rows[done : each.row + 1], done):
            if _LIST_OF_PERSONS.fullmatch(row.words[:80]):
                listed = set()
            elif listed is not None and (row.is_heading or ENTRANCE.match(row.text) or row.words[0] in "[`"):
                listed = None
            elif listed is not None and index < each.row:
                name = name_key(_AFTER_A_PERSON.split(row.words.strip("-*_ ")[:80])[0])
                listed |= {name, *name.split()}
        done = each.row + 1
        is_talk = TALK.search(each.sample) and not (each.is_alone and read_label(each.sample))
        if listed is None or each.key in listed or is_talk or each.label.mark is LabelMark.CERTAIN:
            listed = None
            yield each
        else:
            listed.add(each.key)


def _style(label: SpeakerLabel) -> object:
    """What the labels of one play have in common."""
    if label.has_colon:
        return LabelMark.COLON
    if label.is_set_off:
        return label.stress or "capitals"
    return LabelMark.STOP if label.has_direction and label.mark is LabelMark.SPACE else label.mark


def _are_several(names: Iterable[str]) -> bool:
    """`Q` and `A` by themselves head a list of questions, and no interview."""
    keys = set(map(name_key, names))
    return len(keys) > 1 and keys != {"q", "a"}


def _share(findings: Iterable[object]) -> float:
    found = list(map(bool, findings))
    return sum(found) / len(found) if found else 0
