"""The life cycle of an engine: starting it, watching it, starting it again, and shutting it down gracefully."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import NoReturn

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
# An embedded engine is started again this many times in a row. A run of STABLE_SECONDS ends the row.
MAX_RESTARTS = 5
STABLE_SECONDS = 60.0
ABORT_TIMEOUT = 5.0
ENDED_STATES = (ServiceState.STOPPED, ServiceState.FAILED)
"""The service speaks for nobody any more."""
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
        self._calls = 0
        self._call_ended = Notifier()
        self._has_been_ready = False
        self._restarts = 0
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
        """Raise NotReady unless a new caller is welcome."""
        if refusal := _refusal_in(self.state):
            raise refusal

    def check_serving(self, *, may_queue: bool = True) -> None:
        """Raise NotReady unless a caller who is already here may speak.

        They may during a drain, and while the engine is started again if they can queue for it.
        """
        self._admission.check_open()
        if self._admission.outage and not may_queue:
            self.check_ready()

    @contextlib.contextmanager
    def call(self) -> Iterator[None]:
        """A block in which a connection is open, and so may begin a turn at any time. A drain waits for its end."""
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1
            self._call_ended.notify()

    def use_settings(self, settings: Settings) -> None:
        """Go on under settings that differ in nothing that the engine was started with."""
        self.settings = settings
        self._scheduler.use_settings(settings)
        self._warn_if_engine_holds_fewer()

    async def drain(self, timeout: float | None = None, *, waits_for_calls: bool = True) -> None:
        """Refuse new callers, serve those who are here until they leave or the time is over, and then stop.

        The time is drain_timeout by default. Jobs go on meanwhile, but are not waited for.
        """
        if self.state not in FINAL_STATES:
            self._set_state(ServiceState.DRAINING)
        timeout = self.settings.drain_timeout if timeout is None else timeout
        if waits_for_calls and self._calls:
            logger.info("Draining: %d open sockets are served until they close, for up to %g s.", self._calls, timeout)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._call_ended.until(lambda: not (waits_for_calls and self._calls))
                await self._admission.emptied()
        self._stop_serving()

    async def aclose(self) -> None:
        self._stop_serving()
        if self._supervising:
            self._supervising.cancel()
            await asyncio.wait([self._supervising])
        await self._scheduler.stopped(ABORT_TIMEOUT)
        await self.workers.close()
        await self.engine.close()
        if self.aligner:
            await self.aligner.close()

    def _stop_serving(self) -> None:
        if self.state is not ServiceState.FAILED:
            self._set_state(ServiceState.STOPPED)
        self._admission.revoke(_shutting_down(self.state))

    async def _supervise(self) -> None:
        try:
            if (named := self.settings.named_aligner) and not self.engine.verbatim:
                await fetch_aligner(named)  # A mistake in the name should not wait for the engine's start.
            capacity = await self.engine.start(self._advance)
            # The engine goes first, since it sets the order of the GPUs and leaves room on one for the aligner.
            self.aligner = await start_aligner(self.settings, self.engine, capacity)
            await self._bring_up(capacity, self._advance)
            while True:
                ready_at = time.monotonic()
                loss = await self._wait_for_loss()
                logger.error("%s", loss)
                if time.monotonic() - ready_at >= STABLE_SECONDS:
                    self._restarts = 0
                await self._restart(loss)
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
        self._warn_if_engine_holds_fewer()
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
        self._has_been_ready = True
        self._advance(ServiceState.READY)
        self._admission.resume()

    def _warn_if_engine_holds_fewer(self) -> None:
        if self.capacity and (wanted := self.settings.max_streams) and wanted > (held := self.capacity.streams):
            logger.warning("max_streams is %d, but the engine as it was started holds %d. Using that.", wanted, held)

    async def _restart(self, failure: TTSError) -> None:
        """Start a lost engine again. A remote one is tried for ever, since a new process could do no more for it."""
        while self.engine.remote or self._restarts < MAX_RESTARTS:
            self._restarts += 1
            await asyncio.sleep(self.reconnect_interval)
            try:
                return await self._bring_up(await self.engine.start(lambda _: None), lambda _: None)
            except TTSError as error:
                logger.warning("The engine is not back yet: %s", error)
                failure = error
        logger.error("Giving up on the engine, which was started again %d times in a row.", MAX_RESTARTS)
        raise failure

    async def _wait_for_loss(self) -> EngineUnavailable:
        """Wait until the engine is gone. It may say so itself, a request may find it so, or it may just fall silent."""
        meter = self._scheduler.meter
        stall = partial(probes.watch_for_stall, meter, self.engine.voices.default, lambda: self.settings.stall_timeout)
        watches = (self.engine.watch, stall, meter.watch, self._follow_capacity)
        watchers = [asyncio.create_task(self._suspend_after(watch)) for watch in watches]
        try:
            await asyncio.wait(watchers, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for watcher in watchers:
                watcher.cancel()
        return next(watcher.result() for watcher in watchers if watcher.done())

    async def _follow_capacity(self) -> NoReturn:
        while True:
            self.capacity = await self.engine.next_capacity()
            self._scheduler.size_for(self.capacity)

    async def _suspend_after(self, watch: Callable[[], Awaitable[NoReturn]]) -> EngineUnavailable:
        """Admission must stop in the very step of the loss, or queued turns would get the slots of those that fail."""
        try:
            await watch()
        except EngineUnavailable as loss:
            self._advance(ServiceState.RECONNECTING)
            self._admission.suspend(loss)
            return loss

    def _advance(self, state: ServiceState) -> None:
        """Change the state, unless a shutdown has begun."""
        if self.state not in _SHUTTING_DOWN:
            self._set_state(state)

    def _set_state(self, state: ServiceState) -> None:
        self.state = state
        is_serving = self._has_been_ready and state not in ENDED_STATES
        self._admission.refusal = None if is_serving else _refusal_in(state)
        self._changed.notify()


def _refusal_in(state: ServiceState) -> NotReady | None:
    if state in _SHUTTING_DOWN:
        return _shutting_down(state)
    if state is not ServiceState.READY:
        return NotReady(f"Not ready: the stage is '{state}'. Try again shortly.", stage=state)
    return None


def _shutting_down(state: ServiceState) -> NotReady:
    return NotReady("The service is shutting down. Use another, or start it again.", code="shutting_down", stage=state)
