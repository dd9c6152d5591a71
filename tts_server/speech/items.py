"""The items that a text is played as: segments, the pauses that it asks for, and the natural pauses between."""

from collections.abc import Iterable

from tts_server.errors import InvalidInput, TooLarge
from tts_server.speech.options import Options
from tts_server.text import Boundary, Pause, Segment, Segmenter, check_pauses
from tts_server.text.writing_systems import WritingCheck

SpeechItem = Segment | Pause

# The natural pause between two segments in seconds, by what separates them in the text.
JOIN_PAUSES = {Boundary.WORD: 0.0, Boundary.CLAUSE: 0.12, Boundary.SENTENCE: 0.25, Boundary.PARAGRAPH: 0.7}
# Ample for digits, symbols and pause marks.
MAX_SECONDS_PER_CHARACTER = 2.0


class ItemSplitter:
    """A `Segmenter` for one text that adds the natural pauses, and refuses what cannot be spoken.

    The text may be fed in pieces that are cut anywhere. Its audio may last `max_hours`, and the pauses that it asks
    for may add up to `max_pause` seconds. `writing` checks that the voices can read it.
    """

    def __init__(
        self, segmenter: Segmenter, options: Options, max_pause: float, max_hours: float, writing: WritingCheck
    ) -> None:
        self.segmenter = segmenter
        """For asking what text is buffered, and for changes of voice. Text must go through the methods here."""
        self.writing = writing
        self._speed = options.speed
        # An untrimmed segment opens with a pause of its own.
        self._own_pause = 0.0 if options.trim_silence else JOIN_PAUSES[Boundary.SENTENCE]
        self._max_pause = max_pause
        self._paused = 0.0
        self._previous: SpeechItem | None = None
        self._max_hours = max_hours
        self.seconds = 0.0
        """About how long the items so far take to play."""

    def keep_apart(self, offsets: Iterable[int]) -> None:
        self.segmenter.keep_apart(offsets)

    def feed(self, text: str) -> list[SpeechItem]:
        return self._with_pauses(self.segmenter.feed(text))

    def release(self) -> list[SpeechItem]:
        return self._with_pauses(self.segmenter.release())

    def flush(self) -> list[SpeechItem]:
        return self._with_pauses(self.segmenter.flush())

    def end_speaker(self) -> list[SpeechItem]:
        """End one line of a dialogue, and return its last items."""
        return self._with_pauses(self.segmenter.finish())

    def drain(self) -> list[SpeechItem]:
        """End the text, and return its last items."""
        items = self.end_speaker()
        self.writing.finish()
        return items

    def finish(self) -> list[SpeechItem]:
        """Like `drain`, but raises InvalidInput if the whole text gave no item."""
        items = self.drain()
        if self._previous is None:
            raise nothing_to_say()
        return items

    def closing_pause(self) -> list[SpeechItem]:
        """The pause that a further sentence would open with."""
        return self._pause_before(Boundary.SENTENCE, self._speed)

    def may_overrun(self, characters: int) -> bool:
        """Whether so much more text could take the audio past `max_hours`."""
        return self.seconds + characters * MAX_SECONDS_PER_CHARACTER / min(1.0, self._speed) > 3600 * self._max_hours

    def _with_pauses(self, found: list[SpeechItem]) -> list[SpeechItem]:
        items: list[SpeechItem] = []
        for item in found:
            if isinstance(item, Segment):
                self.writing.add(item)
                items += self._pause_before(item.boundary, item.style.speed or self._speed)
            elif not self._admit(item):
                continue
            items.append(item)
            self._previous = item
        self.seconds += sum(map(self._seconds_of, items))
        check_duration(self.seconds, self._max_hours)
        return items

    def _pause_before(self, boundary: Boundary, speed: float) -> list[SpeechItem]:
        seconds = JOIN_PAUSES[boundary] - self._own_pause
        return [Pause(seconds / speed)] if isinstance(self._previous, Segment) and seconds > 0 else []

    def _admit(self, pause: Pause) -> bool:
        """Count a pause. One that is past the limit is refused like a wrong tag, which a stream passes over."""
        self._paused += pause.seconds
        if self._paused > self._max_pause:
            error = TooLarge(f"The pauses add up to more than {self._max_pause:g} s. Shorten them.", field="text")
            self.segmenter.rules.reject(error)
        return self._paused <= self._max_pause

    def _seconds_of(self, item: SpeechItem) -> float:
        return item.seconds if isinstance(item, Pause) else item.expected_seconds / (item.style.speed or self._speed)


def check_duration(seconds: float, max_hours: float) -> None:
    if seconds > 3600 * max_hours:
        cause = f"The text would make more than the limit of {max_hours:g} hours of audio."
        raise TooLarge(f"{cause} Send it in parts, or raise its speed.", code="audio_too_long", field="text")


def check_text(text: str, *, markup: bool = True) -> None:
    """Refuse a whole text for what can be seen at a glance, before any of it is spoken."""
    if not text.strip():
        raise nothing_to_say()
    if markup:
        check_pauses(text)


def nothing_to_say() -> InvalidInput:
    return InvalidInput("The text is empty, or has nothing to say. Send some words.", code="empty_text", field="text")
