"""The queue of segments and pauses that an utterance has yet to play."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import NamedTuple

from tts_server.errors import TTSError
from tts_server.scheduling.policy import Priority
from tts_server.scheduling.scheduler import Scheduler
from tts_server.speech.events import Flushed
from tts_server.speech.items import SpeechItem
from tts_server.speech.pacing import HEAD_START, LAST_MOMENT, POLL_INTERVAL, SHORTEST_WAIT, Pacing
from tts_server.speech.segment_task import SegmentTask, TaskContext, TaskListener, TaskState
from tts_server.speech.slot_lease import SlotLease, pause_needs_slot
from tts_server.speech.text_input import InputItem, TextHeld
from tts_server.text import Pause, Segment
from tts_server.utils.aio import Notifier

logger = logging.getLogger(__name__)

MAX_FILE_TASKS = 32
QUEUED_ITEMS_PER_TASK = 4
# If an item takes longer than this to come, the wait was for the caller's text and does not count as our latency.
TEXT_WAIT_THRESHOLD = 0.02


class _QueueEntry(NamedTuple):
    item: SegmentTask | Pause | Flushed | TextHeld
    needs_slot: bool


class SegmentQueue:
    """The items of one utterance in the order of the text, with a `SegmentTask` in place of each segment.

    In the background, `_produce` reads the items and hands each segment to the scheduler when it is due. `Playout` pops
    them from the head. A live stream has two tasks at most, the one that plays and the next; a file has many.
    """

    def __init__(
        self, scheduler: Scheduler, lease: SlotLease, pacing: Pacing, context: TaskContext, *, live: bool
    ) -> None:
        self._scheduler = scheduler
        self._lease = lease
        self._pacing = pacing
        self._context = context
        self._live = live
        self._entries: deque[_QueueEntry] = deque()
        self._tasks: deque[SegmentTask] = deque()
        """The tasks that have not been played to their end, including one that has been popped."""
        self._upcoming: InputItem | None = None
        """An item that has been read from the text, but is not yet due to be queued."""
        self._producer: asyncio.Task[TTSError | None] | None = None
        self._stop_at = math.inf
        self._follows_cached = False
        self.stopped = False
        self.changed = lease.slot.changed
        """Wakes the playout: for a new entry, new audio, a granted slot or a stop."""
        self.awaits_audio = True
        """Whether new audio wakes the playout, which has no use for any while it holds audio back."""
        self.advanced = Notifier()
        """Wakes `_produce` when the next segment may be due. `changed` would wake it for every chunk."""

    def is_all_cached(self, items: list[SpeechItem]) -> bool:
        """Whether these items can be played without a slot: cached segments, with only short pauses between them."""
        cache, spec_for = self._context.cache, self._context.spec_for
        return all(
            cache and cache.find(spec_for(item))
            if isinstance(item, Segment)
            else not pause_needs_slot(item, follows_cached=isinstance(before, Segment))
            for before, item in zip([None, *items], items, strict=False)
        )

    def start(self, items: AsyncGenerator[InputItem, None]) -> None:
        if not self.stopped:
            self._producer = asyncio.create_task(self._produce(items))
            self._producer.add_done_callback(lambda _: self.changed.notify())

    def stop(self) -> None:
        """Abort the tasks in the engine, give up the slot, and end the playout."""
        self.stopped = True
        if self._producer:
            self._producer.cancel()
            self._producer = None  # A cancelled task keeps its frames, and so this queue, until a garbage collection.
        for task in self._tasks:
            self._scheduler.remove(task)
        self._tasks.clear()
        self._entries.clear()
        self._lease.leave()
        self.changed.notify()

    def stop_at(self, text_offset: int) -> None:
        """Stop as soon as the segment to play is one that starts at this offset or later."""
        self._stop_at = text_offset
        self._stop_if_due()

    async def has_more(self) -> bool:
        """Wait for an entry, or for the end. An error in the text is raised once all before it has been popped."""
        await self._lease.linger_until(self._is_ready, is_idle=lambda: self._upcoming is None)
        if not (self._entries or self.stopped) and self._producer and (error := self._producer.result()):
            raise error
        return bool(self._entries)

    async def stays_idle(self, seconds: float) -> bool:
        """Wait up to `seconds`, and tell whether the queue is still open, with no text to speak."""
        return not await self.changed.until(self._is_ready, seconds) and self._upcoming is None

    @property
    def head_needs_slot(self) -> bool:
        return self._entries[0].needs_slot

    def pop(self) -> SegmentTask | Pause | Flushed | TextHeld:
        self.advanced.notify()
        return self._entries.popleft().item

    def task_played(self, task: SegmentTask) -> None:
        """Forget a popped task, whose audio has all been sent."""
        self._tasks.remove(task)
        self.advanced.notify()
        self._stop_if_due()

    def _is_ready(self) -> bool:
        """Whether there is an entry, or none will come."""
        return bool(self._entries) or self.stopped or (self._producer is not None and self._producer.done())

    def _stop_if_due(self) -> bool:
        segment = self._tasks[0].segment if self._tasks else self._upcoming
        if isinstance(segment, Segment) and segment.start >= self._stop_at:
            self.stop()
        return self.stopped

    async def _produce(self, items: AsyncGenerator[InputItem, None]) -> TTSError | None:
        """Queue all the items. Returns the error that ended them, if any, for `has_more` to raise in its place."""
        try:
            async with aclosing(items):
                asked_at = time.monotonic()
                async for item in items:
                    if isinstance(item, TextHeld):
                        if not self._entries:
                            self._entries.append(_QueueEntry(item, needs_slot=False))
                            self.changed.notify()
                        continue
                    if not self._tasks and time.monotonic() - asked_at > TEXT_WAIT_THRESHOLD:
                        self._pacing.expect_speech()
                    self._upcoming = item
                    if self._stop_if_due():
                        break
                    await self.advanced.until(self._has_room_for_entry)
                    entry = await self._entry_for(item)
                    if entry.needs_slot:
                        self._lease.request()
                    self._entries.append(entry)
                    self._upcoming, asked_at = None, time.monotonic()
                    self.changed.notify()
        except TTSError as error:
            return error
        except Exception:
            logger.exception("The text could not be prepared.")
            return TTSError("The text could not be prepared. The server's log has the details.")
        return None

    async def _entry_for(self, item: SpeechItem | Flushed) -> _QueueEntry:
        if isinstance(item, Flushed):
            return _QueueEntry(item, needs_slot=False)
        follows_cached, self._follows_cached = self._follows_cached, False
        if isinstance(item, Pause):
            return _QueueEntry(item, pause_needs_slot(item, follows_cached=follows_cached))
        task = await self._schedule(item)
        self._follows_cached = task.is_cached
        return _QueueEntry(task, needs_slot=not task.is_cached)

    async def _schedule(self, segment: Segment) -> SegmentTask:
        """Wait until the segment is due, and hand it to the scheduler unless it is cached."""
        await self.advanced.until(self._has_room_for_task)
        while self._live and not self._is_next_task_due():
            await self.advanced.until(self._is_next_task_due, self._pacing.shared_wait(POLL_INTERVAL))
        slack, patience = partial(self._slack_before, segment), partial(self._patience_for, segment)
        listener = TaskListener(slack, patience, partial(self._on_audio, segment), self._progress)
        task = SegmentTask(segment, self._context, listener)
        self._tasks.append(task)
        if not task.is_cached:
            self._scheduler.add(task, self._lease.slot, task.spec.request.max_seconds)
        return task

    def _on_audio(self, segment: Segment) -> None:
        if self._live and self.awaits_audio and self._tasks and self._tasks[0].segment is segment:
            self.changed.notify()

    def _progress(self) -> None:
        self.changed.notify()
        self.advanced.notify()

    def _has_room_for_entry(self) -> bool:
        return len(self._entries) < QUEUED_ITEMS_PER_TASK * self._max_file_tasks()

    def _has_room_for_task(self) -> bool:
        most = 2 if self._live else min(self._max_file_tasks(), 2 * self._scheduler.admission.max_streams)
        return len(self._tasks) < most

    def _max_file_tasks(self) -> int:
        """Each holds its audio in memory. Many files are made at once, but books take turns, so one may have more."""
        slot = self._lease.slot
        is_book = slot.priority is Priority.JOB and not slot.counted
        return max(MAX_FILE_TASKS, self._scheduler.meter.capacity.book_segments if is_book else 0)

    def _is_next_task_due(self) -> bool:
        has_unfinished = any(task.needs_engine for task in self._tasks)
        return self._pacing.is_segment_due(self._slack_before(None), has_unfinished=has_unfinished)

    def _patience_for(self, segment: Segment) -> float | None:
        """How long a segment may wait for its verdict, during which it keeps its place in the engine from the next."""
        if not self._live:
            return None
        slack, last = self._slack_before(segment), self._tasks[-1]
        if last.segment is not segment and last.state is TaskState.WAITING:
            spare = slack - HEAD_START
        elif any(task.segment is segment and task.mender.retake for task in self._tasks):
            spare = math.inf  # It is the playout that gives up on a retake.
        else:
            spare = slack - LAST_MOMENT
        return min(spare, POLL_INTERVAL) if spare > SHORTEST_WAIT else 0.0

    def _slack_before(self, segment: Segment | None) -> float:
        """About how long the listener can play before it needs more of `segment`. None is the next one to be queued."""
        if not self._live:
            return math.inf
        seconds = self._pacing.playhead.lead
        for task in self._tasks:
            draft = task.mender.draft
            seconds += draft.buffered_seconds
            if task.segment is segment:
                return seconds + draft.held_seconds
            seconds += task.seconds_to_come
        return seconds
