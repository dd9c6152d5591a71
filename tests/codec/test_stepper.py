"""Whatever the chunking and the company, a stream's samples are those of `SNAC.decode`."""

import json
import logging
import shutil
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.miniature.layout import HERE
from testbed.snac_reference import plain_decode, random_frames, reference_decode
from tests.codec.streams import assert_exact, step_at_random
from tts_server.codec import hardware, stepper
from tts_server.codec.geometry import StepInput
from tts_server.codec.kernels.compiled import CompiledKernels
from tts_server.codec.startup import prepare

plain_and_compiled = pytest.mark.parametrize("compile", [False, True], ids=["plain", "compiled"])
ROWS = 5


def check_any_schedule(folder, examples, compile=False):
    """One stepper serves all examples, so each also finds rows that an earlier stream has used."""
    with torch.inference_mode():
        runner = prepare(folder, "cpu", "float32", compile, ROWS)

    @settings(max_examples=examples)
    @given(
        streams=st.lists(st.tuples(st.integers(1, 12), st.integers(0, 2**63 - 1)), min_size=1, max_size=ROWS),
        schedule=st.integers(0, 2**32),
    )
    def check(streams, schedule):
        utterances = [(random_frames(length, seed), seed) for length, seed in streams]
        with torch.inference_mode():
            results = step_at_random(runner, utterances, Random(schedule))
        for chunks, (frames, seed) in zip(results, utterances, strict=True):
            assert_exact(chunks, folder, frames, seed)

    check()
    return runner


@pytest.fixture(autouse=True)
def _nothing_falls_back(caplog):
    yield
    assert not [record.message for record in caplog.get_records("call") if record.levelno >= logging.WARNING]


@plain_and_compiled
def test_any_schedule_is_exact(narrow, compile):
    runner = check_any_schedule(narrow, examples=6, compile=compile)
    assert isinstance(runner.backend.kernels, CompiledKernels) == compile


@pytest.mark.slow
@plain_and_compiled
def test_a_stream_that_overflowed_leaves_nothing_to_the_next_in_its_row(narrow, compile):
    runner, frames = prepare(narrow, "cpu", "float32", compile, 1), random_frames(5)
    runner._network._state.fill_(torch.nan)
    assert np.isnan(runner.step([StepInput(0, 3, 8, 9, frames[:1])], 1)).all()
    assert_exact(step_at_random(runner, [(frames, 3)], Random(0))[0], narrow, frames, 3)


@pytest.mark.slow
@plain_and_compiled
def test_any_schedule_is_exact_in_padded_steps_of_fixed_shape(narrow, monkeypatch, compile):
    """All of a GPU's path but CUDA itself: the portable filter, the buckets, the filler row and reused buffers."""

    def capture(network, tables):
        outputs = {shape: network(table) for shape, table in tables.items()}
        return {
            shape: (lambda output=output, table=tables[shape]: output.copy_(network(table)), output)
            for shape, output in outputs.items()
        }

    monkeypatch.setattr(stepper, "capture", capture)
    monkeypatch.setattr(hardware, "has_graphs", lambda device: True)
    monkeypatch.setattr(hardware, "has_onednn", lambda device: False)
    runner = check_any_schedule(narrow, examples=4, compile=compile)
    assert isinstance(runner, stepper.GraphStepper)
    assert {streams for streams, _ in runner.shapes()} == {1, 2, 4, ROWS}


@pytest.mark.slow
def test_any_schedule_is_exact_at_full_size(full_size):
    check_any_schedule(full_size, examples=8)


@pytest.mark.slow
def test_compiled_kernels_are_exact_at_full_size(full_size):
    runner = check_any_schedule(full_size, examples=5, compile=True)
    assert isinstance(runner.backend.kernels, CompiledKernels)


@pytest.mark.parametrize("name", ["narrow", "trained", pytest.param("full_size", marks=pytest.mark.slow)])
def test_the_reference_for_a_card_equals_the_snac_package(name, request):
    folder, frames = request.getfixturevalue(name), random_frames(3)
    np.testing.assert_allclose(plain_decode(folder, frames, 1), reference_decode(folder, frames, 1), rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", ["narrow", pytest.param("full_size", marks=pytest.mark.slow)])
def test_the_random_weights_would_show_a_mistake(name, request):
    folder, frames = request.getfixturevalue(name), random_frames(4)
    samples = reference_decode(folder, frames, 1)
    assert samples.std() > 0.05
    assert np.abs(samples).max() < 0.95
    assert (samples - reference_decode(folder, frames, 2)).std() > 0.003
    frames[2][6] ^= 1
    assert np.abs(samples - reference_decode(folder, frames, 1)).max() > 0.01


@pytest.mark.slow
@plain_and_compiled
def test_trained_weights_in_half_precision_are_exact(trained, compile):
    frames = next(iter(json.loads((HERE / "frames.json").read_text()).values()))[:8]
    assert {0, 4095} <= {code for frame in frames for code in frame}
    [chunks] = step_at_random(prepare(trained, "cpu", "float32", compile, 1), [(frames, 3)], Random(0))
    assert_exact(chunks, trained, frames, 3)


@pytest.mark.slow
@plain_and_compiled
def test_snakes_with_zero_tiny_and_negative_alphas_are_exact(narrow, tmp_path, compile):
    shutil.copy(narrow / "config.json", tmp_path)
    weights = torch.load(narrow / "pytorch_model.bin")
    for name in [name for name in weights if name.startswith("decoder") and name.endswith("alpha")]:
        weights[name][0, :3, 0] = torch.tensor([0.0, 1e-7, -0.6])
    torch.save(weights, tmp_path / "pytorch_model.bin")
    frames = random_frames(5)
    [chunks] = step_at_random(prepare(tmp_path, "cpu", "float32", compile, 1), [(frames, 3)], Random(0))
    assert_exact(chunks, tmp_path, frames, 3)
