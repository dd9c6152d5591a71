"""LoRA adapters on `vllm serve`, which loads them itself and lists each as a model."""

import logging
import re
import shlex
from collections.abc import Sequence
from contextlib import aclosing, suppress

from tts_server.config.settings import Settings
from tts_server.engines.base import BudgetExhausted
from tts_server.engines.orpheus.remote.server import VLLM_OWNER, Endpoint, ListedModel, Server
from tts_server.engines.orpheus.source import TokenRequest, no_slack
from tts_server.engines.peer.errors import Misdirected
from tts_server.engines.sampling import Sampling
from tts_server.errors import EngineError, EngineUnavailable

logger = logging.getLogger(__name__)

_SLOTS = re.compile(rb'^vllm:lora_requests_info\{.*\bmax_lora="(\d+)"', re.MULTILINE)


def find_adapters(settings: Settings, base: ListedModel, listed: Sequence[ListedModel]) -> dict[str, str]:
    """The server's name for each `source` of the settings: that source itself, what came from it, or its voice's."""
    if settings.adapters and base.owned_by != VLLM_OWNER:
        raise Misdirected(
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
        raise Misdirected(
            f"The remote server has no adapter for {', '.join(missing)}. Start it with --enable-lora "
            f"--max-loras {len(voices)} --lora-modules {modules}, and their largest rank as --max-lora-rank."
        )
    return found


async def try_adapters(server: Server, endpoint: Endpoint) -> None:
    """One token of each, which also brings it into its slot before anyone listens."""
    layout = endpoint.profile.prompt
    for source, name in endpoint.adapters.items():
        request = TokenRequest(layout.opening + layout.closing, 1, Sampling(), source)
        try:
            with suppress(BudgetExhausted):
                async with aclosing(server.generate(request, no_slack)) as pieces:
                    async for _ in pieces:
                        pass
        except EngineUnavailable:
            raise
        except EngineError as error:
            raise Misdirected(f"The remote server cannot run the adapter {name}. {error}") from None


def check_slots(metrics: bytes, endpoint: Endpoint) -> None:
    """With fewer slots than adapters, vLLM would keep one voice waiting until another has ended."""
    needed = len(set(endpoint.adapters.values()))
    if (slots := _SLOTS.search(metrics)) and int(slots[1]) < needed:
        raise Misdirected(
            f"The remote server runs {int(slots[1])} of our {needed} adapters at once, so a stream would have to wait "
            f"for another's end. Start it with --max-loras {needed}."
        )
    if not slots and needed > 1:
        logger.warning("The remote server does not tell its --max-loras. Below %d, streams will run dry.", needed)
