"""The iterables of audio that the Synthesizer classes return."""

import asyncio
import threading
import warnings
import weakref
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Self

from tts_server.errors import InvalidInput, MarkupWarning, TruncationWarning
from tts_server.library.loop_thread import LoopThread
from tts_server.speech.events import Reason, SegmentEnded
from tts_server.speech.options import Options
from tts_server.speech.request import LOCAL_STREAM, UtteranceRequest
from tts_server.speech.utterance import Utterance
from tts_server.timing import SpokenSegment, SpokenWord

StreamText = str | Iterable[str] | AsyncIterable[str]


def warn_of_truncation(text_start: int, text_end: int, stacklevel: int = 3) -> None:
    message = f"The model did not finish characters {text_start} to {text_end}, so they were cut."
    warnings.warn(message, TruncationWarning, stacklevel=stacklevel)


class _Playback:
    """The half of a stream that works on the service's loop.

    It has no reference to the stream, so a stream that its caller drops is freed, and that closes it.
    """

    def __init__(self, loop_thread: LoopThread, text: StreamText, options: Options) -> None:
        self._loop_thread = loop_thread
        self._text = text if isinstance(text, str) else None
        self._request = UtteranceRequest(options, LOCAL_STREAM, options.encoding())
        self._events = self._play()
        self._opening = threading.Lock()
        self._reading = asyncio.Lock()
        self._writer_error: BaseException | None = None
        self.utterance: Utterance | None = None
        self.closed = False

    def open(self) -> None:
        with self._opening:
            self.utterance = self.utterance or self._loop_thread.service.speak(self._request, self._text)

    async def next(self) -> bytes | SpokenSegment | None:
        """Audio, a segment that was truncated, or None at the end."""
        async with self._reading:  # Several readers take turns.
            event = await anext(self._events, None)
        if self._writer_error:
            error, self._writer_error = self._writer_error, None
            raise error
        return event

    def write(self, pieces: Iterable[str]) -> None:
        """Runs beside the reader, so that audio flows while the caller's iterable waits for its next piece."""
        with self._writing(BaseException):
            for piece in pieces:
                if not self._loop_thread.submit(self._push(piece)).result():
                    break

    async def write_async(self, pieces: AsyncIterable[str]) -> None:
        with self._writing(Exception):
            async for piece in pieces:
                if not await asyncio.wrap_future(self._loop_thread.submit(self._push(piece))):
                    break

    def close(self) -> None:
        self.closed = True
        if self.utterance:
            self._loop_thread.call(self.utterance.cancel)

    @contextmanager
    def _writing(self, failures: type[BaseException]) -> Iterator[None]:
        assert self.utterance
        try:
            yield
        except failures as error:
            self._writer_error = None if self.closed else error
            self.close()
        else:
            self._loop_thread.call(self.utterance.end_input)

    async def _push(self, piece: object) -> bool:
        """Whether more text is wanted."""
        assert self.utterance
        if not isinstance(piece, str):
            raise InvalidInput(f"Each piece of text must be a str, not {type(piece).__name__}.", field="text")
        self.utterance.push_text(piece)
        await self.utterance.caught_up()
        return self.utterance.reason is None

    async def _play(self) -> AsyncGenerator[bytes | SpokenSegment, None]:
        assert self.utterance
        async with self.utterance:
            async for event in self.utterance:
                if isinstance(event, bytes):
                    yield event
                elif isinstance(event, SegmentEnded) and event.segment.truncated:
                    yield event.segment


