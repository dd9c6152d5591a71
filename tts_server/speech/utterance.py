"""One request for speech, from admission to the one way in which it ends."""

import asyncio
import dataclasses
import logging
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TYPE_CHECKING, Self

from tts_server.audio.encode import StreamEncoder
from tts_server.audio.formats import PLAIN_PCM, Encoding
from tts_server.errors import Overloaded, TTSError
from tts_server.pcm import SAMPLE_RATE, Samples, duration_of, silence, to_pcm16
from tts_server.speech.admission import Ticket
from tts_server.speech.delivery import Delivery
from tts_server.speech.events import Event, Reason, SegmentEnded, SegmentStarted, SpokenSegment, text_heard
from tts_server.speech.options import Options
from tts_server.speech.reel import Reel
from tts_server.speech.script import Line
from tts_server.speech.signal import Signal
from tts_server.speech.take import Take
from tts_server.text import Pause

if TYPE_CHECKING:
    from tts_server.speech.service import Service

logger = logging.getLogger(__name__)

LONGEST_CHUNK = SAMPLE_RATE


class Utterance:
    """Use as `async with utterance: async for event in utterance: ...`.

    Entering admits it, or raises the refusal. Leaving early cancels it, which aborts its work in the engine.
    """

    def __init__(
        self,
        service: "Service",
        lines: AsyncGenerator[Line, None],
        options: Options,
        delivery: Delivery,
        encoding: Encoding,
        request_id: str,
    ) -> None:
        voice = service.engine.voices.find(options.voice)
        self._service = service
        self._metrics = service.metrics
        self._lines = lines
        self._speed = options.speed
        self._reel = Reel(
            service.scheduler, service.settings, delivery, options, voice, service.metrics.dropped_frames.inc
        )
        self._changed = Signal()
        self._ticket = Ticket(delivery.live, self._changed.notify)
        self._events = self._perform()
        self._asked_at = time.monotonic()
        self._samples = 0
        self._current: SpokenSegment | None = None
        self.request_id = request_id
        self.delivery = delivery
        self.encoding = encoding
        self.segments: list[SpokenSegment] = []
        self.first_audio: float | None = None
        """Seconds from the request, or from the text if that came later, to the first audio."""
        self.reason: Reason | None = None
        self.error: TTSError | None = None

    @property
    def duration(self) -> float:
        """Seconds of audio handed out so far."""
        return self._samples / SAMPLE_RATE

    def text_heard(self, played: float | None = None) -> str:
        segments = [*self.segments, self._current] if self._current else self.segments
        return text_heard(segments, self.duration if played is None else min(played, self.duration))

    def cancel(self) -> None:
        """Stop now, from any task. Iteration ends with no further event. Does nothing once it has ended."""
        self._end(Reason.CANCELLED)

    def fail(self, error: TTSError) -> None:
        """Like `cancel`, but iteration raises `error`."""
        self._end(Reason.ERROR, error)

    @property
    def waiting(self) -> bool:
        return self.delivery.admitted and not self._ticket.admitted

    async def __aenter__(self) -> Self:
        try:
            if self.reason is None:
                await self._admit()
        except BaseException as error:
            await self.__aexit__(type(error), error, None)
            raise
        if self.error:
            raise self.error
        if self.reason is None:
            self._reel.start(self._lines)
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, TTSError):
            self.fail(error)
        self.cancel()
        await self._events.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if self.reason is None:
            try:
                event = await anext(self._events)
            except StopAsyncIteration:
                self._end(Reason.TRUNCATED if any(part.truncated for part in self.segments) else Reason.COMPLETE)
            except TTSError as error:
                self.fail(error)
            except Exception:
                logger.exception("%s: the audio could not be encoded.", self.request_id)
                self.fail(TTSError("The audio could not be encoded. The server's log has the details."))
            else:
                if self.reason is None:
                    return event
        raise self.error or StopAsyncIteration

    async def _admit(self) -> None:
        self._asked_at = time.monotonic()
        self._service.enrol(self)
        if not self.delivery.admitted:
            return
        self._service.scheduler.admission.request(self._ticket)
        timeout = self._service.settings.queue_timeout
        if not await self._changed.until(lambda: self._ticket.admitted or self.reason, timeout):
            raise Overloaded(f"The server is at capacity, and no turn came within {timeout:g} s. Try again shortly.")

    def _end(self, reason: Reason, error: TTSError | None = None) -> None:
        if self.reason is not None:
            return
        self.reason, self.error = reason, error
        self._reel.stop()
        self._service.scheduler.admission.release(self._ticket)
        self._service.scheduler.review()
        self._service.dismiss(self)
        self._changed.notify()
        self._metrics.utterances.labels(reason).inc()
        if isinstance(error, Overloaded):
            self._metrics.refused.inc()
        outcome = f"{reason} ({error.code})" if error else reason
        logger.info(
            "%s: %s, %.2f s of audio in %d segments", self.request_id, outcome, self.duration, len(self.segments)
        )

    async def _perform(self) -> AsyncGenerator[Event, None]:
        plain = self.encoding == PLAIN_PCM
        encoder = None if plain else await asyncio.to_thread(StreamEncoder, self.encoding)
        async with aclosing(self._play()) as events:
            async for event in events:
                if isinstance(event, SegmentStarted | SegmentEnded):
                    yield event
                    continue
                for start in range(0, len(event), LONGEST_CHUNK):
                    samples = event[start : start + LONGEST_CHUNK]
                    data = to_pcm16(samples)
                    if encoder:
                        data = await asyncio.to_thread(encoder.encode, data)
                    elif start:
                        await asyncio.sleep(0)  # A fast reader of a long pause must not hold the loop.
                    self._count(samples)
                    if data:
                        yield data
        if encoder and (tail := await asyncio.to_thread(encoder.finish)):
            yield tail

    async def _play(self) -> AsyncGenerator[Samples | SegmentStarted | SegmentEnded, None]:
        while (line := await self._reel.next()) is not None:
            if isinstance(line, Pause):
                yield silence(line.seconds)
                continue
            while (samples := await self._reel.read(line)) is not None:
                if self._current is None:
                    self._current = self._place(line)
                    yield SegmentStarted(self._current)
                yield samples
            if self._current and self.reason is None:
                segment = dataclasses.replace(self._current, end=self.duration, truncated=line.truncated)
                self._current = None
                self.segments.append(segment)
                self._metrics.real_time_factor.observe(line.elapsed / line.generated_seconds)
                yield SegmentEnded(segment)

    def _place(self, take: Take) -> SpokenSegment:
        segment = take.segment
        end = self.duration + segment.expected_seconds / self._speed
        return SpokenSegment(segment.text, segment.start, segment.end, self.duration, end)

    def _count(self, samples: Samples) -> None:
        if self.first_audio is None:
            self.first_audio = time.monotonic() - max(self._asked_at, self._reel.text_came_at)
            if self.delivery.live:
                self._metrics.first_audio.observe(self.first_audio)
        self._samples += len(samples)
        self._metrics.audio_seconds.inc(duration_of(samples))
        if self.delivery.live:
            self._metrics.chunks.inc()
            if self._reel.playhead.add(duration_of(samples)):
                self._metrics.late_chunks.inc()
