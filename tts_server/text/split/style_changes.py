"""The record of where a text's style changes, and of what asked for each change."""

from collections import deque
from enum import IntEnum, auto

from tts_server.text.rules import TextRules
from tts_server.text.segment import PLAIN, Style


class StyleSource(IntEnum):
    """The things that can ask for a style. The style of each is nested in the styles of those listed before it."""

    CALLER = auto()
    QUOTATION = auto()
    CAST = auto()
    RATIO_TAGS = auto()
    ELEMENTS = auto()


StylesBySource = dict[StyleSource, Style]


def combined(styles: StylesBySource) -> Style:
    """The style that results from nesting those of all sources."""
    style = PLAIN
    for source in sorted(styles):
        style = style.with_inner(styles[source])
    return style


def language_of(style: Style, rules: TextRules) -> str:
    return style.language or rules.for_voice(style.voice).language


class StyleChanges:
    """The queue of a text's style changes.

    Readers note changes as they come to them, some further ahead than others. Changes are taken in the text's order.
    """

    def __init__(self) -> None:
        self._noted: dict[StyleSource, deque[tuple[int, Style]]] = {}
        self._reached: deque[tuple[int, StylesBySource]] = deque()
        self._styles: StylesBySource = {}
        self.style = PLAIN
        """The style at the furthest place that was reached."""
        self.are_none = True
        """Whether no change was ever noted. Most texts have none, and take a quicker path."""

    def note(self, offset: int, source: StyleSource, style: Style) -> None:
        self.are_none = False
        changes = self._noted.setdefault(source, deque())
        if changes and changes[-1][0] == offset:
            changes.pop()
        changes.append((offset, style))

    def reach(self, offset: int) -> None:
        """Advance `style` to `offset`. Every change up to there must have been noted."""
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
