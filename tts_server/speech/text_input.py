"""An utterance's text, whole or still being written."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable
from enum import Enum, auto

from tts_server.errors import InvalidInput, TooLarge
from tts_server.notifier import Notifier
from tts_server.speech.items import Item, ItemSplitter, check_text
from tts_server.text import Pause

# Text is split on the event loop, in slices that take a few milliseconds.
SLICE_LENGTH = 1_000
# LiveKit fails a turn whose text gave no audio.
SILENCE_FOR_NOTHING = Pause(0.1)


class _Mark(Enum):
    FLUSH = auto()
    END = auto()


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
        silence_for_nothing: bool,
        charge: Callable[[int], None],
    ) -> None:
        self._splitter = splitter
        self._max_length = max_length
        self._timeout = timeout
        self._silence_for_nothing = silence_for_nothing
        self._charge = charge
        self._pending: deque[str | _Mark | list[Item]] = deque()
        self._changed = Notifier()
        self.length = 0
        self.is_whole = False
        self.ended = False

    def push_whole(self, text: str) -> None:
        self._check_length(text)
        check_text(text)
        self.push(text)
        self.end()
        self.is_whole = True

    def push(self, text: str) -> None:
        if self.ended:
            return
        self._check_length(text)
        self._charge(len(text))
        self.length += len(text)
        for start in range(0, len(text), SLICE_LENGTH):
            self._append(text[start : start + SLICE_LENGTH])
        if not self._pending:
            self._append("")  # It shows that the writer is still there.

    def flush(self) -> None:
        if not self._pending or self._pending[-1] is not _Mark.FLUSH:
            self._append(_Mark.FLUSH)

    def end(self) -> None:
        self._append(_Mark.END)
        self.ended = True

    async def caught_up(self) -> None:
        await self._changed.until(lambda: self.ended or not self._pending)

    async def look_ahead(self) -> None:
        """Split a whole text so far that the rest cannot pass the limit on its audio. Raises TooLarge if it does."""
        items: list[Item] = []
        while isinstance(piece := self._pending[0], str):
            if not self._splitter.may_overrun(SLICE_LENGTH * (len(self._pending) - 1)):
                break
            items += self._splitter.feed(piece)
            self._pending.popleft()
            await asyncio.sleep(0)
        if self._pending[0] is _Mark.END:
            items += self._splitter.flush()
        self._pending.appendleft(items)

    async def items(self) -> AsyncGenerator[Item, None]:
        while await self._changed.until(lambda: self._pending, self._timeout):
            piece = self._pending.popleft()
            self._changed.notify()
            for item in piece if isinstance(piece, list) else self._split(piece):
                yield item
            if piece is _Mark.END:
                return
            await asyncio.sleep(0)
        for item in self._splitter.flush():
            yield item
        message = f"No text came for {self._timeout:g} s. End an utterance when its text is complete."
        raise InvalidInput(message, code="text_timeout")

    def _check_length(self, text: str) -> None:
        if self.length + len(text) > self._max_length:
            message = f"The text is longer than the limit of {self._max_length} characters."
            raise TooLarge(f"{message} Split it, or send it to /v1/jobs.", code="text_too_long", field="text")

    def _append(self, piece: str | _Mark) -> None:
        if not self.ended:
            self._pending.append(piece)
            self._changed.notify()

    def _split(self, piece: str | _Mark) -> list[Item]:
        if isinstance(piece, str):
            return self._splitter.feed(piece)
        if piece is _Mark.FLUSH:
            return self._splitter.flush()
        if not self._silence_for_nothing:
            return self._splitter.finish()
        items = self._splitter.flush()
        return [SILENCE_FOR_NOTHING] if self.length and not self._splitter.seconds else items
