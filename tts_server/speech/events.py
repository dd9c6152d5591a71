"""What an utterance tells its caller, besides its audio."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class Reason(StrEnum):
    """How an utterance ended."""

    COMPLETE = "complete"
    TRUNCATED = "truncated"
    CANCELLED = "cancelled"
    ERROR = "error"


@dataclass(frozen=True)
class SpokenSegment:
    """A stretch of the caller's text, and its place in the audio in seconds."""

    text: str
    text_start: int
    text_end: int
    start: float
    end: float
    truncated: bool = False


@dataclass(frozen=True)
class SegmentStarted:
    """Comes before a segment's audio. Its `end` is an estimate."""

    segment: SpokenSegment


@dataclass(frozen=True)
class SegmentEnded:
    segment: SpokenSegment


Event = bytes | SegmentStarted | SegmentEnded


def text_heard(segments: Sequence[SpokenSegment], played: float) -> str:
    """The words that fall in the first `played` seconds, taking each segment's characters to be evenly spread."""
    heard = ""
    text_end = 0
    for segment in segments:
        if played <= segment.start:
            break
        text = segment.text
        if played < segment.end:
            reached = int(len(text) * (played - segment.start) / (segment.end - segment.start))
            text = text[: reached + 1].rpartition(" ")[0] if " " in text or text.isascii() else text[:reached]
        heard += (" " if segment.text_start > text_end else "") + text
        text_end = segment.text_end
    return heard.strip()
