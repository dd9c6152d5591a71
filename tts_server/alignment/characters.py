"""A time for each of the caller's characters, given out while the audio is still being made."""

from dataclasses import dataclass, field

from tts_server.alignment.timing import SpokenSegment, Spread

# LiveKit holds a word back until the next has come, and falls behind if it gets them only as they are played.
LOOK_AHEAD = 1.5


@dataclass
class TimedCharacters:
    """Characters, and the milliseconds from the start of the audio at which each starts and ends."""

    text: str = ""
    starts: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)

    def add(self, text: str, start: float, end: float) -> None:
        if text:
            spread = Spread(len(text), start, end)
            edges = [round(1000 * spread.time_after(count)) for count in range(len(text) + 1)]
            self.text += text
            self.starts += edges[:-1]
            self.ends += edges[1:]


class CharacterTimer:
    """Times every character of `text` once, in order. Those that are not spoken take no time."""

    def __init__(self, text: str = "") -> None:
        self.text = text
        self._segment: SpokenSegment | None = None
        self._block = TimedCharacters()
        self._timed = 0
        self._time = 0.0

    def begin(self, segment: SpokenSegment) -> None:
        """The segment's `end` is still an estimate."""
        self._segment = segment
        self._time = segment.start

    def reach(self, sent: float, unplayed: float) -> None:
        """Time the words that playback is about to pass, at the segment's expected pace.

        Its real length is not known yet, but an agent that is interrupted now must know what it has said.
        """
        if segment := self._segment:
            expected = Spread(len(segment.text), segment.start, segment.end)
            passed = segment.text_start + expected.characters_by(sent - max(0.0, unplayed - LOOK_AHEAD))
            if cut := self.text.rfind(" ", max(self._timed, segment.text_start), passed) + 1:
                self._advance(segment.text_start, self._time)
                self._advance(cut, expected.time_after(cut - segment.text_start))

    def end(self, segment: SpokenSegment) -> None:
        """Spread the rest of the segment over the rest of its measured length."""
        self._advance(segment.text_start, self._time)
        self._advance(segment.text_end, segment.end)
        self._advance(len(self.text) - len(self.text[self._timed :].lstrip()), segment.end)
        self._segment = None

    def finish(self) -> None:
        self._advance(len(self.text), self._time)

    def take(self) -> TimedCharacters:
        """What has been timed since the last call."""
        block, self._block = self._block, TimedCharacters()
        return block

    def _advance(self, offset: int, time: float) -> None:
        self._block.add(self.text[self._timed : offset], self._time, time)
        self._timed, self._time = max(self._timed, offset), time
