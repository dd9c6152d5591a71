"""Piper's ONNX voices: real speech on any CPU."""

import asyncio
import itertools
import json
import os
import re
import sys
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from tts_server.engines.base import BudgetExhausted, Capacity, Feedback, ReportState, SegmentRequest, ServiceState
from tts_server.engines.hub import fetch_file, local_path
from tts_server.engines.phonemes import in_parts
from tts_server.engines.threads import in_daemon_thread
from tts_server.engines.voices import Voice, Voices
from tts_server.errors import EngineUnavailable, InvalidSettings, ModelUnavailable
from tts_server.pcm import SAMPLE_RATE, Samples, duration_of, silence
from tts_server.scratch import sweep
from tts_server.settings import Settings

if TYPE_CHECKING:
    from piper import PiperVoice

VOICE_REPOSITORY = "rhasspy/piper-voices"
DEFAULT_VOICE = "en_US-ljspeech-medium"
VOICE_NAME = re.compile(r"(?P<language>[a-z]{2,3})_(?P<region>[a-z]{2})-(?P<speaker>\w+)-(?P<quality>\w+)", re.I)

CAPACITY = Capacity(streams=8, max_seconds=120.0)
# A call that has taken this part of stall_timeout goes on beside the next, so that only its own segment can time out.
PATIENCE = 0.25
MAX_OVERLAPPING_CALLS = 5
SENTENCE_PAUSE = 0.25
# Piper scales each sentence to full scale, which would clip when it is resampled or encoded.
VOLUME = 0.8

# A fork in mid-call would leave espeak locked for ever in the child.
_phonemizing = threading.Lock()
if sys.platform != "win32":
    os.register_at_fork(
        before=_phonemizing.acquire, after_in_parent=_phonemizing.release, after_in_child=_phonemizing.release
    )


class _Part(NamedTuple):
    """The audio of one call: a sentence, or some of a long one."""

    samples: Samples
    is_last: bool
    stretch: float
    """How many times longer the segment's phonemes say that it is than its characters do."""


class PiperEngine:
    name = "piper"
    segment_seconds = 14.0
    remote = False

    def __init__(self, settings: Settings) -> None:
        sources = [*([settings.model] if settings.model else []), *(settings.voices or [])]
        sources = sources or [settings.voice or DEFAULT_VOICE]
        self._sources = {_describe(source, settings.language): source for source in sources}
        self.voices = Voices(list(self._sources), settings.voice and _voice_name(settings.voice))
        self._models: dict[Voice, PiperVoice] = {}
        self._worker = ThreadPoolExecutor(MAX_OVERLAPPING_CALLS, thread_name_prefix="tts-piper")
        # One call at a time: ONNX Runtime already spreads each over all cores.
        self._turns = _Turns()
        self._patience = PATIENCE * settings.stall_timeout
        self._arrivals = itertools.count()

    async def start(self, report: ReportState) -> Capacity:
        report(ServiceState.DOWNLOADING)
        await in_daemon_thread(sweep)
        files = {voice: await in_daemon_thread(partial(_fetch, source)) for voice, source in self._sources.items()}
        report(ServiceState.LOADING)
        self._models = {voice: await in_daemon_thread(partial(_load, path)) for voice, path in files.items()}
        return CAPACITY

    async def speak(self, request: SegmentRequest, feedback: Feedback) -> AsyncGenerator[Samples, None]:
        model = self._models[request.voice]
        session = _StoppableSession(model.session)
        parts = _synthesize(model, session, request.text)
        arrival, seconds = next(self._arrivals), 0.0
        try:
            while part := await self._call(parts, lambda: (feedback.slack(), arrival)):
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

    async def _call(self, parts: Iterator[_Part], urgency: Callable[[], tuple[float, int]]) -> _Part | None:
        async with self._turns.take(urgency):
            call = self._next_of(parts)
            try:
                await asyncio.wait([call], timeout=self._patience)
            except asyncio.CancelledError:
                call.cancel()
                raise
        return await call

    def _next_of(self, parts: Iterator[_Part]) -> asyncio.Future[_Part | None]:
        try:
            return asyncio.wrap_future(self._worker.submit(next, parts, None))
        except RuntimeError:  # Python stops its executors as soon as the main thread ends.
            raise EngineUnavailable("The program is ending. Keep its main thread alive until speech is done.") from None


class _StoppableSession:
    """Stands in for a voice's ONNX session during one segment, so that a call that nobody waits for can be ended."""

    def __init__(self, session: Any) -> None:
        import onnxruntime

        self._session = session
        self._options = onnxruntime.RunOptions()
        self._options.log_severity_level = 4  # It would log each stop as an error. Real ones are raised.

    def run(self, outputs: object, inputs: object) -> Any:
        return self._session.run(outputs, inputs, self._options)

    def stop(self) -> None:
        self._options.terminate = True


