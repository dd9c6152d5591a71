"""`vllm serve`: token ids in, token ids out."""

import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from typing import Self

from tts_server.engines.orpheus.layout import END_OF_SPEECH
from tts_server.engines.orpheus.remote.connection import Connection
from tts_server.engines.orpheus.remote.server import COMPLETIONS_PATH, CompletionEvent, ListedModel, sampling_fields
from tts_server.engines.orpheus.source import SourceLimits, TokenRequest
from tts_server.errors import EngineError
from tts_server.settings import Settings

# The server does not tell its --max-num-seqs, and this is the least default.
DEFAULT_MAX_SEQUENCES = 128
STREAMS_IF_UNKNOWN = 16


class VllmServer:
    kind = "vLLM"

    def __init__(self, connection: Connection, model: str, limits: SourceLimits) -> None:
        self._connection = connection
        self._model = model
        self.limits = limits

    @classmethod
    async def connect(cls, connection: Connection, model: ListedModel, settings: Settings) -> Self:
        context = min(model.max_model_len or settings.max_model_len, settings.max_model_len)
        streams = settings.max_streams or await _streams_in_cache(connection, context)
        return cls(connection, model.id, SourceLimits(streams, context))

    async def generate(self, request: TokenRequest) -> AsyncGenerator[Sequence[int], None]:
        body = {
            "model": self._model,
            "prompt": list(request.prompt),
            "max_tokens": request.max_tokens,
            "stop_token_ids": [END_OF_SPEECH],
            "return_token_ids": True,
            "repetition_penalty": request.sampling.repetition_penalty,
            **sampling_fields(request.sampling),
        }
        async with aclosing(self._connection.stream(COMPLETIONS_PATH, body, CompletionEvent)) as events:
            async for event in events:
                for choice in event.choices:
                    if choice.text and choice.token_ids is None:
                        raise EngineError("The remote vLLM ignores return_token_ids. Run a newer version of it.")
                    yield choice.token_ids or ()
                    if choice.has_ended():
                        return


async def _streams_in_cache(connection: Connection, context: int) -> int:
    metrics = b""
    with suppress(EngineError):  # A proxy may well keep the metrics to itself.
        metrics = await connection.fetch("/metrics") or b""
    cache = re.search(rb"^vllm:cache_config_info\{.*", metrics, re.MULTILINE)
    sizes = re.findall(rb'\b(?:block_size|num_gpu_blocks)="(\d+)"', cache[0] if cache else b"")
    if len(sizes) != 2:
        return STREAMS_IF_UNKNOWN
    return max(1, min(int(sizes[0]) * int(sizes[1]) // context, DEFAULT_MAX_SEQUENCES))
