"""The segmenter, which takes a text in pieces of any size and gives segments and pauses.

Text passes these stages in order: `MarkupReader` blanks out markup, `BlockReader` reads the line layout,
`SentenceFinder` finds passages, `StyleSplitter` cuts them where the style changes, `Wording` rewrites them into spoken
words, and `Packer` fills segments with those.
"""

from collections.abc import Iterable, Iterator
from fractions import Fraction

from tts_server.errors import InvalidInput
from tts_server.text.clean.punctuation import is_speakable
from tts_server.text.clean.readings import PendingReadings
from tts_server.text.rules import TextRules
from tts_server.text.segment import PLAIN, Boundary, Pause, Segment, Style
from tts_server.text.split.assembler import Assembler
from tts_server.text.split.backlog import Backlog
from tts_server.text.split.blocks import BlockReader, LayoutItem
from tts_server.text.split.duration import SLOWEST_CHARACTER, TICKS_PER_SECOND
from tts_server.text.split.endings import looks_finished, may_be_mid_token
from tts_server.text.split.markup.cursor import FlushReason
from tts_server.text.split.markup.reader import MarkupReader
from tts_server.text.split.packer import Packer
from tts_server.text.split.pauses import PAUSE, read_pause
from tts_server.text.split.sentences import Passage, SentenceFinder, without_half_a_tag
from tts_server.text.split.stretches import StyleSplitter
from tts_server.text.split.style_changes import StyleChanges, StyleSource, language_of
from tts_server.utils.language_codes import base_of

_SLICE = 2000
_DEFAULT_RULES = TextRules()


