"""The life of an engine, and the one place where every front door gets its utterances."""

import asyncio
import logging
import secrets
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import NoReturn

from tts_server.audio.formats import PLAIN_PCM, Encoding
from tts_server.engines.base import Capacity, Engine, Stage
from tts_server.engines.factory import create_engine
from tts_server.engines.voices import Voices
from tts_server.errors import EngineError, EngineUnavailable, NotReady, TTSError
from tts_server.settings import Settings
from tts_server.speech import probes
from tts_server.speech.cache import CacheBudget
from tts_server.speech.delivery import Delivery
from tts_server.speech.metrics import Metrics
from tts_server.speech.options import Options
from tts_server.speech.scheduler import Scheduler
from tts_server.speech.script import Line, Script, check_text
from tts_server.speech.signal import Signal
from tts_server.speech.utterance import Utterance
from tts_server.text import Segmenter, TextRules

logger = logging.getLogger(__name__)

# Orpheus was tuned on short clips, and its voice drifts on long ones.
SEGMENT_SECONDS = 14.0
# Speech may be this much slower than expected and still fit the engine's context.
CONTEXT_MARGIN = 1.6
WARM_UP_TIMEOUT = 300.0
RECONNECT_INTERVAL = 1.0
ABORT_TIMEOUT = 5.0
LEAST_DEFAULT_QUEUE = 16


def new_request_id() -> str:
    return secrets.token_hex(8)


def queue_size(settings: Settings, streams: int) -> int:
    return max(LEAST_DEFAULT_QUEUE, 2 * streams) if settings.max_queue is None else settings.max_queue


def text_rules(settings: Settings, voices: Voices, options: Options) -> TextRules:
    voice = voices.find(options.voice)
    return TextRules(voice.language, voice.tags, settings.pronunciations, options.normalize_text)


