"""An utterance's text, whole or still being written."""

import asyncio
import math
import re
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from tts_server.errors import InvalidInput, TooLarge
from tts_server.speech.events import Flushed
from tts_server.speech.items import ItemSplitter, SpeechItem, check_text
from tts_server.speech.request import Delivery
from tts_server.text import Pause
from tts_server.utils.aio import Notifier

# MERGED idle: When streamed text that waits for the end of its sentence is spoken without it.

# Longer than a chat model takes between two tokens, and too short for a listener to mind.
FINISHED_IDLE = 0.3
# After this, text that ends in a letter is taken to end in a whole word.
WORD_IDLE = 0.15
_SPACE = re.compile(r"\s")


class IdleRule:
    """A sentence that looks finished waits a moment. Other text waits `max_buffer` seconds, or without it for ever."""

    def __init__(self, max_buffer: float | None) -> None:
        self._max_buffer = math.inf if max_buffer is None else max_buffer
        self._waiting_since = math.inf
        self._fed_at = 0.0
        self._waiting = ""

    def note_release(self) -> None:
        """What waited has been spoken."""
        self._waiting_since, self._waiting = math.inf, ""

    def note_waiting(self, text: str) -> None:
        """All that waits after a piece. One that adds nothing to it, as inside a tool call, keeps nobody waiting."""
        now = time.monotonic()
        self._waiting_since = min(self._waiting_since, now)
        if text != self._waiting:
            self._fed_at, self._waiting = now, text

    def time_left(self, *, looks_finished: bool) -> float:
        """Until what waits is spoken, if no more comes."""
        due = self._waiting_since + self._max_buffer
        if self._waiting[-1:].isalnum():
            due = max(due, self._fed_at + min(self._max_buffer, WORD_IDLE))
        if looks_finished:
            due = min(due, self._fed_at + FINISHED_IDLE)
        return max(0.0, due - time.monotonic())

    def overdue_until(self, piece: str) -> int | None:
        """If text has waited too long although more keeps coming: where its last word ends in this piece."""
        is_overdue = time.monotonic() >= self._waiting_since + self._max_buffer
        return space.start() if is_overdue and (space := _SPACE.search(piece)) else None


# Text is split on the event loop, in slices that take a few milliseconds.
SLICE_LENGTH = 1_000
# LiveKit fails a turn whose text gave no audio.
SILENCE_FOR_NOTHING = Pause(0.1)
MAX_PENDING_MARKS = 1_000
# A whole text up to this length has its markup checked before any of it is spoken.
MAX_CHECKED_LENGTH = 10_000

InputItem = SpeechItem | Flushed


class VoicedText(NamedTuple):
    """One speaker's turn in a dialogue. Markup that it leaves open ends with it."""

    text: str
    voice: str


WholeText = str | Sequence[VoicedText]


def joined(whole: WholeText) -> str:
    """The text that offsets count in."""
    return whole if isinstance(whole, str) else "".join(turn.text for turn in whole)


class _Change(NamedTuple):
    voice: str | None = None
    speed: float | None = None


class _Control(Enum):
    FLUSH = auto()
    ACKNOWLEDGED_FLUSH = auto()
    END_OF_MARKUP = auto()
    END_OF_TURN = auto()
    END = auto()


_PendingInput = str | _Change | _Control


