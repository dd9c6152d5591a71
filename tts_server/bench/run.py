"""A whole run: check that the server speaks, then measure one load after another."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from tts_server.api.transport.descriptors import raise_descriptor_limit
from tts_server.bench.client import speak
from tts_server.bench.load import Workload
from tts_server.bench.search import bracket, next_count
from tts_server.bench.step import Step, measure
from tts_server.errors import TTSError, Unauthorized

# Time for the server to drop the calls that the step before hung up on.
SETTLE_SECONDS = 0.3


async def check_server(workload: Workload) -> None:
    """Raise the cause unless one call gets sound."""
    call = await speak(workload.target, workload.texts[0], hang_up_after=0)
    if call.code == Unauthorized.code:
        raise Unauthorized(f"{workload.target} needs one of its API keys. Give it with --api-key or TTS_API_KEYS.")
    if call.has_failed:
        hint = (
            " Check the URL, and that tts-server runs there." if call.code in ("connection_failed", "bad_reply") else ""
        )
        raise TTSError(f"{workload.target} did not speak. {call.message}{hint}", code=call.code)


async def run_steps(
    workload: Workload, max_wait: float, *, streams: Sequence[int] = (), rates: Sequence[float] = ()
) -> AsyncIterator[Step]:
    """Measure each of these loads. With none, search for the most streams."""
    raise_descriptor_limit()  # Running out of sockets would count against the server.
    steps: list[Step] = []
    search = iter(lambda: next_count(*bracket(steps)), None)
    for load in rates or streams or search:
        await asyncio.sleep(SETTLE_SECONDS)
        steps.append(await measure(load, workload.arrivals(load) if rates else workload.streams(int(load)), max_wait))
        yield steps[-1]
