"""The text of an utterance, whole or still being written, and its splitting into items as they are needed."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from tts_server.errors import InvalidInput, TooLarge
from tts_server.speech.events import Flushed
from tts_server.speech.idle_timer import IdleTimer
from tts_server.speech.items import ItemSplitter, SpeechItem, check_text
from tts_server.speech.pacing import FILL_LEAD
from tts_server.speech.request import Delivery
from tts_server.text import Pause
from tts_server.text.segment import Style
from tts_server.utils.aio import Notifier

# Text is split on the event loop, in slices that take a few milliseconds.
SLICE_LENGTH = 1_000
# LiveKit fails a turn whose text gave no audio.
SILENCE_FOR_NOTHING = Pause(0.1)
MAX_PENDING_ACKS = 1_000
# A whole text up to this length has its markup checked before any of it is spoken.
MAX_CHECKED_LENGTH = 10_000
# Text that has been held through a stall of this many seconds counts as speech that is late.
LONG_STALL = 1.0


class TextHeld:
    """The sign that text is still held back, given again and again so that the wait can be filled with silence."""


InputItem = SpeechItem | Flushed | TextHeld


class VoicedText(NamedTuple):
    """One speaker's line in a dialogue. Markup that it leaves open ends with it."""

    text: str
    voice: str


WholeText = str | Sequence[VoicedText]


def joined(whole: WholeText) -> str:
    """The whole text as one string, in which text offsets are counted."""
    return whole if isinstance(whole, str) else "".join(line.text for line in whole)


class _Control(Enum):
    """An instruction that lies between two slices of text."""

    FLUSH = auto()
    ACKNOWLEDGED_FLUSH = auto()
    END_OF_MARKUP = auto()
    END_OF_SPEAKER = auto()
    END = auto()


_PendingInput = str | Style | _Control
"""A slice of text, a change of voice or speed, or a control."""


