"""One attempt at a segment: its audio, when it says each word, and how it was judged."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tts_server.alignment.verdict import Verdict
from tts_server.alignment.word_timer import WordTimer
from tts_server.audio.pace import OpeningHold
from tts_server.audio.stage import NOTHING, Chain
from tts_server.pcm import Samples, duration_of, in_chunks
from tts_server.speech.segment_work import SegmentWork
from tts_server.text import Segment


class StoredTake(NamedTuple):
    """All that it takes to play a take again."""

    samples: Samples
    timer: WordTimer


class Take:
    """`opening` gives the seconds of audio to gather before the first is offered."""

    def __init__(
        self, segment: Segment, work: SegmentWork, opening: Callable[[], float], *, keeps_raw: bool, records: bool
    ) -> None:
        self.segment = segment
        self.timer = WordTimer(segment, work.speed)
        self.raw: list[Samples] | None = [] if keeps_raw else None
        """The engine's own samples, for the aligner."""
        self.buffered_seconds = 0.0
        self.elapsed = 0.0
        self.truncated = False
        self.verdict = Verdict()
        self.listening: asyncio.Task[None] | None = None
        """The aligner's work on it, which may yet improve `timer` and `verdict`."""
        self._chunks: deque[Samples] = deque()
        self._recorded: list[Samples] | None = [NOTHING] if records else None
        self._shaper = Chain([*work.stages(), OpeningHold(opening)])

    @property
    def generated_seconds(self) -> float:
        return self.timer.envelope.seconds

    @property
    def has_audio(self) -> bool:
        return bool(self._chunks)

    @property
    def is_being_heard(self) -> bool:
        return self.listening is not None and not self.listening.done()

    @property
    def has_final_times(self) -> bool:
        return bool(self.timer.from_engine) or (self.timer.is_complete and not self.is_being_heard)

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """The best of a segment's takes has the lowest."""
        return self.truncated, self.verdict.doubt is not None, self.verdict.badness

    def add(self, samples: Samples) -> None:
        self.timer.envelope.add(samples)
        if self.raw is not None:
            self.raw.append(samples)
        self._keep(self._shaper.process(samples))

    def finish(self, elapsed: float) -> None:
        self._keep(self._shaper.flush())
        self.timer.is_complete, self.elapsed = True, elapsed

    def stored(self) -> StoredTake:
        assert self._recorded is not None
        return StoredTake(np.concatenate(self._recorded), self.timer)

    def replay(self, stored: StoredTake) -> None:
        """In place of `add` and `finish`."""
        self._keep(stored.samples)
        self.timer = stored.timer.for_repeat(self.segment)

    def pop(self) -> Samples:
        samples = self._chunks.popleft()
        self.buffered_seconds -= duration_of(samples)
        return samples

    def _keep(self, samples: Samples) -> None:
        if len(samples):
            self._chunks += in_chunks(samples)
            self.buffered_seconds += duration_of(samples)
            self.timer.trimmed = self._shaper.dropped_seconds
            if self._recorded is not None:
                self._recorded.append(samples)
