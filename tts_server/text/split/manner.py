"""How each stretch of a text is spoken: by which voice, how fast, how loud and in which language."""

from collections import deque
from enum import Enum, auto
from typing import NamedTuple

from tts_server.text.rules import TextRules

MIN_SPEED = 0.25
MAX_SPEED = 4.0
MAX_VOLUME = 4.0


class Manner(NamedTuple):
    """What is asked for a stretch of text, beyond the options of the whole. `speed` and `volume` are factors."""

    voice: str | None = None
    speed: float = 1.0
    volume: float = 1.0
    language: str | None = None

    def with_inner(self, inner: "Manner") -> "Manner":
        """A voice brings its own language."""
        language = inner.language or (None if inner.voice else self.language)
        return Manner(inner.voice or self.voice, self.speed * inner.speed, self.volume * inner.volume, language)


class Source(Enum):
    """Who asks for a manner. Each lies inside those before it."""

    CALLER = auto()
    QUOTATION = auto()
    CAST = auto()
    RATIO_TAGS = auto()
    ELEMENTS = auto()


PLAIN = Manner()
Wishes = dict[Source, Manner]


def combined(wishes: Wishes) -> Manner:
    manner = PLAIN
    for source in Source:
        if source in wishes:
            manner = manner.with_inner(wishes[source])
    return manner


def language_of(manner: Manner, rules: TextRules) -> str:
    return manner.language or rules.for_voice(manner.voice).language


class MannerChanges:
    """Readers note changes as they come to them, some further ahead than others. They are taken in the text's order."""

    def __init__(self) -> None:
        self._noted: dict[Source, deque[tuple[int, Manner]]] = {}
        self._reached: deque[tuple[int, Wishes]] = deque()
        self._wishes: Wishes = {}
        self.manner = PLAIN
        """At the furthest place that was reached."""
        self.are_none = True
        """Most texts have none, and take a shorter way."""

    def note(self, offset: int, source: Source, manner: Manner) -> None:
        self.are_none = False
        changes = self._noted.setdefault(source, deque())
        if changes and changes[-1][0] == offset:
            changes.pop()
        changes.append((offset, manner))

    def reach(self, offset: int) -> None:
        """Every change up to here has been noted."""
        while self._noted:
            source, changes = min(self._noted.items(), key=lambda noted: noted[1][0][0])
            if changes[0][0] > offset:
                return
            at, manner = changes.popleft()
            if not changes:
                del self._noted[source]
            self._wishes = {**self._wishes, source: manner}
            self._reached.append((at, self._wishes))
            self.manner = combined(self._wishes)

    def take_before(self, offset: int) -> list[tuple[int, Wishes]]:
        self.reach(offset - 1)
        taken = []
        while self._reached and self._reached[0][0] < offset:
            taken.append(self._reached.popleft())
        return taken