class TextInput:
    """A buffer between a caller who pushes text and the segment queue, which reads it from `items`.

    `timeout` is the longest wait for more text, and `max_buffer` the longest that text waits for its sentence to end.
    After `max_stall` without more text, whatever waits is spoken, and the input stays open.
    `charge` is given the length of each pushed text and whether words came before it. It may raise to refuse it.
    """

    def __init__(
        self,
        splitter: ItemSplitter,
        *,
        max_length: float,
        timeout: float | None,
        max_buffer: float | None,
        max_stall: float = math.inf,
        delivery: Delivery,
        charge: Callable[[int, bool], None],
    ) -> None:
        self._splitter = splitter
        self._segmenter = splitter.segmenter
        self._segmenter.step = SLICE_LENGTH
        self._max_length = max_length
        self._timeout = math.inf if timeout is None else timeout
        self._idle = IdleTimer(max_buffer)
        self._max_stall = max_stall
        self._has_tags = self._may_be_unreadable = False
        self._pending_acks = 0
        self._silence_for_nothing = delivery.silence_for_nothing
        self._fills_waits = delivery.fills_waits
        self._expires = delivery.expires
        self._ends_with_pause = delivery.ends_with_pause
        self._charge = charge
        self._has_begun = False
        self._pending: deque[_PendingInput | list[SpeechItem]] = deque()
        """What has been pushed and not yet read. A list holds the items that `look_ahead` has split already."""
        self._changed = Notifier()
        self.length = 0
        self.is_whole = False
        self.ended = False

    def push_whole(self, whole: WholeText) -> None:
        text = joined(whole)
        self._check_length(text)
        markup = self._segmenter.rules.markup
        check_text(text, markup=markup)
        self._charge(len(text), False)
        if isinstance(whole, str):
            self._append_text(whole)
        else:
            for line in whole:
                self.change(voice=line.voice)
                self._append_text(line.text)
                self._append(_Control.END_OF_MARKUP)
                self._append(_Control.END_OF_SPEAKER)
        self.end()
        self.is_whole, self._has_tags = True, markup and "<" in text
        self._may_be_unreadable = self._splitter.writing.may_refuse(text)

    def push(self, text: str) -> None:
        if self.ended:
            return
        self._check_length(text)
        self._charge(len(text), self._has_begun)
        self._has_begun = self._has_begun or bool(text.strip())
        self._append_text(text)
        if not self._pending:
            self._append("")  # This restarts the timeout: the writer is still there.

    def change(self, *, voice: str | None = None, speed: float | None = None) -> None:
        """Set the voice or the speed of the text that is pushed from now on."""
        if self._pending and isinstance(earlier := self._pending[-1], Style):
            self._pending[-1] = Style(voice or earlier.voice, speed or earlier.speed)
        else:
            self._append(Style(voice, speed))

    def flush(self, *, acknowledge: bool) -> None:
        if acknowledge:
            if self._pending_acks >= MAX_PENDING_ACKS:
                raise TooLarge(f"{MAX_PENDING_ACKS} flushes wait for their audio. Send fewer.", field="flush")
            self._pending_acks += 1
            self._append(_Control.ACKNOWLEDGED_FLUSH)
            return
        latest = next((each for each in reversed(self._pending) if not isinstance(each, Style)), None)
        if latest is not _Control.FLUSH:
            self._append(_Control.FLUSH)

    def end(self) -> None:
        self._append(_Control.END_OF_MARKUP)
        self._append(_Control.END)
        self.ended = True

    async def caught_up(self) -> None:
        await self._changed.until(lambda: self.ended or not self._pending)

    async def look_ahead(self, *, finish_if_short: bool) -> list[SpeechItem] | None:
        """Split a whole text in advance, so that it can be refused before any of it is spoken.

        This stops once the rest cannot pass the limit on audio, and raises TooLarge if the text does. A short text is
        split to its end if it may have bad markup, or with `finish_if_short`, and any text is if it may be in a script
        that the voice cannot read. Returns the items if those are all.
        """
        items: list[SpeechItem] = []
        short = MAX_CHECKED_LENGTH if self._has_tags else SLICE_LENGTH if finish_if_short else 0
        finish = self.length <= short or self._may_be_unreadable
        while (piece := self._pending[0]) is not _Control.END and not isinstance(piece, list):
            slices = len(self._pending) - 2  # The last two only end the text.
            if slices and not (finish or self._splitter.may_overrun(SLICE_LENGTH * slices)):
                break
            items += self._splitter.feed(piece) if isinstance(piece, str) else self._apply(piece)
            self._pending.popleft()
            self._read_on_if_behind()
            await asyncio.sleep(0)
        if is_all := self._pending[0] is _Control.END:
            items += self._splitter.drain()
        self._pending.appendleft(items)
        return items if is_all else None

    async def items(self) -> AsyncGenerator[InputItem, None]:
        """Split the text as it comes. Raises InvalidInput if the writer falls silent for longer than the timeout."""
        item: InputItem
        heard_at = 0.0  # The earliest time at which a listener can have heard all the items so far.
        while True:
            if not self._pending:
                gives_up_at = time.monotonic() + self._timeout
                async for item in self._wait_out_stall(gives_up_at):
                    yield item
                if not await self._wait_for_more(gives_up_at - time.monotonic()):
                    if not self._expires:
                        break
                    self.end()
                if time.monotonic() > heard_at:
                    self._segmenter.start_short_again()
            piece, seconds = self._pending.popleft(), self._splitter.seconds
            self._changed.notify()
            items = piece if isinstance(piece, list) else self._split(piece)
            heard_at = max(heard_at, time.monotonic()) + self._splitter.seconds - seconds
            self._read_on_if_behind()
            for item in items:
                yield item
            if piece is _Control.END:
                return
            await asyncio.sleep(0)
        for item in self._splitter.flush():
            yield item
        message = f"No text came for {self._timeout:g} s. End an utterance when its text is complete."
        raise InvalidInput(message, code="text_timeout")

    async def _wait_out_stall(self, gives_up_at: float) -> AsyncGenerator[InputItem, None]:
        """Wait for more text for as long as the waiting text may, and release that if none comes."""
        segmenter = self._segmenter
        due = self._idle.due_at(looks_finished=segmenter.looks_finished, may_be_mid_token=segmenter.may_be_mid_token)
        interval = LONG_STALL if self._fills_waits and due < math.inf else math.inf
        due = min(due, time.monotonic() + self._max_stall, gives_up_at)
        while (time_left := due - time.monotonic()) > interval:
            if await self._wait_for_more(interval):
                return
            interval = FILL_LEAD / 2
            yield TextHeld()
        if not await self._wait_for_more(max(0.0, time_left)):
            for item in self._release():
                yield item

    def _read_on_if_behind(self) -> None:
        """The segmenter does a slice's work at a time. An empty piece has it go on with what it has buffered."""
        if self._segmenter.is_behind:
            self._pending.appendleft("")

    async def _wait_for_more(self, timeout: float) -> bool:
        return await self._changed.until(lambda: self._pending, None if timeout == math.inf else timeout)

    def _check_length(self, text: str) -> None:
        if self.length + len(text) > self._max_length:
            message = f"The text is longer than the limit of {self._max_length} characters."
            raise TooLarge(f"{message} Split it, or send it to /v1/jobs.", code="text_too_long", field="text")

    def _append_text(self, text: str) -> None:
        self.length += len(text)
        self._segmenter.foresee(text)
        for start in range(0, len(text), SLICE_LENGTH):
            self._append(text[start : start + SLICE_LENGTH])

    def _append(self, piece: _PendingInput) -> None:
        if not self.ended:
            self._pending.append(piece)
            self._changed.notify()

    def _split(self, piece: _PendingInput) -> Sequence[InputItem]:
        if isinstance(piece, str):
            cut = None if self._pending else self._idle.overdue_until(piece)
            if cut is None:
                return self._feed(piece)
            return [*self._feed(piece[:cut]), *self._release(), *self._feed(piece[cut:])]
        if piece is _Control.ACKNOWLEDGED_FLUSH:
            self._pending_acks -= 1
            return [*self._apply(piece), Flushed()]
        return self._apply(piece)

    def _apply(self, control: Style | _Control) -> list[SpeechItem]:
        if isinstance(control, Style):
            self._segmenter.change(voice=control.voice, speed=control.speed)
            return []
        if control is _Control.END_OF_MARKUP:
            self._segmenter.end_markup()
            return []
        self._idle.note_release()
        if control is _Control.END:
            return self._finish()
        return self._splitter.end_speaker() if control is _Control.END_OF_SPEAKER else self._splitter.flush()

    def _feed(self, piece: str) -> list[SpeechItem]:
        items = self._splitter.feed(piece)
        waits = self._segmenter.has_waiting_text
        if items or not waits:
            self._idle.note_release()
        if waits:
            self._idle.note_waiting(self._segmenter.waiting_text)
        return items

    def _release(self) -> list[SpeechItem]:
        """Speak the buffered text without waiting for its sentence to end."""
        self._idle.note_release()
        return self._splitter.release()

    def _finish(self) -> list[SpeechItem]:
        """The last items. Streamed text may have nothing to say, as when a chat model only called a tool."""
        if self.is_whole and not self._silence_for_nothing:
            return self._splitter.finish()
        items = self._splitter.drain()
        if self._ends_with_pause:
            items += self._splitter.closing_pause()
        says_nothing = self.length > 0 and not self._splitter.seconds
        return [SILENCE_FOR_NOTHING] if self._silence_for_nothing and says_nothing else items
