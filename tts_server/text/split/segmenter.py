"""The segmenter, which takes a text in pieces of any size and gives segments and pauses.

Text passes these stages in order: `MarkupReader` blanks out markup, `BlockReader` reads the line layout,
`SentenceFinder` finds passages, `StyleSplitter` cuts them where the style changes, `Wording` rewrites them into spoken
words, and `Packer` fills segments with those.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache

from tts_server.errors import InvalidInput
from tts_server.text.clean.pronunciations import Pronunciations
from tts_server.text.clean.punctuation import is_speakable
from tts_server.text.clean.readings import PendingReadings
from tts_server.text.clean.stand_ins import GAP
from tts_server.text.clean.wording import Wording
from tts_server.text.rules import TextRules
from tts_server.text.segment import MAX_SPEED, MAX_VOLUME, MIN_SPEED, PLAIN, Boundary, Pause, Segment, SourceMap, Style
from tts_server.text.split.blocks import BlockReader, LayoutItem
from tts_server.text.split.duration import SLOWEST_CHARACTER, TICKS_PER_SECOND
from tts_server.text.split.endings import looks_finished, may_be_mid_token
from tts_server.text.split.markup.cursor import FlushReason
from tts_server.text.split.markup.reader import MarkupReader
from tts_server.text.split.packer import PackedSegment, Packer
from tts_server.text.split.pauses import PAUSE, read_pause
from tts_server.text.split.sentences import Passage, SentenceFinder, without_half_a_tag
from tts_server.text.split.stretches import StyleSplitter
from tts_server.text.split.style_changes import StyleChanges, StyleSource, language_of
from tts_server.text.traced import Traced
from tts_server.utils.language_codes import base_of

_SLICE = 2000
_MAX_WORDINGS = 16
_DEFAULT_RULES = TextRules()


class Segmenter:
    """The streaming splitter that turns one text into segments of at most `max_seconds` of expected speech.

    With `streamed`, each sentence is released as soon as its end is certain. Without it, sentences are packed together.
    The words are the same either way, and nothing depends on how the text is cut into feeds.
    """

    def __init__(self, rules: TextRules, *, max_seconds: float = 14.0, streamed: bool = False) -> None:
        budget = int(Fraction(max_seconds) * TICKS_PER_SECOND)
        if budget < SLOWEST_CHARACTER:
            raise ValueError(f"max_seconds must be at least {SLOWEST_CHARACTER / TICKS_PER_SECOND:g}")
        self.rules = rules
        self._readings = PendingReadings()
        self._packer = Packer(budget, streamed=streamed)
        self._assembler = _Assembler(rules, self._packer, self._readings)
        self._length = 0
        self.step: int | None = None
        """Roughly the most characters that one `feed` reads. Unclosed markup can give back far more than was fed."""
        self._backlog = ""
        self._begin()

    def _begin(self) -> None:
        """Start a new text, with no markup open and no style asked for."""
        self._caller_style = PLAIN
        self._flush_reason: FlushReason | None = None
        self._changes = StyleChanges()
        self._markup = MarkupReader(self.rules, self._changes, self._readings, self._length)
        self._blocks = BlockReader()
        self._sentences = SentenceFinder(self.rules, self._changes, self._length)
        self._styles = StyleSplitter(self._changes, self.rules.dialogue_voice)

    @property
    def is_behind(self) -> bool:
        """Whether the limit of `step` has left text unread. A `feed` of no text reads on."""
        return bool(self._backlog) or self._markup.is_suspended

    @property
    def waiting_text(self) -> str:
        """What `release` would speak of the last sentence. Hidden blocks and half a tag are no part of it."""
        stages = (self._sentences, self._blocks, self._markup)
        return without_half_a_tag("".join(stage.waiting_text for stage in stages))

    @property
    def has_waiting_text(self) -> bool:
        return self._packer.first_offset is not None or is_speakable(self.waiting_text)

    @property
    def looks_finished(self) -> bool:
        """Whether the waiting text seems to end with its sentence, though only what follows can tell for sure."""
        return self.has_waiting_text and looks_finished(self.waiting_text, self._latest_language)

    @property
    def may_be_mid_token(self) -> bool:
        """Whether the waiting text may stop inside a number or an address."""
        return may_be_mid_token(self.waiting_text, self._latest_language)

    @property
    def _latest_language(self) -> str:
        return base_of(language_of(self._changes.style, self.rules))

    def keep_apart(self, offsets: Iterable[int]) -> None:
        """Pack no sentences together across these places in the text."""
        self._packer.breaks = sorted(offsets)

    def change(self, *, voice: str | None = None, speed: float | None = None) -> None:
        """Use this voice and speed in place of the utterance's own for the text that is fed from now on."""
        factor = self._caller_style.speed if speed is None else speed / self.rules.speed
        self._caller_style = Style(
            self._caller_style.voice if voice is None else self.rules.for_voice(voice).name, factor
        )
        self._changes.note(self._length, StyleSource.CALLER, self._caller_style)

    def feed(self, text: str) -> list[Segment | Pause]:
        items: list[Segment | Pause] = []
        for start in range(0, len(text) or self.is_behind, _SLICE):
            piece = text[start : start + _SLICE]
            self._length += len(piece)
            self._assembler.source += piece
            self._backlog += self._markup.feed(piece, self._flush_reason, self.step)
            items += self._read_backlog(self.step)
            if len(self._assembler.source) > _SLICE:
                self._assembler.forget_before(self._sentences.first_offset)
                self._styles.skip_to(self._sentences.first_offset)
        return items

    def end_markup(self) -> None:
        """Say that no more text will come, so that unclosed markup is given back as text, a `step` at a time."""
        self._flush_reason = FlushReason.END
        self._backlog += self._markup.feed("", self._flush_reason, self.step)

    def release(self) -> list[Segment | Pause]:
        """Flush if any words are waiting. This is for a writer who has fallen silent."""
        return self.flush() if self.has_waiting_text else []

    def flush(self) -> list[Segment | Pause]:
        """Speak the waiting text as if its sentence ended here. A hidden block or a tag that is open stays open."""
        items = self._drain(FlushReason.FLUSH)
        self._assemble(self._sentences.flush(), items)
        return [*items, *self._assembler.release()]

    def finish(self) -> list[Segment | Pause]:
        """End the text. What was never closed is ordinary text. What is fed next is a new text; offsets run on."""
        items = [*self._drain(FlushReason.END), *self._read([Boundary.SENTENCE]), *self._assembler.release()]
        self._begin()
        return items

    def _drain(self, reason: FlushReason) -> list[Segment | Pause]:
        """Pass on what the readers before the sentence finder hold."""
        self._backlog += self._markup.feed("", reason)
        return self._read_backlog(None) + self._read(self._blocks.flush())

    def _read_backlog(self, length: int | None) -> list[Segment | Pause]:
        text = self._backlog[:length]
        self._backlog = self._backlog[len(text) :]
        return self._read(self._blocks.feed(text))

    def _read(self, parts: Iterable[LayoutItem]) -> list[Segment | Pause]:
        items: list[Segment | Pause] = []
        for part in parts:
            if isinstance(part, str):
                self._assemble(self._sentences.feed(part), items)
            else:
                self._assemble(self._sentences.close(part) if isinstance(part, Boundary) else [part], items)
        return items

    def _assemble(self, found: Iterable[Passage | Pause], items: list[Segment | Pause]) -> None:
        for each in found:
            if isinstance(each, Pause):
                items += *self._assembler.release(), each
            elif self._changes.are_none and self.rules.dialogue_voice is None:
                items += self._assembler.add(each, PLAIN)
            else:
                for stretch, style in self._styles.of(each):
                    items += self._assembler.add(stretch, style)


def split_text(text: str, rules: TextRules, *, max_seconds: float = 14.0) -> Iterator[Segment | Pause]:
    segmenter = Segmenter(rules, max_seconds=max_seconds)
    for start in range(0, len(text), _SLICE):
        yield from segmenter.feed(text[start : start + _SLICE])
    yield from segmenter.finish()


def check_pauses(text: str, rules: TextRules = _DEFAULT_RULES) -> None:
    """Refuse a text with a pause that is over the limit, before any of it is spoken."""
    try:
        _read_pauses(text, _DEFAULT_RULES)
    except InvalidInput:
        # Only now is it worth the time to see whether that mark is code, or hidden.
        reader = MarkupReader(rules.for_showing(), StyleChanges(), PendingReadings())
        _read_pauses(reader.feed(text, FlushReason.END), rules)


def _read_pauses(text: str, rules: TextRules) -> None:
    for mark in PAUSE.finditer(text):
        read_pause(mark[0], rules)


class _Assembler:
    """The last stage, which words each passage for its voice and language, and hands it to the packer.

    All that the packer holds at one time has the same style.
    """

    def __init__(self, rules: TextRules, packer: Packer, readings: PendingReadings) -> None:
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

    def _segment(self, packed: PackedSegment) -> Segment:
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
