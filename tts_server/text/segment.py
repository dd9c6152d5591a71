"""What text is turned into: segments for the model to speak, and pauses."""

from dataclasses import dataclass
from enum import Enum, auto


class Boundary(Enum):
    """What separates a segment from the one before it."""

    WORD = auto()
    CLAUSE = auto()
    SENTENCE = auto()
    PARAGRAPH = auto()


@dataclass(frozen=True)
class Segment:
    """A stretch of text that the model speaks in one request."""

    text: str
    """The caller's own characters: `whole_text[start:end]`."""
    spoken: str
    """What the model is given."""
    start: int
    end: int
    boundary: Boundary
    expected_seconds: float
    """About how long `spoken` takes to say."""


@dataclass(frozen=True)
class Pause:
    """Silence that the text asks for."""

    seconds: float
