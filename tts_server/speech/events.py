"""The events that an utterance yields, and the ways in which it can end."""

from dataclasses import dataclass
from enum import StrEnum

from tts_server.timing import SpokenSegment, SpokenWord


class Reason(StrEnum):
    """The way in which an utterance ended."""

    COMPLETE = "complete"
    TRUNCATED = "truncated"
    CANCELLED = "cancelled"
    ERROR = "error"


@dataclass(frozen=True)
class SegmentStarted:
    """The event before a segment's audio. The segment's `end` is still an estimate."""

    segment: SpokenSegment


@dataclass(frozen=True)
class SegmentEnded:
    """The event after a segment's audio, with its true end."""

    segment: SpokenSegment


@dataclass(frozen=True)
class WordsTimed:
    """The times of a segment's next words, sent before a player reaches them.

    Only a live stream with `timestamps` has these.
    """

    words: list[SpokenWord]


@dataclass(frozen=True)
class Flushed:
    """The acknowledgement of a flush. It follows all the audio of the text before that flush."""


UtteranceEvent = bytes | SegmentStarted | WordsTimed | SegmentEnded | Flushed
"""Bytes are audio, in the encoding that was asked for."""
