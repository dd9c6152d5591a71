"""The vllm engine and its token source."""

import asyncio
import itertools
import logging
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from tts_server.config.settings import Settings
from tts_server.engines.base import BudgetExhausted, ReportState, ServiceState, read_delay
from tts_server.engines.orpheus.engine import OrpheusEngine, announce_profile
from tts_server.engines.orpheus.profiles.choice import choose_profile
from tts_server.engines.orpheus.profiles.profile import Profile
from tts_server.engines.orpheus.sizing.device import detect_device
from tts_server.engines.orpheus.sizing.memory import MemoryPlan
from tts_server.engines.orpheus.sizing.options import VllmOptions, method_of, quantization_argument, read_options
from tts_server.engines.orpheus.sizing.shape import ModelShape
from tts_server.engines.orpheus.sizing.speed import SpeedPlan
from tts_server.engines.orpheus.source import GenerationRequest, Slack, SourceLimits, no_slack
from tts_server.engines.orpheus.vllm.arguments import engine_arguments
from tts_server.engines.orpheus.vllm.messages import (
    Abort,
    CheckArguments,
    Fault,
    Generate,
    HostFailure,
    HostMessage,
    LoadModel,
    ModelLoaded,
    NewTokens,
    RequestEnded,
)
from tts_server.engines.orpheus.vllm.preflight import Preflight
from tts_server.engines.orpheus.vllm.process import HostProcess
from tts_server.engines.orpheus.vllm.weights import Adapter, fetch_weights, model_fingerprints
from tts_server.engines.preflight import Finding, raise_failures
from tts_server.errors import EngineError, EngineUnavailable, InvalidSettings, TTSError, require_extra
from tts_server.snac import SLOTS
from tts_server.utils.aio import Notifier, in_daemon_thread, to_last_tick

logger = logging.getLogger(__name__)

START_SECONDS = 3600
"""A first start compiles kernels, and may read the weights from a slow disk."""
# As many frames as one step of the codec takes, so there is nothing to gain by waiting for more.
WAKING_TOKENS = 8 * SLOTS
_HOW_TO_SEE_MORE = "Set VLLM_LOGGING_LEVEL=INFO to see vLLM's log."


class VllmEngine(OrpheusEngine):
    """Orpheus with its language model on vLLM, on this machine."""

    extra = "vllm"
    modules = ("vllm", "torch", "tokenizers")

    def __init__(self, settings: Settings) -> None:
        profile = announce_profile(settings)
        super().__init__(settings, profile, VllmSource(settings, profile), "vllm")

    @classmethod
    def preflight(cls, settings: Settings) -> list[Finding]:
        options = read_options(settings)
        return Preflight(settings, choose_profile(settings), options, detect_device(options.cards)).findings()


