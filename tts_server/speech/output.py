"""The output of an utterance: its samples, encoded as the bytes of one continuous file."""

import asyncio
import itertools
import time
from collections.abc import Iterable
from typing import NamedTuple

from tts_server.audio.encode import Framer
from tts_server.audio.pcm import MAX_CHUNK, SAMPLE_RATE, Samples, duration_of, to_pcm16
from tts_server.errors import InvalidInput
from tts_server.scheduling.host_budget import HostBudget
from tts_server.scheduling.policy import Priority
from tts_server.speech.events import Flushed, SegmentEnded, SegmentStarted, UtteranceEvent, WordsTimed
from tts_server.speech.metrics import Metrics
from tts_server.speech.pacing import Pacing
from tts_server.speech.request import UtteranceRequest
from tts_server.speech.segment_task import SegmentTask
from tts_server.speech.slot_lease import kind_of
from tts_server.speech.timeline import Timeline, WordFeed
from tts_server.speech.workers import StreamWorker, WorkerPool
from tts_server.timing import SpokenSegment, SpokenWord


class SegmentOpening(NamedTuple):
    """The marker before a task's samples."""

    task: SegmentTask


class SegmentClosing(NamedTuple):
    """The marker after a task's samples."""

    task: SegmentTask


class Filler(NamedTuple):
    """Silence in place of speech that is late. It may be empty."""

    samples: Samples


OutputPart = Samples | Filler | SegmentOpening | SegmentClosing | Flushed


