"""A script with no __main__ guard, whose event loop is on another thread. It runs until it is killed."""

import asyncio
import contextlib
import json
import signal
import sys
import threading

from tts_server.config.settings import Settings
from tts_server.engines.base import BudgetExhausted
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.source import GenerationRequest
from tts_server.engines.orpheus.vllm.source import VllmSource
from tts_server.engines.voices import Sampling

PROMPT = [1, ORPHEUS.prompt.closing[-1]]


async def draw(source, seed):
    drawn = []
    with contextlib.suppress(BudgetExhausted):
        async for ids in source.generate(GenerationRequest(PROMPT, 28 + 7 * seed, Sampling(seed=seed))):
            drawn += ids
    return drawn


async def main():
    source = VllmSource(Settings(model=sys.argv[1], engine_args={"load_format": "dummy", "seed": 0}), ORPHEUS)
    await source.start(lambda state: None)
    print("started", flush=True)
    await asyncio.to_thread(input)
    # Lengths differ, so rows move in the batch as requests end.
    print(json.dumps(await asyncio.gather(*(draw(source, seed) for seed in (0, 0, 3, 1, 2)))), flush=True)
    await source.watch()


print("top level", flush=True)
for signal_number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(signal_number, lambda *_: None)
thread = threading.Thread(target=asyncio.run, args=(main(),))
thread.start()
thread.join()
