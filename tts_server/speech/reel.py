"""Turn an utterance's lines into takes at the right moments, and hand their audio back in order."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from tts_server.audio.pace import OpeningHold, Playhead
from tts_server.audio.stage import AudioStage, Chain
from tts_server.audio.trim import SilenceTrimmer
from tts_server.engines.base import SegmentRequest
from tts_server.engines.voices import Voice
from tts_server.errors import Overloaded, TTSError
from tts_server.pcm import Samples
from tts_server.settings import Settings
from tts_server.speech.delivery import Delivery
from tts_server.speech.options import Options
from tts_server.speech.scheduler import Scheduler
from tts_server.speech.script import Line
from tts_server.speech.signal import Signal
from tts_server.speech.take import Take
from tts_server.text import Pause, Segment

logger = logging.getLogger(__name__)

MOST_FILE_TAKES = 32
MOST_QUEUED_LINES = 4 * MOST_FILE_TAKES
# Time for a prompt, the codec's look-ahead and an opening silence, on an engine that is barely fast enough.
HEAD_START = 1.5
PACE_CHECK_INTERVAL = 0.25
# Orpheus's audio comes in frames of this length, each within JITTER of when it is due.
FRAME_SECONDS = 0.0854
JITTER = 0.01
TEXT_WAS_AWAITED = 0.02


def budget_for(segment: Segment) -> float:
    """Seconds of audio after which a segment is a runaway: ample for slow speech and for a laugh."""
    return 3.0 + 2.5 * segment.expected_seconds


class Reel:
    def __init__(
        self,
        scheduler: Scheduler,
        settings: Settings,
        delivery: Delivery,
        options: Options,
        voice: Voice,
        on_dropped_frame: Callable[[], None],
    ) -> None:
        self._scheduler = scheduler
        self._settings = settings
        self._delivery = delivery
        self._options = options
        self._voice = voice
        self._on_dropped_frame = on_dropped_frame
        self._queue: deque[Take | Pause] = deque()
        self._takes: deque[Take] = deque()
        self._changed = Signal()
        self._planner: asyncio.Task[None] | None = None
        self._script_error: TTSError | None = None
        self._planned = False
        self._stopped = False
        self.playhead = Playhead()
        self.text_came_at = 0.0
        """When the reel last had to wait for text, and got it."""

    def start(self, lines: AsyncGenerator[Line, None]) -> None:
        self._planner = asyncio.create_task(self._plan(lines))

    def stop(self) -> None:
        self._stopped = True
        if self._planner:
            self._planner.cancel()
        for take in self._takes:
            self._scheduler.remove(take)
            take.reset()  # A take is in a reference cycle, so its audio would otherwise wait for the collector.
        self._takes.clear()
        self._queue.clear()
        self._changed.notify()

    async def next(self) -> Take | Pause | None:
        """What to play now, or None at the end. The audio of a take must be read before the next call."""
        await self._changed.until(lambda: self._queue or self._planned or self._stopped)
        if self._queue:
            self._changed.notify()
            return self._queue.popleft()
        if self._script_error:
            raise self._script_error
        return None

    async def read(self, take: Take) -> Samples | None:
        """The take's next samples, or None at its end. A file's come only when the take is whole."""
        patience = self._settings.queue_timeout if self._delivery.admitted else None
        while not await self._changed.until(lambda: self._is_readable(take), patience):
            if not take.running:
                raise Overloaded(f"Live streams left no room for {patience:g} s. Try again, or use /v1/jobs.")
        if self._stopped:
            return None
        if take.error:
            raise take.error
        self._changed.notify()
        if take.has_audio:
            return take.pop()
        self._takes.popleft()
        return None

    def _is_readable(self, take: Take) -> bool:
        return self._stopped or take.finished or (self._delivery.live and take.has_audio)

    async def _plan(self, lines: AsyncGenerator[Line, None]) -> None:
        try:
            async with aclosing(lines):
                asked_at = time.monotonic()
                async for line in lines:
                    if not self._takes and time.monotonic() - asked_at > TEXT_WAS_AWAITED:
                        self.text_came_at = time.monotonic()
                        self.playhead.excuse_gap()
                    await self._queue_line(line)
                    asked_at = time.monotonic()
        except TTSError as error:
            self._script_error = error
        except Exception:
            logger.exception("The text could not be prepared.")
            self._script_error = TTSError("The text could not be prepared. The server's log has the details.")
        self._planned = True
        self._changed.notify()

    async def _queue_line(self, line: Line) -> None:
        await self._changed.until(lambda: len(self._queue) < MOST_QUEUED_LINES)
        if isinstance(line, Pause):
            self._queue.append(line)
        else:
            # Playback moves on without telling anyone, so a live stream also looks at the clock.
            while not await self._changed.until(self._wants_take, PACE_CHECK_INTERVAL if self._delivery.live else None):
                pass
            take = self._make_take(line)
            take.position = sum(not earlier.finished for earlier in self._takes)
            self._queue.append(take)
            self._takes.append(take)
            self._scheduler.add(take)
        self._changed.notify()

    def _wants_take(self) -> bool:
        if not self._delivery.live:
            return len(self._takes) < min(MOST_FILE_TAKES, 2 * self._scheduler.admission.max_streams)
        if len(self._takes) > 1:
            return False
        if self._takes and not self._takes[0].finished:
            return self.playhead.lead > 0 and self._seconds_before(None) < HEAD_START
        return not self._delivery.paced or self._seconds_before(None) <= self._settings.max_lead

    def _seconds_before(self, wanted: Take | None) -> float:
        """About how long the listener can play before needing more of `wanted`, or of a take still to come."""
        seconds = self.playhead.lead
        for take in self._takes:
            seconds += take.buffered_seconds
            if take is wanted:
                break
            if not take.finished:
                seconds += max(0.0, take.segment.expected_seconds - take.generated_seconds) / self._options.speed
        return seconds

    def _make_take(self, segment: Segment) -> Take:
        def slack() -> float:
            return self._seconds_before(take) if self._delivery.live else math.inf

        request = SegmentRequest(
            segment.spoken, self._voice, budget_for(segment), self._options.sampling, slack, self._on_dropped_frame
        )
        take = Take(segment, request, self._delivery.rank, self._make_shaper, lambda: self._take_changed(take))
        return take

    def _take_changed(self, changed: Take) -> None:
        if changed.finished:
            for position, take in enumerate(take for take in self._takes if not take.finished):
                take.position = position
        self._changed.notify()

    def _make_shaper(self) -> AudioStage:
        stages: list[AudioStage] = [SilenceTrimmer()] if self._options.trim_silence else []
        if self._options.speed != 1:
            from tts_server.audio.tempo import Tempo

            stages.append(Tempo(self._options.speed))
        if self._delivery.live:
            stages.append(OpeningHold(self._shortfall))
        return Chain(stages)

    def _shortfall(self) -> float:
        """The audio that it takes for the player to last until the next chunk, on a batch that may yet grow."""
        meter = self._scheduler.meter
        cost = meter.speed.cost(meter.in_flight + (meter.in_flight > 1))
        return FRAME_SECONDS * min(cost, 4.0) + JITTER * math.sqrt(meter.in_flight) - self.playhead.lead
