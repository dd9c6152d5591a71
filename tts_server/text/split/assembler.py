"""Passages in, segments out: each is worded for its voice and language, and packed with those of its manner."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from tts_server.text.clean.pronunciations import Pronunciations
from tts_server.text.clean.punctuation import is_speakable
from tts_server.text.clean.readings import Readings
from tts_server.text.clean.stand_ins import GAP
from tts_server.text.clean.wording import Wording
from tts_server.text.rules import TextRules
from tts_server.text.segment import Boundary, Segment
from tts_server.text.source_map import SourceMap
from tts_server.text.split.duration import TICKS_PER_SECOND
from tts_server.text.split.manner import MAX_SPEED, MAX_VOLUME, MIN_SPEED, PLAIN, Manner, language_of
from tts_server.text.split.packer import Packed, Packer
from tts_server.text.split.sentences import Passage
from tts_server.text.traced import Traced

_MAX_WORDINGS = 16


class Assembler:
    """All that its packer holds has one manner."""

    def __init__(self, rules: TextRules, packer: Packer, readings: Readings) -> None:
        self._rules = rules
        self._packer = packer
        pronunciations = Pronunciations(rules.pronunciations, rules.on_growth)
        self._wording_for = lru_cache(_MAX_WORDINGS)(
            lambda language, tags: Wording(replace(rules, language=language, tags=tags), readings, pronunciations)
        )
        self._manner = PLAIN
        self._language = rules.language
        self._wording: Wording = self._wording_for(rules.language, rules.tags)
        self.source = ""
        """The caller's own characters, from `_source_start` on, which segments quote."""
        self._source_start = 0

    def forget_before(self, offset: int) -> None:
        needed = offset if (packed := self._packer.first_offset) is None else packed
        self.source = self.source[needed - self._source_start :]
        self._source_start = needed

    def add(self, passage: Passage, manner: Manner) -> list[Segment]:
        segments = self._change_to(manner) if manner != self._manner and is_speakable(passage.text) else []
        text, start, closing = passage
        spoken = self._words_of(passage) if text else Traced("", [])
        segments += map(self._segment, self._packer.add(spoken, start, start + len(text), closing))
        return segments

    def release(self) -> Iterator[Segment]:
        return map(self._segment, self._packer.release())

    def _change_to(self, manner: Manner) -> list[Segment]:
        boundary = Boundary.WORD if manner.voice == self._manner.voice else Boundary.CLAUSE
        segments = list(map(self._segment, self._packer.interrupt(at_least=boundary)))
        self._manner, self._language = manner, language_of(manner, self._rules)
        self._wording = self._wording_for(self._language, self._rules.for_voice(manner.voice).tags)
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
        segment = Segment(text, spoken.text, start, start + len(text), packed.boundary, seconds, SourceMap.of(spoken))
        return segment if self._manner == PLAIN else self._in_manner(segment)

    def _in_manner(self, segment: Segment) -> Segment:
        manner, rules = self._manner, self._rules
        speed = round(rules.speed * manner.speed, 6)  # A factor that undoes the utterance's speed must give exactly 1.
        return replace(
            segment,
            voice=rules.for_voice(manner.voice).name,
            speed=None if manner.speed == 1 else min(max(speed, MIN_SPEED), MAX_SPEED),
            volume=None if manner.volume == 1 else min(rules.volume * manner.volume, MAX_VOLUME),
            language=None if self._language == rules.language else self._language,
        )
