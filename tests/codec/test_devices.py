"""The whole codec on a card, against SNAC's layers on the CPU. These need only torch, numpy and pytest."""

import asyncio
import functools
import gc
import shutil
from random import Random

import numpy as np
import pytest
import torch

from testbed.snac_reference import plain_decode, random_frames
from tests.codec.streams import decode_all, step_at_random
from tts_server.codec import Codec, hardware
from tts_server.codec.startup import decibels_above_error, prepare

pytestmark = pytest.mark.slow

ON_THE_CPU = pytest.param("cpu", False, marks=pytest.mark.cuda_on_cpu, id="cpu-plain")
ON_A_CARD = [
    pytest.param("cuda", False, marks=pytest.mark.cuda, id="cuda-plain"),
    pytest.param("cuda", True, marks=pytest.mark.cuda, id="cuda-compiled"),
]
LENGTH_OF_SEED = {0: 12, 2**63 - 1: 9, 3: 1, 4: 2, 5: 5}


@pytest.fixture
def folder(device, request):
    return request.getfixturevalue("full_size" if device == "cuda" else "narrow")


def frames_of(seed):
    return random_frames(LENGTH_OF_SEED[seed], seed)


@functools.cache
def expected_of(folder, seed):
    return plain_decode(folder, frames_of(seed), seed)


def assert_paths(choices, device, *, compile, reduced):
    """A path that start-up left out would leave its test with nothing to show."""
    on_card = device == "cuda"
    wanted = {"on the GPU": on_card, "CUDA graphs": on_card, "compiled kernels": compile, "reduced precision": reduced}
    assert {choice.name: choice.on for choice in choices if choice.name in wanted} == wanted, choices


@pytest.mark.parametrize(
    ("device", "compile"),
    [ON_THE_CPU, pytest.param("cpu", True, marks=pytest.mark.cuda_on_cpu, id="cpu-compiled"), *ON_A_CARD],
)
def test_any_schedule_is_exact_in_float32(folder, device, compile):
    """A card gets more streams than a step holds. Each later round finds rows that other streams have used."""
    random, rows, rounds = Random(0), *((70, 8) if device == "cuda" else (3, 2))
    with torch.inference_mode():
        stepper = prepare(folder, device, "float32", compile, rows)
        assert_paths(stepper.choices, device, compile=compile, reduced=False)
        for _ in range(rounds):
            seeds = random.choices(list(LENGTH_OF_SEED), k=rows)
            results = step_at_random(stepper, [(frames_of(seed), seed) for seed in seeds], random)
            for seed, chunks in zip(seeds, results, strict=True):
                np.testing.assert_allclose(np.concatenate(chunks), expected_of(folder, seed), rtol=0, atol=1e-4)


def with_tiny_alphas(folder, destination):
    shutil.copy(folder / "config.json", destination)
    weights = torch.load(folder / "pytorch_model.bin", weights_only=True)
    for number, name in enumerate(name for name in weights if name.endswith(".alpha")):
        # Rolled, so that a tiny alpha meets a usual one in the next snake, as well as another tiny one.
        weights[name][0, :4, 0] = torch.tensor([0.0, 1e-6, -1e-5, 0.8]).roll(number)
    torch.save(weights, destination / "pytorch_model.bin")
    return destination


@pytest.mark.parametrize("alphas", ["usual", "tiny"])
@pytest.mark.parametrize(("device", "compile"), [ON_THE_CPU, *ON_A_CARD])
def test_float16_stays_40_db_above_the_error(folder, device, compile, alphas, tmp_path, monkeypatch):
    """As a server runs it: on the codec's own thread, with several streams at once."""
    if device == "cpu":
        monkeypatch.setattr(hardware, "fast_reduced_type", lambda device: torch.float16)
        monkeypatch.setattr(hardware, "has_onednn", lambda device: False)
    if alphas == "tiny":
        folder = with_tiny_alphas(folder, tmp_path)
    seeds, rows = ([*LENGTH_OF_SEED], 256) if device == "cuda" else ([4, 5], 2)

    async def decode_together():
        return await asyncio.gather(*(decode_all(codec, frames_of(seed), seed) for seed in seeds))

    gc.collect()
    torch.cuda.empty_cache()
    taken_before = torch.cuda.memory_reserved()
    codec = Codec.load(folder, device=device, precision="auto", compile=compile, max_streams=rows)
    try:
        assert_paths(codec.choices, device, compile=compile, reduced=True)
        for seed, chunks in zip(seeds, asyncio.run(decode_together()), strict=True):
            assert 40 <= decibels_above_error(expected_of(folder, seed), np.concatenate(chunks)) < 80
        assert torch.cuda.memory_reserved() - taken_before < 2**30
    finally:
        codec.close()
