"""Text in, cut anywhere; segments and pauses out."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

from tts_server.errors import InvalidInput
from tts_server.text.clean.tags import Tags
from tts_server.text.clean.wording import Wording
from tts_server.text.rules import TextRules
from tts_server.text.segment import Boundary, Pause, Segment
from tts_server.text.source_map import SourceMap
from tts_server.text.split.blocks import BlockReader
from tts_server.text.split.duration import SLOWEST_CHARACTER, TICKS_PER_SECOND
from tts_server.text.split.markup.reader import MarkupReader
from tts_server.text.split.packer import Packed, Packer
from tts_server.text.split.pauses import PAUSE, read_pause
from tts_server.text.split.sentences import Passage, SentenceFinder
from tts_server.text.traced import Traced

_SLICE = 2000


class Segmenter:
    """Turns one text into segments of at most `max_seconds` of expected speech.

    With `streamed`, each sentence is released as soon as its end is certain. Without it, sentences are packed
    together. The words are the same either way, and nothing depends on how the text is cut into feeds.
    """

    def __init__(self, rules: TextRules, *, max_seconds: float = 14.0, streamed: bool = False) -> None:
        budget = int(Fraction(max_seconds) * TICKS_PER_SECOND)
        if budget < SLOWEST_CHARACTER:
            raise ValueError(f"max_seconds must be at least {SLOWEST_CHARACTER / TICKS_PER_SECOND:g}")
        self._markup = MarkupReader()
        self._blocks = BlockReader()
        self._sentences = SentenceFinder(rules.base_language)
        self._tags = Tags(rules.tags)
        self._wording = Wording(rules, self._tags)
        self._packer = Packer(budget, streamed=streamed)
        self._source = ""
        self._source_start = 0

    def keep_apart(self, offsets: Iterable[int]) -> None:
        """Pack no sentences together across these places in the text."""
        self._packer.breaks = sorted(offsets)

    def feed(self, text: str) -> list[Segment | Pause]:
        items: list[Segment | Pause] = []
        for start in range(0, len(text), _SLICE):
            self._source += text[start : start + _SLICE]
            items += self._read(self._blocks.feed(self._markup.feed(text[start : start + _SLICE])))
            self._forget_what_is_done()
        return items

    def flush(self) -> list[Segment | Pause]:
        """Release all that is held, as if the sentence ended here. More text may follow."""
        items = list(self._read(self._blocks.feed(self._markup.feed("", final=True))))
        items += self._read([*self._blocks.flush(), Boundary.SENTENCE])
        items += map(self._segment, self._packer.release())
        return items

    def finish(self) -> list[Segment | Pause]:
        return self.flush()

    def _read(self, parts: Iterable[str | Boundary]) -> Iterator[Segment | Pause]:
        for part in parts:
            for found in self._sentences.feed(part) if isinstance(part, str) else self._sentences.close(part):
                if isinstance(found, Passage):
                    yield from map(self._segment, self._pack(found))
                else:
                    yield from map(self._segment, self._packer.release())
                    yield found

    def _pack(self, passage: Passage) -> Iterator[Packed]:
        spoken = Traced.at(passage.start, passage.text)
        if passage.text == "I" and passage.closing is Boundary.PARAGRAPH and not self._packer.in_sentence:
            spoken += Traced(".", [passage.start])  # A chapter's number, which the stop tells from the pronoun.
        if passage.text:
            spoken = self._wording.say(spoken, opens_sentence=not self._packer.in_sentence)
        return self._packer.add(spoken, passage.start, passage.start + len(passage.text), passage.closing)

    def _segment(self, packed: Packed) -> Segment:
        written = self._source[packed.start - self._source_start : packed.end - self._source_start]
        text = written.strip()
        start = packed.start + len(written) - len(written.lstrip())
        seconds = packed.ticks / TICKS_PER_SECOND
        spoken = self._tags.restore(packed.spoken)
        return Segment(text, spoken.text, start, start + len(text), packed.boundary, seconds, SourceMap.of(spoken))

    def _forget_what_is_done(self) -> None:
        needed = self._packer.first_offset
        needed = self._sentences.first_offset if needed is None else needed
        self._source = self._source[needed - self._source_start :]
        self._source_start = needed


def split_text(text: str, rules: TextRules, *, max_seconds: float = 14.0) -> Iterator[Segment | Pause]:
    segmenter = Segmenter(rules, max_seconds=max_seconds)
    for start in range(0, len(text), _SLICE):
        yield from segmenter.feed(text[start : start + _SLICE])
    yield from segmenter.finish()


def check_pauses(text: str) -> None:
    """Refuse a text with a pause that is over the limit, before any of it is spoken."""
    try:
        _read_pauses(text)
    except InvalidInput:
        # Only now is it worth the time to see whether that mark is code, or hidden.
        _read_pauses(MarkupReader().feed(text, final=True))


def _read_pauses(text: str) -> None:
    for mark in PAUSE.finditer(text):
        read_pause(mark[0])
