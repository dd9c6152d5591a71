"""`/v1/completions` with text in and `<custom_token_N>` out, as on KoboldCpp and LM Studio."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress

from pydantic import BaseModel, PositiveInt

from tts_server.engines.orpheus.remote.completion import COMPLETIONS_PATH, CompletionEvent, ids_in
from tts_server.engines.orpheus.remote.server import (
    KOBOLD_OWNER,
    Endpoint,
    ListedModel,
    ModelList,
    Server,
    sampling_fields,
)
from tts_server.engines.orpheus.source import Slack, SourceLimits, TokenRequest
from tts_server.engines.orpheus.vocabulary import Vocabulary
from tts_server.engines.peer.connection import Connection
from tts_server.errors import EngineError

# KoboldCpp keeps a fifth of its context from the reply.
KOBOLD_REPLY_SHARE = 0.8
# Its numbers for the penalty, temperature and top-p. That is vLLM's order; its own puts temperature last.
KOBOLD_SAMPLER_ORDER = (6, 5, 2)


class KoboldContext(BaseModel):
    value: PositiveInt


class TextServer(Server):
    """Is prompted with text, and answers with the names of tokens."""

    kind = "a text completion server"

    def __init__(self, endpoint: Endpoint, limits: SourceLimits, vocabulary: Vocabulary) -> None:
        super().__init__(endpoint, limits)
        self._vocabulary = vocabulary

    def generate(self, request: TokenRequest, slack: Slack) -> AsyncGenerator[Sequence[int], None]:
        # There is no stop string: some KoboldCpp versions report one as "length", and hide it, like a cut reply.
        # The source sees the end of speech in the text, and hangs up.
        body = {
            "model": self._model,
            "prompt": self._vocabulary.as_text(request.prompt),
            "max_tokens": request.max_tokens,
            "add_special_tokens": False,
            "repeat_penalty": request.sampling.repetition_penalty,
            "repetition_penalty": request.sampling.repetition_penalty,
            "repeat_last_n": self.limits.context,
            "rep_pen_range": self.limits.context,
            "sampler_order": KOBOLD_SAMPLER_ORDER,
            **sampling_fields(request.sampling),
        }
        return ids_in(self._connection.stream(COMPLETIONS_PATH, body, CompletionEvent, slack), self._ids)


async def connect(endpoint: Endpoint, vocabulary: Vocabulary) -> TextServer:
    context = endpoint.usable_context(await _context_of(endpoint.connection, endpoint.model))
    return TextServer(endpoint, SourceLimits(endpoint.settings.max_streams or 1, context), vocabulary)


async def _context_of(connection: Connection, model: ListedModel) -> int | None:
    if model.max_model_len:
        return model.max_model_len
    with suppress(EngineError):  # These routes are extras, which a proxy may refuse.
        if model.owned_by == KOBOLD_OWNER:
            context = await connection.get("/api/extra/true_max_context_length", KoboldContext)
            return int(context.value * KOBOLD_REPLY_SHARE) if context else None
        if lm_studio := await connection.get("/api/v0/models", ModelList):
            models = lm_studio.data or []
            return next((listed.loaded_context_length for listed in models if listed.id == model.id), None)
    return None
