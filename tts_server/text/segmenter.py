"""Text in, cut anywhere; segments and pauses out."""

import re
from collections.abc import Iterator

from tts_server.text.pauses import PAUSE, read_pause
from tts_server.text.rules import TextRules
from tts_server.text.segment import Boundary, Pause, Segment

_END = re.compile(rf"(?P<pause>{PAUSE.pattern})|[.!?](?=\s)|\n\n", re.IGNORECASE)


class Segmenter:
    def __init__(self, rules: TextRules, *, max_seconds: float = 14.0, streamed: bool = False) -> None:
        self._max_characters = int(max_seconds * 14)
        self._held = ""
        self._offset = 0

    def feed(self, text: str) -> list[Segment | Pause]:
        self._held += text
        items: list[Segment | Pause] = []
        while end := _END.search(self._held):
            items += self._take(end.start() if end["pause"] else end.end())
            if end["pause"]:
                items.append(read_pause(end[0]))
                self._take(len(end[0]))
        return items

    def flush(self) -> list[Segment | Pause]:
        return self._take(len(self._held))

    def finish(self) -> list[Segment | Pause]:
        return self.flush()

    def _take(self, length: int) -> list[Segment | Pause]:
        text, self._held, offset = self._held[:length], self._held[length:], self._offset
        self._offset += length
        items: list[Segment | Pause] = []
        for part in re.finditer(rf"\w.{{0,{self._max_characters - 2}}}(?<=\S)(?!\S)", text, re.DOTALL):
            spoken = " ".join(part[0].split())
            spoken += "." if spoken[-1].isalnum() else ""
            start, end = offset + part.start(), offset + part.end()
            items.append(Segment(part[0], spoken, start, end, Boundary.SENTENCE, len(spoken) / 14))
        return items


def split_text(text: str, rules: TextRules, *, max_seconds: float = 14.0) -> Iterator[Segment | Pause]:
    segmenter = Segmenter(rules, max_seconds=max_seconds)
    for start in range(0, len(text), 2000):
        yield from segmenter.feed(text[start : start + 2000])
    yield from segmenter.finish()
