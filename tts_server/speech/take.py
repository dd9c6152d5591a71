"""One segment on its way through the engine. Its audio waits here until its utterance reaches it."""

import asyncio
import dataclasses
import logging
from collections import deque
from collections.abc import Callable
from contextlib import aclosing

from tts_server.audio.stage import AudioStage
from tts_server.engines.base import BudgetExhausted, SegmentRequest
from tts_server.errors import EngineError, EngineUnavailable, TTSError
from tts_server.pcm import Samples, duration_of
from tts_server.speech.meter import Meter
from tts_server.speech.options import MAX_SEED
from tts_server.speech.policy import Rank
from tts_server.text import Segment

logger = logging.getLogger(__name__)


class Take:
    def __init__(
        self,
        segment: Segment,
        request: SegmentRequest,
        rank: Rank,
        make_shaper: Callable[[], AudioStage],
        on_change: Callable[[], None],
    ) -> None:
        self.segment = segment
        self.request = request
        self._rank = rank
        self._make_shaper = make_shaper
        self._on_change = on_change
        self._chunks: deque[Samples] = deque()
        self._audio_has_left = False
        self.position = 0
        self.size = 0.0
        self.running = False
        self.elapsed = 0.0
        self.generated_seconds = 0.0
        self.buffered_seconds = 0.0
        self.finished = False
        self.truncated = False
        self.error: TTSError | None = None

    @property
    def rank(self) -> Rank:
        return Rank.UP_NEXT if self._rank is Rank.PLAYING and self.position else self._rank

    @property
    def has_audio(self) -> bool:
        return bool(self._chunks)

    def pop(self) -> Samples:
        self._audio_has_left = True
        samples = self._chunks.popleft()
        self.buffered_seconds -= duration_of(samples)
        return samples

    def reset(self) -> None:
        self._chunks.clear()
        self.generated_seconds = self.buffered_seconds = 0.0
        self.truncated = False

    async def run(self, meter: Meter, timeout: float) -> None:
        """Ends with `finished` set, unless it is cancelled. A failure is kept in `error`."""
        error = await self._attempt(meter, self.request, timeout)
        if error and not self._audio_has_left and not isinstance(error, EngineUnavailable):
            logger.warning("Trying a segment again: %s", error)
            self.reset()
            error = await self._attempt(meter, _with_next_seed(self.request), timeout)
        self.error, self.finished = error, True
        self._on_change()

    async def _attempt(self, meter: Meter, request: SegmentRequest, timeout: float) -> TTSError | None:
        try:
            await self._speak(meter, request, timeout)
        except TTSError as error:
            return error
        except TimeoutError:
            return EngineError(f"The engine gave this segment no audio for {timeout:g} s. Try again.")
        except Exception as error:
            logger.exception("The engine failed on a segment.")
            return EngineError(f"The engine failed with {type(error).__name__}. The server's log has the details.")
        if not self.generated_seconds:
            return EngineError("The model ended without any audio. Try again, or reword the text.", code="no_audio")
        return None

    async def _speak(self, meter: Meter, request: SegmentRequest, timeout: float) -> None:
        shaper = self._make_shaper()
        loop = asyncio.get_running_loop()
        began = loop.time()
        try:
            async with asyncio.timeout(timeout) as deadline, aclosing(meter.speak(request)) as chunks:
                async for chunk in chunks:
                    deadline.reschedule(loop.time() + timeout)
                    self.generated_seconds += duration_of(chunk)
                    self._keep(shaper.process(chunk))
        except BudgetExhausted:
            self.truncated = True
        self.elapsed = loop.time() - began
        self._keep(shaper.flush())

    def _keep(self, samples: Samples) -> None:
        if len(samples):
            self._chunks.append(samples)
            self.buffered_seconds += duration_of(samples)
            self._on_change()


def _with_next_seed(request: SegmentRequest) -> SegmentRequest:
    """The same seed would fail in the same way."""
    seed = request.sampling.seed
    if seed is None:
        return request
    return dataclasses.replace(request, sampling=dataclasses.replace(request.sampling, seed=(seed + 1) % MAX_SEED))
