"""The clients for `/v1/completions`, whose tokens come as ids or as text."""

import re
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress
from functools import partial
from typing import Protocol

from pydantic import BaseModel, PositiveInt

from tts_server.engines.base import BudgetExhausted
from tts_server.engines.http.connection import HttpConnection
from tts_server.engines.http.errors import Interrupted
from tts_server.engines.orpheus.profiles.profile import TokenIds
from tts_server.engines.orpheus.prompt import Vocabulary
from tts_server.engines.orpheus.remote.server import (
    KOBOLD_OWNER,
    Endpoint,
    FrameCountdown,
    ListedModel,
    ModelList,
    TokenServer,
    sampling_fields,
)
from tts_server.engines.orpheus.source import GenerationRequest, Slack, SourceLimits
from tts_server.errors import EngineError

COMPLETIONS_PATH = "/v1/completions"
STREAMS_IF_UNKNOWN = 16
# KoboldCpp keeps a fifth of its context from the reply.
KOBOLD_REPLY_SHARE = 0.8
# Its numbers for the penalty, temperature and top-p. That is vLLM's order; its own puts temperature last.
KOBOLD_SAMPLER_ORDER = (6, 5, 2)
_GOING_ON = {None, "", "null"}
_TOKEN = re.compile(r"<custom_token_([0-9]{1,5})>")
_MAX_TOKEN_LENGTH = len("<custom_token_00000>")


class CompletionChoice(BaseModel):
    """One piece of a completion, in OpenAI's form."""

    text: str | None = None
    token_ids: list[int] | None = None
    finish_reason: str | None = None

    def has_ended(self) -> bool:
        """Whether the model has ended by itself. Raises if the reply has ended in any other way."""
        if self.finish_reason == "length":
            raise BudgetExhausted
        if self.finish_reason not in _GOING_ON and self.finish_reason != "stop":
            raise Interrupted
        return self.finish_reason == "stop"


class _CompletionEvent(BaseModel):
    choices: list[CompletionChoice]


class _HasChoices(Protocol):
    @property
    def choices(self) -> Sequence[CompletionChoice]: ...


_NO_CHOICE = CompletionChoice()
_OpenStream = Callable[[Callable[[], int]], AsyncGenerator[Sequence[_HasChoices], None]]
"""`HttpConnection.stream` with all its arguments but the last."""


class _KoboldContext(BaseModel):
    value: PositiveInt


class IdServer(TokenServer):
    """A server that is prompted with ids and answers with ids, like vLLM and SGLang. It is sent `own_fields` too."""

    def __init__(
        self, kind: str, endpoint: Endpoint, limits: SourceLimits, takes_min_tokens: bool = True, **own_fields: object
    ) -> None:
        super().__init__(endpoint, limits)
        self._adapters = endpoint.adapters
        self._takes_min_tokens = takes_min_tokens
        self._own_fields = own_fields
        self.kind = kind

    def generate(self, request: GenerationRequest, slack: Slack) -> AsyncGenerator[Sequence[int], None]:
        body = {
            "model": self._adapters[request.adapter] if request.adapter else self._model,
            "prompt": list(request.prompt),
            "max_tokens": request.max_tokens,
            "min_tokens": request.min_tokens if self._takes_min_tokens else 0,
            "stop_token_ids": [self._ids.end_of_speech],
            "return_token_ids": True,
            "repetition_penalty": request.sampling.repetition_penalty,
            **sampling_fields(request.sampling),
            **self._own_fields,
        }
        return ids_in(partial(self._connection.stream, COMPLETIONS_PATH, body, _CompletionEvent, slack), self._ids)


class TextServer(TokenServer):
    """A server that is prompted with text and answers with `<custom_token_N>`, like KoboldCpp and LM Studio."""

    kind = "a text completion server"

    def __init__(self, endpoint: Endpoint, limits: SourceLimits, vocabulary: Vocabulary) -> None:
        super().__init__(endpoint, limits)
        self._vocabulary = vocabulary

    def generate(self, request: GenerationRequest, slack: Slack) -> AsyncGenerator[Sequence[int], None]:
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
        return ids_in(partial(self._connection.stream, COMPLETIONS_PATH, body, _CompletionEvent, slack), self._ids)


async def connect_by_text(endpoint: Endpoint, vocabulary: Vocabulary) -> TextServer:
    context = endpoint.usable_context(await _context_of(endpoint.connection, endpoint.model))
    return TextServer(endpoint, SourceLimits(endpoint.settings.max_streams or 1, context), vocabulary)


async def _context_of(connection: HttpConnection, model: ListedModel) -> int | None:
    if model.max_model_len:
        return model.max_model_len
    with suppress(EngineError):  # These routes are extras, which a proxy may refuse.
        if model.owned_by == KOBOLD_OWNER:
            context = await connection.get("/api/extra/true_max_context_length", _KoboldContext)
            return int(context.value * KOBOLD_REPLY_SHARE) if context else None
        if lm_studio := await connection.get("/api/v0/models", ModelList):
            models = lm_studio.data or []
            return next((listed.loaded_context_length for listed in models if listed.id == model.id), None)
    return None


async def ids_in(open_stream: _OpenStream, token_ids: TokenIds) -> AsyncGenerator[Sequence[int], None]:
    """The ids in a streamed completion, until the model ends it."""
    scanner, countdown = TokenScanner(token_ids), FrameCountdown(token_ids)
    has_ids = has_text = False
    async with aclosing(open_stream(countdown.missing)) as batches:
        async for events in batches:
            ids, last = [], _NO_CHOICE
            for last in (choice for event in events for choice in event.choices):
                ids += scanner.feed(last.text or "") if last.token_ids is None else last.token_ids
                has_text = has_text or bool(last.text)
                if last.finish_reason not in _GOING_ON:
                    break
            has_ids = has_ids or bool(ids)
            countdown.add(ids, len(events))
            yield ids
            if last.finish_reason in {"stop", "length"} and has_text and not has_ids:
                raise EngineError("The remote server wrote text, not audio. Load an Orpheus model in it.")
            if last.has_ended():
                return


class TokenScanner:
    """A parser of the tokens' names in a stream of text that may be cut anywhere."""

    def __init__(self, ids: TokenIds) -> None:
        self._first_custom = ids.first_custom
        self._tail = ""

    def feed(self, piece: str) -> list[int]:
        text = self._tail + piece
        self._tail = text.rpartition(">")[2][-_MAX_TOKEN_LENGTH:]
        return [self._first_custom + int(number) for number in _TOKEN.findall(text)]
