"""What the remote source asks of each kind of server, and the parts of the OpenAI format that they share."""

from collections.abc import AsyncGenerator, Sequence
from typing import Protocol

from pydantic import BaseModel

from tts_server.engines.base import Sampling
from tts_server.engines.orpheus.layout import END_OF_AUDIO
from tts_server.engines.orpheus.source import SourceLimits, TokenRequest
from tts_server.errors import EngineError, EngineUnavailable
from tts_server.settings import Settings

MODELS_PATH = "/v1/models"
KOBOLD_OWNER = "koboldcpp"


class Server(Protocol):
    kind: str
    limits: SourceLimits

    def generate(self, request: TokenRequest) -> AsyncGenerator[Sequence[int], None]:
        """Yield ids, and return only if the server says that the model has ended by itself.

        No more than `limits.streams` of these run at once.
        """

    async def keep_loaded(self) -> None:
        """Runs until it is cancelled, for a server that would unload an idle model."""
        return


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
    data: list[ListedModel] | None
    """Null from an Ollama that has no models."""


def require_audio_tokens(model: ListedModel, vocabulary_size: int | None) -> None:
    if vocabulary_size and vocabulary_size < END_OF_AUDIO:
        raise Misdirected(f"The remote server's model {model.id} has no audio tokens. Give it an Orpheus model.")


def usable_context(reported: int | None, settings: Settings) -> int:
    return min(reported or settings.max_model_len, settings.max_model_len)


def sampling_fields(sampling: Sampling) -> dict[str, object]:
    """The fields that all servers name alike. The cut-offs that some of them apply by default are turned off."""
    fields: dict[str, object] = {"temperature": sampling.temperature, "top_p": sampling.top_p, "top_k": -1, "min_p": 0}
    if sampling.seed is not None:
        # llama.cpp has 32 bits for it, and takes -1 to mean no seed.
        fields["seed"] = sampling.seed % 2**31
    return fields
