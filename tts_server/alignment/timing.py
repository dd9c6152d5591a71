"""A segment's start and end are measured. Between them, all that needs a time takes it from one estimate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class SpokenSegment:
    """A stretch of the caller's text, and its place in the audio in seconds."""

    text: str
    text_start: int
    text_end: int
    start: float
    end: float
    truncated: bool = False


class Spread(NamedTuple):
    """Characters that share the time from `start` to `end` evenly."""

    length: int
    start: float
    end: float

    def time_after(self, characters: int) -> float:
        return self.start + (self.end - self.start) * characters / self.length

    def characters_by(self, time: float) -> int:
        """How many have been spoken in full."""
        if time >= self.end:
            return self.length
        return int(self.length * (time - self.start) / (self.end - self.start)) if time > self.start else 0


def text_heard(segments: Sequence[SpokenSegment], played: float) -> str:
    """The whole words that fall in the first `played` seconds."""
    heard = ""
    text_end = 0
    for segment in segments:
        if played <= segment.start:
            break
        text = segment.text
        if played < segment.end:
            reached = Spread(len(text), segment.start, segment.end).characters_by(played)
            text = text[: reached + 1].rpartition(" ")[0] if " " in text or text.isascii() else text[:reached]
        heard += (" " if segment.text_start > text_end else "") + text
        text_end = segment.text_end
    return heard.strip()