class Segmenter:
    """The streaming splitter that turns one text into segments of at most `max_seconds` of expected speech.

    With `streamed`, each sentence is released as soon as its end is certain. Without it, sentences are packed together.
    The words are the same either way. How the text is cut into feeds matters only as `foresee` says.
    With `first_seconds`, the first segment is about that short if the text has a break there, and the next ones grow.
    """

    def __init__(
        self, rules: TextRules, *, max_seconds: float = 14.0, streamed: bool = False, first_seconds: float | None = None
    ) -> None:
        budget = int(Fraction(max_seconds) * TICKS_PER_SECOND)
        if budget < SLOWEST_CHARACTER:
            raise ValueError(f"max_seconds must be at least {SLOWEST_CHARACTER / TICKS_PER_SECOND:g}")
        self.rules = rules
        self._readings = PendingReadings()
        first_budget = budget if first_seconds is None else int(first_seconds * TICKS_PER_SECOND)
        self._packer = Packer(budget, first_budget, streamed=streamed)
        self._assembler = Assembler(rules, self._packer, self._readings)
        self._length = 0
        self.step: int | None = None
        """Roughly the most characters that one `feed` reads. Unclosed markup can give back far more than was fed."""
        self._backlog = Backlog(has_cut_offs=rules.markup and not rules.manuscript)
        self._begin()

    def _begin(self) -> None:
        """Start a new text, with no markup open and no style asked for."""
        self._caller_style = PLAIN
        self._flush_reason: FlushReason | None = None
        self._changes = StyleChanges()
        self._markup = MarkupReader(self.rules, self._changes, self._readings, self._length)
        self._styles = StyleSplitter(self._changes, self.rules.dialogue_voice)
        self._begin_sentences()

    def _begin_sentences(self) -> None:
        self._blocks = BlockReader(markup=self.rules.markup)
        self._sentences = SentenceFinder(self.rules, self._changes, self._backlog.offset)

    @property
    def is_behind(self) -> bool:
        """Whether the limit of `step` has left text unread. A `feed` of no text reads on."""
        return self._backlog.is_ready or self._markup.is_suspended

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

    def start_short_again(self) -> None:
        """Treat the next segment as a first one, for a listener who has nothing left to play."""
        self._packer.released_ticks = 0

    def change(self, *, voice: str | None = None, speed: float | None = None) -> None:
        """Use this voice and speed in place of the utterance's own for the text that is fed from now on."""
        factor = self._caller_style.speed if speed is None else speed / self.rules.speed
        self._caller_style = Style(
            self._caller_style.voice if voice is None else self.rules.for_voice(voice).name, factor
        )
        self._changes.note(self._length, StyleSource.CALLER, self._caller_style)

    def foresee(self, text: str) -> None:
        """Announce text that will be fed later, after all that was fed or announced so far.

        A lone `</think>` hides all that is not yet released. Once it is foreseen, nothing before it is released.
        A manuscript is announced whole, so that the layout of a play can be told.
        """
        if self.rules.manuscript and not self._backlog.foreseen:
            self._markup.survey(text)
        self._backlog.foresee(text)

    def feed(self, text: str) -> list[Segment | Pause]:
        if (foreseen := self._backlog.foreseen - self._length) < len(text):
            self._backlog.foresee(text[foreseen:])
        items: list[Segment | Pause] = []
        for start in range(0, len(text) or self.is_behind, _SLICE):
            piece = text[start : start + _SLICE]
            self._length += len(piece)
            self._assembler.source += piece
            self._read_markup(piece, self._flush_reason, self.step)
            items += self._read_backlog(self.step)
            if len(self._assembler.source) > _SLICE:
                items += self._assembler.skip_to(self._sentences.first_offset)
                self._styles.skip_to(self._sentences.first_offset)
        return items

    def end_markup(self) -> None:
        """Say that no more text will come, so that unclosed markup is given back as text, a `step` at a time."""
        self._flush_reason = FlushReason.END
        self._read_markup("", self._flush_reason, self.step)

    def release(self) -> list[Segment | Pause]:
        """Flush if any words are waiting. This is for a writer who has fallen silent."""
        return self.flush() if self.has_waiting_text else []

    def flush(self) -> list[Segment | Pause]:
        """Speak the waiting text as if its sentence ended here. A hidden block or a tag that is open stays open."""
        items = self._drain(FlushReason.FLUSH)
        self._assemble(self._sentences.flush(), items)
        return [*items, *self._assembler.release()]

    def finish(self) -> list[Segment | Pause]:
        """End the text. What is fed next is a new text; offsets run on."""
        items = [*self._drain(FlushReason.END), *self._read([Boundary.SENTENCE]), *self._assembler.release()]
        self._begin()
        return items

    def _drain(self, reason: FlushReason) -> list[Segment | Pause]:
        """Pass on what the readers before the sentence finder hold."""
        self._read_markup("", reason)
        return self._read_backlog(None) + self._read(self._blocks.flush())

    def _read_markup(self, text: str, reason: FlushReason | None, step: int | None = None) -> None:
        markup, backlog = self._markup, self._backlog
        backlog.text += markup.feed(text, reason, step)
        if reason is FlushReason.END and not markup.is_suspended:
            backlog.end_text()
        while markup.hidden:
            self._assembler.note_hidden(*markup.hidden.popleft())
        while markup.cut_offs and markup.cut_offs[0].end <= backlog.end:
            self._take_back(*backlog.blank_out(markup.cut_offs.pop(0)))
        while markup.mistakes and not backlog.is_held:
            self.rules.reject(markup.mistakes.popleft()[1])

    def _take_back(self, start: int, end: int) -> None:
        """Hide a block that has lost its start. If it reaches back past the backlog, so does all that is held."""
        if start == self._backlog.offset:
            self._assembler.discard()
            self._begin_sentences()
        self._readings.drop(start if start > self._backlog.offset else 0, end)
        self._markup.forgive(start, end)
        self._assembler.note_hidden(start, end)

    def _read_backlog(self, length: int | None) -> list[Segment | Pause]:
        return self._read(self._blocks.feed(self._backlog.take(length)))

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
    segmenter.foresee(text)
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
        shown = reader.feed(text, FlushReason.END)
        _read_pauses(shown[reader.cut_offs[-1].end if reader.cut_offs else 0 :], rules)


def _read_pauses(text: str, rules: TextRules) -> None:
    for mark in PAUSE.finditer(text):
        read_pause(mark[0], rules)
