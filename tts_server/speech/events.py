"""What an utterance tells its caller, besides its audio."""

from dataclasses import dataclass
from enum import StrEnum

from tts_server.timing import SpokenSegment, SpokenWord


class Reason(StrEnum):
    """How an utterance ended."""

    COMPLETE = "complete"
    TRUNCATED = "truncated"
    CANCELLED = "cancelled"
    ERROR = "error"


@dataclass(frozen=True)
class SegmentStarted:
    """Comes before a segment's audio. Its `end` is an estimate."""

    segment: SpokenSegment


@dataclass(frozen=True)
class SegmentEnded:
    segment: SpokenSegment


@dataclass(frozen=True)
class WordsTimed:
    """The next words of the segment, before a player reaches them. Only a live stream with `timestamps` has these."""

    words: list[SpokenWord]


@dataclass(frozen=True)
class Flushed:
    """Follows all the audio of the text before a flush that asked for it."""


SpeechEvent = bytes | SegmentStarted | WordsTimed | SegmentEnded | Flushed
