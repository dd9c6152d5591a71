"""llama.cpp's `llama-server`: token ids in and out, within its slots and its context."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, contextmanager

from pydantic import BaseModel, PositiveInt, RootModel

from tts_server.engines.base import BudgetExhausted
from tts_server.engines.orpheus.remote.server import Endpoint, Server, sampling_fields
from tts_server.engines.orpheus.source import Slack, SourceLimits, TokenRequest
from tts_server.engines.peer.connection import Connection
from tts_server.engines.peer.errors import Interrupted
from tts_server.errors import EngineError

COMPLETION_PATH = "/completion"
ANY_SLOT = -1
IDLE_CHECKS = 10
IDLE_CHECK_INTERVAL = 0.1
# A server that needs longer to read an eighth of its context is too slow for several streams anyway.
SLOW_READING_SECONDS = 2.5


class GenerationSettings(BaseModel):
    n_ctx: PositiveInt


class Properties(BaseModel):
    """The reply of /props."""

    total_slots: PositiveInt
    default_generation_settings: GenerationSettings


class Slot(BaseModel):
    """A place for one request in llama-server, which has nothing to do with a frame's slots."""

    id: int
    is_processing: bool


class Event(BaseModel):
    stop: bool
    tokens: list[int] = []
    stop_type: str | None = None


class LlamaServer(Server):
    kind = "llama-server"

    def __init__(self, endpoint: Endpoint, limits: SourceLimits, *, shares_context: bool) -> None:
        super().__init__(endpoint, limits)
        # In a shared context, naming the slot makes a request wait until an aborted one has really left it.
        self._free_slots = list(range(limits.streams)) if shares_context else [ANY_SLOT] * limits.streams

    async def generate(self, request: TokenRequest, slack: Slack) -> AsyncGenerator[Sequence[int], None]:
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
            async with aclosing(self._connection.stream(COMPLETION_PATH, body, Event, slack)) as events:
                async for event in events:
                    if event.stop:
                        break
                    yield event.tokens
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
    properties = await endpoint.connection.get("/props", Properties)
    if properties is None:
        return None
    slots, reported = properties.total_slots, properties.default_generation_settings.n_ctx
    context = endpoint.usable_context(reported)
    wanted = min(slots, endpoint.settings.max_streams or slots)
    fit_if_shared = reported // context
    if wanted <= fit_if_shared or await _slots_have_own_contexts(endpoint, reported):
        return LlamaServer(endpoint, SourceLimits(wanted, context), shares_context=False)
    return LlamaServer(endpoint, SourceLimits(fit_if_shared, context), shares_context=True)


async def _slots_have_own_contexts(endpoint: Endpoint, context: int) -> bool:
    """True only on proof, as /props looks the same either way: two slots each hold over half a context at once.

    Where they share it, the attempt fails every running request, so it is made only on an idle server.
    """
    try:
        if not await _becomes_idle(endpoint.connection):
            return False
        began = time.monotonic()
        async with aclosing(_occupy(endpoint, 0, context // 8)) as sample:
            await anext(sample)
        if time.monotonic() - began > SLOW_READING_SECONDS:
            return False
        length = context // 2 + 16
        async with (
            aclosing(_occupy(endpoint, 0, length)) as first,
            aclosing(_occupy(endpoint, 1, length)) as second,
        ):
            await anext(first)
            await anext(second)
            return {0, 1} <= (await _busy_slots(endpoint.connection) or set())
    except EngineError:
        return False


def _occupy(endpoint: Endpoint, slot: int, length: int) -> AsyncGenerator[Event, None]:
    """Fill `slot` with `length` tokens, and keep it generating until this is closed."""
    token = endpoint.profile.ids.first_audio + slot
    body = {"prompt": [token] * length, "id_slot": slot, "temperature": 0, "logit_bias": [[token, 1000]]}
    return endpoint.connection.stream(COMPLETION_PATH, {**body, "n_predict": length, "cache_prompt": False}, Event)


async def _becomes_idle(connection: Connection) -> bool:
    """Allows a moment for requests of our own, aborted before a reconnect, to leave."""
    for _ in range(IDLE_CHECKS):
        busy = await _busy_slots(connection)
        if not busy:
            return busy is not None
        await asyncio.sleep(IDLE_CHECK_INTERVAL)
    return False


async def _busy_slots(connection: Connection) -> set[int] | None:
    slots = await connection.get("/slots", RootModel[list[Slot]])
    return None if slots is None else {slot.id for slot in slots.root if slot.is_processing}
