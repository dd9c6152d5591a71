"""The last stage of splitting, which turns passages into segments."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from dataclasses import replace

from tts_server.text.clean.pronunciations import Pronunciations
from tts_server.text.clean.punctuation import is_speakable
from tts_server.text.clean.readings import PendingReadings
from tts_server.text.clean.stand_ins import GAP
from tts_server.text.clean.wording import Wording
from tts_server.text.rules import TextRules
from tts_server.text.segment import MAX_SPEED, MAX_VOLUME, MIN_SPEED, PLAIN, Boundary, Segment, SourceMap, Style
from tts_server.text.split.duration import TICKS_PER_SECOND
from tts_server.text.split.packer import PackedSegment, Packer
from tts_server.text.split.sentences import Passage
from tts_server.text.split.style_changes import language_of
from tts_server.text.traced import CharRange, Traced

_MAX_WORDINGS = 16
_MAX_GAP = 8000
"""Words are held back across no more unspoken text than this, so that a hidden block need not be kept."""


class Assembler:
    """The stage that words each passage for its voice and language, and hands it to the packer.

    All that the packer holds at one time has the same style.
    """

    def __init__(self, rules: TextRules, packer: Packer, readings: PendingReadings) -> None:
        self._rules = rules
        self._packer = packer
        self._readings = readings
        self._pronunciations = Pronunciations(rules.pronunciations, rules.on_growth)
        self._style = PLAIN
        self._language = rules.language
        self._wording = Wording(rules, readings, self._pronunciations)
        self._wordings = {(rules.language, rules.tags): self._wording}
        self.source = ""
        """The caller's own characters, from `_source_start` on, which segments quote."""
        self._source_start = 0
        self._hidden: list[CharRange] = []
        self._last_words_end = 0

    def note_hidden(self, start: int, end: int) -> None:
        insort(self._hidden, (start, end))

    def skip_to(self, offset: int) -> list[Segment]:
        """Forget the text before `offset`, where the next passage starts at the earliest, unless a segment needs it."""
        segments = self._leave_behind(offset)
        if (needed := self._packer.first_offset) is None:
            needed = offset
            self._take_hidden(offset)
        self.source = self.source[needed - self._source_start :]
        self._source_start = needed
        return segments

    def discard(self) -> None:
        """Drop the words that are held, since they have turned out to be hidden."""
        self._interrupt(Boundary.SENTENCE)

    def add(self, passage: Passage, style: Style) -> list[Segment]:
        segments = self._leave_behind(passage.start)
        # A segment quotes all the text between its sentences, so none is packed across hidden text.
        if self._hidden and self._hidden[0][1] <= passage.start and not self._packer.in_sentence:
            segments += self.release()
            self._take_hidden(passage.start)
        if style != self._style and is_speakable(passage.text):
            segments += self._change_to(style)
        text, start, closing = passage
        spoken = self._words_of(passage) if text else Traced("", [])
        if spoken.text:
            self._last_words_end = start + len(text)
        segments += map(self._segment, self._packer.add(spoken, start, start + len(text), closing))
        return segments

    def release(self) -> Iterator[Segment]:
        return map(self._segment, self._packer.release())

    def _leave_behind(self, offset: int) -> list[Segment]:
        return self._interrupt(Boundary.CLAUSE) if offset - self._last_words_end > _MAX_GAP else []

    def _interrupt(self, boundary: Boundary) -> list[Segment]:
        return list(map(self._segment, self._packer.interrupt(at_least=boundary)))

    def _take_hidden(self, offset: int) -> list[CharRange]:
        """Remove and return the hidden stretches that start before `offset`."""
        count = bisect_left(self._hidden, (offset, offset))
        taken, self._hidden[:count] = self._hidden[:count], []
        return taken

    def _change_to(self, style: Style) -> list[Segment]:
        segments = self._interrupt(Boundary.WORD if style.voice == self._style.voice else Boundary.CLAUSE)
        self._style, self._language = style, language_of(style, self._rules)
        self._wording = self._wording_for(self._language, self._rules.for_voice(style.voice).tags)
        return segments

    def _wording_for(self, language: str, tags: frozenset[str]) -> Wording:
        if (language, tags) not in self._wordings:
            if len(self._wordings) == _MAX_WORDINGS:
                self._wordings.clear()
            rules = replace(self._rules, language=language, tags=tags)
            self._wordings[language, tags] = Wording(rules, self._readings, self._pronunciations)
        return self._wordings[language, tags]

    def _words_of(self, passage: Passage) -> Traced:
        written, opens_sentence = Traced.at(passage.start, passage.text), self._packer.at_sentence_start
        if passage.closing is Boundary.PARAGRAPH and opens_sentence and passage.text.strip(f"*_{GAP}") == "I":
            # A chapter's number, which the stop tells from the pronoun.
            written = Traced("I.", [passage.start + passage.text.index("I")] * 2)
        return self._wording.say(written, opens_sentence=opens_sentence)

    def _segment(self, packed: PackedSegment) -> Segment:
        written = self.source[packed.start - self._source_start : packed.end - self._source_start]
        text = written.strip()
        start = packed.start + len(written) - len(written.lstrip())
        seconds = packed.ticks / TICKS_PER_SECOND
        spoken = self._wording.tags.restore(packed.spoken)
        end = start + len(text)
        segment = text, spoken.text, start, end, packed.boundary, seconds, SourceMap.of(spoken), self._final_style()
        hidden = tuple((max(low - start, 0), high - start) for low, high in self._take_hidden(end) if high > start)
        return Segment(*segment, hidden, self._readings.take_phonemes(spoken, start, end))

    def _final_style(self) -> Style:
        """The style that the text asks for, with the utterance's speed and volume multiplied in."""
        style, rules = self._style, self._rules
        if style == PLAIN:
            return PLAIN
        # A factor that undoes the utterance's speed must give exactly 1.
        speed = style.speed and min(max(round(rules.speed * style.speed, 6), MIN_SPEED), MAX_SPEED)
        volume = style.volume and min(rules.volume * style.volume, MAX_VOLUME)
        language = None if self._language == rules.language else self._language
        return Style(rules.for_voice(style.voice).name, speed, volume, language)