class _BaseStream:
    """The part that the blocking and the async stream share."""

    def __init__(self, owner: object, loop_thread: LoopThread, text: StreamText, options: Options) -> None:
        self._owner = owner  # A synthesizer closes when it is freed, so its streams keep it.
        self._loop_thread = loop_thread
        self._playback = _Playback(loop_thread, text, options)
        self._unread = None if isinstance(text, str) else text
        self._taking_text = threading.Lock()
        self._writer: asyncio.Task[None] | None = None
        self._warned = 0
        self._stop = weakref.finalize(self, self._playback.close)
        if loop_thread.loaded.done():
            loop_thread.loaded.result()
            self._playback.open()

    @property
    def reason(self) -> str | None:
        """How it ended: complete, truncated, cancelled or error. None until then."""
        utterance = self._playback.utterance
        if utterance and utterance.reason:
            return utterance.reason.value
        return Reason.CANCELLED.value if self._playback.closed else None

    @property
    def segments(self) -> tuple[SpokenSegment, ...]:
        """The segments that have been spoken so far."""
        return tuple(self._playback.utterance.output.segments) if self._playback.utterance else ()

    @property
    def words(self) -> tuple[SpokenWord, ...]:
        """The words that start in the audio so far. The times of the latest may still improve."""
        return tuple(self._playback.utterance.output.words()) if self._playback.utterance else ()

    @property
    def duration(self) -> float:
        """Seconds of audio so far."""
        return self._playback.utterance.output.duration if self._playback.utterance else 0.0

    def _flush(self) -> None:
        if utterance := self._playback.utterance:
            self._loop_thread.call(utterance.flush)

    def _text_heard(self, played: float | None) -> str:
        if played is not None and not (isinstance(played, int | float) and played >= 0):
            raise InvalidInput("played must be the seconds of audio that were played, 0 or more.", field="played")
        if (utterance := self._playback.utterance) is None:
            return ""
        return utterance.output.text_heard(utterance.output.played if played is None else played)

    def _warn_of_markup(self) -> None:
        """Give the warnings that are new, on the reader's thread."""
        found = list(self._playback.utterance.warnings) if self._playback.utterance else []
        new, self._warned = found[self._warned :], len(found)
        for warning in new:
            warnings.warn(warning.message, MarkupWarning, stacklevel=3)

    def _ask_for_next(self) -> Future[bytes | SpokenSegment | None]:
        with self._taking_text:
            pieces, self._unread = self._unread, None
        if isinstance(pieces, AsyncIterable) and isinstance(self, AsyncStream):
            self._writer = asyncio.create_task(self._playback.write_async(pieces))
        elif pieces is not None:
            threading.Thread(target=self._playback.write, args=[pieces], name="tts-text", daemon=True).start()
        return self._loop_thread.submit(self._playback.next())


class Stream(_BaseStream):
    """An iterator of chunks of audio. Closing or dropping it stops the work behind it."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        self._loop_thread.check_process()
        try:
            while self._stop.alive and (event := self._ask_for_next().result()) is not None:
                self._warn_of_markup()
                if isinstance(event, bytes):
                    return event
                warn_of_truncation(event.text_start, event.text_end)
            self._warn_of_markup()
            raise StopIteration
        except BaseException:
            self.close()
            raise

    def flush(self) -> None:
        """Speak the pieces that have been read, without waiting for the end of their sentence."""
        self._flush()

    def cancel(self, played: float | None = None) -> str:
        """Close it, and return the whole words in the first `played` seconds. By default, playing began at once."""
        heard = self._text_heard(played)
        self.close()
        return heard

    def close(self) -> None:
        """Stop speaking. Any thread may call it."""
        self._stop()


class AsyncStream(_BaseStream):
    """An async iterator of chunks of audio. Closing or dropping it stops the work behind it."""

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        self._loop_thread.check_process()
        try:
            if self._stop.alive and self._playback.utterance is None:
                await self._loop_thread.until_loaded()
                self._playback.open()
            while self._stop.alive and (event := await asyncio.wrap_future(self._ask_for_next())) is not None:
                self._warn_of_markup()
                if isinstance(event, bytes):
                    return event
                warn_of_truncation(event.text_start, event.text_end)
            self._warn_of_markup()
            raise StopAsyncIteration
        except BaseException:
            await self.close()
            raise

    async def flush(self) -> None:
        """Speak the pieces that have been read, without waiting for the end of their sentence."""
        self._flush()

    async def cancel(self, played: float | None = None) -> str:
        """Close it, and return the whole words in the first `played` seconds. By default, playing began at once."""
        heard = self._text_heard(played)
        await self.close()
        return heard

    async def close(self) -> None:
        """Stop speaking. Any task may call it."""
        self._stop()
        if self._writer and not self._loop_thread.is_inherited:
            self._writer.cancel()

    aclose = close
