"""The client for llama.cpp's `llama-server`: token ids in and out, within its slots and its context."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, contextmanager

from pydantic import BaseModel, PositiveInt, RootModel

from tts_server.engines.base import BudgetExhausted
from tts_server.engines.http.errors import Interrupted
from tts_server.engines.orpheus.remote.server import Endpoint, FrameCountdown, TokenServer, sampling_fields
from tts_server.engines.orpheus.source import GenerationRequest, Slack, SourceLimits
from tts_server.errors import EngineError

COMPLETION_PATH = "/completion"
ANY_SLOT = -1
IDLE_CHECKS = 10
# A server that needs longer to read an eighth of its context is too slow for several streams anyway.
SLOW_READING_SECONDS = 2.5


class _GenerationSettings(BaseModel):
    n_ctx: PositiveInt


class _LlamaProperties(BaseModel):
    """The reply of /props."""

    total_slots: PositiveInt
    default_generation_settings: _GenerationSettings
    model_path: object = None


class _SlotState(BaseModel):
    """A place for one request in llama-server, which has nothing to do with a frame's slots."""

    is_processing: bool


class _PromptTimings(BaseModel):
    prompt_n: int
    """The prompt's tokens that were not in the slot's cache."""


class _LlamaEvent(BaseModel):
    stop: bool
    tokens: list[int] = []
    stop_type: str | None = None
    timings: _PromptTimings | None = None


class LlamaServer(TokenServer):
    """A llama-server, asked through its own /completion route."""

    kind = "llama-server"

    def __init__(self, endpoint: Endpoint, limits: SourceLimits, *, shares_context: bool) -> None:
        super().__init__(endpoint, limits)
        # In a shared context, naming the slot makes a request wait until an aborted one has really left it.
        self._free_slots = list(range(limits.streams)) if shares_context else [ANY_SLOT] * limits.streams

    async def generate(self, request: GenerationRequest, slack: Slack) -> AsyncGenerator[Sequence[int], None]:
        stop = self._ids.end_name
        body = {
            "prompt": list(request.prompt),
            "n_predict": request.max_tokens,
            "return_tokens": True,
            "stop": [stop],
            "preserved_tokens": [stop],
            # vLLM's order and reach, which are not this server's defaults.
            "samplers": ["penalties", "temperature", "top_p"],
            "repeat_penalty": request.sampling.repetition_penalty,
            "repeat_last_n": self.limits.context,
            **sampling_fields(request.sampling),
        }
        with self._slot() as slot:
            body["id_slot"] = slot
            countdown = FrameCountdown(self._ids)
            batches = self._connection.stream(COMPLETION_PATH, body, _LlamaEvent, slack, countdown.missing)
            async with aclosing(batches):
                async for events in batches:
                    ids = [token for event in events if not event.stop for token in event.tokens]
                    countdown.add(ids, len(events))
                    yield ids
                    if event := next((event for event in events if event.stop), None):
                        break
        assert event is not None
        if event.stop_type == "limit":
            raise BudgetExhausted
        if event.stop_type not in {"word", "eos"}:
            raise Interrupted

    @contextmanager
    def _slot(self) -> Iterator[int]:
        slot = self._free_slots.pop(0)
        try:
            yield slot
        finally:
            self._free_slots.append(slot)


async def connect(endpoint: Endpoint) -> LlamaServer | None:
    """None if only the OpenAI routes are on offer, as behind a proxy or a router of several models."""
    endpoint.require_audio_tokens(endpoint.model.meta.n_vocab if endpoint.model.meta else None)
    properties = await endpoint.connection.get("/props", _LlamaProperties)
    if properties is None:
        return None
    slots, reported = properties.total_slots, properties.default_generation_settings.n_ctx
    context = endpoint.usable_context(reported)
    wanted = min(slots, endpoint.settings.max_streams or slots)
    fit_if_shared = reported // context
    shares_context = wanted > fit_if_shared and not await _slots_have_own_contexts(endpoint, reported)
    limits = SourceLimits(fit_if_shared if shares_context else wanted, context)
    server = LlamaServer(endpoint, limits, shares_context=shares_context)
    server.facts = {"model_path": properties.model_path}
    return server


async def _slots_have_own_contexts(endpoint: Endpoint, context: int) -> bool:
    """Whether two slots can each keep over half a context in their caches. /props does not tell, so it is tried.

    A shared context makes room by emptying an idle slot. Overfilling it with running requests would fail them all,
    other clients' too, so the prompts go one at a time.
    """
    length = context // 2 + 16
    try:
        began = time.monotonic()
        if await _read_prompt(endpoint, 0, context // 8) is None or time.monotonic() - began > SLOW_READING_SECONDS:
            return False
        for slot in (0, 1):
            if await _read_prompt(endpoint, slot, length) is None:
                return False
        read_again = await _read_prompt(endpoint, 0, length + 1)
    except EngineError:
        return False
    return read_again is not None and read_again < length // 2


async def _read_prompt(endpoint: Endpoint, slot: int, length: int) -> int | None:
    """Leave `length` tokens in the cache of `slot`. Returns how many it lacked, or None if the server is not idle."""
    if not await _becomes_idle(endpoint):
        return None
    token = endpoint.profile.ids.first_audio + slot
    body = {"prompt": [token] * length, "id_slot": slot, "cache_prompt": True}
    body |= {"n_predict": 1, "temperature": 0, "logit_bias": [[token, 1000]]}  # Another token may be half a character.
    async with aclosing(endpoint.connection.stream(COMPLETION_PATH, body, _LlamaEvent)) as batches:
        async for events in batches:
            if (event := events[-1]).stop:
                break
    return event.timings.prompt_n if event.timings else None


async def _becomes_idle(endpoint: Endpoint) -> bool:
    """Allows a moment for requests of our own, aborted before a reconnect, to leave."""
    for _ in range(IDLE_CHECKS):
        slots = await endpoint.connection.get("/slots", RootModel[list[_SlotState]])
        if slots is None or not any(slot.is_processing for slot in slots.root):
            return slots is not None
        await asyncio.sleep(endpoint.timings.idle_check_interval)
    return False
