"""`/v1/completions` with token ids in and out, as vLLM and SGLang both offer it."""

from collections.abc import AsyncGenerator, Sequence

from tts_server.engines.orpheus.layout import END_OF_SPEECH
from tts_server.engines.orpheus.remote.completion import COMPLETIONS_PATH, CompletionEvent, ids_in
from tts_server.engines.orpheus.remote.connection import Connection
from tts_server.engines.orpheus.remote.server import Server, sampling_fields
from tts_server.engines.orpheus.source import SourceLimits, TokenRequest

STREAMS_IF_UNKNOWN = 16


class IdServer(Server):
    def __init__(self, kind: str, connection: Connection, model: str, limits: SourceLimits) -> None:
        self.kind = kind
        self._connection = connection
        self._model = model
        self.limits = limits

    def generate(self, request: TokenRequest) -> AsyncGenerator[Sequence[int], None]:
        body = {
            "model": self._model,
            "prompt": list(request.prompt),
            "max_tokens": request.max_tokens,
            "stop_token_ids": [END_OF_SPEECH],
            # Older versions ignore this, and their text is read instead.
            "return_token_ids": True,
            "repetition_penalty": request.sampling.repetition_penalty,
            **sampling_fields(request.sampling),
        }
        return ids_in(self._connection.stream(COMPLETIONS_PATH, body, CompletionEvent))