@dataclass(eq=False)
class _Waiter:
    urgency: Callable[[], tuple[float, int]]
    turn: asyncio.Event = field(default_factory=asyncio.Event)


class _Turns:
    """A lock that goes to the most urgent waiter, so that a listener never queues behind a file."""

    def __init__(self) -> None:
        self._waiters: list[_Waiter] = []

    @asynccontextmanager
    async def take(self, urgency: Callable[[], tuple[float, int]]) -> AsyncIterator[None]:
        waiter = _Waiter(urgency)
        self._waiters.append(waiter)
        self._pass_on()
        try:
            await waiter.turn.wait()
            yield
        finally:
            self._waiters.remove(waiter)
            # Deferred, so that the holder's next sentence can compete for the turn.
            asyncio.get_running_loop().call_soon(self._pass_on)

    def _pass_on(self) -> None:
        if self._waiters and not any(waiter.turn.is_set() for waiter in self._waiters):
            min(self._waiters, key=lambda waiter: waiter.urgency()).turn.set()


def _voice_name(source: str) -> str:
    return Path(source).name.removesuffix(".onnx")


def _describe(source: str, language: str | None) -> Voice:
    name = _voice_name(source)
    parts = VOICE_NAME.fullmatch(name)
    if not parts and not source.endswith(".onnx"):
        raise InvalidSettings(
            f"{source!r} is not a Piper voice. Name one such as {DEFAULT_VOICE}, or an .onnx file. "
            "Orpheus's models and voices need the vllm or the remote engine."
        )
    return Voice(name, language or (parts["language"].lower() if parts else "en"))


def _fetch(source: str) -> Path:
    """The voice's .onnx file, with its .onnx.json beside it."""
    parts = VOICE_NAME.fullmatch(source)
    if not parts:
        return local_path(source)
    language, speaker, quality = parts["language"].lower(), parts["speaker"], parts["quality"].lower()
    locale = f"{language}_{parts['region'].upper()}"
    filename = f"{language}/{locale}/{speaker}/{quality}/{locale}-{speaker}-{quality}.onnx"
    fetch_file(VOICE_REPOSITORY, filename + ".json")
    return fetch_file(VOICE_REPOSITORY, filename)


def _load(path: Path) -> "PiperVoice":
    # Its telemetry starts threads on import, and a forked child hangs or aborts at exit when it waits for them.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from piper import PiperConfig, PiperVoice

    options = onnxruntime.SessionOptions()
    # The arena keeps the memory of the longest sentence for ever, and spinning takes a core from the event loop.
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        config = PiperConfig.from_dict(json.loads(Path(f"{path}.json").read_bytes()))
        return PiperVoice(onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]), config)
    except Exception as error:  # ONNX Runtime's errors derive from nothing narrower.
        raise ModelUnavailable(
            f"Cannot load the Piper voice {path}: {error}. It needs an .onnx file with its .onnx.json beside it."
        ) from error


def _synthesize(model: "PiperVoice", session: _StoppableSession, text: str) -> Iterator[_Part]:
    """Each step makes one call to the model."""
    with _phonemizing:
        # Piper would read [[…]] as phonemes.
        sentences = [phonemes for phonemes in model.phonemize(re.sub(r"\[(?=\[)", "[ ", text)) if phonemes]
    # A budget counts about one phoneme for a character, but a letter that espeak has to name has up to twenty.
    stretch = max(1.0, sum(map(len, sentences)) / max(1, len(text)))
    speaker = replace(model, session=session)
    for sentence in sentences:
        parts = list(in_parts(sentence))
        for phonemes in parts:
            audio = np.asarray(speaker.phoneme_ids_to_audio(model.phonemes_to_ids(phonemes)), np.float32)
            audio = _resample(audio * (VOLUME / max(float(np.abs(audio).max()), 1e-3)), model.config.sample_rate)
            ends_sentence, in_last_sentence = phonemes is parts[-1], sentence is sentences[-1]
            if ends_sentence and not in_last_sentence:
                audio = np.concatenate([audio, silence(SENTENCE_PAUSE)])
            yield _Part(audio, ends_sentence and in_last_sentence, stretch)


def _resample(samples: Samples, rate: int) -> Samples:
    import av

    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate = rate
    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
    frames = [*resampler.resample(frame), *resampler.resample(None)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames], dtype=np.float32)
