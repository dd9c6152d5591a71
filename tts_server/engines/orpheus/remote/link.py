"""One server as it was found at a start: which kind it is, what it can hold, and whether it is still there."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from typing import NoReturn, Self

from tts_server.engines.base import BudgetExhausted
from tts_server.engines.orpheus.profiles.profile import Profile
from tts_server.engines.orpheus.prompt import Prompter
from tts_server.engines.orpheus.remote import llama, ollama, sglang, text, vllm
from tts_server.engines.orpheus.remote.connection import Connection
from tts_server.engines.orpheus.remote.errors import Misdirected, NotAnswering, Silent
from tts_server.engines.orpheus.remote.server import MODELS_PATH, Endpoint, ListedModel, ModelList, Server
from tts_server.engines.orpheus.source import Slack, TokenRequest
from tts_server.errors import EngineError, EngineUnavailable
from tts_server.settings import Settings

CHECK_INTERVAL = 1.0
CHECK_TIMEOUT = 5.0
RECHECK_DELAY = 0.25

SERVERS_WITH_IDS: dict[str | None, Callable[[Endpoint], Awaitable[Server | None]]] = {
    "vllm": vllm.connect,
    "sglang": sglang.connect,
    "llamacpp": llama.connect,
}


class Link:
    """Keeps requests within a server's limits, and notices when the server is lost."""

    def __init__(self, endpoint: Endpoint, server: Server) -> None:
        self.server = server
        self._endpoint = endpoint
        self._turns = asyncio.Semaphore(server.limits.streams)
        self._running = 0
        self._pieces_received = 0

    @classmethod
    async def open(
        cls,
        connection: Connection,
        settings: Settings,
        profile: Profile,
        load_prompter: Callable[[], Awaitable[Prompter]],
    ) -> Self:
        model = _choose_model(await _list_models(connection), settings.model)
        endpoint = Endpoint(connection, model, settings, profile)
        connect = SERVERS_WITH_IDS.get(model.owned_by)
        server = await connect(endpoint) if connect else None
        server = server or await ollama.connect(endpoint, await load_prompter())
        server = server or await text.connect(endpoint, await load_prompter())
        return cls(endpoint, server)

    async def generate(self, request: TokenRequest, slack: Slack) -> AsyncGenerator[Sequence[int], None]:
        """Requests beyond the server's limit wait here for a turn, under their caller's deadline."""
        room, end = request.max_tokens, self._endpoint.profile.ids.end_of_speech
        self._running += 1
        try:
            async with self._turns, aclosing(self.server.generate(request, slack)) as pieces:
                async for piece in pieces:
                    self._pieces_received += 1
                    allowed = piece[:room]
                    has_ended = end in allowed
                    if ids := allowed[: allowed.index(end)] if has_ended else allowed:
                        yield ids
                    if has_ended:
                        return
                    if len(piece) > room:
                        raise BudgetExhausted
                    room -= len(piece)
        except EngineUnavailable:
            raise
        except EngineError:
            with suppress(Silent):
                await self._check()
            raise
        finally:
            self._running -= 1

    async def watch(self) -> NoReturn:
        keeping = asyncio.create_task(self.server.keep_loaded())
        try:
            await self._check_until_lost()
        finally:
            keeping.cancel()

    async def _check_until_lost(self) -> NoReturn:
        while True:
            await asyncio.sleep(CHECK_INTERVAL)
            pieces_before = self._pieces_received
            try:
                await self._check()
            except Silent:
                # A busy server may be slow to answer. If it has frozen, the deadlines of its streams tell.
                if not self._running and self._pieces_received == pieces_before:
                    raise

    async def _check(self) -> None:
        """Raise EngineUnavailable if the server is gone. One failed connection is not proof of that."""
        try:
            await self._find_model()
        except Silent:
            raise
        except EngineUnavailable:
            await asyncio.sleep(RECHECK_DELAY)
            await self._find_model()

    async def _find_model(self) -> None:
        ours, listed = self._endpoint.model, await _list_models(self._endpoint.connection)
        if (ours.id, ours.owned_by) not in [(model.id, model.owned_by) for model in listed]:
            raise NotAnswering("The remote server no longer has its model.")


async def _list_models(connection: Connection) -> list[ListedModel]:
    models = await connection.get(MODELS_PATH, ModelList, CHECK_TIMEOUT)
    if models is None:
        raise Misdirected(
            f"The remote server lists no models at {MODELS_PATH}. "
            "Set engine_url to the address of vllm serve, SGLang, llama-server, Ollama, KoboldCpp or LM Studio."
        )
    if not models.data:
        raise NotAnswering("The remote server has no model. Give it an Orpheus model.")
    return models.data


def _choose_model(listed: list[ListedModel], wanted: str | None) -> ListedModel:
    # Ollama lists a name that has no tag as name:latest.
    names = {wanted.casefold(), f"{wanted.casefold()}:latest"} if wanted else set()
    named = [model for model in listed if model.id.casefold() in names]
    orpheus = [model for model in listed if "orpheus" in model.id.casefold()]
    for candidates in (named, listed, orpheus):
        if len(candidates) == 1:
            return candidates[0]
    raise Misdirected(
        f"The remote server has several models: {', '.join(model.id for model in listed[:20])}. "
        "Set model to one of them, and tokenizer to the hub id or folder of its tokenizer."
    )
