"""Times for each character of the caller's text, worked out as the times of the words arrive."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tts_server.timing import SpokenSegment, SpokenWord, to_ms

_MARKS_AND_SPACE = re.compile(r"[^\w\s]*\s+")


@dataclass
class TimedCharacters:
    """Characters, and the milliseconds from the start of the audio at which each starts and ends."""

    text: str = ""
    starts: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)

    def add(self, text: str, start: float, end: float) -> None:
        """Append characters, which share the time from `start` to `end` evenly."""
        if text:
            edges = [to_ms(start + (end - start) * count / len(text)) for count in range(len(text) + 1)]
            self.text += text
            self.starts += edges[:-1]
            self.ends += edges[1:]


class CharacterTimer:
    """A timer that gives each character of `text` one time, in order. Those between two segments last no time."""

    def __init__(self, text: str = "") -> None:
        self.text = text
        self._segment_start = self._segment_end = 0
        self._held: list[SpokenWord] = []
        self._block = TimedCharacters()
        self._timed = 0
        self._time = 0.0

    def begin(self, segment: SpokenSegment) -> None:
        self._segment_start, self._segment_end = segment.text_start, segment.text_end
        self._time = max(self._time, segment.start)

    def add(self, words: Sequence[SpokenWord]) -> None:
        """Time these words, up to the last that a space follows: to clients, a block's end is the end of a word."""
        self._held += words
        for count in range(len(self._held), 0, -1):
            if space := _MARKS_AND_SPACE.match(self.text, self._held[count - 1].text_end, self._segment_end):
                self._release(count)
                self._advance(space.end(), self._time)
                return

    def end(self, segment: SpokenSegment, words: Sequence[SpokenWord] = ()) -> None:
        """Time the rest of the segment. `words` are those that were not passed to `add`."""
        self._held += words
        self._release(len(self._held))
        self._advance(segment.text_end, segment.end)
        self._advance(len(self.text) - len(self.text[self._timed :].lstrip()), segment.end)

    def finish(self) -> None:
        self._advance(len(self.text), self._time)

    def pop_timed(self) -> TimedCharacters:
        """The characters that have been timed since the last call."""
        block, self._block = self._block, TimedCharacters()
        return block

    def _release(self, count: int) -> None:
        self._advance(self._segment_start, self._time)
        for word in self._held[:count]:
            self._advance(word.text_start, word.start)
            self._advance(word.text_end, word.end)
        del self._held[:count]

    def _advance(self, offset: int, time: float) -> None:
        time = max(self._time, time)
        self._block.add(self.text[self._timed : offset], self._time, time)
        self._timed, self._time = max(self._timed, offset), time
