"""The times of a segment's words, from the best source that is known, as places in the caller's text and audio."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from tts_server.alignment.envelope import Envelope
from tts_server.alignment.estimate import estimate_times
from tts_server.alignment.phonetics import is_tag
from tts_server.text import Segment, SourceWord
from tts_server.text.patterns import UNSPACED
from tts_server.timing import SpokenWord, TimingSource, WordTime

# An estimate is made again only after this much more audio, since it costs more than all else that a chunk needs.
ESTIMATE_INTERVAL = 0.25
# Nor is it made again while it reaches this far beyond what has been sent, since later audio says little about that.
SETTLED_SECONDS = 1.5
_SAME_MOMENT = 0.001
_JOINT = re.compile(rf"[^{UNSPACED}][-'’.,:/@_]?[^{UNSPACED}]")


class WrittenWord(NamedTuple):
    """One of the caller's words, and the first and last of the spoken words that it became."""

    text_start: int
    text_end: int
    first: int
    last: int

    def timed(self, segment: Segment, time: WordTime, source: TimingSource) -> SpokenWord:
        text = segment.without_hidden(self.text_end - segment.start, start=self.text_start - segment.start)
        return SpokenWord(text, self.text_start, self.text_end, time.start, time.end, source)


class EstimateInputs(NamedTuple):
    """The arguments of `estimate_times`."""

    spoken: str
    envelope: Envelope
    expected_seconds: float | None


class WordTimer:
    """The timing data of one take of a segment. Nothing is worked out until `words` is called."""

    def __init__(self, segment: Segment, speed: float) -> None:
        self.segment = segment
        self._speed = speed
        self.silences: list[tuple[float, float]] = []
        """The place and length of each filler that was sent within the segment."""
        self._estimate: list[WordTime] = []
        self._estimated_at = -math.inf
        """The seconds of audio that the estimate is from, or infinity for all of it."""
        self.envelope = Envelope()
        """The envelope of the audio as the engine made it."""
        self.is_complete = False
        self.trimmed = 0.0
        """Seconds that were dropped from that audio's start."""
        self.sent = math.inf
        """Seconds of the segment that have gone out to a listener. Only words near those are asked for."""
        self.from_engine: list[WordTime] = []
        self.from_aligner: Sequence[WordTime] | None = None

    def for_repeat(self, segment: Segment) -> "WordTimer":
        """A timer for the same audio, replayed for another segment with the same spoken form."""
        repeat = WordTimer(segment, self._speed)
        repeat.envelope, repeat.is_complete, repeat.trimmed = self.envelope, self.is_complete, self.trimmed
        repeat.from_engine, repeat.from_aligner = self.from_engine, self.from_aligner
        return repeat

    def insert_silence(self, at: float, seconds: float) -> None:
        """Note filler that was sent within the segment, `at` seconds after its start."""
        self.silences.append((at, seconds))

    def words(self, start: float, end: float, first: int = 0) -> Iterator[SpokenWord]:
        """The words from the `first` on, of a segment that lies between these times.

        An engine may have yet to time the later ones.
        """
        source, times = self._best_times()
        for word in self._written[first:]:
            if word.last < len(times):
                as_sent = self._as_sent(times[word.first].start, times[word.last].end)
                yield word.timed(self.segment, WordTime(*(min(start + time, end) for time in as_sent)), source)

    @property
    def needs_estimate(self) -> bool:
        if self.from_engine or self.from_aligner:
            return False
        if self.is_complete:
            return self._estimated_at < math.inf
        is_settled = self.as_shaped(self._estimated_at - SETTLED_SECONDS) > self.sent
        return not is_settled and self.envelope.seconds > self._estimated_at + ESTIMATE_INTERVAL

    def estimate_inputs(self) -> EstimateInputs:
        expected = None if self.is_complete else self.segment.expected_seconds
        return EstimateInputs(self.segment.spoken, self.envelope, expected)

    def keep_estimate(self, times: list[WordTime], inputs: EstimateInputs) -> None:
        self._estimate = times
        self._estimated_at = math.inf if inputs.expected_seconds is None else self.envelope.seconds

    def _best_times(self) -> tuple[TimingSource, Sequence[WordTime]]:
        if self.from_engine:
            return "engine", self.from_engine
        if self.from_aligner:
            return "aligner", self.from_aligner
        if self.needs_estimate:
            inputs = self.estimate_inputs()
            self.keep_estimate(estimate_times(*inputs), inputs)
        return "estimate", self._estimate

    def as_shaped(self, time: float) -> float:
        """Where a moment of the engine's audio lies once that is trimmed and has its speed."""
        return max(0.0, time - self.trimmed) / self._speed

    def _as_sent(self, start: float, end: float) -> WordTime:
        start, end = self.as_shaped(start), self.as_shaped(end)
        for at, seconds in self.silences:
            if start > at - _SAME_MOMENT:
                start, end = start + seconds, end + seconds
            elif end > at + _SAME_MOMENT:
                end += seconds
        return WordTime(start, end)

    @cached_property
    def _written(self) -> list[WrittenWord]:
        return list(written_words(self.segment))


def written_words(segment: Segment) -> Iterator[WrittenWord]:
    """The caller's words in a segment, in order. None overlaps another."""
    held: WrittenWord | None = None
    for index, word in enumerate(words := segment.words):
        if is_tag(word.spoken) or word.start == word.end:
            continue
        if held and _are_one(words[held.last], word, segment, held.text_end):
            held = held._replace(text_end=max(held.text_end, word.end), last=index)
            continue
        if held:
            yield held
        held = WrittenWord(word.start, word.end, index, index)
    if held:
        yield held


def _are_one(earlier: SourceWord, later: SourceWord, segment: Segment, text_end: int) -> bool:
    """Whether two spoken words come from one written word.

    They do if their sources overlap or are out of order, or if they spell out parts of one token, as in 555-0132.
    """
    if later.start < text_end:
        return True
    text, offset = segment.text, segment.start
    as_written = all(text[word.start - offset : word.end - offset] == word.spoken for word in (earlier, later))
    return not as_written and bool(_JOINT.fullmatch(text, text_end - offset - 1, later.start - offset + 1))
