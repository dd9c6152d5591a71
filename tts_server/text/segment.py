"""What text is turned into: segments for the model to speak, and pauses."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto

from tts_server.text.source_map import SourceMap, Word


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
    source_map: SourceMap = field(default=SourceMap(), repr=False)
    """Empty for a segment of a job that an early release began."""
    voice: str | None = None
    speed: float | None = None
    volume: float | None = None
    language: str | None = None
    """Where these four are set, they win over the utterance's."""

    @property
    def words(self) -> tuple[Word, ...]:
        """The words of `spoken`, in order, each with its place between `start` and `end`. Empty without a map."""
        return tuple(self.source_map.words(self.spoken, self.text, self.start))

    def moved_by(self, offset: int) -> "Segment":
        """As it would be with so many more characters before it."""
        if not offset:
            return self
        return replace(
            self, start=self.start + offset, end=self.end + offset, source_map=self.source_map.moved_by(offset)
        )


@dataclass(frozen=True)
class Pause:
    """Silence that the text asks for."""

    seconds: float
