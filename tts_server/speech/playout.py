"""The reading end of the segment queue, which yields an utterance's samples in order and at the listener's pace."""

import math
from collections.abc import AsyncGenerator, Callable
from itertools import takewhile

from tts_server.audio.pcm import SAMPLE_RATE, in_chunks, silence
from tts_server.errors import Overloaded
from tts_server.snac import FRAME_SECONDS
from tts_server.speech.events import Flushed
from tts_server.speech.output import Filler, OutputPart, SegmentClosing, SegmentOpening
from tts_server.speech.pacing import LAST_MOMENT, SHORTEST_WAIT, Pacing
from tts_server.speech.request import Delivery
from tts_server.speech.segment_queue import SegmentQueue
from tts_server.speech.segment_task import SegmentTask, TaskState
from tts_server.speech.slot_lease import SlotLease
from tts_server.speech.text_input import TextHeld
from tts_server.text import Pause

# How often a stream that is too far ahead checks whether it may go on.
THROTTLE_INTERVAL = 0.1
# With `frame_ms`, speech that does not fill a frame waits this long for more text before it is padded and sent.
LAST_FRAME_WAIT = 0.1
# The longest pause that is made for the rest of a take that has stopped early.
MAX_PAUSE_FOR_REST = 1.0


class Playout:
    """The loop that makes parts for `Output` from the queue's entries. It does the waiting that `Pacing` asks for.

    While it waits it may yield a `Filler`. One with samples keeps the client from timing out. An empty one only gives
    `Output` a chance to send the word times that are due.
    """

    def __init__(
        self, queue: SegmentQueue, lease: SlotLease, pacing: Pacing, delivery: Delivery, queue_timeout: float
    ) -> None:
        self._queue = queue
        self._lease = lease
        self._pacing = pacing
        self._delivery = delivery
        self._queue_timeout = queue_timeout
        self._starved_seconds = 0.0
        """How long the scheduler has left the task at the head waiting."""
        self._paused_for_rest = 0.0
        """The silence that has been sent since the playing task's last speech, while its retake was awaited."""

    async def parts(self) -> AsyncGenerator[OutputPart, None]:
        queue, lease = self._queue, self._lease
        pause_sent = 0.0  # How much of the next pause has gone out as the last segment's closing silence.
        while await queue.has_more():
            if queue.head_needs_slot and not lease.is_held:
                lease.request()
                if filler := await self._wait(lambda: not lease.is_waiting):
                    yield filler
                continue
            item = queue.pop()
            if isinstance(item, Flushed):
                yield item
            elif isinstance(item, TextHeld):
                yield Filler(silence(self._pacing.filler_seconds(in_segment=False)))
            elif isinstance(item, Pause):
                seconds, pause_sent = max(0.0, item.seconds - pause_sent), max(0.0, pause_sent - item.seconds)
                for samples in takewhile(lambda _: not queue.stopped, in_chunks(silence(seconds))):
                    yield samples
                    await self._throttle(in_pause=True)
                lease.give_way_if_due()
            else:
                while (part := await self._next_part(item)) is not None:
                    yield part
                    if self._delivery.steady:
                        await self._throttle(in_pause=False)
                if queue.stopped:
                    continue
                queue.task_played(item)
                lease.give_way_if_due()
                pause_sent, self._paused_for_rest = item.take.pause_sent + self._paused_for_rest, 0.0
                yield SegmentClosing(item)
                if (frame := self._pacing.frame_seconds) and await queue.stays_idle(LAST_FRAME_WAIT):
                    yield Filler(silence(frame))  # This pushes out the speech that has not filled a frame.

    async def _next_part(self, task: SegmentTask) -> OutputPart | None:
        """The task's next part, or None at its end."""
        if filler := await self._wait(lambda: self._can_play(task) or task.holds_silence, task):
            return filler
        if task.holds_silence and not await self._resolve_silence(task):
            return Filler(silence(0))
        if self._queue.stopped:
            return None
        if task.error:
            raise task.error
        if task.mender.is_at_fork and not task.mender.adopt_retake():
            return await self._wait_at_fork(task)
        if not task.take.has_audio:
            return None
        if not task.is_playing:
            task.begin_playing()
            return SegmentOpening(task)
        if not self._pacing.playhead.lead:  # After a short segment, the next is due as soon as this one sounds.
            self._queue.advanced.notify()
        self._paused_for_rest = 0.0
        seconds = self._pacing.unchecked_seconds(task.mender.seconds_to_verdict) if self._holds_back(task) else math.inf
        return task.mender.pop(seconds * SAMPLE_RATE)

    def _can_play(self, task: SegmentTask) -> bool:
        """A file waits for the whole segment, since that may yet be mended anywhere."""
        if task.finished or not self._delivery.live:
            return task.finished
        return (task.take.has_audio or task.mender.retake is not None) and not self._time_to_need(task)

    def _holds_back(self, task: SegmentTask) -> bool:
        return task.may_be_mended and not self._lease.should_give_way

    def _time_to_need(self, task: SegmentTask) -> float:
        """The seconds for which the task's audio can stay unsent, and so replaceable."""
        return self._pacing.hold_seconds() if self._holds_back(task) else 0.0

    async def _wait_at_fork(self, task: SegmentTask) -> Filler:
        """Give a retake all the time that the listener has, and then go on without it.

        A take that has nothing more to play may have stopped early. Its retake is then worth a pause.
        """
        mender, spare = task.mender, self._pacing.playhead.lead - LAST_MOMENT
        may_add_rest = not task.take.has_audio and (task.needs_engine or mender.draft.has_audio)
        if spare <= SHORTEST_WAIT:
            if may_add_rest and task.is_playing and self._paused_for_rest < MAX_PAUSE_FOR_REST:
                self._paused_for_rest += FRAME_SECONDS
                return Filler(silence(FRAME_SECONDS))
            if not (may_add_rest and mender.is_doubt_sure):
                task.drop_retake()
            spare = FRAME_SECONDS
        await self._queue.changed.until(lambda: self._queue.stopped or not mender.is_at_fork, min(spare, FRAME_SECONDS))
        return Filler(silence(self._pacing.filler_seconds(in_segment=task.is_playing)))

    async def _resolve_silence(self, task: SegmentTask) -> bool:
        """Wait to learn whether the silence that a take holds back is a pause, or its end and so to be dropped.

        If the listener cannot wait, a frame of it is released. Returns False if the wait timed out with nothing new.
        """
        timeout = self._pacing.silence_timeout()
        if timeout > SHORTEST_WAIT:
            return await self._queue.changed.until(lambda: self._queue.stopped or self._can_play(task), timeout)
        task.take.release_silence(FRAME_SECONDS)
        return True

    async def _wait(self, condition: Callable[[], bool], task: SegmentTask | None = None) -> Filler | None:
        """Wait for `condition` or a stop, and return None. Returns early with a filler if one is due."""
        queue, pacing = self._queue, self._pacing
        while not (queue.stopped or condition()):
            interval = pacing.poll_interval(in_segment=task is not None and task.is_playing)
            if hold := self._time_to_need(task) if task else 0.0:
                interval = min(interval or math.inf, hold)
            queue.awaits_audio = not hold
            has_come = await queue.changed.until(lambda: queue.stopped or condition(), interval)
            queue.awaits_audio = True
            if has_come:
                break
            self._check_starvation(task, interval)
            in_segment = task is not None and task.is_playing
            if (seconds := pacing.filler_seconds(in_segment=in_segment)) or (in_segment and pacing.sends_word_times):
                return Filler(silence(seconds))
        self._starved_seconds = 0.0
        return None

    def _check_starvation(self, task: SegmentTask | None, waited: float | None) -> None:
        """Live streams preempt files, and may leave one no room. It then fails, as if it had timed out in the queue."""
        is_waiting = task is not None and task.state is TaskState.WAITING
        self._starved_seconds = self._starved_seconds + waited if waited and is_waiting else 0.0
        if self._delivery.limited and self._starved_seconds >= self._queue_timeout:
            raise Overloaded(f"Live streams left no room for {self._queue_timeout:g} s. Try again, or use /v1/jobs.")

    async def _throttle(self, *, in_pause: bool) -> None:
        """Wait while the audio is too far ahead of playback. A stream that should give way hurries on instead."""
        while self._pacing.is_too_far_ahead(in_pause=in_pause) and not self._queue.stopped:
            if self._lease.should_give_way:
                return
            await self._queue.changed.until(lambda: self._queue.stopped, THROTTLE_INTERVAL)
