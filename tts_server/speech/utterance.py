"""The utterance: one request for speech, from its admission to its end."""

import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import Self

from tts_server.engines.voices import Voices
from tts_server.errors import TTSError
from tts_server.scheduling.scheduler import Scheduler
from tts_server.speech.cache import CallerCache
from tts_server.speech.checker import Checker
from tts_server.speech.events import Reason, UtteranceEvent
from tts_server.speech.items import check_duration
from tts_server.speech.metrics import Metrics
from tts_server.speech.output import Output
from tts_server.speech.pacing import Pacing
from tts_server.speech.playout import Playout
from tts_server.speech.quota import Quota
from tts_server.speech.report import TextWarnings, UtteranceReport
from tts_server.speech.request import JOB, UtteranceRequest
from tts_server.speech.segment_queue import SegmentQueue
from tts_server.speech.segment_task import TaskContext
from tts_server.speech.slot_lease import SlotLease
from tts_server.speech.take import SegmentSpec
from tts_server.speech.text_input import InputItem, TextInput
from tts_server.speech.workers import WorkerPool

logger = logging.getLogger(__name__)


class Utterance:
    """One request for speech, read as a stream of events: `async with utterance: async for event in utterance`.

    Entering admits it, or raises the refusal. Leaving early cancels it, which aborts its segments in the engine.
    However it ends, it goes through `_end` exactly once.
    """

    def __init__(
        self,
        request: UtteranceRequest,
        text: TextInput,
        items: AsyncGenerator[InputItem, None],
        *,
        warnings: TextWarnings,
        voices: Voices,
        scheduler: Scheduler,
        workers: WorkerPool,
        checker: Checker,
        cache: CallerCache | None,
        quota: Quota,
        metrics: Metrics,
        max_lead: float,
        max_hours: float,
    ) -> None:
        delivery, admission = request.delivery, scheduler.admission
        self.request = request
        self.warnings = warnings
        self._text = text
        self._quota = quota
        self._max_hours = max_hours
        self._pacing = pacing = Pacing(request, max_lead, scheduler.meter, scheduler.host)
        self._lease = lease = SlotLease(admission, request, pacing.playhead)
        self.output = Output(request, pacing, metrics, workers, scheduler.host)
        self._report = UtteranceReport(request, voices.find(request.options.voice).name, metrics)
        self._context = TaskContext(
            spec_for=partial(SegmentSpec.of, options=request.options, voices=voices),
            checker=checker,
            cache=cache,
            prebuffer=pacing.prebuffer_seconds,
            on_dropped_frame=metrics.dropped_frames.inc,
            span=self._report.span,
        )
        self._queue = SegmentQueue(scheduler, lease, pacing, self._context, live=delivery.live)
        self._playout = Playout(self._queue, lease, pacing, delivery, admission.queue_timeout)
        self._events = self._run(items)
        self.reason: Reason | None = None
        self.error: TTSError | None = None

    async def _run(self, items: AsyncGenerator[InputItem, None]) -> AsyncGenerator[UtteranceEvent, None]:
        """The path of a request: admission, text to segments, segments to samples, and samples to bytes."""
        self._pacing.expect_speech()
        self._lease.enter(self.fail)
        if self._text.is_whole:  # Streamed text asks for its slot later, when it has something to say.
            all_items = await self._text.look_ahead(finish_if_short=self._context.cache is not None)
            if self.reason is None and not (all_items and self._queue.is_all_cached(all_items)):
                await self._lease.acquire()
        self._queue.start(items)
        yield b""  # `async with` runs as far as this.
        try:
            # The encoder opens while the engine works, but not for a caller who may yet be refused.
            if await self._queue.has_more() and not self._lease.is_waiting:
                await self.output.open()
            async with aclosing(self._playout.parts()) as parts:
                async for part in parts:
                    check_duration(self.output.duration, self._max_hours)  # Speech can outlast its estimate.
                    for event in await self.output.add(part):
                        yield event
        except TTSError:
            if self.output.duration:  # What was spoken before the failure is heard to its end.
                for event in await self.output.finish():
                    yield event
            raise
        for event in await self.output.finish():
            yield event

    @property
    def input_ended(self) -> bool:
        return self._text.ended

    def push_text(self, text: str) -> None:
        """Append text, cut anywhere. Even an empty piece restarts the timeout. Too much text fails the utterance."""
        try:
            self._text.push(text)
        except TTSError as error:
            self.fail(error)

    def change(self, *, voice: str | None = None, speed: float | None = None) -> None:
        """Speak the text that is pushed from now on in this voice, or at this speed."""
        self._text.change(voice=voice, speed=speed)

    def flush(self, *, acknowledge: bool = False) -> None:
        """Speak what has been pushed, though its sentence may not be over. `acknowledge` asks for a Flushed event."""
        try:
            self._text.flush(acknowledge=acknowledge)
        except TTSError as error:
            self.fail(error)

    def end_input(self) -> None:
        self._text.end()
        self._lease.slot.gives_way = self.request.delivery.gives_way

    async def caught_up(self) -> None:
        """Wait until all that was pushed has been read, which keeps a writer from running far ahead."""
        await self._text.caught_up()

    def cancel(self) -> None:
        """Stop now, from any task. Iteration ends with no further event. Does nothing once it has ended."""
        self._end(Reason.CANCELLED)

    def cancel_from(self, text_offset: int) -> None:
        """Finish the segments that start before this text offset, and end as cancelled if there are more."""
        self._queue.stop_at(text_offset)

    def fail(self, error: TTSError) -> None:
        """Like `cancel`, but iteration raises `error`."""
        self._end(Reason.ERROR, error)

    async def __aenter__(self) -> Self:
        try:
            await self._step()
        except BaseException:
            await self.__aexit__(None, None, None)
            raise
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, TTSError):
            self.fail(error)
        self.cancel()
        await self._events.aclose()
        self.output.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> UtteranceEvent:
        while not (event := await self._step()):
            if self.reason:
                raise StopAsyncIteration
        return event

    async def _step(self) -> UtteranceEvent:
        """The next event, or empty bytes. Raises the error that it ended with."""
        event: UtteranceEvent = b""
        try:
            if self.reason is None:
                event = await anext(self._events)
        except StopAsyncIteration:
            truncated = any(segment.truncated for segment in self.output.segments)
            self._end(Reason.CANCELLED if self._queue.stopped else Reason.TRUNCATED if truncated else Reason.COMPLETE)
        except TTSError as error:
            self.fail(error)
        except Exception:
            logger.exception("%s: the audio could not be encoded.", self.request.id)
            self.fail(TTSError("The audio could not be encoded. The server's log has the details."))
        if self.error:
            raise self.error
        return b"" if self.reason else event

    def _end(self, reason: Reason, error: TTSError | None = None) -> None:
        if self.reason is not None:
            return
        self.reason, self.error = reason, error
        self._text.end()
        self._queue.stop()
        if reason in (Reason.CANCELLED, Reason.ERROR):  # Otherwise its audio plays on, and `heard_text` may be asked.
            self._context.checker.stop()
        self._settle_charge()
        self._report.finish(reason, error, self._text.length, self.warnings.count, self.output)

    def _settle_charge(self) -> None:
        """An utterance that failed before any audio costs its caller nothing."""
        caller, characters = self.request.caller, self._text.length
        if self.error and self.output.first_audio is None:
            self._quota.refund(caller, characters)
        elif self.request.delivery != JOB:  # A job is counted once, when it is submitted.
            self._quota.confirm(caller, characters)