class Output:
    """The encoder of one utterance, which makes events from the playout's parts and records what has been sent."""

    def __init__(
        self, request: UtteranceRequest, pacing: Pacing, metrics: Metrics, workers: WorkerPool, host: HostBudget
    ) -> None:
        if request.delivery.live:
            _check_for_stream(request)
        self._live = request.delivery.live
        self._pacing = pacing
        self._metrics = metrics
        self._key_seconds = metrics.key_audio_seconds.labels(request.caller.name)
        self._worker = StreamWorker(request, workers)
        self._host = host
        self._kind = kind_of(request)
        frame_ms = request.options.frame_ms
        self._framer = Framer(request.encoding, frame_ms) if frame_ms and self._live else None
        self._is_open = False
        self._had_underrun = False
        self._playing: SegmentTask | None = None
        self._word_feed: WordFeed | None = None
        # A job stores each segment's words as it goes, and a book's would fill the memory.
        self.timeline = Timeline(keeps_words=request.delivery.priority is not Priority.JOB)
        self.first_audio: float | None = None
        """Seconds from the request, or from the text if that came later, to the first audio."""

    @property
    def duration(self) -> float:
        """Seconds of audio handed out so far."""
        return self.timeline.duration

    @property
    def sent(self) -> float:
        """Seconds of audio handed out, less what waits to fill a frame."""
        return self.duration - (self._framer.held_seconds if self._framer else 0.0)

    @property
    def played(self) -> float:
        """Seconds of audio that a player has played, if it started with the first chunk."""
        return self.duration - self._pacing.playhead.lead

    @property
    def segments(self) -> list[SpokenSegment]:
        return self.timeline.segments

    def words(self) -> list[SpokenWord]:
        return self.timeline.words()

    def text_heard(self, played: float) -> str:
        return self.timeline.text_heard(played)

    async def open(self) -> None:
        """Open the encoder ahead of the first audio, which would otherwise do it."""
        if not self._is_open:
            self._is_open = True
            await self._worker.open()

    async def add(self, part: OutputPart) -> Iterable[UtteranceEvent]:
        """The events for one part. Their bytes may be empty, while the encoder gathers more."""
        if self._playing:
            self.timeline.follow(self._playing.take)
        feed, is_last, words = self._word_feed, isinstance(part, SegmentClosing), None
        if feed and (is_last or feed.may_have_due()):
            async with self._worker.estimating(feed.timer):
                event = await self._event_for(part)
            words = feed.due()
        else:
            event = await self._event_for(part)
        if is_last:
            self._playing = self._word_feed = None
        events = self._framed(event) if isinstance(event, bytes) else (event,)
        return itertools.chain([WordsTimed(words)], events) if words else events

    async def finish(self) -> Iterable[bytes]:
        data = await self._worker.encode(None)
        if self._framer:
            self._framer.add(data)
            self.timeline.samples += round(self._framer.pad() * SAMPLE_RATE)
        return self._framer.frames() if self._framer else (data,)

    def reframe(self, shift: float, duration: float) -> None:
        """Correct the times for a finished file that has other silence at its ends, and so is moved by `shift` s."""
        self.timeline.shift(shift)
        self.timeline.samples = round(duration * SAMPLE_RATE)

    def close(self) -> None:
        """Free the encoder, which is large. A caller may keep an ended utterance for long."""
        self._worker.close()
        self._playing = self._word_feed = None

    def _framed(self, data: bytes) -> Iterable[bytes]:
        if not self._framer:
            return (data,)
        self._framer.add(data)
        return self._framer.frames()

    async def _event_for(self, part: OutputPart) -> UtteranceEvent:
        if isinstance(part, Flushed):
            return part
        if isinstance(part, SegmentOpening):
            await self.open()
            return self._begin(part.task)
        if isinstance(part, SegmentClosing):
            return await self._end(part.task)
        samples = part.samples if isinstance(part, Filler) else part
        if not len(samples):
            return b""
        if isinstance(part, Filler):
            self.timeline.add_filler(duration_of(samples))
        await self.open()
        data = await self._worker.encode(to_pcm16(samples), self._pacing.playhead.lead)
        self._host.record(self._kind, duration_of(samples), self._worker.pop_cpu_seconds())
        if len(samples) == MAX_CHUNK:
            await asyncio.sleep(0)  # A fast reader of a long pause must not hold the loop.
        self.timeline.samples += len(samples)
        self._had_underrun |= self._pacing.playhead.add(duration_of(samples), time.monotonic()) > 0
        if not isinstance(part, Filler):
            self._count(duration_of(samples))
        return data

    def _begin(self, task: SegmentTask) -> SegmentStarted:
        self._playing = task
        if self._pacing.sends_word_times:
            self._word_feed = WordFeed(task, self.timeline, self._pacing.playhead)
        return SegmentStarted(self.timeline.begin(task))

    async def _end(self, task: SegmentTask) -> UtteranceEvent:
        if not task.is_playing:  # Its few samples were lost in the change of speed.
            return b""
        if self._word_feed:
            await self._word_feed.wait_for_aligner()
        segment = self.timeline.end(task)
        if task.is_cached:
            self._metrics.cache_hits.inc()
        else:
            self._metrics.real_time_factor.observe(task.take.elapsed / task.take.generated_seconds)
        self._metrics.retakes.inc(segment.takes - 1)
        self._metrics.doubtful_segments.inc(segment.doubt is not None)
        return SegmentEnded(segment)

    def _count(self, seconds: float) -> None:
        if self.first_audio is None:
            self.first_audio = time.monotonic() - self._pacing.expected_since
            if self._live:
                self._metrics.first_audio.observe(self.first_audio)
        self._pacing.speech_was_sent()
        self._key_seconds.inc(seconds)
        self._metrics.count_chunk(seconds, live=self._live, late=self._had_underrun)
        self._had_underrun = False


def _check_for_stream(request: UtteranceRequest) -> None:
    request.encoding.check_is_audio()
    if request.options.loudness is not None:
        cause = "loudness is measured on finished speech, which a stream does not wait for."
        raise InvalidInput(f"{cause} Ask for a file, or set volume.", field="loudness")
    if not request.encoding.format.streams:
        cause = f"{request.encoding.name} cannot be streamed, since it opens with an index of all its audio."
        raise InvalidInput(f"{cause} Ask for a file, or choose the format aac.", field="format")
