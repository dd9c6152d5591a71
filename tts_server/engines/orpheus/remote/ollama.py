"""The client for Ollama's own API. Its `/v1/completions` wraps the prompt in a template and drops the penalty."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from functools import partial

from pydantic import BaseModel, Field

from tts_server.engines.http.connection import HttpConnection
from tts_server.engines.http.errors import WrongServer
from tts_server.engines.orpheus.prompt import Vocabulary
from tts_server.engines.orpheus.remote.completion import CompletionChoice, TextServer, ids_in
from tts_server.engines.orpheus.remote.server import KOBOLD_OWNER, Endpoint, ListedModel, sampling_fields
from tts_server.engines.orpheus.source import GenerationRequest, Slack, SourceLimits
from tts_server.errors import EngineError

logger = logging.getLogger(__name__)

GENERATE_PATH = "/api/generate"
# Hanging up aborts a load, so one that outlasts stall_timeout would otherwise never end.
MAX_LOAD_SECONDS = 600.0
# A lease that is renewed, so that the memory is freed however this process ends.
KEEP_LOADED_SECONDS = 300


class _OllamaVersion(BaseModel):
    version: str


class _ShownModel(BaseModel):
    """The reply of /api/show."""

    facts: dict[str, object] = Field(alias="model_info")

    def number(self, name: str) -> int | None:
        value = self.facts.get(f"{self.facts.get('general.architecture')}.{name}")
        return value if isinstance(value, int) else None


class _StoredModel(BaseModel):
    name: str
    digest: str


class _StoredModels(BaseModel):
    """The reply of /api/tags."""

    models: list[_StoredModel]


class _OllamaEvent(BaseModel):
    done: bool
    response: str = ""
    done_reason: str | None = None

    @property
    def choices(self) -> list[CompletionChoice]:
        return [CompletionChoice(text=self.response, finish_reason=self.done_reason)]


class OllamaServer(TextServer):
    """An Ollama server, which also has to be told to load the model and to keep it loaded."""

    kind = "Ollama"

    def generate(self, request: GenerationRequest, slack: Slack) -> AsyncGenerator[Sequence[int], None]:
        body = self._body(
            num_predict=request.max_tokens,
            stop=[self._ids.end_name],
            repeat_penalty=request.sampling.repetition_penalty,
            repeat_last_n=self.limits.context,
            **sampling_fields(request.sampling),
        )
        body |= {"prompt": self._vocabulary.as_text(request.prompt), "raw": True}
        return ids_in(partial(self._connection.stream, GENERATE_PATH, body, _OllamaEvent, slack), self._ids)

    async def keep_loaded(self) -> None:
        while True:
            await asyncio.sleep(self._timings.renew_interval)
            with suppress(EngineError):  # Whether the server is lost is for the link to say.
                await self.load()

    async def load(self) -> None:
        """A request without a prompt only loads the model."""
        if await self._connection.post(GENERATE_PATH, self._body(), _OllamaEvent, MAX_LOAD_SECONDS) is None:
            raise WrongServer(f"Ollama cannot load {self._model}. It may lack the memory: see its log.")

    def _body(self, **options: object) -> dict[str, object]:
        """What every request must agree on, or Ollama loads the model again."""
        return {
            "model": self._model,
            "keep_alive": KEEP_LOADED_SECONDS,
            # By default it makes room in a full context by dropping the start, which is the text to be spoken.
            "shift": False,
            "truncate": False,
            "options": {"num_ctx": self.limits.context, **options},
        }


async def connect(endpoint: Endpoint, vocabulary: Vocabulary) -> OllamaServer | None:
    """Returns once the model is loaded, or with None if the server is not Ollama."""
    connection, model = endpoint.connection, endpoint.model
    if not await _has_ollamas_version(connection, model):
        return None
    shown = await connection.post("/api/show", {"model": model.id}, _ShownModel)
    if shown is None:
        return None
    endpoint.require_audio_tokens(shown.number("vocab_size"))
    context = endpoint.usable_context(shown.number("context_length"))
    # It does not tell its OLLAMA_NUM_PARALLEL, which is 1 by default.
    limits = SourceLimits(endpoint.settings.max_streams or 1, context)
    server = OllamaServer(endpoint, limits, vocabulary)
    server.digest = await _digest_of(connection, model)
    logger.info("Asking Ollama to load %s.", model.id)
    await server.load()
    return server


async def _digest_of(connection: HttpConnection, model: ListedModel) -> str | None:
    with suppress(WrongServer):  # A proxy may refuse this route. A passing fault must not change the fingerprint.
        if stored := await connection.get("/api/tags", _StoredModels):
            return next((each.digest for each in stored.models if each.name == model.id), None)
    return None


async def _has_ollamas_version(connection: HttpConnection, model: ListedModel) -> bool:
    # KoboldCpp imitates these routes, but puts a template around the prompt.
    if model.owned_by != KOBOLD_OWNER:
        with suppress(EngineError):  # Another server's proxy may refuse a route that it does not know.
            return await connection.get("/api/version", _OllamaVersion) is not None
    return False
