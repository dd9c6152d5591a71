"""The base class for each kind of remote server, and the parts of OpenAI's format that they share."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from tts_server.config.settings import Settings
from tts_server.engines.http.connection import HttpConnection
from tts_server.engines.http.errors import WrongServer
from tts_server.engines.http.link import LinkTimings
from tts_server.engines.orpheus.profiles.profile import Profile, TokenIds
from tts_server.engines.orpheus.source import GenerationRequest, Slack, SourceLimits
from tts_server.engines.voices import Sampling
from tts_server.snac import CODEBOOK_SIZE, SLOTS

MODELS_PATH = "/v1/models"
KOBOLD_OWNER = "koboldcpp"
VLLM_OWNER = "vllm"


class ModelFacts(BaseModel):
    """The facts that llama-server lists of its GGUF file."""

    n_vocab: int | None = None
    n_params: object = None
    size: object = None


class ListedModel(BaseModel):
    """One model in a server's list."""

    id: str
    owned_by: str | None = None
    max_model_len: int | None = None
    loaded_context_length: int | None = None
    meta: ModelFacts | None = None
    root: str | None = None
    """Where vLLM loaded it from."""
    parent: str | None = None

    @property
    def is_adapter(self) -> bool:
        return self.owned_by == VLLM_OWNER and self.parent is not None


class ModelList(BaseModel):
    """The reply of /v1/models."""

    data: list[ListedModel] | None
    """Null from an Ollama that has no models."""


@dataclass(frozen=True)
class Endpoint:
    """The model that was chosen on a remote server, and all that it takes to talk to it."""

    connection: HttpConnection
    model: ListedModel
    settings: Settings
    profile: Profile
    timings: LinkTimings
    adapters: Mapping[str, str]
    """The server's name for each adapter, by its `source` in our settings."""

    def require_audio_tokens(self, vocabulary_size: int | None) -> None:
        if vocabulary_size and vocabulary_size < self.profile.ids.end_of_audio:
            raise WrongServer(
                f"The remote server's model {self.model.id} has no audio tokens. Give it an Orpheus model."
            )

    def usable_context(self, reported: int | None) -> int:
        return min(reported or self.settings.max_model_len, self.settings.max_model_len)


class TokenServer(ABC):
    """The client for one kind of server, which asks it for tokens in its own way."""

    kind: str

    def __init__(self, endpoint: Endpoint, limits: SourceLimits) -> None:
        self.limits = limits
        self.facts: dict[str, object] = {}
        """What the server says of its model, beyond the list of models."""
        self.digest: str | None = None
        """Of the model's content, from a server that tells it."""
        self._connection = endpoint.connection
        self._timings = endpoint.timings
        self._model = endpoint.model.id
        self._ids = endpoint.profile.ids

    @abstractmethod
    def generate(self, request: GenerationRequest, slack: Slack) -> AsyncGenerator[Sequence[int], None]:
        """Yield ids, and return only if the server says that the model has ended by itself.

        No more than `limits.streams` of these run at once.
        """

    async def keep_loaded(self) -> None:
        """Runs until it is cancelled, for a server that would unload an idle model."""
        return


class FrameCountdown:
    """A count of the events that must come before the next frame is whole, where each has one id."""

    def __init__(self, ids: TokenIds) -> None:
        self._audio = range(ids.first_audio, ids.end_of_audio)
        self._missing = 1

    def add(self, ids: Sequence[int], events: int) -> None:
        self._missing = 1
        if len(ids) == events and ids[-1] in self._audio:
            next_slot = ((ids[-1] - self._audio.start) // CODEBOOK_SIZE + 1) % SLOTS
            self._missing = SLOTS - next_slot

    def missing(self) -> int:
        return self._missing


def sampling_fields(sampling: Sampling) -> dict[str, object]:
    """The fields that all servers name alike. The cut-offs that some of them apply by default are turned off."""
    fields: dict[str, object] = {"temperature": sampling.temperature, "top_p": sampling.top_p, "top_k": -1, "min_p": 0}
    if sampling.seed is not None:
        # llama.cpp has 32 bits for it, and takes -1 to mean no seed.
        fields["seed"] = sampling.seed % 2**31
    return fields
