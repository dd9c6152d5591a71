"""Tokens a second for one stream: the tuned model step against stock vLLM, on random weights of Orpheus-3B's size.

Both engines stay loaded (about 16 GiB) and take short turns, so that a machine whose speed drifts treats them alike.
"""

import argparse
import asyncio
import contextlib
import json
import statistics
import tempfile
import time
from pathlib import Path

from tts_server.engines.base import BudgetExhausted
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.sizing.device import is_cpu_build
from tts_server.engines.orpheus.sizing.shape import ORPHEUS_3B
from tts_server.engines.orpheus.source import TokenRequest
from tts_server.engines.orpheus.vllm.source import VllmSource
from tts_server.engines.sampling import Sampling
from tts_server.settings import load_settings

TARGET = 1.14
# With a prompt of one id, the first step costs what every other does.
PROMPT = ORPHEUS.prompt.closing[-1:]


def write_config(folder: Path) -> None:
    llama = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "dtype": "bfloat16"}
    (folder / "config.json").write_text(json.dumps(ORPHEUS_3B.model_dump(exclude_none=True) | llama))


async def tokens_a_second(source: VllmSource, tokens: int) -> float:
    steps = 0
    start = time.perf_counter()
    with contextlib.suppress(BudgetExhausted):
        async for ids in source.generate(TokenRequest(PROMPT, tokens, Sampling())):
            steps += len(ids)
        steps += 1  # Random weights drew the end of speech.
    return steps / (time.perf_counter() - start)


async def measure(folder: Path, rounds: int, tokens: int) -> list[list[float]]:
    """Each round's speeds: stock, then ours."""
    settings = load_settings(model=folder, max_streams=1, codec_device="cpu", engine_args={"load_format": "dummy"})
    sources = VllmSource(settings, ORPHEUS, tuned=False), VllmSource(settings, ORPHEUS)
    # On a GPU, vLLM measures the free memory as it starts, so two cannot start at once.
    starting = asyncio.Semaphore(2 if is_cpu_build() else 1)

    async def start(source: VllmSource) -> None:
        async with starting:
            await source.start(lambda state: None)

    try:
        await asyncio.gather(*map(start, sources))
        for source in sources:
            await tokens_a_second(source, 2)
        return [[await tokens_a_second(source, tokens) for source in sources] for _ in range(rounds)]
    finally:
        await asyncio.gather(*(source.close() for source in sources))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="turns that each engine takes")
    parser.add_argument("--tokens", type=int, default=7 if is_cpu_build() else 350, help="tokens in a turn")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.tokens) < 1:
        parser.error("--rounds and --tokens must be at least 1")
    with tempfile.TemporaryDirectory() as folder:
        write_config(Path(folder))
        rounds = asyncio.run(measure(Path(folder), arguments.rounds, arguments.tokens))
    for name, speeds in zip(("stock vLLM", "tts-server"), zip(*rounds, strict=True), strict=True):
        print(f"{name}: {statistics.median(speeds):.2f} tokens a second ({min(speeds):.2f} to {max(speeds):.2f})")
    ratio = statistics.median(ours / stock for stock, ours in rounds)
    print(f"ratio: {ratio:.3f}, the median of {len(rounds)} rounds (target {TARGET})")


if __name__ == "__main__":
    main()
