"""Servers that give no ids, such as KoboldCpp and LM Studio: text goes in, and `<custom_token_N>` comes out."""

import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from typing import Self

from pydantic import BaseModel, PositiveInt

from tts_server.engines.orpheus.layout import FIRST_CUSTOM
from tts_server.engines.orpheus.prompt import CLOSING, OPENING, Prompter
from tts_server.engines.orpheus.remote.connection import Connection
from tts_server.engines.orpheus.remote.server import (
    COMPLETIONS_PATH,
    CompletionEvent,
    ListedModel,
    ModelList,
    sampling_fields,
    token_name,
)
from tts_server.engines.orpheus.source import SourceLimits, TokenRequest
from tts_server.errors import EngineError
from tts_server.settings import Settings

_TOKEN = re.compile(r"<custom_token_([0-9]{1,5})>")
_LONGEST_TOKEN = len("<custom_token_00000>")
_CONTROL_OPENING = re.compile(r"<(?=\||custom_token_)")
# KoboldCpp keeps a fifth of its context from the reply.
KOBOLD_REPLY_SHARE = 0.8


class KoboldContext(BaseModel):
    value: PositiveInt


class TokenScanner:
    """Finds the ids in text that is cut anywhere."""

    def __init__(self) -> None:
        self._tail = ""

    def feed(self, piece: str) -> list[int]:
        text = self._tail + piece
        self._tail = text.rpartition(">")[2][-_LONGEST_TOKEN:]
        return [FIRST_CUSTOM + int(number) for number in _TOKEN.findall(text)]


class TextServer:
    kind = "a text completion server"

    def __init__(self, connection: Connection, model: str, limits: SourceLimits, prompter: Prompter) -> None:
        self._connection = connection
        self._model = model
        self._prompter = prompter
        self.limits = limits

    @classmethod
    async def connect(cls, connection: Connection, model: ListedModel, settings: Settings, prompter: Prompter) -> Self:
        context = min(await _context_of(connection, model) or settings.max_model_len, settings.max_model_len)
        return cls(connection, model.id, SourceLimits(settings.max_streams or 1, context), prompter)

    async def generate(self, request: TokenRequest) -> AsyncGenerator[Sequence[int], None]:
        # There is no stop string: some KoboldCpp versions report one as "length", and hide it, like a cut reply.
        # The source sees the end of speech in the text, and hangs up.
        body = {
            "model": self._model,
            "prompt": self._as_text(request.prompt),
            "max_tokens": request.max_tokens,
            "add_special_tokens": False,
            "repeat_penalty": request.sampling.repetition_penalty,
            "repetition_penalty": request.sampling.repetition_penalty,
            "repeat_last_n": self.limits.context,
            "rep_pen_range": self.limits.context,
            **sampling_fields(request.sampling),
        }
        scanner = TokenScanner()
        has_ids = has_text = False
        async with aclosing(self._connection.stream(COMPLETIONS_PATH, body, CompletionEvent)) as events:
            async for event in events:
                for choice in event.choices:
                    ids = scanner.feed(choice.text or "")
                    has_ids, has_text = has_ids or bool(ids), has_text or bool(choice.text)
                    yield ids
                    if choice.finish_reason in {"stop", "length"} and has_text and not has_ids:
                        raise EngineError("The remote server wrote text, not audio. Load an Orpheus model in it.")
                    if choice.has_ended():
                        return

    def _as_text(self, prompt: Sequence[int]) -> str:
        # The server tokenizes this again, so a control token's name in the user's text is broken by a space.
        text = _CONTROL_OPENING.sub("< ", self._prompter.text_of(prompt))
        return "".join([*map(token_name, OPENING), text, *map(token_name, CLOSING)])


async def _context_of(connection: Connection, model: ListedModel) -> int | None:
    if model.max_model_len:
        return model.max_model_len
    with suppress(EngineError):  # These routes are extras, which a proxy may refuse.
        if model.owned_by == "koboldcpp":
            context = await connection.get("/api/extra/true_max_context_length", KoboldContext)
            return int(context.value * KOBOLD_REPLY_SHARE) if context else None
        if lm_studio := await connection.get("/api/v0/models", ModelList):
            return next((listed.loaded_context_length for listed in lm_studio.data if listed.id == model.id), None)
    return None
