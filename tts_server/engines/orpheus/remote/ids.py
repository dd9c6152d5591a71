"""`/v1/completions` with token ids in and out, as vLLM and SGLang both offer it."""

from collections.abc import AsyncGenerator, Sequence

from tts_server.engines.orpheus.remote.completion import COMPLETIONS_PATH, CompletionEvent, ids_in
from tts_server.engines.orpheus.remote.server import Endpoint, Server, sampling_fields
from tts_server.engines.orpheus.source import Slack, SourceLimits, TokenRequest

STREAMS_IF_UNKNOWN = 16


class IdServer(Server):
    """Is prompted with ids, and answers with ids. `own_fields` are sent with each request."""

    def __init__(
        self, kind: str, endpoint: Endpoint, limits: SourceLimits, takes_min_tokens: bool = True, **own_fields: object
    ) -> None:
        super().__init__(endpoint, limits)
        self._adapters = endpoint.adapters
        self._takes_min_tokens = takes_min_tokens
        self._own_fields = own_fields
        self.kind = kind

    def generate(self, request: TokenRequest, slack: Slack) -> AsyncGenerator[Sequence[int], None]:
        body = {
            "model": self._adapters[request.adapter] if request.adapter else self._model,
            "prompt": list(request.prompt),
            "max_tokens": request.max_tokens,
            "min_tokens": request.min_tokens if self._takes_min_tokens else 0,
            "stop_token_ids": [self._ids.end_of_speech],
            # Older versions ignore this, and their text is read instead.
            "return_token_ids": True,
            "repetition_penalty": request.sampling.repetition_penalty,
            **sampling_fields(request.sampling),
            **self._own_fields,
        }
        return ids_in(self._connection.stream(COMPLETIONS_PATH, body, CompletionEvent, slack), self._ids)
