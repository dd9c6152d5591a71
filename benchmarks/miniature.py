"""16 streams of the miniature: audio from our whole server over WebSocket, against stock vLLM's tokens alone.

Both run on real vLLM, stay loaded and take turns. The miniature's layers cost almost nothing, so this shows the cost
of everything around them, and says nothing of Orpheus's speed.
"""

import asyncio
import itertools
import statistics
import tempfile
import time
from pathlib import Path

from testbed.miniature.expand import expand
from testbed.miniature.layout import SENTENCES
from testbed.server import running_server
from tts_server.bench.client import Outcome, Target, speak
from tts_server.engines.base import Sampling
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.prompt import Prompter
from tts_server.engines.orpheus.source import TokenRequest
from tts_server.engines.orpheus.vllm.source import VllmSource
from tts_server.settings import Settings
from tts_server.snac import TOKENS_PER_SECOND

STREAMS = 16
ROUNDS = 5
TEXTS = list(itertools.islice(itertools.cycle(SENTENCES), STREAMS))


async def stock_tokens(source, prompter):
    async def count(text):
        request = TokenRequest(prompter.encode("tara", text), 1000, Sampling())
        return sum([len(ids) async for ids in source.generate(request)])

    return sum(await asyncio.gather(*map(count, TEXTS)))


async def our_tokens(target):
    """Counted from the audio that arrived, so the trimmed silence counts against us."""
    calls = await asyncio.gather(*(speak(target, text) for text in TEXTS))
    assert all(call.outcome is Outcome.COMPLETE for call in calls), calls
    return TOKENS_PER_SECOND * sum(call.player.audio_seconds for call in calls)


async def per_second(tokens):
    began = time.perf_counter()
    return await tokens / (time.perf_counter() - began)


async def measure(settings, target):
    source, prompter = VllmSource(settings, ORPHEUS, tuned=False), Prompter.load(settings, ORPHEUS.prompt)
    try:
        await source.start(lambda state: None)
        return [
            (await per_second(stock_tokens(source, prompter)), await per_second(our_tokens(target)))
            for _ in range(ROUNDS)
        ]
    finally:
        await source.close()


def main():
    with tempfile.TemporaryDirectory() as folder:
        expand(Path(folder))
        values = {"model": f"{folder}/orpheus", "codec": f"{folder}/snac", "max_streams": STREAMS}
        with running_server(**values) as server:
            rounds = asyncio.run(measure(Settings(**values), Target.at(server.url)))
            limit = server.metric("tts_stream_limit")
    stock, ours = map(statistics.median, zip(*rounds, strict=True))
    print(f"stock vLLM, tokens alone: {stock:.0f} tokens a second")
    print(f"our server, as audio: {ours:.0f} tokens a second, with {limit:.0f} streams admitted at once")
    print(f"ratio: {statistics.median(ours / stock for stock, ours in rounds):.1f}, the median of {ROUNDS} rounds")


if __name__ == "__main__":
    main()
