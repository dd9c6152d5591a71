"""What text is turned into: segments for the model to speak, and pauses."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

from tts_server.text.source_map import SourceMap, Word

MIN_SPEED = 0.25
MAX_SPEED = 4.0
MAX_VOLUME = 4.0


class Style(NamedTuple):
    """How a stretch of text is spoken. A field that is None is left as in the text around it."""

    voice: str | None = None
    speed: float | None = None
    volume: float | None = None
    language: str | None = None

    def with_inner(self, inner: "Style") -> "Style":
        """The style of markup nested in this one. Speeds and volumes multiply, and a voice brings its own language."""
        speed, volume = _product(self.speed, inner.speed), _product(self.volume, inner.volume)
        return Style(
            inner.voice or self.voice, speed, volume, inner.language or (None if inner.voice else self.language)
        )


PLAIN = Style()


def _product(outer: float | None, inner: float | None) -> float | None:
    """None in place of 1, so that markup that changes nothing does not end a segment."""
    product = (1 if outer is None else outer) * (1 if inner is None else inner)
    return None if product == 1 else product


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
    style: Style = PLAIN
    """What markup asks for here. It replaces the utterance's options, which are already multiplied in."""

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
