"""Tokens a second for one stream, on random weights of Orpheus-3B's size.

`step` compares the tuned model step with stock vLLM. `adapter` compares the tuned step with an engine that has a LoRA
adapter of Unsloth's size. In each, two engines stay loaded (about 16 GiB) and take short turns, so that a machine whose
speed drifts treats them alike.
"""

import argparse
import asyncio
import contextlib
import json
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import save_file

from tts_server.config.settings import load_settings
from tts_server.engines.base import BudgetExhausted
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.sizing.device import is_cpu_build
from tts_server.engines.orpheus.sizing.shape import ORPHEUS_3B
from tts_server.engines.orpheus.source import GenerationRequest
from tts_server.engines.orpheus.vllm.source import VllmSource
from tts_server.engines.voices import Sampling

TARGET = 1.14
RANK = 64
# With a prompt of one id, the first step costs what every other does.
PROMPT = ORPHEUS.prompt.closing[-1:]


def write_config(folder: Path) -> None:
    llama = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "dtype": "bfloat16"}
    (folder / "config.json").write_text(json.dumps(ORPHEUS_3B.model_dump(exclude_none=True) | llama))


def write_adapter(folder: Path) -> None:
    random = np.random.default_rng(0)
    weights = {}
    for layer in range(ORPHEUS_3B.num_hidden_layers):
        for matrix, (inputs, outputs) in ORPHEUS_3B.matrices.items():
            block = "mlp" if matrix.startswith(("gate", "up", "down")) else "self_attn"
            for side, size in (("A", (RANK, inputs)), ("B", (outputs, RANK))):
                name = f"base_model.model.model.layers.{layer}.{block}.{matrix}.lora_{side}.weight"
                weights[name] = random.normal(0, 0.001, size).astype(np.float16)
    folder.mkdir()
    save_file(weights, folder / "adapter_model.safetensors")
    config = {"r": RANK, "lora_alpha": RANK, "target_modules": list(ORPHEUS_3B.matrices)}
    (folder / "adapter_config.json").write_text(json.dumps(config))


class Contestant(NamedTuple):
    """One way to run the model step, to be timed against the others."""

    name: str
    source: VllmSource
    adapter: str | None = None

    async def tokens_a_second(self, tokens: int) -> float:
        steps = 0
        start = time.perf_counter()
        with contextlib.suppress(BudgetExhausted):
            async for ids in self.source.generate(GenerationRequest(PROMPT, tokens, Sampling(), self.adapter)):
                steps += len(ids)
            steps += 1  # Random weights drew the end of speech.
        return steps / (time.perf_counter() - start)


def source_of(model: Path, *, tuned: bool = True, **more: object) -> VllmSource:
    values = {"model": model, "max_streams": 1, "codec_device": "cpu", "engine_args": {"load_format": "dummy"}}
    return VllmSource(load_settings(**values, **more), ORPHEUS, tuned=tuned)


def step_contest(model: Path) -> list[Contestant]:
    return [Contestant("stock vLLM", source_of(model, tuned=False)), Contestant("tts-server", source_of(model))]


def adapter_contest(model: Path) -> list[Contestant]:
    write_adapter(adapter := model / "adapter")
    adapted = source_of(model, adapters={"voice": adapter})
    return [
        Contestant("without adapters", source_of(model)),
        Contestant("a stock voice beside an idle adapter", adapted),
        Contestant(f"an adapter of rank {RANK}", adapted, str(adapter)),
    ]


CONTESTS = {"step": step_contest, "adapter": adapter_contest}


async def measure(contestants: list[Contestant], rounds: int, tokens: int) -> list[tuple[float, ...]]:
    """Each contestant's speed in each round."""
    sources = {contestant.source for contestant in contestants}
    # On a GPU, vLLM measures the free memory as it starts, so two cannot start at once.
    starting = asyncio.Semaphore(2 if is_cpu_build() else 1)

    async def start(source: VllmSource) -> None:
        async with starting:
            await source.start(lambda state: None)

    try:
        await asyncio.gather(*map(start, sources))
        for contestant in contestants:
            await contestant.tokens_a_second(2)
        turns = [[await contestant.tokens_a_second(tokens) for contestant in contestants] for _ in range(rounds)]
        return list(zip(*turns, strict=True))
    finally:
        await asyncio.gather(*(source.close() for source in sources))


def report(contestants: list[Contestant], speeds: list[tuple[float, ...]]) -> None:
    for contestant, own in zip(contestants, speeds, strict=True):
        ratio = statistics.median(ours / first for first, ours in zip(speeds[0], own, strict=True))
        print(
            f"{contestant.name}: {statistics.median(own):.2f} tokens a second ({min(own):.2f} to {max(own):.2f}), "
            f"a median ratio of {ratio:.3f} in {len(own)} rounds"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=CONTESTS, help="one of the two comparisons")
    parser.add_argument("--rounds", type=int, default=9, help="turns that each engine takes")
    parser.add_argument("--tokens", type=int, default=7 if is_cpu_build() else 350, help="tokens in a turn")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.tokens) < 1:
        parser.error("--rounds and --tokens must be at least 1")
    for name in [arguments.only] if arguments.only else CONTESTS:
        with tempfile.TemporaryDirectory() as folder:
            write_config(Path(folder))
            contestants = CONTESTS[name](Path(folder))
            report(contestants, asyncio.run(measure(contestants, arguments.rounds, arguments.tokens)))
        if name == "step":
            print(f"the target is a ratio of {TARGET}")


if __name__ == "__main__":
    main()
