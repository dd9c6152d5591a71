"""The life cycle of an engine: starting it, watching it, reconnecting to it, and shutting it down gracefully."""

import asyncio
import logging

from tts_server.alignment.aligner import Aligner, fetch_aligner
from tts_server.config.settings import Settings
from tts_server.engines.base import FINAL_STATES, Capacity, Engine, ReportState, ServiceState
from tts_server.errors import EngineError, EngineUnavailable, NotReady, TTSError
from tts_server.scheduling import probes
from tts_server.scheduling.scheduler import Scheduler
from tts_server.speech.checker import start_aligner
from tts_server.speech.workers import WorkerPool
from tts_server.utils.aio import Notifier
from tts_server.utils.cores import usable_cores

logger = logging.getLogger(__name__)

WARM_UP_TIMEOUT = 300.0
RECONNECT_INTERVAL = 1.0
ABORT_TIMEOUT = 5.0
_SHUTTING_DOWN = (ServiceState.DRAINING, ServiceState.STOPPED)


class Supervisor:
    """The owner of an engine and its scheduler, which tracks the state of the service.

    It lives on one event loop. Making one loads nothing: `start` begins that in the background.
    """

    def __init__(self, settings: Settings, engine: Engine, *, calibrate: bool) -> None:
        self.settings = settings
        self.engine = engine
        self.aligner: Aligner | None = None
        self.capacity: Capacity | None = None
        self.failure: TTSError | None = None
        """Why the state is FAILED."""
        self.reconnect_interval = RECONNECT_INTERVAL
        self.workers = WorkerPool(usable_cores())
        self._scheduler = Scheduler(engine, settings, self.workers.cores)
        self._admission = self._scheduler.admission
        self._calibrate = calibrate
        self._changed = Notifier()
        self._supervising: asyncio.Task[None] | None = None
        self._set_state(ServiceState.LOADING)

    def start(self) -> None:
        self._supervising = asyncio.create_task(self._supervise())

    async def wait_for(self, *states: ServiceState, timeout: float | None = None) -> bool:
        return await self._changed.until(lambda: self.state in states, timeout)

    async def wait_until_ready(self) -> None:
        """Wait until requests are accepted. Raises the cause if they never will be."""
        await self.wait_for(ServiceState.READY, *FINAL_STATES)
        if self.failure:
            raise self.failure
        self.check_ready()

    def check_ready(self) -> None:
        self._admission.check_open()

    async def drain(self) -> None:
        """Refuse new requests, and give the admitted ones until drain_timeout to finish."""
        if self.state not in (ServiceState.FAILED, ServiceState.STOPPED):
            self._set_state(ServiceState.DRAINING)
        self._admission.revoke(_shutting_down(self.state), keep_admitted=True)
        await self._admission.emptied(self.settings.drain_timeout)
        self._admission.revoke(_shutting_down(self.state))

    async def aclose(self) -> None:
        if self.state is not ServiceState.FAILED:
            self._set_state(ServiceState.STOPPED)
        self._admission.revoke(_shutting_down(self.state))
        if self._supervising:
            self._supervising.cancel()
            await asyncio.wait([self._supervising])
        await self._scheduler.stopped(ABORT_TIMEOUT)
        await self.workers.close()
        await self.engine.close()
        if self.aligner:
            await self.aligner.close()

    async def _supervise(self) -> None:
        try:
            if (named := self.settings.named_aligner) and not self.engine.verbatim:
                await fetch_aligner(named)  # A mistake in the name should not wait for the engine's start.
            capacity = await self.engine.start(self._advance)
            # The engine goes first, since it sets the order of the GPUs and leaves room on one for the aligner.
            self.aligner = await start_aligner(self.settings, self.engine, capacity)
            await self._bring_up(capacity, self._advance)
            while True:
                loss = await self._wait_for_loss()
                if not self.engine.remote:
                    raise loss
                logger.error("%s", loss)
                self._advance(ServiceState.RECONNECTING)
                self._admission.revoke(loss)
                await self._reconnect()
        except TTSError as error:
            self.failure = error
        except Exception as error:
            logger.exception("The engine failed in an unforeseen way.")
            self.failure = EngineError(f"The engine failed with {type(error).__name__}: {error}")
        self._set_state(ServiceState.FAILED)
        self._admission.revoke(self.failure)

    async def _bring_up(self, capacity: Capacity, report: ReportState) -> None:
        """Size the scheduler for a started engine, warm the engine up and measure it, and become ready."""
        self.capacity = capacity
        if (wanted := self.settings.max_streams) and wanted > capacity.streams:
            logger.warning("max_streams is %d, but the engine holds %d. Using that.", wanted, capacity.streams)
        self._scheduler.size_for(capacity)
        report(ServiceState.WARMING_UP)
        meter, voice = self._scheduler.meter, self.engine.voices.default
        try:
            async with asyncio.timeout(WARM_UP_TIMEOUT):
                await probes.warm_up(meter, voice)
                if self._calibrate:
                    await probes.calibrate(meter, voice, self._admission.max_streams)
        except TimeoutError:
            raise EngineError(f"Warm-up did not end within {WARM_UP_TIMEOUT:g} s. The engine is stuck.") from None
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        self._advance(ServiceState.READY)

    async def _reconnect(self) -> None:
        while True:
            await asyncio.sleep(self.reconnect_interval)
            try:
                return await self._bring_up(await self.engine.start(lambda _: None), lambda _: None)
            except TTSError as error:
                logger.warning("The engine is not back yet: %s", error)

    async def _wait_for_loss(self) -> EngineUnavailable:
        """Wait until the engine is gone. It may say so itself, a request may find it so, or it may just fall silent."""
        meter = self._scheduler.meter
        stall = probes.watch_for_stall(meter, self.engine.voices.default, self.settings.stall_timeout)
        watchers = [asyncio.create_task(watcher) for watcher in (self.engine.watch(), stall, meter.watch())]
        try:
            await asyncio.wait(watchers, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for watcher in watchers:
                watcher.cancel()
        errors = [watcher.exception() for watcher in watchers if watcher.done()]
        if not isinstance(errors[0], EngineUnavailable):
            raise errors[0] or EngineError("The engine's watch ended without a cause.")
        return errors[0]

    def _advance(self, state: ServiceState) -> None:
        """Change the state, unless a shutdown has begun."""
        if self.state not in _SHUTTING_DOWN:
            self._set_state(state)

    def _set_state(self, state: ServiceState) -> None:
        self.state = state
        self._admission.refusal = _refusal_in(state)
        self._changed.notify()


def _refusal_in(state: ServiceState) -> NotReady | None:
    if state in _SHUTTING_DOWN:
        return _shutting_down(state)
    if state is not ServiceState.READY:
        return NotReady(f"Not ready: the stage is '{state}'. Try again shortly.", stage=state)
    return None


def _shutting_down(state: ServiceState) -> NotReady:
    return NotReady("The service is shutting down. Use another, or start it again.", code="shutting_down", stage=state)
