"""Passages in, segments out: each is worded for its voice and language, and packed with those of its style."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from tts_server.text.clean.pronunciations import Pronunciations
from tts_server.text.clean.punctuation import is_speakable
from tts_server.text.clean.readings import Readings
from tts_server.text.clean.stand_ins import GAP
from tts_server.text.clean.wording import Wording
from tts_server.text.rules import TextRules
from tts_server.text.segment import MAX_SPEED, MAX_VOLUME, MIN_SPEED, PLAIN, Boundary, Segment, Style
from tts_server.text.source_map import SourceMap
from tts_server.text.split.duration import TICKS_PER_SECOND
from tts_server.text.split.packer import Packed, Packer
from tts_server.text.split.sentences import Passage
from tts_server.text.split.style_changes import language_of
from tts_server.text.traced import Traced

_MAX_WORDINGS = 16


class Assembler:
    """All that its packer holds has one style."""

    def __init__(self, rules: TextRules, packer: Packer, readings: Readings) -> None:
        self._rules = rules
        self._packer = packer
        pronunciations = Pronunciations(rules.pronunciations, rules.on_growth)
        self._wording_for = lru_cache(_MAX_WORDINGS)(
            lambda language, tags: Wording(replace(rules, language=language, tags=tags), readings, pronunciations)
        )
        self._style = PLAIN
        self._language = rules.language
        self._wording: Wording = self._wording_for(rules.language, rules.tags)
        self.source = ""
        """The caller's own characters, from `_source_start` on, which segments quote."""
        self._source_start = 0

    def forget_before(self, offset: int) -> None:
        needed = offset if (packed := self._packer.first_offset) is None else packed
        self.source = self.source[needed - self._source_start :]
        self._source_start = needed

    def add(self, passage: Passage, style: Style) -> list[Segment]:
        segments = self._change_to(style) if style != self._style and is_speakable(passage.text) else []
        text, start, closing = passage
        spoken = self._words_of(passage) if text else Traced("", [])
        segments += map(self._segment, self._packer.add(spoken, start, start + len(text), closing))
        return segments

    def release(self) -> Iterator[Segment]:
        return map(self._segment, self._packer.release())

    def _change_to(self, style: Style) -> list[Segment]:
        boundary = Boundary.WORD if style.voice == self._style.voice else Boundary.CLAUSE
        segments = list(map(self._segment, self._packer.interrupt(at_least=boundary)))
        self._style, self._language = style, language_of(style, self._rules)
        self._wording = self._wording_for(self._language, self._rules.for_voice(style.voice).tags)
        return segments

    def _words_of(self, passage: Passage) -> Traced:
        written, opens_sentence = Traced.at(passage.start, passage.text), self._packer.at_sentence_start
        if passage.closing is Boundary.PARAGRAPH and opens_sentence and passage.text.strip(f"*_{GAP}") == "I":
            # A chapter's number, which the stop tells from the pronoun.
            written = Traced("I.", [passage.start + passage.text.index("I")] * 2)
        return self._wording.say(written, opens_sentence=opens_sentence)

    def _segment(self, packed: Packed) -> Segment:
        written = self.source[packed.start - self._source_start : packed.end - self._source_start]
        text = written.strip()
        start = packed.start + len(written) - len(written.lstrip())
        seconds = packed.ticks / TICKS_PER_SECOND
        spoken = self._wording.tags.restore(packed.spoken)
        place = start, start + len(text)
        return Segment(text, spoken.text, *place, packed.boundary, seconds, SourceMap.of(spoken), self._final_style())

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
