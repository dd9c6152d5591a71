"""Give an utterance's segments to the scheduler at the right moments, and hand their audio back in order."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from tts_server.audio.pcm import in_chunks, silence
from tts_server.errors import Overloaded, TTSError
from tts_server.scheduling.admission import StreamSlot
from tts_server.scheduling.scheduler import Scheduler
from tts_server.snac import FRAME_SECONDS
from tts_server.speech.events import Flushed
from tts_server.speech.items import SpeechItem
from tts_server.speech.output import Filler, OutputPart, SegmentClosing, SegmentOpening
from tts_server.speech.pacing import FILL_LEAD, Pacing
from tts_server.speech.request import Delivery
from tts_server.speech.segment_task import SegmentTask, TaskContext, TaskState
from tts_server.speech.slot_lease import LINGER
from tts_server.speech.text_input import InputItem
from tts_server.speech.timeline import MIN_LOOK_AHEAD
from tts_server.text import Pause, Segment
from tts_server.utils.aio import Notifier

logger = logging.getLogger(__name__)

MAX_FILE_TASKS = 32
MAX_QUEUED_ITEMS = 4 * MAX_FILE_TASKS
# Playback moves on without telling anyone, so whoever waits for it looks at the clock this often.
CLOCK_INTERVAL = 0.25
STEADY_INTERVAL = 0.1
WORDS_INTERVAL = 0.75 * MIN_LOOK_AHEAD
LAST_FRAME_WAIT = 0.1
MAX_FREE_PAUSE = 1.0
TEXT_WAS_AWAITED = 0.02
_NO_TIME = 0.001


class _Entry(NamedTuple):
    item: SegmentTask | Pause | Flushed
    needs_slot: bool


class SegmentQueue:
    """`_plan`, in a task of its own, appends to it, and `play` takes from its head. Only the cache plays slotless."""

    def __init__(
        self, scheduler: Scheduler, slot: StreamSlot, delivery: Delivery, pacing: Pacing, context: TaskContext
    ) -> None:
        self._scheduler = scheduler
        self._admission = scheduler.admission
        self._slot = slot
        self._delivery = delivery
        self._pacing = pacing
        self._context = context
        self._queue: deque[_Entry] = deque()
        self._tasks: deque[SegmentTask] = deque()
        """Those that have not been played to their end."""
        self._in_hand: InputItem | None = None
        """It has been read from the text, and its moment has not come."""
        self._planner: asyncio.Task[TTSError | None] | None = None
        self._changed = slot.changed
        """Wakes the player."""
        self._moved_on = Notifier()
        """Wakes the planner, which need not hear of every chunk."""
        self._stop_at = math.inf
        self._follows_cached = False
        self._crowded_out = 0.0
        self.stopped = False

    def can_do_without_slot(self, items: list[SpeechItem]) -> bool:
        """Whether these are cached segments, with only short pauses between them."""
        cache, work_for = self._context.cache, self._context.work_for
        return all(
            cache and cache.find(work_for(item))
            if isinstance(item, Segment)
            else _is_free(item, isinstance(before, Segment))
            for before, item in zip([None, *items], items, strict=False)
        )

    def start(self, items: AsyncGenerator[InputItem, None]) -> None:
        if not self.stopped:
            self._planner = asyncio.create_task(self._plan(items))
            self._planner.add_done_callback(lambda _: self._changed.notify())

    def stop(self) -> None:
        """Abort the work in the engine, release the slot, and end `play`."""
        self.stopped = True
        if self._planner:
            self._planner.cancel()
            self._planner = None  # A cancelled task keeps its frames, and so this queue, until a garbage collection.
        for task in self._tasks:
            self._scheduler.remove(task)
        self._tasks.clear()
        self._queue.clear()
        self._admission.leave(self._slot)
        self._changed.notify()

    def stop_at(self, text_offset: int) -> None:
        """Stop as soon as the segment to play is one that starts at this offset or later."""
        self._stop_at = text_offset
        self._stop_if_due()

    async def has_more(self) -> bool:
        """Wait for something to play, or for the end. Raises what ended the text, after all that came before it."""
        linger: float | None = LINGER
        while not await self._changed.until(self._has_news, linger):
            if self._in_hand is None:
                self._admission.release(self._slot)
                linger = None
        if not (self._queue or self.stopped) and self._planner and (error := self._planner.result()):
            raise error
        return bool(self._queue)

    async def play(self) -> AsyncGenerator[OutputPart, None]:
        spent_pause = 0.0
        while await self.has_more():
            if self._queue[0].needs_slot and not self._has_slot():
                self._request_slot()
                if filler := await self._wait(lambda: self._slot not in self._admission.waiting):
                    yield filler
                continue
            item = self._queue.popleft().item
            self._moved_on.notify()
            if isinstance(item, Flushed):
                yield item
                continue
            if isinstance(item, Pause):
                seconds, spent_pause = max(0.0, item.seconds - spent_pause), max(0.0, spent_pause - item.seconds)
                for samples in takewhile(lambda _: not self.stopped, in_chunks(silence(seconds))):
                    yield samples
                    await self._keep_pace(in_pause=True)
                self._give_way_if_wanted()
                continue
            while (part := await self._read(item)) is not None:
                yield part
                if self._delivery.steady:
                    await self._keep_pace()
            if not self.stopped:
                self._leave(item)
                spent_pause = item.take.spent_pause
                yield SegmentClosing(item)
                if (frame := self._pacing.frame_seconds) and await self._runs_out_of_text():
                    yield Filler(silence(frame))  # It pushes out the speech that has not filled a frame.

    def _has_news(self) -> bool:
        return bool(self._queue) or self.stopped or self._is_planned()

    async def _runs_out_of_text(self) -> bool:
        return not await self._changed.until(self._has_news, LAST_FRAME_WAIT) and self._in_hand is None

    async def _read(self, task: SegmentTask) -> OutputPart | None:
        """The task's next part, or None at its end. A file's samples come only when the task is whole."""
        if filler := await self._wait(lambda: self._can_play(task) or task.holds_silence, task):
            return filler
        if task.holds_silence and not await self._outlast_silence(task):
            return Filler(silence(0))  # Words may be due.
        if self.stopped:
            return None
        if task.error:
            raise task.error
        if not task.take.has_audio:
            return None
        if not task.is_playing:
            task.begin_playing()
            return SegmentOpening(task)
        if not self._pacing.playhead.lead:  # A short segment's successor is wanted as soon as it sounds.
            self._moved_on.notify()
        return task.take.pop()

    def _can_play(self, task: SegmentTask) -> bool:
        return task.finished or (self._delivery.live and task.take.has_audio)

    async def _outlast_silence(self, task: SegmentTask) -> bool:
        """Wait to learn whether a silence is a pause or the end, but only while the listener has enough to play."""
        patience = min(self._pacing.time_to_silence(), WORDS_INTERVAL)
        if patience > _NO_TIME:
            return await self._changed.until(lambda: self.stopped or self._can_play(task), patience)
        task.take.release_silence(FRAME_SECONDS)
        return True

    async def _wait(self, condition: Callable[[], bool], task: SegmentTask | None = None) -> Filler | None:
        """Returns early with silence to send, if the listener has waited too long, or with none if words may be due."""
        while not await self._changed.until(lambda: self.stopped or condition(), interval := self._clock_for(task)):
            is_waiting = task is not None and task.state is TaskState.WAITING
            self._crowded_out = self._crowded_out + interval if interval and is_waiting else 0.0
            if self._delivery.limited and self._crowded_out >= (patience := self._admission.queue_timeout):
                raise Overloaded(f"Live streams left no room for {patience:g} s. Try again, or use /v1/jobs.")
            in_segment = task is not None and task.is_playing
            if (seconds := self._pacing.filler(in_segment=in_segment)) or (in_segment and self._pacing.tells_words):
                return Filler(silence(seconds))
        self._crowded_out = 0.0
        return None

    def _clock_for(self, task: SegmentTask | None) -> float | None:
        """How long a wait may go without a look at the clock."""
        if task is None or not task.is_playing:
            return FILL_LEAD / 2 if self._pacing.fills_waits else CLOCK_INTERVAL
        for_filler = max(FILL_LEAD / 2, self._pacing.time_to_filler()) if self._pacing.fills_waits else None
        return min(for_filler or math.inf, WORDS_INTERVAL) if self._pacing.tells_words else for_filler

    def _has_slot(self) -> bool:
        return self._slot in self._admission.held

    async def _keep_pace(self, *, in_pause: bool = False) -> None:
        # One that should give way hurries to the end of its segment.
        while self._pacing.is_too_far_ahead(in_pause=in_pause) and not self.stopped:
            if self._admission.is_wanted(self._slot):
                return
            await self._changed.until(lambda: self.stopped, STEADY_INTERVAL)

    def _leave(self, task: SegmentTask) -> None:
        self._tasks.remove(task)
        self._moved_on.notify()
        self._stop_if_due()
        self._give_way_if_wanted()

    def _give_way_if_wanted(self) -> None:
        if self._admission.is_wanted(self._slot):
            self._admission.release(self._slot)

    def _request_slot(self) -> None:
        """While its listener still has audio to play, it has not begun to wait."""
        self._admission.request(self._slot, extra_time=self._pacing.playhead.lead)

    def _stop_if_due(self) -> bool:
        segment = self._tasks[0].segment if self._tasks else self._in_hand
        if isinstance(segment, Segment) and segment.start >= self._stop_at:
            self.stop()
        return self.stopped

    def _is_planned(self) -> bool:
        return self._planner is not None and self._planner.done()

    async def _plan(self, items: AsyncGenerator[InputItem, None]) -> TTSError | None:
        try:
            async with aclosing(items):
                asked_at = time.monotonic()
                async for item in items:
                    if not self._tasks and time.monotonic() - asked_at > TEXT_WAS_AWAITED:
                        self._pacing.speech_is_owed()
                    self._in_hand = item
                    if self._stop_if_due():
                        break
                    await self._moved_on.until(lambda: len(self._queue) < MAX_QUEUED_ITEMS)
                    entry = await self._entry_for(item)
                    if entry.needs_slot:
                        self._request_slot()
                    self._queue.append(entry)
                    self._in_hand, asked_at = None, time.monotonic()
                    self._changed.notify()
        except TTSError as error:
            return error
        except Exception:
            logger.exception("The text could not be prepared.")
            return TTSError("The text could not be prepared. The server's log has the details.")
        return None

    async def _entry_for(self, item: InputItem) -> _Entry:
        if isinstance(item, Flushed):
            return _Entry(item, needs_slot=False)
        follows_cached, self._follows_cached = self._follows_cached, False
        if isinstance(item, Pause):
            return _Entry(item, needs_slot=not _is_free(item, follows_cached))
        task = await self._schedule(item)
        self._follows_cached = task.is_cached
        return _Entry(task, needs_slot=not task.is_cached)

    async def _schedule(self, segment: Segment) -> SegmentTask:
        while not await self._moved_on.until(self._wants_task, CLOCK_INTERVAL if self._delivery.live else None):
            pass
        slack = partial(self._seconds_before, segment)
        task = SegmentTask(segment, self._context, slack, self._changed.notify, self._task_finished)
        self._tasks.append(task)
        if not task.is_cached:
            self._scheduler.add(task, self._slot, task.work.request.max_seconds)
        return task

    def _task_finished(self) -> None:
        self._changed.notify()
        self._moved_on.notify()

    def _wants_task(self) -> bool:
        if not self._delivery.live:
            return len(self._tasks) < min(MAX_FILE_TASKS, 2 * self._admission.max_streams)
        if len(self._tasks) > 1:
            return False
        busy = any(not task.finished for task in self._tasks)
        return self._pacing.wants_segment(self._seconds_before(None), engine_is_on_one=busy)

    def _seconds_before(self, wanted: Segment | None) -> float:
        """About how long the listener can play before needing more of `wanted`, or of a segment still to come."""
        if not self._delivery.live:
            return math.inf
        seconds = self._pacing.playhead.lead
        for task in self._tasks:
            seconds += task.take.buffered_seconds
            if task.segment is wanted:
                return seconds + task.take.held_seconds
            seconds += task.seconds_to_come
        return seconds


def _is_free(pause: Pause, follows_cached: bool) -> bool:
    """Any other silence takes a slot, since it costs the host as much as speech."""
    return follows_cached and pause.seconds <= MAX_FREE_PAUSE
