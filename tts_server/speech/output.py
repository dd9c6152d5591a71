"""An utterance's samples as the bytes of one continuous file, and a record of what lies where in them."""

import asyncio
import time
from dataclasses import replace
from typing import NamedTuple

from tts_server.alignment.timing import SpokenSegment, text_heard
from tts_server.audio.encode import StreamEncoder
from tts_server.audio.formats import PLAIN_PCM
from tts_server.pcm import MAX_CHUNK, SAMPLE_RATE, Samples, duration_of, to_pcm16
from tts_server.speech.events import Event, SegmentEnded, SegmentStarted
from tts_server.speech.metrics import Metrics
from tts_server.speech.pacing import Pacing
from tts_server.speech.request import UtteranceRequest
from tts_server.speech.segment_task import SegmentTask, TaskState


class Opening(NamedTuple):
    """The task's samples follow."""

    task: SegmentTask


class Closing(NamedTuple):
    """The task's samples are over."""

    task: SegmentTask


class Filler(NamedTuple):
    """Silence in place of speech that is late."""

    samples: Samples


Part = Samples | Filler | Opening | Closing


class Output:
    def __init__(self, request: UtteranceRequest, pacing: Pacing, metrics: Metrics) -> None:
        self._encoding = request.encoding
        self._live = request.delivery.live
        self._pacing = pacing
        self._metrics = metrics
        self._used_seconds = metrics.usage.audio_seconds.labels(request.caller.name)
        self._encoder: StreamEncoder | None = None
        self._samples = 0
        self._ran_dry = False
        self._first_sent_at = 0.0
        self._current: SpokenSegment | None = None
        self.segments: list[SpokenSegment] = []
        self.first_audio: float | None = None
        """Seconds from the request, or from the text if that came later, to the first audio."""

    @property
    def duration(self) -> float:
        """Seconds of audio handed out so far."""
        return self._samples / SAMPLE_RATE

    @property
    def unplayed(self) -> float:
        """How much of it a player that started at once has yet to play."""
        return self._pacing.playhead.lead

    def text_heard(self, played: float | None = None) -> str:
        """By default, `played` is the time since the first audio."""
        played = time.monotonic() - self._first_sent_at if played is None else played
        return text_heard([*self.segments, *filter(None, [self._current])], min(played, self.duration))

    async def open(self) -> None:
        if self._encoding != PLAIN_PCM:
            self._encoder = await asyncio.to_thread(StreamEncoder, self._encoding)

    async def add(self, part: Part) -> Event:
        """Bytes may be empty, while the encoder gathers more."""
        if isinstance(part, Opening):
            return self._begin(part.task)
        if isinstance(part, Closing):
            return self._end(part.task)
        samples = part.samples if isinstance(part, Filler) else part
        if encoder := self._encoder:
            data = await asyncio.to_thread(lambda: encoder.encode(to_pcm16(samples)))
        else:
            data = to_pcm16(samples)
            if len(samples) == MAX_CHUNK:
                await asyncio.sleep(0)  # A fast reader of a long pause must not hold the loop.
        self._samples += len(samples)
        self._ran_dry |= self._pacing.playhead.add(duration_of(samples), time.monotonic()) > 0
        if not isinstance(part, Filler):
            self._count(duration_of(samples))
        return data

    async def finish(self) -> bytes:
        return await asyncio.to_thread(self._encoder.finish) if self._encoder else b""

    def close(self) -> None:
        """An ended utterance may be remembered for long, and an encoder is large."""
        self._encoder = None

    def _begin(self, task: SegmentTask) -> SegmentStarted:
        segment = task.segment
        end = self.duration + segment.expected_seconds / task.work.speed
        self._current = SpokenSegment(segment.text, segment.start, segment.end, self.duration, end)
        return SegmentStarted(self._current)

    def _end(self, task: SegmentTask) -> Event:
        if self._current is None:  # Its few samples were lost in the change of speed.
            return b""
        self.segments.append(replace(self._current, end=self.duration, truncated=task.state is TaskState.TRUNCATED))
        self._current = None
        self._metrics.real_time_factor.observe(task.elapsed / task.generated_seconds)
        return SegmentEnded(self.segments[-1])

    def _count(self, seconds: float) -> None:
        if self.first_audio is None:
            self._first_sent_at = time.monotonic()
            self.first_audio = self._first_sent_at - self._pacing.owed_since
            if self._live:
                self._metrics.first_audio.observe(self.first_audio)
        self._pacing.speech_was_sent()
        self._used_seconds.inc(seconds)
        self._metrics.count_chunk(seconds, live=self._live, late=self._ran_dry)
        self._ran_dry = False
