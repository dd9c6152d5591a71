"""16 streams of the miniature: audio from our whole server, against stock vLLM's tokens alone.

As files, all 16 run at once. On sockets, the server admits only as many as it can keep in real time, and the rest wait.
Both engines are real vLLM, stay loaded and take turns. The miniature's layers cost almost nothing, so this shows the
cost of everything around them, and says nothing of Orpheus's speed.
"""

import asyncio
import itertools
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import httpx

from testbed.miniature.expand import expand
from testbed.miniature.layout import SENTENCES
from testbed.server import running_server
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.bench.client import CallOutcome, TargetServer, speak
from tts_server.config.settings import Settings
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.prompt import Prompter
from tts_server.engines.orpheus.source import GenerationRequest
from tts_server.engines.orpheus.vllm.source import VllmSource
from tts_server.engines.voices import Sampling
from tts_server.snac import TOKENS_PER_SECOND

STREAMS = 16
ROUNDS = 5
TEXTS = list(itertools.islice(itertools.cycle(SENTENCES), STREAMS))


async def stock_tokens(source, prompter):
    async def count(text):
        request = GenerationRequest(prompter.encode(ORPHEUS.voices[0], text), 1000, Sampling())
        return sum([len(ids) async for ids in source.generate(request)])

    return sum(await asyncio.gather(*map(count, TEXTS)))


async def file_tokens(url):
    async with httpx.AsyncClient(base_url=url, timeout=None, verify=False) as client:
        bodies = ({"text": text, "format": "pcm", "trim_silence": False} for text in TEXTS)
        replies = await asyncio.gather(*(client.post("/v1/synthesize", json=body) for body in bodies))
    return TOKENS_PER_SECOND * sum(len(reply.raise_for_status().content) for reply in replies) / 2 / SAMPLE_RATE


async def socket_tokens(url):
    calls = await asyncio.gather(*(speak(TargetServer.at(url), text, trim_silence=False) for text in TEXTS))
    assert all(call.outcome is CallOutcome.COMPLETE for call in calls), calls
    return TOKENS_PER_SECOND * sum(call.player.audio_seconds for call in calls)


async def per_second(tokens):
    began = time.perf_counter()
    return await tokens / (time.perf_counter() - began)


async def measure(settings, url):
    source, prompter = VllmSource(settings, ORPHEUS, tuned=False), Prompter.load(settings, ORPHEUS)
    try:
        await source.start(lambda state: None)
        turns = partial(stock_tokens, source, prompter), partial(socket_tokens, url), partial(file_tokens, url)
        return [[await per_second(turn()) for turn in turns] for _ in range(ROUNDS)]
    finally:
        await source.close()


def main():
    with tempfile.TemporaryDirectory() as folder:
        expand(Path(folder))
        values = {"model": f"{folder}/orpheus", "codec": f"{folder}/snac", "max_streams": STREAMS, "aligner": "off"}
        with running_server(**values) as server:
            rounds = asyncio.run(measure(Settings(**values), server.url))
    for turn, name in enumerate(("stock vLLM, tokens alone", "our server, on sockets", "our server, as files")):
        speed = statistics.median(speeds[turn] for speeds in rounds)
        ratios = sorted(speeds[turn] / speeds[0] for speeds in rounds)
        spread = f"{ratios[0]:.1f} to {ratios[-1]:.1f}"
        print(f"{name}: {speed:.0f} tokens a second, {statistics.median(ratios):.1f}x ({spread})")


if __name__ == "__main__":
    main()
