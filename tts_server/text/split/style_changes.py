"""How each stretch of a text is spoken: by which voice, how fast, how loud and in which language."""

from collections import deque
from enum import Enum, auto

from tts_server.text.rules import TextRules
from tts_server.text.segment import PLAIN, Style


class StyleSource(Enum):
    """Who asks for a style. Each lies inside those before it."""

    CALLER = auto()
    QUOTATION = auto()
    CAST = auto()
    RATIO_TAGS = auto()
    ELEMENTS = auto()


StylesBySource = dict[StyleSource, Style]


def combined(styles: StylesBySource) -> Style:
    style = PLAIN
    for source in StyleSource:
        if source in styles:
            style = style.with_inner(styles[source])
    return style


def language_of(style: Style, rules: TextRules) -> str:
    return style.language or rules.for_voice(style.voice).language


class StyleChanges:
    """Readers note changes as they come to them, some further ahead than others. They are taken in the text's order."""

    def __init__(self) -> None:
        self._noted: dict[StyleSource, deque[tuple[int, Style]]] = {}
        self._reached: deque[tuple[int, StylesBySource]] = deque()
        self._styles: StylesBySource = {}
        self.style = PLAIN
        """At the furthest place that was reached."""
        self.are_none = True
        """Most texts have none, and take a shorter way."""

    def note(self, offset: int, source: StyleSource, style: Style) -> None:
        self.are_none = False
        changes = self._noted.setdefault(source, deque())
        if changes and changes[-1][0] == offset:
            changes.pop()
        changes.append((offset, style))

    def reach(self, offset: int) -> None:
        """Every change up to here has been noted."""
        while self._noted:
            source, changes = min(self._noted.items(), key=lambda noted: noted[1][0][0])
            if changes[0][0] > offset:
                return
            at, style = changes.popleft()
            if not changes:
                del self._noted[source]
            self._styles = {**self._styles, source: style}
            self._reached.append((at, self._styles))
            self.style = combined(self._styles)

    def take_before(self, offset: int) -> list[tuple[int, StylesBySource]]:
        self.reach(offset - 1)
        taken = []
        while self._reached and self._reached[0][0] < offset:
            taken.append(self._reached.popleft())
        return taken