class Service:
    """Lives on one event loop. Making one loads nothing; `start` begins that in the background."""

    def __init__(self, settings: Settings, engine: Engine | None = None, *, calibrate: bool = True) -> None:
        self.settings = settings
        self.engine = engine or create_engine(settings)
        self.scheduler = Scheduler(self.engine, settings.stall_timeout, self._engine_lost)
        self.metrics = Metrics(self.scheduler)
        self.stage = Stage.LOADING
        self.failure: TTSError | None = None
        """Why the stage is FAILED."""
        self.capacity: Capacity | None = None
        self.segment_seconds = SEGMENT_SECONDS
        self._calibrate = calibrate
        self._utterances: set[Utterance] = set()
        self._changed = Signal()
        self._lost: EngineUnavailable | None = None
        self._supervisor: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._supervisor = asyncio.create_task(self._supervise())

    async def wait_for(self, *stages: Stage, timeout: float | None = None) -> bool:
        return await self._changed.until(lambda: self.stage in stages, timeout)

    async def wait_until_ready(self) -> None:
        """Raises the cause if the service will never be ready."""
        await self.wait_for(Stage.READY, Stage.FAILED, Stage.DRAINING, Stage.STOPPED)
        if self.failure:
            raise self.failure
        self.check_ready()

    def check_ready(self) -> None:
        if self.stage in (Stage.DRAINING, Stage.STOPPED):
            raise _shutting_down(self.stage)
        if self.stage is not Stage.READY:
            raise NotReady(f"Not ready: the stage is '{self.stage}'. Try again shortly.", stage=self.stage)

    def speak(
        self,
        text: str,
        options: Options,
        delivery: Delivery,
        encoding: Encoding = PLAIN_PCM,
        request_id: str | None = None,
    ) -> Utterance:
        """An utterance of a whole text."""
        script = self.whole_script(text, options, delivery)
        return self.perform(script.lines(), options, delivery, encoding, request_id)

    def speak_as_written(
        self, options: Options, delivery: Delivery, encoding: Encoding = PLAIN_PCM, request_id: str | None = None
    ) -> tuple[Utterance, Script]:
        """An utterance whose text is yet to be added to the script."""
        timeout = self.settings.client_timeout if delivery.admitted else None
        script = self.script(options, delivery, streamed=True, timeout=timeout)
        return self.perform(script.lines(), options, delivery, encoding, request_id), script

    def script(self, options: Options, delivery: Delivery, *, streamed: bool, timeout: float | None = None) -> Script:
        """An empty script. `timeout` is the longest wait for more text."""
        self.check_ready()
        rules = text_rules(self.settings, self.engine.voices, options)
        segmenter = Segmenter(rules, max_seconds=self.segment_seconds, streamed=streamed)
        max_length = self.settings.max_text_length if delivery.admitted else None
        return Script(segmenter, options, max_length=max_length, timeout=timeout)

    def whole_script(self, text: str, options: Options, delivery: Delivery) -> Script:
        script = self.script(options, delivery, streamed=False)
        script.add(text)
        script.end()
        check_text(text)
        return script

    def perform(
        self,
        lines: AsyncGenerator[Line, None],
        options: Options,
        delivery: Delivery,
        encoding: Encoding = PLAIN_PCM,
        request_id: str | None = None,
    ) -> Utterance:
        """An utterance of exactly these segments and pauses."""
        return Utterance(self, lines, options, delivery, encoding, request_id or new_request_id())

    def enrol(self, utterance: Utterance) -> None:
        self.check_ready()
        self._utterances.add(utterance)

    def dismiss(self, utterance: Utterance) -> None:
        self._utterances.discard(utterance)
        self._changed.notify()

    async def drain(self) -> None:
        """Refuse new work, and give the callers who are being spoken to until drain_timeout to finish."""
        if self.stage not in (Stage.FAILED, Stage.STOPPED):
            self._set_stage(Stage.DRAINING)
        self._fail(_shutting_down(self.stage), lambda utterance: utterance.waiting or not utterance.delivery.admitted)
        await self._changed.until(lambda: not self._utterances, self.settings.drain_timeout)
        self._fail(_shutting_down(self.stage))

    async def aclose(self) -> None:
        if self.stage is not Stage.FAILED:
            self._set_stage(Stage.STOPPED)
        self._fail(_shutting_down(self.stage))
        if self._supervisor:
            self._supervisor.cancel()
            await asyncio.wait([self._supervisor])
        await self.scheduler.stopped(ABORT_TIMEOUT)
        await self.engine.close()

    async def _supervise(self) -> None:
        try:
            await self._bring_up(self._advance)
            while True:
                loss = await self._wait_for_loss()
                if not self.engine.remote:
                    raise loss
                logger.error("%s", loss)
                self._advance(Stage.RECONNECTING)
                self._fail(loss)
                await self._reconnect()
        except TTSError as error:
            self.failure = error
        except Exception as error:
            logger.exception("The engine failed in an unforeseen way.")
            self.failure = EngineError(f"The engine failed with {type(error).__name__}: {error}")
        self._set_stage(Stage.FAILED)
        self._fail(self.failure)

    async def _bring_up(self, report: Callable[[Stage], None]) -> None:
        self._size(await self.engine.start(report))
        report(Stage.WARMING_UP)
        meter, voice = self.scheduler.meter, self.engine.voices.default
        try:
            async with asyncio.timeout(WARM_UP_TIMEOUT):
                await probes.warm_up(meter, voice)
                if self._calibrate:
                    await probes.calibrate(meter, voice, self.scheduler.admission.max_streams)
        except TimeoutError:
            raise EngineError(f"Warm-up did not end within {WARM_UP_TIMEOUT:g} s. The engine is stuck.") from None
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        self._lost = None
        self._advance(Stage.READY)

    async def _reconnect(self) -> None:
        while True:
            await asyncio.sleep(RECONNECT_INTERVAL)
            try:
                return await self._bring_up(lambda _: None)
            except TTSError as error:
                logger.warning("The engine is not back yet: %s", error)

    def _size(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self.scheduler.cache = CacheBudget(capacity)
        wanted, admission = self.settings.max_streams, self.scheduler.admission
        if wanted and wanted > capacity.streams:
            logger.warning("max_streams is %d, but the engine holds %d. Using that.", wanted, capacity.streams)
        admission.max_streams = min(wanted or capacity.streams, capacity.streams)
        admission.max_queue = queue_size(self.settings, admission.max_streams)
        self.segment_seconds = min(SEGMENT_SECONDS, capacity.max_seconds / CONTEXT_MARGIN)

    async def _wait_for_loss(self) -> EngineUnavailable:
        watchers: list[Coroutine[None, None, NoReturn]] = [
            self.engine.watch(),
            probes.watch_for_stall(self.scheduler.meter, self.engine.voices.default, self.settings.stall_timeout),
            self._watch_takes(),
        ]
        tasks = [asyncio.create_task(watcher) for watcher in watchers]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        errors = [task.exception() for task in tasks if task.done()]
        if not isinstance(errors[0], EngineUnavailable):
            raise errors[0] or EngineError("The engine's watch ended without a cause.")
        return errors[0]

    async def _watch_takes(self) -> NoReturn:
        while self._lost is None:
            await self._changed.until(lambda: self._lost)
        raise self._lost

    def _engine_lost(self, error: EngineUnavailable) -> None:
        self._lost = error
        self._changed.notify()

    def _advance(self, stage: Stage) -> None:
        """Move on, unless a shutdown has begun."""
        if self.stage not in (Stage.DRAINING, Stage.STOPPED):
            self._set_stage(stage)

    def _set_stage(self, stage: Stage) -> None:
        self.stage = stage
        self._changed.notify()

    def _fail(self, error: TTSError, which: Callable[[Utterance], bool] = lambda _: True) -> None:
        for utterance in [utterance for utterance in self._utterances if which(utterance)]:
            utterance.fail(error)


def _shutting_down(stage: Stage) -> NotReady:
    return NotReady("The service is shutting down. Use another, or start it again.", code="shutting_down", stage=stage)
