"""Segments and words with their times: where the caller's text lies in the audio."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from typing_extensions import TypedDict  # Before Python 3.12, pydantic takes no other.

TimingSource = Literal["engine", "aligner", "estimate"]

# A word whose very end was cut off has still been understood.
_CLIPPED_END_SECONDS = 0.03
# A tag that has attributes would be cut in two.
_UP_TO_A_SPACE = re.compile(r"(?:(?!<[\w:-]+\s)\S)*")


class WordTime(NamedTuple):
    """When an engine or an aligner says that a word is spoken, in seconds from the start of the engine's audio."""

    start: float
    end: float


@dataclass(frozen=True)
class SpokenSegment:
    """A stretch of the caller's text, and its place in the audio in seconds."""

    text: str
    text_start: int
    text_end: int
    start: float
    end: float
    truncated: bool = False
    takes: int = 1
    """How many times it was made."""
    doubt: str | None = None
    """Why the take that was kept is suspect."""


@dataclass(frozen=True, slots=True)
class SpokenWord:
    """A word as the caller wrote it, and its place in the audio in seconds. `$4.50` is one word."""

    text: str
    text_start: int
    text_end: int
    start: float
    end: float
    source: TimingSource


def to_ms(seconds: float) -> int:
    return round(seconds * 1000)


def clock_time(milliseconds: int, mark: str = ".") -> str:
    """A time such as 01:02:03.004, as captions, chapter comments and overlays write it."""
    seconds = milliseconds // 1000
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{mark}{milliseconds % 1000:03}"


class _Place(TypedDict):
    text: str
    text_start: int
    text_end: int
    start_ms: int
    end_ms: int


class SegmentTiming(_Place):
    """A segment's place in the text and in the audio, with the outcome of its check."""

    takes: int
    doubt: str | None


class WordTiming(_Place):
    """A word's place in the text and in the audio, and where its times come from."""

    source: TimingSource


class WordTimings(TypedDict):
    """The times of all the words of a text."""

    words: list[WordTiming]


def _place_in_json(spoken: SpokenSegment | SpokenWord) -> _Place:
    start, end = to_ms(spoken.start), to_ms(spoken.end)
    return _Place(text=spoken.text, text_start=spoken.text_start, text_end=spoken.text_end, start_ms=start, end_ms=end)


def segment_in_json(segment: SpokenSegment) -> SegmentTiming:
    return {**_place_in_json(segment), "takes": segment.takes, "doubt": segment.doubt}


def word_in_json(word: SpokenWord) -> WordTiming:
    return {**_place_in_json(word), "source": word.source}


class TimedSegment(NamedTuple):
    """A segment with its words."""

    segment: SpokenSegment
    words: Sequence[SpokenWord] = ()

    def time_at(self, text_offset: int) -> float:
        """When the speech reaches a character. Within a word, and between two, the characters share the time evenly."""
        segment = self.segment
        edges = {segment.text_start: segment.start, segment.text_end: segment.end}
        edges |= {word.text_end: word.end for word in self.words} | {word.text_start: word.start for word in self.words}
        offsets = sorted(edges)
        return float(np.interp(text_offset, offsets, [edges[offset] for offset in offsets]))

    def text_by(self, time: float) -> str:
        """The whole words that have been said by then, with the punctuation that clings to the last."""
        segment = self.segment
        spoken = list(self.words)
        while segment.doubt and spoken and spoken[-1].start == spoken[-1].end:  # The take stopped before this word.
            spoken.pop()
        if time + _CLIPPED_END_SECONDS >= segment.end and len(spoken) == len(self.words):
            return segment.text
        said = sum(word.end <= time + _CLIPPED_END_SECONDS for word in spoken)
        if not said:
            return ""
        end = self.words[said - 1].text_end - segment.text_start
        limit = self.words[said].text_start - segment.text_start if said < len(self.words) else len(segment.text)
        clinging = _UP_TO_A_SPACE.match(segment.text, end, limit)
        return segment.text[: clinging.end() if clinging else end]
