"""An utterance's text, whole or still being written, as the segments and pauses to perform."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Iterator
from enum import Enum, auto

from tts_server.errors import InvalidInput, TooLarge
from tts_server.speech.options import Options
from tts_server.speech.signal import Signal
from tts_server.text import Boundary, Pause, Segment, Segmenter, check_pauses

Line = Segment | Pause

# Text is segmented on the event loop, in slices that take a few milliseconds.
SLICE_LENGTH = 1_000
MAX_TOTAL_PAUSE = 3_600.0
JOIN_PAUSES = {Boundary.WORD: 0.0, Boundary.CLAUSE: 0.12, Boundary.SENTENCE: 0.25, Boundary.PARAGRAPH: 0.7}


class _Mark(Enum):
    FLUSH = auto()
    END = auto()


class Joiner:
    """Puts a natural pause between segments, unless the text asks for an exact one there."""

    def __init__(self, options: Options) -> None:
        self._speed = options.speed
        # An untrimmed segment opens with a pause of its own.
        self._already_there = 0.0 if options.trim_silence else JOIN_PAUSES[Boundary.SENTENCE]
        self._after_segment = False

    def join(self, lines: Iterable[Line]) -> Iterator[Line]:
        for line in lines:
            if isinstance(line, Segment) and self._after_segment:
                seconds = JOIN_PAUSES[line.boundary] - self._already_there
                if seconds > 0:
                    yield Pause(seconds / self._speed)
            self._after_segment = isinstance(line, Segment)
            yield line


class Script:
    def __init__(
        self, segmenter: Segmenter, options: Options, *, max_length: int | None = None, timeout: float | None = None
    ) -> None:
        self._segmenter = segmenter
        self._joiner = Joiner(options)
        self._max_length = max_length
        self._timeout = timeout
        self._pending: deque[str | _Mark] = deque()
        self._changed = Signal()
        self._length = 0
        self._paused = 0.0
        self.ended = False

    def add(self, text: str) -> None:
        """Append text. Even an empty piece shows that the writer is still there."""
        self._length += len(text)
        check_length(self._length, self._max_length)
        self._pending.extend(text[start : start + SLICE_LENGTH] for start in range(0, len(text), SLICE_LENGTH))
        if not self._pending:
            self._pending.append("")
        self._changed.notify()

    def flush(self) -> None:
        """Speak what has been added, though its sentence may not be over."""
        if not self._pending or self._pending[-1] is not _Mark.FLUSH:
            self._pending.append(_Mark.FLUSH)
        self._changed.notify()

    def end(self) -> None:
        self.ended = True
        self._pending.append(_Mark.END)
        self._changed.notify()

    async def caught_up(self) -> None:
        """Wait until all that was added has been read, which keeps a writer from running far ahead."""
        await self._changed.until(lambda: self.ended or not self._pending)

    async def lines(self) -> AsyncGenerator[Line, None]:
        piece: str | _Mark = ""
        anything = False
        while piece is not _Mark.END:
            arrived = await self._changed.until(lambda: self._pending, self._timeout)
            piece = self._pending.popleft() if arrived else _Mark.END
            self._changed.notify()
            for line in self._joiner.join(self._segment(piece)):
                anything = True
                yield line
            if not arrived:
                message = f"No text came for {self._timeout:g} s. End an utterance when its text is complete."
                raise InvalidInput(message, code="text_timeout")
            await asyncio.sleep(0)
        if not anything:
            raise nothing_to_say()

    def _segment(self, piece: str | _Mark) -> list[Line]:
        if isinstance(piece, str):
            lines = self._segmenter.feed(piece)
        else:
            lines = self._segmenter.flush() if piece is _Mark.FLUSH else self._segmenter.finish()
        self._paused += sum(line.seconds for line in lines if isinstance(line, Pause))
        if self._max_length is not None and self._paused > MAX_TOTAL_PAUSE:
            raise TooLarge(f"The pauses add up to more than {MAX_TOTAL_PAUSE:g} s. Shorten them.", field="text")
        return lines


def check_length(length: int, limit: int | None) -> None:
    if limit is not None and length > limit:
        message = f"The text is longer than the limit of {limit} characters. Split it, or send it to /v1/jobs."
        raise TooLarge(message, code="text_too_long", field="text")


def check_text(text: str) -> None:
    """Refuse a whole text for what can be seen at a glance, before any of it is spoken."""
    if not text.strip():
        raise nothing_to_say()
    check_pauses(text)


def nothing_to_say() -> InvalidInput:
    return InvalidInput("The text is empty, or has nothing to say. Send some words.", code="empty_text", field="text")
