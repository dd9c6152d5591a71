"""The client for SGLang, with the limits that it tells."""

from contextlib import suppress

from pydantic import BaseModel, PositiveInt

from tts_server.engines.http.connection import HttpConnection
from tts_server.engines.orpheus.remote.completion import STREAMS_IF_UNKNOWN, IdServer
from tts_server.engines.orpheus.remote.server import Endpoint
from tts_server.engines.orpheus.source import SourceLimits
from tts_server.errors import EngineError

_MODEL_FACTS = {"model_path", "revision", "weight_version", "dtype", "quantization", "kv_cache_dtype"}


class _ReplicaState(BaseModel):
    """One data-parallel copy of the model."""

    effective_max_running_requests_per_dp: PositiveInt | None = None


class _SglangInfo(BaseModel):
    """The reply of /server_info."""

    max_total_num_tokens: PositiveInt
    """The cache of each data-parallel replica."""
    max_req_input_len: PositiveInt
    """A few tokens less than the context or the cache, whichever is smaller."""
    max_running_requests: PositiveInt | None = None
    internal_states: list[_ReplicaState] = []
    skip_tokenizer_init: bool = False
    """Without its tokenizer, SGLang fails a request that has `min_tokens`."""
    model_path: object = None
    revision: object = None
    weight_version: object = None
    dtype: object = None
    quantization: object = None
    kv_cache_dtype: object = None

    def streams(self, context: int) -> int:
        in_cache = max(1, self.max_total_num_tokens // context)
        return sum(
            min(in_cache, replica.effective_max_running_requests_per_dp or self.max_running_requests or in_cache)
            for replica in self.internal_states or [_ReplicaState()]
        )


async def connect(endpoint: Endpoint) -> IdServer:
    info = await _server_info(endpoint.connection)
    context = endpoint.usable_context(info.max_req_input_len if info else endpoint.model.max_model_len)
    streams = endpoint.settings.max_streams or (info.streams(context) if info else STREAMS_IF_UNKNOWN)
    has_tokenizer = info is not None and not info.skip_tokenizer_init
    server = IdServer("SGLang", endpoint, SourceLimits(streams, context), takes_min_tokens=has_tokenizer)
    server.facts = info.model_dump(include=_MODEL_FACTS) if info else {}
    return server


async def _server_info(connection: HttpConnection) -> _SglangInfo | None:
    with suppress(EngineError):  # It holds all of the server's settings, so a proxy may refuse it.
        return await connection.get("/server_info", _SglangInfo)
    return None
