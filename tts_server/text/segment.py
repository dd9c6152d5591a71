"""The products of the text layer: segments for the model to speak, with their styles and words, and pauses."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple, Self

from tts_server.text.patterns import PUNCTUATION, UNSPACED
from tts_server.text.traced import CharRange, Traced
from tts_server.utils.ipa import WordPhonemes

MIN_SPEED = 0.25
MAX_SPEED = 4.0
MAX_VOLUME = 4.0

_OFFSET_BYTES = 4
_LETTERS = rf"[^\s<>{PUNCTUATION}{UNSPACED}]+"
_WORD = re.compile(rf"<[^\s\d=<>][^<>]*>|(?=\w)[{UNSPACED}]|{_LETTERS}(?:[-'’.,:]{_LETTERS})*")


class Style(NamedTuple):
    """The voice, speed, volume and language of a stretch of text. None leaves a field as in the text around it."""

    voice: str | None = None
    speed: float | None = None
    volume: float | None = None
    language: str | None = None

    def with_inner(self, inner: "Style") -> "Style":
        """The style of markup that is nested in this style.

        Speeds and volumes multiply, and a new voice brings its own language.
        """
        speed, volume = _product(self.speed, inner.speed), _product(self.volume, inner.volume)
        return Style(
            inner.voice or self.voice, speed, volume, inner.language or (None if inner.voice else self.language)
        )


PLAIN = Style()


def _product(outer: float | None, inner: float | None) -> float | None:
    """Gives None in place of 1, so that markup that changes nothing does not end a segment."""
    product = (1 if outer is None else outer) * (1 if inner is None else inner)
    return None if product == 1 else product


class Boundary(Enum):
    """The kind of break that separates a segment from the one before it."""

    WORD = auto()
    CLAUSE = auto()
    SENTENCE = auto()
    PARAGRAPH = auto()


class SourceWord(NamedTuple):
    """A spoken word with its place in the caller's text.

    It has no punctuation around it. An emotion tag counts as a word, and so does each Chinese or Japanese character.
    """

    spoken: str
    start: int
    end: int
    """It was written as `whole_text[start:end]`. All the words for `$4.50` have the same offsets."""


@dataclass(frozen=True, slots=True)
class SourceMap:
    """A packed map from each character of a segment's spoken text to its offset in the caller's text.

    It is a `Traced` without the text. Few callers ask for words, so they are found only on demand.
    """

    origins: bytes = b""
    rewritten: tuple[CharRange, ...] = ()

    @classmethod
    def of(cls, spoken: Traced) -> Self:
        return cls(struct.pack(f"<{len(spoken.origins)}I", *spoken.origins), spoken.rewritten)

    def moved_by(self, offset: int) -> Self:
        origins = b"".join(struct.pack("<I", origin + offset) for (origin,) in struct.iter_unpack("<I", self.origins))
        return type(self)(origins, tuple((start + offset, end + offset) for start, end in self.rewritten))

    def words(self, spoken: str, written: str, offset: int) -> Iterator[SourceWord]:
        """The words of `spoken`, each placed within `written`, which is the caller's text from `offset` on."""
        origins = struct.unpack(f"<{len(self.origins) // _OFFSET_BYTES}I", self.origins)
        rewritten = sorted(self.rewritten)
        for word in find_words(spoken if origins else ""):
            span = _widened(origins[word.start()], origins[word.end() - 1] + 1, rewritten)
            start, end = (min(max(edge - offset, 0), len(written)) for edge in span)
            source = written[start:end]
            start = offset + end - len(source.lstrip())
            yield SourceWord(word[0], start, start + len(source.strip()))


def _widened(start: int, end: int, rewritten: list[CharRange]) -> CharRange:
    """Widen a range to cover each rewritten stretch that it touches, since those are pointed to as a whole.

    The stretches are visited in both directions, because one rule may have taken in part of another's result.
    """
    for low, high in (*rewritten, *reversed(rewritten)):
        if low < end and start < high:
            start, end = min(start, low), max(end, high)
    return start, end


def find_words(spoken: str) -> list[re.Match[str]]:
    """The words of a segment's spoken text. Every list with one value for each word follows this order."""
    return list(_WORD.finditer(spoken))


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
    """The style that markup asks for. A field that is set replaces the utterance's option: that is multiplied in."""
    hidden: tuple[CharRange, ...] = ()
    """The stretches of `text` that are not for a listener, such as a comment in mid-sentence, counted from `start`."""
    phonemes: tuple[WordPhonemes, ...] = ()
    """The words of `spoken` whose sound the text dictates, in order."""

    def without_hidden(self, end: int, start: int = 0) -> str:
        """`text[start:end]`, less what is hidden."""
        shown = ""
        for low, high in (*self.hidden, (end, end)):
            part = self.text[start : min(low, end)]
            shown += part.lstrip(" ") if shown.endswith(" ") else part
            start = max(start, high)
        return shown

    @property
    def words(self) -> tuple[SourceWord, ...]:
        """The words of `spoken`, in order, each with its place between `start` and `end`. Empty without a map."""
        return tuple(self.source_map.words(self.spoken, self.text, self.start))

    def moved_by(self, offset: int) -> "Segment":
        """This segment as it would be with `offset` more characters before it."""
        if not offset:
            return self
        return replace(
            self, start=self.start + offset, end=self.end + offset, source_map=self.source_map.moved_by(offset)
        )


@dataclass(frozen=True)
class Pause:
    """A silence that the text asks for."""

    seconds: float
