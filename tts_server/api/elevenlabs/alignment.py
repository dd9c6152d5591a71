"""Estimate when each of the caller's characters is spoken. The model gives no times, so they are spread evenly."""

from dataclasses import dataclass, field

from tts_server.speech.events import SpokenSegment

# LiveKit holds a word back until the next has come, and falls behind if it gets them only as they are played.
LOOK_AHEAD = 1.5


@dataclass
class Block:
    """Characters, and the milliseconds from the start of the audio at which each starts and ends."""

    text: str = ""
    starts: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)

    def add(self, text: str, start: float, end: float) -> None:
        if text:
            edges = [round(1000 * (start + (end - start) * index / len(text))) for index in range(len(text) + 1)]
            self.text += text
            self.starts += edges[:-1]
            self.ends += edges[1:]


class Aligner:
    """Times every character of `text` once, in order. Those that are not spoken take no time."""

    def __init__(self, text: str = "") -> None:
        self.text = text
        self.segment: SpokenSegment | None = None
        """The one being spoken."""
        self._block = Block()
        self._timed = 0
        self._time = 0.0

    def begin(self, segment: SpokenSegment, at: float) -> None:
        self.segment = segment
        self._time = at

    def reach(self, sent: float, unplayed: float) -> None:
        """Time the words that playback is about to pass, at the segment's expected pace.

        Its real length is not known yet, but an agent that is interrupted now must know what it has said.
        """
        if segment := self.segment:
            pace = (segment.end - segment.start) / max(1, len(segment.text))
            first = max(self._timed, segment.text_start)
            horizon = sent - max(0.0, unplayed - LOOK_AHEAD)
            passed = min(first + int(max(0.0, horizon - self._time) / pace), segment.text_end)
            if cut := self.text.rfind(" ", first, passed) + 1:
                self._advance(segment.text_start, self._time)
                self._advance(cut, self._time + (cut - first) * pace)

    def end(self, at: float) -> None:
        """Spread the rest of the segment over the rest of its measured length."""
        if segment := self.segment:
            self._advance(segment.text_start, self._time)
            self._advance(segment.text_end, at)
            self._advance(len(self.text) - len(self.text[self._timed :].lstrip()), at)
        self.segment = None

    def finish(self) -> None:
        self._advance(len(self.text), self._time)

    def take(self) -> Block:
        """What has been timed since the last call."""
        block, self._block = self._block, Block()
        return block

    def _advance(self, offset: int, time: float) -> None:
        self._block.add(self.text[self._timed : offset], self._time, time)
        self._timed, self._time = max(self._timed, offset), time
