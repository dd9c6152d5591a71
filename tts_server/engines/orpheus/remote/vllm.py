"""What `vllm serve` tells of its limits."""

import re
from contextlib import suppress

from tts_server.engines.orpheus.remote.adapters import check_slots, try_adapters
from tts_server.engines.orpheus.remote.ids import STREAMS_IF_UNKNOWN, IdServer
from tts_server.engines.orpheus.remote.server import Endpoint
from tts_server.engines.orpheus.source import SourceLimits
from tts_server.engines.peer.connection import Connection
from tts_server.errors import EngineError
from tts_server.snac import SLOTS

# The server does not tell its --max-num-seqs, and this is the least default.
DEFAULT_MAX_SEQUENCES = 128


async def connect(endpoint: Endpoint) -> IdServer:
    context = endpoint.usable_context(endpoint.model.max_model_len)
    streams = endpoint.settings.max_streams or _streams_in_cache(await _metrics(endpoint.connection), context)
    # An event for each frame, not each token. vLLM counts from the first token, so each frame comes one step late.
    server = IdServer("vLLM", endpoint, SourceLimits(streams, context), stream_interval=SLOTS)
    if endpoint.adapters:
        # The metrics tell the slots only once the server has run a step.
        await try_adapters(server, endpoint)
        check_slots(await _metrics(endpoint.connection), endpoint)
    return server


async def _metrics(connection: Connection) -> bytes:
    with suppress(EngineError):  # A proxy may well keep them to itself.
        return await connection.fetch("/metrics") or b""
    return b""


def _streams_in_cache(metrics: bytes, context: int) -> int:
    cache = re.search(rb"^vllm:cache_config_info\{.*", metrics, re.MULTILINE)
    sizes = re.findall(rb'\b(?:block_size|num_gpu_blocks)="(\d+)"', cache[0] if cache else b"")
    if len(sizes) != 2:
        return STREAMS_IF_UNKNOWN
    return max(1, min(int(sizes[0]) * int(sizes[1]) // context, DEFAULT_MAX_SEQUENCES))
