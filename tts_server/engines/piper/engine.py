"""The piper engine, which runs each segment's calls to a voice off the event loop, the most urgent first."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from tts_server.audio.pcm import Samples, duration_of
from tts_server.config.settings import Settings
from tts_server.engines.base import (
    BudgetExhausted,
    Capacity,
    Engine,
    Feedback,
    ReportState,
    SegmentRequest,
    ServiceState,
)
from tts_server.engines.piper import loading
from tts_server.engines.piper.synthesis import SpokenPart, StoppableSession, synthesize
from tts_server.engines.voices import Voice, Voices
from tts_server.errors import EngineUnavailable
from tts_server.utils.aio import in_daemon_thread
from tts_server.utils.scratch import sweep

if TYPE_CHECKING:
    from piper import PiperVoice

CAPACITY = Capacity(streams=8, max_seconds=120.0)
# A call that has taken this part of stall_timeout goes on beside the next, so that only its own segment can time out.
OVERLAP_AFTER = 0.25
MAX_OVERLAPPING_CALLS = 5


class PiperEngine(Engine):
    """An engine that speaks with Piper's ONNX voices, in this process."""

    name = "piper"
    segment_seconds = 14.0
    remote = False
    verbatim = True

    def __init__(self, settings: Settings) -> None:
        sources = [*([settings.model] if settings.model else []), *(settings.voices or [])]
        sources = sources or [settings.voice or loading.DEFAULT_VOICE]
        self._sources = {loading.describe(source, settings.language): source for source in sources}
        self.voices = Voices(list(self._sources), settings.voice and loading.voice_name(settings.voice))
        self._models: dict[Voice, PiperVoice] = {}
        self._fingerprints: dict[str, str] = {}
        self._worker = ThreadPoolExecutor(MAX_OVERLAPPING_CALLS, thread_name_prefix="tts-piper")
        # One call at a time: ONNX Runtime already spreads each over all cores.
        self._lock = _PriorityLock()
        self._overlap_after = OVERLAP_AFTER * settings.stall_timeout
        self._request_numbers = itertools.count()

    async def start(self, report: ReportState) -> Capacity:
        report(ServiceState.DOWNLOADING)
        await in_daemon_thread(sweep)
        files = {
            voice: await in_daemon_thread(partial(loading.fetch, source)) for voice, source in self._sources.items()
        }
        report(ServiceState.LOADING)
        self._models = {voice: await in_daemon_thread(partial(loading.load, path)) for voice, path in files.items()}
        for voice, path in files.items():
            self._fingerprints[voice.name] = await in_daemon_thread(partial(loading.fingerprint, path))
        return CAPACITY

    def fingerprint(self, voice: Voice) -> str:
        return self._fingerprints.get(voice.name, "")

    async def speak(self, request: SegmentRequest, feedback: Feedback) -> AsyncGenerator[Samples, None]:
        model = self._models[request.voice]
        session = StoppableSession(model.session, request.sampling.seed)
        parts = synthesize(model, session, request.text, feedback.find_words(request.text), request.phonemes)
        number, seconds = next(self._request_numbers), 0.0
        try:
            while part := await self._call(parts, lambda: (feedback.slack(), number)):
                if part.word_times:
                    feedback.on_word_times(part.word_times)
                yield part.samples
                if part.is_last:
                    return
                seconds += duration_of(part.samples)
                if seconds >= min(request.max_seconds * part.stretch, CAPACITY.max_seconds):
                    raise BudgetExhausted
        finally:
            session.stop()

    async def watch(self) -> NoReturn:
        while True:
            await asyncio.Future()

    async def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)
        self._models = {}

    async def _call(self, parts: Iterator[SpokenPart], urgency: Callable[[], tuple[float, int]]) -> SpokenPart | None:
        async with self._lock.take(urgency):
            call = self._next_of(parts)
            try:
                await asyncio.wait([call], timeout=self._overlap_after)
            except asyncio.CancelledError:
                call.cancel()
                raise
        return await call

    def _next_of(self, parts: Iterator[SpokenPart]) -> asyncio.Future[SpokenPart | None]:
        try:
            return asyncio.wrap_future(self._worker.submit(next, parts, None))
        except RuntimeError:  # Python stops its executors as soon as the main thread ends.
            raise EngineUnavailable("The program is ending. Keep its main thread alive until speech is done.") from None


@dataclass(eq=False)
class _Waiter:
    urgency: Callable[[], tuple[float, int]]
    granted: asyncio.Event = field(default_factory=asyncio.Event)


class _PriorityLock:
    """A lock that goes to the most urgent waiter, so that a listener never queues behind a file."""

    def __init__(self) -> None:
        self._waiters: list[_Waiter] = []

    @asynccontextmanager
    async def take(self, urgency: Callable[[], tuple[float, int]]) -> AsyncIterator[None]:
        waiter = _Waiter(urgency)
        self._waiters.append(waiter)
        self._pass_on()
        try:
            await waiter.granted.wait()
            yield
        finally:
            self._waiters.remove(waiter)
            # Deferred, so that the holder's next sentence can compete for the lock.
            asyncio.get_running_loop().call_soon(self._pass_on)

    def _pass_on(self) -> None:
        if self._waiters and not any(waiter.granted.is_set() for waiter in self._waiters):
            min(self._waiters, key=lambda waiter: waiter.urgency()).granted.set()
