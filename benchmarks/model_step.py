"""Tokens a second for one stream: the tuned model step against stock vLLM, on random weights of Orpheus-3B's size.

Both engines stay loaded (about 16 GiB) and take turns, so that a machine whose speed drifts treats them alike.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import statistics
import tempfile
import time
from pathlib import Path

from tts_server.engines.base import BudgetExhausted, Sampling
from tts_server.engines.orpheus import layout
from tts_server.engines.orpheus.embedded.source import VllmSource
from tts_server.engines.orpheus.plan.shape import ORPHEUS_3B
from tts_server.engines.orpheus.source import TokenRequest
from tts_server.settings import Settings

TARGET = 1.08
PROMPT = (layout.START_OF_HUMAN, layout.START_OF_SPEECH)


def write_config(folder: Path) -> None:
    llama = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "dtype": "bfloat16"}
    (folder / "config.json").write_text(json.dumps(ORPHEUS_3B.model_dump(exclude_none=True) | llama))


async def token_times(source: VllmSource, frames: int) -> list[float]:
    """Seconds a token, for each frame after the first, which includes the prompt."""
    count = 0
    frame_ends = []
    with contextlib.suppress(BudgetExhausted):
        async for ids in source.generate(TokenRequest(PROMPT, (frames + 1) * layout.SLOTS, Sampling())):
            count += len(ids)
            if count % layout.SLOTS == 0:
                frame_ends.append((count, time.perf_counter()))
    return [(end - start) / (after - before) for (before, start), (after, end) in itertools.pairwise(frame_ends)]


async def measure(folder: Path, rounds: int, frames: int) -> dict[str, list[float]]:
    settings = Settings(model=str(folder), max_streams=1, codec_device="cpu", engine_args={"load_format": "dummy"})
    sources = {"stock vLLM": VllmSource(settings, tuned=False), "tts-server": VllmSource(settings)}
    times: dict[str, list[float]] = {name: [] for name in sources}
    try:
        await asyncio.gather(*(source.prepare() for source in sources.values()))
        for source in sources.values():  # In turn, since each measures the free memory.
            await source.start(lambda stage: None)
        for _ in range(rounds):
            for name, source in sources.items():
                times[name] += await token_times(source, frames)
    finally:
        await asyncio.gather(*(source.close() for source in sources.values()))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="turns that each engine takes")
    parser.add_argument("--frames", type=int, default=3, help="timed frames in a turn")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.frames) < 1:
        parser.error("--rounds and --frames must be at least 1")
    with tempfile.TemporaryDirectory() as folder:
        write_config(Path(folder))
        times = asyncio.run(measure(Path(folder), arguments.rounds, arguments.frames))
    for name, seconds in times.items():
        spread = f"{1 / max(seconds):.2f} to {1 / min(seconds):.2f} over {len(seconds)} frames"
        print(f"{name}: {1 / statistics.median(seconds):.2f} tokens a second (median; {spread})")
    stock, ours = map(statistics.median, times.values())
    print(f"ratio: {stock / ours:.3f} (target {TARGET})")


if __name__ == "__main__":
    main()