class TextInput:
    """Holds what has been pushed until its items are wanted.

    `timeout` is the longest wait for more. `charge` is told of each piece's length, and may refuse it.
    """

    def __init__(
        self,
        splitter: ItemSplitter,
        *,
        max_length: float,
        timeout: float | None,
        max_buffer: float | None,
        delivery: Delivery,
        charge: Callable[[int], None],
    ) -> None:
        self._splitter = splitter
        self._segmenter = splitter.segmenter
        self._segmenter.step = SLICE_LENGTH
        self._max_length = max_length
        self._timeout = math.inf if timeout is None else timeout
        self._idle = IdleRule(max_buffer)
        self._is_blank = True
        self._has_tags = False
        self._marks = 0
        self._silence_for_nothing = delivery.silence_for_nothing
        self._expires = delivery.expires
        self._charge = charge
        self._pending: deque[_PendingInput | list[SpeechItem]] = deque()
        self._changed = Notifier()
        self.length = 0
        self.is_whole = False
        self.ended = False

    def push_whole(self, whole: WholeText) -> None:
        text = joined(whole)
        self._check_length(text)
        check_text(text)
        self._charge(len(text))
        if isinstance(whole, str):
            self._take(whole)
        else:
            for turn in whole:
                self.change(voice=turn.voice)
                self._take(turn.text)
                self._append(_Control.END_OF_MARKUP)
                self._append(_Control.END_OF_TURN)
        self.end()
        self.is_whole, self._has_tags = True, "<" in text

    def push(self, text: str) -> None:
        if self.ended:
            return
        self._check_length(text)
        self._charge(len(text))
        self._take(text)
        if not self._pending:
            self._append("")  # It shows that the writer is still there.

    def change(self, *, voice: str | None = None, speed: float | None = None) -> None:
        """For the text that is pushed from now on."""
        if self._pending and isinstance(earlier := self._pending[-1], _Change):
            self._pending[-1] = _Change(voice or earlier.voice, speed or earlier.speed)
        else:
            self._append(_Change(voice, speed))

    def flush(self, *, acknowledge: bool) -> None:
        if acknowledge:
            if self._marks >= MAX_PENDING_MARKS:
                raise TooLarge(f"{MAX_PENDING_MARKS} flushes wait for their audio. Send fewer.", field="flush")
            self._marks += 1
            self._append(_Control.ACKNOWLEDGED_FLUSH)
        elif (
            next((each for each in reversed(self._pending) if not isinstance(each, _Change)), None)
            is not _Control.FLUSH
        ):
            self._append(_Control.FLUSH)

    def end(self) -> None:
        self._append(_Control.END_OF_MARKUP)
        self._append(_Control.END)
        self.ended = True

    async def caught_up(self) -> None:
        await self._changed.until(lambda: self.ended or not self._pending)

    async def look_ahead(self, *, finish_if_short: bool) -> list[SpeechItem] | None:
        """Split a whole text so far that the rest cannot pass the limit on its audio. Raises TooLarge if it does.

        A short one is split to its end if it may have bad markup. Returns its items, if that was all of it.
        """
        items: list[SpeechItem] = []
        finish = self.length <= (MAX_CHECKED_LENGTH if self._has_tags else SLICE_LENGTH if finish_if_short else 0)
        while (piece := self._pending[0]) is not _Control.END and not isinstance(piece, list):
            slices = len(self._pending) - 2  # The last two only end the text.
            if slices and not (finish or self._splitter.may_overrun(SLICE_LENGTH * slices)):
                break
            items += self._splitter.feed(piece) if isinstance(piece, str) else self._follow(piece)
            self._pending.popleft()
            self._read_on_if_behind()
            await asyncio.sleep(0)
        if is_all := self._pending[0] is _Control.END:
            items += self._splitter.drain()
        self._pending.appendleft(items)
        return items if is_all else None

    async def items(self) -> AsyncGenerator[InputItem, None]:
        while True:
            if not self._pending:
                gives_up_at = time.monotonic() + self._timeout
                patience = self._idle.time_left(looks_finished=self._segmenter.looks_finished)
                if patience < self._timeout and not await self._more(patience):
                    for item in self._release():
                        yield item
                if not await self._more(gives_up_at - time.monotonic()):
                    if not self._expires:
                        break
                    self.end()
            piece = self._pending.popleft()
            self._changed.notify()
            cues = piece if isinstance(piece, list) else self._split(piece)
            self._read_on_if_behind()
            for cue in cues:
                yield cue
            if piece is _Control.END:
                return
            await asyncio.sleep(0)
        for item in self._splitter.flush():
            yield item
        message = f"No text came for {self._timeout:g} s. End an utterance when its text is complete."
        raise InvalidInput(message, code="text_timeout")

    def _read_on_if_behind(self) -> None:
        if self._segmenter.is_behind:
            self._pending.appendleft("")

    async def _more(self, timeout: float) -> bool:
        return await self._changed.until(lambda: self._pending, None if timeout == math.inf else timeout)

    def _check_length(self, text: str) -> None:
        if self.length + len(text) > self._max_length:
            message = f"The text is longer than the limit of {self._max_length} characters."
            raise TooLarge(f"{message} Split it, or send it to /v1/jobs.", code="text_too_long", field="text")

    def _take(self, text: str) -> None:
        self.length += len(text)
        self._is_blank = self._is_blank and not text.strip()
        for start in range(0, len(text), SLICE_LENGTH):
            self._append(text[start : start + SLICE_LENGTH])

    def _append(self, piece: _PendingInput) -> None:
        if not self.ended:
            self._pending.append(piece)
            self._changed.notify()

    def _split(self, piece: _PendingInput) -> Sequence[InputItem]:
        if isinstance(piece, str):
            cut = None if self._pending else self._idle.overdue_until(piece)
            return (
                self._feed(piece)
                if cut is None
                else [*self._feed(piece[:cut]), *self._release(), *self._feed(piece[cut:])]
            )
        if piece is _Control.ACKNOWLEDGED_FLUSH:
            self._marks -= 1
            return [*self._follow(piece), Flushed()]
        return self._follow(piece)

    def _follow(self, order: _Change | _Control) -> list[SpeechItem]:
        if isinstance(order, _Change):
            self._segmenter.change(voice=order.voice, speed=order.speed)
            return []
        if order is _Control.END_OF_MARKUP:
            self._segmenter.end_markup()
            return []
        self._idle.note_release()
        if order is _Control.END:
            return self._finish()
        return self._splitter.drain() if order is _Control.END_OF_TURN else self._splitter.flush()

    def _feed(self, piece: str) -> list[SpeechItem]:
        items = self._splitter.feed(piece)
        waits = self._segmenter.has_waiting_text
        if items or not waits:
            self._idle.note_release()
        if waits:
            self._idle.note_waiting(self._segmenter.waiting_text)
        return items

    def _release(self) -> list[SpeechItem]:
        self._idle.note_release()
        return self._splitter.release()

    def _finish(self) -> list[SpeechItem]:
        """A turn in which a chat model only called a tool has no text, which is no mistake."""
        if not (self._silence_for_nothing or self._is_blank):
            return self._splitter.finish()
        items = self._splitter.drain()
        return (
            [SILENCE_FOR_NOTHING] if self._silence_for_nothing and self.length and not self._splitter.seconds else items
        )
