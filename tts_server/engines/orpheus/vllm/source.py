"""The token source of the vllm engine."""

import asyncio
import itertools
import logging
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from tts_server.config.settings import Settings
from tts_server.engines.base import BudgetExhausted, ReportState, ServiceState
from tts_server.engines.findings import require
from tts_server.engines.orpheus.profiles.profile import Profile
from tts_server.engines.orpheus.sizing.device import detect_device
from tts_server.engines.orpheus.sizing.memory import MemoryPlan
from tts_server.engines.orpheus.sizing.options import VllmOptions, read_options
from tts_server.engines.orpheus.sizing.quantization import method_of, quantization_argument
from tts_server.engines.orpheus.sizing.shape import ModelShape
from tts_server.engines.orpheus.sizing.speed import SpeedPlan
from tts_server.engines.orpheus.source import Slack, SourceLimits, TokenRequest, no_slack
from tts_server.engines.orpheus.vllm.adapters import Adapter
from tts_server.engines.orpheus.vllm.arguments import engine_arguments, fetch_weights, model_fingerprints
from tts_server.engines.orpheus.vllm.inbox import Inbox
from tts_server.engines.orpheus.vllm.messages import (
    Abort,
    Check,
    Ended,
    Failure,
    Fault,
    Generate,
    Load,
    Loaded,
    Message,
    Tokens,
)
from tts_server.engines.orpheus.vllm.preflight import Preflight
from tts_server.engines.orpheus.vllm.process import HostProcess
from tts_server.errors import EngineError, EngineUnavailable, InvalidSettings, TTSError, require_extra
from tts_server.utils.aio import in_daemon_thread

logger = logging.getLogger(__name__)

START_SECONDS = 3600
"""A first start compiles kernels, and may read the weights from a slow disk."""
_HOW_TO_SEE_MORE = "Set VLLM_LOGGING_LEVEL=INFO to see vLLM's log."


class VllmSource:
    remote = False

    def __init__(self, settings: Settings, profile: Profile, *, tuned: bool = True) -> None:
        """Without `tuned`, vLLM runs its stock model step."""
        self._settings = settings
        self._profile = profile
        self._tuned = tuned
        self._prepared: tuple[ModelShape, VllmOptions] | None = None
        self._adapters: tuple[Adapter, ...] = ()
        self._fingerprints: dict[str | None, str] = {}
        self._host: HostProcess | None = None
        self._listener: asyncio.Task[None] | None = None
        self._numbers = itertools.count()
        self._inboxes: dict[int, Inbox] = {}
        self._lost = asyncio.Event()
        self._why_lost = "vLLM is not running."

    async def prepare(self) -> None:
        require_extra("vllm", "vllm")
        options = read_options(self._settings)
        device = await in_daemon_thread(lambda: detect_device(options.cards))
        preflight = Preflight(self._settings, self._profile, options, device)
        require(await in_daemon_thread(preflight.findings))
        shape, options, self._adapters = preflight.shape, preflight.options, preflight.adapters
        if device and (warning := SpeedPlan(MemoryPlan(shape, options, device)).warning()):
            logger.warning(warning)
        try:
            await self._ask(Check(list(options.passed_on), method_of(shape, options)))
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
        try:
            plan = await in_daemon_thread(lambda: _final_plan(shape, options))
            arguments = await in_daemon_thread(lambda: engine_arguments(options, plan, self._adapters))
            loaded = await self._load(arguments)
            self._fingerprints = await in_daemon_thread(lambda: model_fingerprints(options, arguments, self._adapters))
        except BaseException as error:
            await self._give_up(error)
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

    async def generate(self, request: TokenRequest, slack: Slack = no_slack) -> AsyncGenerator[Sequence[int], None]:
        if self._host is None or self._listener is None or self._lost.is_set():
            raise EngineUnavailable(self._why_lost)
        number = next(self._numbers)
        inbox = self._inboxes[number] = Inbox(slack)
        try:
            self._host.send(Generate(number, request))
            while ids := await inbox.take():
                yield ids
        except BaseException:
            self._host.send(Abort(number))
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
        self._lose("vLLM was shut down.")
        if self._listener:
            self._listener.cancel()
        if self._host:
            await self._host.end()

    async def _ask(self, question: Message) -> Message:
        if self._host is None:
            self._host = await HostProcess.launch(self._settings.engine_args)
        if self._lost.is_set():
            raise EngineUnavailable(self._why_lost)
        self._host.send(question)
        try:
            return await asyncio.wait_for(self._host.receive(), START_SECONDS)
        except TimeoutError:
            raise Failure(Fault.ENGINE, f"It was not ready after {START_SECONDS // 60} minutes.") from None

    async def _load(self, arguments: dict[str, Any]) -> Loaded:
        order = Load(arguments, self._profile, None if self._tuned else "it was not asked for", self._adapters)
        try:
            loaded = await self._ask(order)
        except Failure as failure:
            if failure.fault is not Fault.TUNING:
                raise
            logger.warning("The tuned model step failed its trial, so vLLM starts again without it: %s", failure.cause)
            self._host = None
            loaded = await self._ask(replace(order, stock_because=f"it failed its trial ({failure.cause})"))
        assert isinstance(loaded, Loaded)
        return loaded

    async def _give_up(self, error: BaseException) -> NoReturn:
        closed_meanwhile = self._lost.is_set()
        await self.close()
        if not isinstance(error, Failure):
            raise error
        raise (EngineUnavailable(self._why_lost) if closed_meanwhile else _start_error(error)) from None

    async def _listen(self, host: HostProcess) -> None:
        try:
            while isinstance(reply := await host.receive(), Tokens | Ended):
                if inbox := self._inboxes.get(reply.number):
                    inbox.put(reply)
        except Failure as failure:
            self._lose(f"vLLM has died. {_sentence(failure.cause)} {_HOW_TO_SEE_MORE}")

    def _lose(self, why: str) -> None:
        if not self._lost.is_set():
            self._why_lost = why
            self._lost.set()
            for inbox in self._inboxes.values():
                inbox.close()


def _final_plan(shape: ModelShape, options: VllmOptions) -> MemoryPlan | None:
    """Plans again, now that the codec's memory is a fact and not an estimate."""
    device = detect_device(options.cards)
    plan = MemoryPlan(shape, options, device, codec_loaded=True) if device else None
    if plan:
        plan.check()
    return plan


def _start_error(failure: Failure) -> TTSError:
    if failure.fault is Fault.SETTINGS:
        return InvalidSettings(_sentence(failure.cause))
    return EngineError(f"vLLM could not start. {_sentence(failure.cause)} {_HOW_TO_SEE_MORE}")


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."