class VllmSource:
    """The token source that starts the vLLM host, and passes requests to it."""

    remote = False

    def __init__(self, settings: Settings, profile: Profile, *, tuned: bool = True) -> None:
        """Without `tuned`, vLLM runs its stock model step."""
        self._settings = settings
        self._profile = profile
        self._tuned = tuned
        self._prepared: tuple[ModelShape, VllmOptions] | None = None
        self._sized: tuple[MemoryPlan | None, dict[str, Any]] | None = None
        """The plan and arguments that vLLM last ran with. A new plan would count the loaded aligner's memory twice."""
        self._adapters: tuple[Adapter, ...] = ()
        self._fingerprints: dict[str | None, str] = {}
        self._host: HostProcess | None = None
        self._listener: asyncio.Task[None] | None = None
        self._numbers = itertools.count()
        self._inboxes: dict[int, TokenInbox] = {}
        self._lost = asyncio.Event()
        self._why_lost = "vLLM is not running."

    async def prepare(self) -> None:
        require_extra("vllm", "vllm")
        options = read_options(self._settings)
        device = await in_daemon_thread(lambda: detect_device(options.cards))
        preflight = Preflight(self._settings, self._profile, options, device)
        raise_failures(await in_daemon_thread(preflight.findings))
        shape, options, self._adapters = preflight.shape, preflight.options, preflight.adapters
        if device and (warning := SpeedPlan(MemoryPlan(shape, options, device)).warning()):
            logger.warning(warning)
        try:
            await self._ask(CheckArguments(list(options.passed_on), method_of(shape, options)))
            folder = await in_daemon_thread(lambda: fetch_weights(options))
        except BaseException as error:
            await self._give_up(error)
        final = {"model": folder, "quantization": quantization_argument(shape, options)}
        self._prepared = shape, options.model_copy(update=final)

    async def start(self, report: ReportState) -> SourceLimits:
        if self._prepared is None:
            await self.prepare()
        assert self._prepared is not None
        shape, options = self._prepared
        report(ServiceState.LOADING)
        if self._sized:  # It has run before, and has died or stalled.
            await self.close()
            self._host = self._listener = None
            self._lost.clear()
        try:
            plan, arguments = self._sized or await in_daemon_thread(lambda: self._size(shape, options))
            loaded = await self._load(arguments)
            self._fingerprints = await in_daemon_thread(lambda: model_fingerprints(options, arguments, self._adapters))
        except BaseException as error:
            await self._give_up(error)
        self._sized = plan, arguments
        for path in loaded.limits.fast_paths:
            if self._tuned and not path.on:
                logger.warning("The %s is off: %s.", path.name, path.why)
        assert self._host is not None
        self._listener = asyncio.create_task(self._listen(self._host))
        logger.info("vLLM runs up to %d streams, of up to %d tokens.", loaded.limits.streams, loaded.limits.context)
        if plan is None or plan.device.is_cpu:
            return loaded.limits
        weights_tokens = SpeedPlan(plan).weights_tokens
        return replace(loaded.limits, weights_tokens=weights_tokens, crowds_out_aligner=plan.crowds_out_aligner)

    def fingerprint(self, adapter: str | None) -> str:
        return self._fingerprints.get(adapter, "")

    async def generate(
        self, request: GenerationRequest, slack: Slack = no_slack
    ) -> AsyncGenerator[Sequence[int], None]:
        if (host := self._host) is None or self._listener is None or self._lost.is_set():
            raise EngineUnavailable(self._why_lost)
        number = next(self._numbers)
        inbox = self._inboxes[number] = TokenInbox(slack)
        try:
            host.send(Generate(number, request))
            while ids := await inbox.take():
                yield ids
        except BaseException:
            host.send(Abort(number))
            raise
        finally:
            del self._inboxes[number]
        if (ending := inbox.ending) is None:
            raise EngineUnavailable(self._why_lost)
        if ending.error is not None:
            raise EngineError(f"vLLM failed the request: {ending.error}")
        if ending.out_of_budget:
            raise BudgetExhausted

    async def watch(self) -> NoReturn:
        await self._lost.wait()
        raise EngineUnavailable(self._why_lost)

    async def close(self) -> None:
        self._mark_lost("vLLM was shut down.")
        if self._listener:
            self._listener.cancel()
        if self._host:
            await self._host.end()

    def _size(self, shape: ModelShape, options: VllmOptions) -> tuple[MemoryPlan | None, dict[str, Any]]:
        plan = _final_plan(shape, options)
        return plan, engine_arguments(options, plan, self._adapters)

    async def _ask(self, question: HostMessage) -> HostMessage:
        if self._host is None:
            self._host = await HostProcess.launch(self._settings.engine_args)
        if self._lost.is_set():
            raise EngineUnavailable(self._why_lost)
        self._host.send(question)
        try:
            return await asyncio.wait_for(self._host.receive(), START_SECONDS)
        except TimeoutError:
            raise HostFailure(Fault.ENGINE, f"It was not ready after {START_SECONDS // 60} minutes.") from None

    async def _load(self, arguments: dict[str, Any]) -> ModelLoaded:
        message = LoadModel(arguments, self._profile, None if self._tuned else "it was not asked for", self._adapters)
        try:
            loaded = await self._ask(message)
        except HostFailure as failure:
            if failure.fault is not Fault.TUNING:
                raise
            logger.warning("The tuned model step failed its trial, so vLLM starts again without it: %s", failure.cause)
            self._host = None
            loaded = await self._ask(replace(message, stock_because=f"it failed its trial ({failure.cause})"))
        assert isinstance(loaded, ModelLoaded)
        return loaded

    async def _give_up(self, error: BaseException) -> NoReturn:
        closed_meanwhile = self._lost.is_set()
        await self.close()
        if not isinstance(error, HostFailure):
            raise error
        raise (EngineUnavailable(self._why_lost) if closed_meanwhile else _start_error(error)) from None

    async def _listen(self, host: HostProcess) -> None:
        try:
            while isinstance(reply := await host.receive(), NewTokens | RequestEnded):
                if inbox := self._inboxes.get(reply.number):
                    inbox.put(reply)
        except HostFailure as failure:
            self._mark_lost(f"vLLM has died. {_sentence(failure.cause)} {_HOW_TO_SEE_MORE}")

    def _mark_lost(self, why: str) -> None:
        if not self._lost.is_set():
            self._why_lost = why
            self._lost.set()
            for inbox in self._inboxes.values():
                inbox.close()


class TokenInbox:
    """The ids of one request that wait for their reader, at most its max_tokens.

    While the listener has audio in hand, the reader is woken only for several frames at a time.
    """

    def __init__(self, slack: Slack) -> None:
        self._slack = slack
        self._ids: list[int] = []
        self._wakes_at = 1
        self._is_closed = False
        self._changed = Notifier()
        self.ending: RequestEnded | None = None
        """It stays None if the engine is lost."""

    def put(self, reply: NewTokens | RequestEnded) -> None:
        if isinstance(reply, RequestEnded):
            self.ending = reply
            self.close()
            return
        self._ids += reply.ids
        if len(self._ids) >= self._wakes_at:
            self._changed.notify()

    def close(self) -> None:
        self._is_closed = True
        self._changed.notify()

    async def take(self) -> list[int]:
        """All the ids that have gathered, and none once it is closed and empty."""
        if delay := read_delay(self._slack()):
            self._wakes_at = WAKING_TOKENS
            await self._changed.until(self._has_enough, to_last_tick(delay) or delay)
            self._wakes_at = 1
        await self._changed.until(self._has_enough)
        ids, self._ids = self._ids, []
        return ids

    def _has_enough(self) -> bool:
        return self._is_closed or len(self._ids) >= self._wakes_at


def _final_plan(shape: ModelShape, options: VllmOptions) -> MemoryPlan | None:
    """Plans again, now that the codec's memory is a fact and not an estimate."""
    device = detect_device(options.cards)
    plan = MemoryPlan(shape, options, device, codec_loaded=True) if device else None
    if plan:
        plan.check()
    return plan


def _start_error(failure: HostFailure) -> TTSError:
    if failure.fault is Fault.SETTINGS:
        return InvalidSettings(_sentence(failure.cause))
    return EngineError(f"vLLM could not start. {_sentence(failure.cause)} {_HOW_TO_SEE_MORE}")


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."
