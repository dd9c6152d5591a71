"""The client for `vllm serve`: its limits, and the LoRA adapters that it loads itself and lists as models."""

import logging
import re
import shlex
from collections.abc import Sequence
from contextlib import aclosing, suppress

from tts_server.config.settings import Settings
from tts_server.engines.base import BudgetExhausted
from tts_server.engines.http.connection import HttpConnection
from tts_server.engines.http.errors import WrongServer
from tts_server.engines.orpheus.remote.completion import STREAMS_IF_UNKNOWN, IdServer
from tts_server.engines.orpheus.remote.server import VLLM_OWNER, Endpoint, ListedModel, TokenServer
from tts_server.engines.orpheus.source import GenerationRequest, SourceLimits, no_slack
from tts_server.engines.voices import Sampling
from tts_server.errors import EngineError, EngineUnavailable
from tts_server.snac import SLOTS

logger = logging.getLogger(__name__)

# The server does not tell its --max-num-seqs, and this is the least default.
DEFAULT_MAX_SEQUENCES = 128
_ADAPTER_SLOTS = re.compile(rb'^vllm:lora_requests_info\{.*\bmax_lora="(\d+)"', re.MULTILINE)


async def connect(endpoint: Endpoint) -> IdServer:
    context = endpoint.usable_context(endpoint.model.max_model_len)
    streams = endpoint.settings.max_streams or _streams_in_cache(await _metrics(endpoint.connection), context)
    # An event for each frame, not each token. vLLM counts from the first token, so each frame comes one step late.
    server = IdServer("vLLM", endpoint, SourceLimits(streams, context), stream_interval=SLOTS)
    if endpoint.adapters:
        # The metrics tell the slots only once the server has run a step.
        await _try_adapters(server, endpoint)
        _check_slots(await _metrics(endpoint.connection), endpoint)
    return server


def find_adapters(settings: Settings, base: ListedModel, listed: Sequence[ListedModel]) -> dict[str, str]:
    """The server's name for each adapter's `source`. It may list one by that source, its root or the voice's name."""
    if settings.adapters and base.owned_by != VLLM_OWNER:
        raise WrongServer(
            "The setting adapters needs vllm serve, and the remote server is another kind. "
            "Use that, or merge the adapter into a model of its own."
        )
    served = [model for model in listed if model.is_adapter]
    names = {model.id.casefold(): model.id for model in served}
    places = {model.root: model.id for model in served} | {model.id: model.id for model in served}
    found: dict[str, str] = {}
    for voice, table in settings.adapters.items():
        if name := places.get(table.source) or names.get(voice.casefold()):
            found.setdefault(table.source, name)
    if missing := [voice for voice, table in settings.adapters.items() if table.source not in found]:
        voices = {table.source: voice for voice, table in settings.adapters.items()}
        modules = shlex.join(f"{voice}={source}" for source, voice in voices.items())
        raise WrongServer(
            f"The remote server has no adapter for {', '.join(missing)}. Start it with --enable-lora "
            f"--max-loras {len(voices)} --lora-modules {modules}, and their largest rank as --max-lora-rank."
        )
    return found


async def _try_adapters(server: TokenServer, endpoint: Endpoint) -> None:
    """Ask for one token of each adapter, which also brings it into its slot before anyone listens."""
    layout = endpoint.profile.prompt
    for source, name in endpoint.adapters.items():
        request = GenerationRequest(layout.opening + layout.closing, 1, Sampling(), source)
        try:
            with suppress(BudgetExhausted):
                async with aclosing(server.generate(request, no_slack)) as pieces:
                    async for _ in pieces:
                        pass
        except EngineUnavailable:
            raise
        except EngineError as error:
            raise WrongServer(f"The remote server cannot run the adapter {name}. {error}") from None


def _check_slots(metrics: bytes, endpoint: Endpoint) -> None:
    """With fewer slots than adapters, vLLM would keep one voice waiting until another has ended."""
    needed = len(set(endpoint.adapters.values()))
    if (slots := _ADAPTER_SLOTS.search(metrics)) and int(slots[1]) < needed:
        raise WrongServer(
            f"The remote server runs {int(slots[1])} of our {needed} adapters at once, so a stream would have to wait "
            f"for another's end. Start it with --max-loras {needed}."
        )
    if not slots and needed > 1:
        logger.warning("The remote server does not tell its --max-loras. Below %d, streams will run dry.", needed)


async def _metrics(connection: HttpConnection) -> bytes:
    with suppress(EngineError):  # A proxy may well keep them to itself.
        return await connection.fetch("/metrics") or b""
    return b""


def _streams_in_cache(metrics: bytes, context: int) -> int:
    cache = re.search(rb"^vllm:cache_config_info\{.*", metrics, re.MULTILINE)
    sizes = re.findall(rb'\b(?:block_size|num_gpu_blocks)="(\d+)"', cache[0] if cache else b"")
    if len(sizes) != 2:
        return STREAMS_IF_UNKNOWN
    return max(1, min(int(sizes[0]) * int(sizes[1]) // context, DEFAULT_MAX_SEQUENCES))
