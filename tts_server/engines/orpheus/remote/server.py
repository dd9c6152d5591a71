"""What the remote source asks of each kind of server, and the parts of the OpenAI format that they share."""

from collections.abc import AsyncGenerator, Sequence
from typing import Protocol

from pydantic import BaseModel

from tts_server.engines.base import BudgetExhausted, Sampling
from tts_server.engines.orpheus.layout import BEGIN_OF_TEXT, END_OF_TEXT, FIRST_CUSTOM
from tts_server.engines.orpheus.source import SourceLimits, TokenRequest
from tts_server.errors import EngineError, EngineUnavailable

MODELS_PATH = "/v1/models"
COMPLETIONS_PATH = "/v1/completions"


class Server(Protocol):
    kind: str
    limits: SourceLimits

    def generate(self, request: TokenRequest) -> AsyncGenerator[Sequence[int], None]:
        """Yield ids, and return only if the server says that the model has ended by itself.

        No more than `limits.streams` of these run at once.
        """


class NotAnswering(EngineUnavailable):
    """The server is not there, or not ready. Waiting may help."""


class Silent(NotAnswering):
    """The server did not answer in time, or asked for patience: it may only be busy."""


class Misdirected(EngineUnavailable):
    """The server refuses our key, or is no server of Orpheus. Waiting does not help at a first start."""


class Interrupted(EngineError):
    """A request broke off, which may or may not mean that the server is lost."""

    def __init__(self, message: str = "The remote server broke off its reply. Its log may say why.") -> None:
        super().__init__(message)


class ModelFacts(BaseModel):
    n_vocab: int | None = None


class ListedModel(BaseModel):
    id: str
    owned_by: str | None = None
    max_model_len: int | None = None
    loaded_context_length: int | None = None
    meta: ModelFacts | None = None


class ModelList(BaseModel):
    data: list[ListedModel]


class Choice(BaseModel):
    text: str | None = None
    token_ids: list[int] | None = None
    finish_reason: str | None = None

    def has_ended(self) -> bool:
        """Whether the model has ended by itself. Raises if the reply has ended in any other way."""
        if self.finish_reason == "length":
            raise BudgetExhausted
        if self.finish_reason not in {None, "", "null", "stop"}:
            raise Interrupted
        return self.finish_reason == "stop"


class CompletionEvent(BaseModel):
    choices: list[Choice]


def sampling_fields(sampling: Sampling) -> dict[str, object]:
    """The fields that all servers name alike. The cut-offs that some of them apply by default are turned off."""
    fields: dict[str, object] = {"temperature": sampling.temperature, "top_p": sampling.top_p, "top_k": -1, "min_p": 0}
    if sampling.seed is not None:
        # llama.cpp has 32 bits for it, and takes -1 to mean no seed.
        fields["seed"] = sampling.seed % 2**31
    return fields


def token_name(token: int) -> str:
    """How a control or audio id is written as text."""
    named = {BEGIN_OF_TEXT: "<|begin_of_text|>", END_OF_TEXT: "<|eot_id|>"}
    return named.get(token, f"<custom_token_{token - FIRST_CUSTOM}>")
