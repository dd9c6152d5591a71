"""The link to a server of tokens: finding out which kind it is, and which of its models is ours."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import NoReturn, Self

from tts_server.config.settings import Settings
from tts_server.engines.base import BudgetExhausted
from tts_server.engines.fingerprints import fingerprint_of
from tts_server.engines.http.connection import HttpConnection
from tts_server.engines.http.errors import NotAnswering, WrongServer
from tts_server.engines.http.link import Link, LinkTimings
from tts_server.engines.orpheus.profiles.profile import Profile
from tts_server.engines.orpheus.prompt import Vocabulary
from tts_server.engines.orpheus.remote import completion, llama, ollama, sglang, vllm
from tts_server.engines.orpheus.remote.server import MODELS_PATH, Endpoint, ListedModel, ModelList, TokenServer
from tts_server.engines.orpheus.source import GenerationRequest, Slack

SERVERS_WITH_IDS: dict[str | None, Callable[[Endpoint], Awaitable[TokenServer | None]]] = {
    "vllm": vllm.connect,
    "sglang": sglang.connect,
    "llamacpp": llama.connect,
}


class TokenLink(Link):
    """One server of tokens as it was found at a start."""

    def __init__(self, endpoint: Endpoint, server: TokenServer, listed: Sequence[ListedModel]) -> None:
        super().__init__(server.limits.streams, endpoint.timings)
        self.server = server
        self._endpoint = endpoint
        self._listed = listed

    @classmethod
    async def open(
        cls,
        connection: HttpConnection,
        settings: Settings,
        profile: Profile,
        timings: LinkTimings,
        load_vocabulary: Callable[[], Awaitable[Vocabulary]],
    ) -> Self:
        listed = await _list_models(connection, timings.check_timeout)
        # Without the setting adapters, one of the server's may be the very model that is meant.
        bases = [model for model in listed if not (settings.adapters and model.is_adapter)]
        model = _choose_model(bases, settings.model, profile)
        endpoint = Endpoint(connection, model, settings, profile, timings, vllm.find_adapters(settings, model, listed))
        connect = SERVERS_WITH_IDS.get(model.owned_by)
        server = await connect(endpoint) if connect else None
        if server is None and not profile.ids.has_custom_names:
            raise WrongServer(
                f"The remote server answers in text, which cannot carry the audio of the profile {profile.name}. "
                "Run the model on vllm serve, SGLang or llama-server."
            )
        server = server or await ollama.connect(endpoint, await load_vocabulary())
        server = server or await completion.connect_by_text(endpoint, await load_vocabulary())
        return cls(endpoint, server, listed)

    def fingerprints(self, address: str) -> dict[str | None, str]:
        """The model's fingerprint under None, and each adapter's under its source."""
        ours, roots = self._endpoint.model, {model.id: model.root for model in self._listed}
        sizes = (ours.meta.n_vocab, ours.meta.n_params, ours.meta.size) if ours.meta else None
        # Two servers may have different weights under the same names, so without a digest the address counts too.
        identity = address, ours.id, ours.owned_by, ours.root, roots.get(ours.parent or ""), sizes, self.server.facts
        model = fingerprint_of(self.server.digest or identity)
        adapters = self._endpoint.adapters.items()
        return {None: model, **{source: fingerprint_of(model, name, roots[name]) for source, name in adapters}}

    async def generate(self, request: GenerationRequest, slack: Slack) -> AsyncGenerator[Sequence[int], None]:
        room, end = request.max_tokens, self._endpoint.profile.ids.end_of_speech
        async with self._request_slot(), aclosing(self.server.generate(request, slack)) as pieces:
            async for piece in pieces:
                self._chunks_received += 1
                allowed = piece[:room]
                has_ended = end in allowed
                if ids := allowed[: allowed.index(end)] if has_ended else allowed:
                    yield ids
                if has_ended:
                    return
                if len(piece) > room:
                    raise BudgetExhausted
                room -= len(piece)

    async def watch(self) -> NoReturn:
        keeping = asyncio.create_task(self.server.keep_loaded())
        try:
            await super().watch()
        finally:
            keeping.cancel()

    async def _probe(self, timeout: float) -> None:
        ours, listed = self._endpoint.model, await _list_models(self._endpoint.connection, timeout)
        if (ours.id, ours.owned_by) not in [(model.id, model.owned_by) for model in listed]:
            raise NotAnswering("The remote server no longer has its model.")


async def _list_models(connection: HttpConnection, timeout: float) -> list[ListedModel]:
    models = await connection.get(MODELS_PATH, ModelList, timeout)
    if models is None:
        raise WrongServer(
            f"The remote server lists no models at {MODELS_PATH}. "
            "Set engine_url to the address of vllm serve, SGLang, llama-server, Ollama, KoboldCpp or LM Studio."
        )
    if not models.data:
        raise NotAnswering("The remote server has no model. Give it an Orpheus model.")
    return models.data


def _choose_model(listed: list[ListedModel], wanted: str | None, profile: Profile) -> ListedModel:
    # Ollama lists a name that has no tag as name:latest.
    names = {wanted.casefold(), f"{wanted.casefold()}:latest"} if wanted else set()
    named = [model for model in listed if model.id.casefold() in names]
    alike = [[model for model in listed if word in model.id.casefold()] for word in (profile.name, "orpheus")]
    for candidates in (named, listed, *alike):
        if len(candidates) == 1:
            return candidates[0]
    raise WrongServer(
        f"The remote server has several models: {', '.join(model.id for model in listed[:20])}. "
        "Set model to one of them, and tokenizer to the hub id or folder of its tokenizer."
    )
