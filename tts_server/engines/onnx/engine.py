"""The engine for ONNX networks, which loads a voice when it is needed, and runs the most urgent call first."""

import asyncio
import itertools
import re
import threading
from abc import abstractmethod
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Generic, NoReturn, TypeVar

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
from tts_server.engines.onnx.call_queue import CallQueue
from tts_server.engines.onnx.parts import SpokenPart
from tts_server.engines.onnx.session import StoppableSession
from tts_server.engines.voices import Voice
from tts_server.errors import EngineUnavailable
from tts_server.utils.aio import in_daemon_thread
from tts_server.utils.scratch import sweep

CAPACITY = Capacity(streams=8, max_seconds=120.0)
# A call that has taken this part of stall_timeout goes on beside the next, so that only its own segment can time out.
OVERLAP_AFTER = 0.25
MAX_OVERLAPPING_CALLS = 5

LoadedVoice = TypeVar("LoadedVoice")


def shares_of(voice: Voice) -> Sequence[tuple[str, float]]:
    """The voices whose files it needs, each with its share."""
    return voice.blend or [(voice.name, 1.0)]


class OnnxEngine(Engine, Generic[LoadedVoice]):
    """An engine that runs ONNX networks in this process."""

    segment_seconds = 14.0
    remote = False
    verbatim = True

    def __init__(self, settings: Settings) -> None:
        self._loaded_at_start: Sequence[Voice] = ()
        self._loaded: dict[str, LoadedVoice] = {}
        self._digests: dict[str, str] = {}
        self._loading = threading.Lock()
        self._trusts_callers = False
        self._worker = ThreadPoolExecutor(MAX_OVERLAPPING_CALLS, thread_name_prefix=f"tts-{self.name}")
        self._overlap_after = OVERLAP_AFTER * settings.stall_timeout
        self._calls = CallQueue(max_wait=settings.stall_timeout)
        self._request_numbers = itertools.count()

    def trust_callers(self) -> None:
        self._trusts_callers = True

    async def start(self, report: ReportState) -> Capacity:
        names = list(dict.fromkeys(name for voice in self._loaded_at_start for name, _ in shares_of(voice)))
        report(ServiceState.DOWNLOADING)
        await in_daemon_thread(sweep)
        shared = await in_daemon_thread(self._fetch_shared)
        files = {name: await in_daemon_thread(partial(self._fetch, name)) for name in names}
        report(ServiceState.LOADING)
        await in_daemon_thread(partial(self._load_shared, shared))
        for name, file in files.items():
            self._loaded[name], self._digests[name] = await in_daemon_thread(partial(self._load, file))
        return CAPACITY

    async def prepare(self, voice: Voice) -> None:
        for name, _ in shares_of(voice):
            if name not in self._loaded:
                await in_daemon_thread(partial(self._load_once, name))

    def fingerprint(self, voice: Voice) -> str:
        return self._digest_of(voice.name)

    async def speak(self, request: SegmentRequest, feedback: Feedback) -> AsyncGenerator[Samples, None]:
        session, parts = self._synthesize(request, feedback.find_words(request.text))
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
        self._loaded = {}

    def _fetch_shared(self) -> list[Path]:
        """The files that all voices need. Blocks."""
        return []

    def _load_shared(self, files: list[Path]) -> None:
        """Blocks."""

    @abstractmethod
    def _fetch(self, voice: str) -> Path:
        """The file of the voice with this name. Blocks."""

    @abstractmethod
    def _load(self, file: Path) -> tuple[LoadedVoice, str]:
        """A voice, and the digest of its files. Blocks."""

    @abstractmethod
    def _synthesize(
        self, request: SegmentRequest, words: Sequence[re.Match[str]]
    ) -> tuple[StoppableSession, Iterator[SpokenPart]]:
        """The segment's parts, of which none is made yet, and the session that will make them."""

    def _digest_of(self, voice: str) -> str:
        """Blocks to load the voice, if this is its first use."""
        if voice not in self._digests:
            self._load_once(voice)
        return self._digests[voice]

    def _load_once(self, voice: str) -> None:
        with self._loading:
            if voice not in self._loaded:
                self._loaded[voice], self._digests[voice] = self._load(self._fetch(voice))

    async def _call(self, parts: Iterator[SpokenPart], urgency: Callable[[], tuple[float, int]]) -> SpokenPart | None:
        async with self._calls.hold(urgency):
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
