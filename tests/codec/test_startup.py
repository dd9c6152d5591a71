import json
import os
import shutil
import subprocess
import sys
from random import Random

import numpy as np
import pytest
import torch

from testbed.snac_reference import random_frames, reference_decode
from tests.codec.streams import assert_exact, step_at_random
from tts_server.codec import Codec, hardware
from tts_server.codec.checkpoint import read_weights
from tts_server.codec.startup import decibels_above_error, prepare
from tts_server.errors import InvalidSettings, ModelUnavailable

pytestmark = pytest.mark.slow

FRAMES = random_frames(4)


def chunks_of(stepper):
    return step_at_random(stepper, [(FRAMES, 1)], Random(0))[0]


@pytest.fixture
def folder(narrow, tmp_path):
    return shutil.copytree(narrow, tmp_path / "snac")


@pytest.fixture
def force_reduced(monkeypatch):
    def force(kind):
        monkeypatch.setattr(hardware, "fast_reduced_type", lambda device: kind)
        monkeypatch.setattr(hardware, "has_onednn", lambda device: False)

    return force


def rewrite_weights(folder, change):
    torch.save(change(torch.load(folder / "pytorch_model.bin")), folder / "pytorch_model.bin")


def test_both_spellings_of_weight_norm_give_the_same_weights(narrow, folder):
    def respell(weights):
        new = "parametrizations.weight.original"
        old = {name.replace(f"{new}0", "weight_g").replace(f"{new}1", "weight_v"): weights[name] for name in weights}
        assert old.keys() != weights.keys()
        return old

    rewrite_weights(folder, respell)
    old, new = read_weights(folder), read_weights(narrow)
    assert old.keys() == new.keys()
    assert all(old[name].equal(new[name]) for name in new)


@pytest.mark.parametrize(
    "change",
    [{"sampling_rate": 32000}, {"decoder_rates": [8, 8, 3, 2]}, {"vq_strides": [8, 4, 2, 1]}, {"attn_window_size": 32}],
)
def test_another_kind_of_snac_is_refused_by_name(folder, change):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(ModelUnavailable, match=f"{next(iter(change))} = .*snac_24khz"):
        Codec.load(folder, max_streams=1)


ALPHA = "decoder.model.6.alpha"
DAMAGE = {
    "no config": lambda folder: (folder / "config.json").unlink(),
    "config is a list": lambda folder: (folder / "config.json").write_text("[]"),
    "no weights": lambda folder: (folder / "pytorch_model.bin").unlink(),
    "cut short": lambda folder: os.truncate(folder / "pytorch_model.bin", 5000),
    "not only weights": lambda folder: rewrite_weights(folder, lambda weights: weights | {ALPHA: Random()}),
    "layer missing": lambda folder: rewrite_weights(folder, lambda weights: {ALPHA: weights[ALPHA]}),
    "wrong width": lambda folder: rewrite_weights(folder, lambda weights: weights | {ALPHA: torch.ones(1, 9, 1)}),
    "one alpha": lambda folder: rewrite_weights(folder, lambda weights: weights | {ALPHA: torch.ones(1, 1, 1)}),
    "not a number": lambda folder: rewrite_weights(folder, lambda weights: weights | {ALPHA: weights[ALPHA] * np.nan}),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_codec_is_refused_in_one_line(folder, damage):
    DAMAGE[damage](folder)
    with pytest.raises(ModelUnavailable, match=r"damaged.*download it again") as refusal:
        Codec.load(folder, max_streams=1)
    assert "\n" not in refusal.value.message


def test_an_absent_card_is_a_wrong_setting(narrow):
    with pytest.raises(InvalidSettings, match="codec_device is cuda:99"):
        Codec.load(narrow, device="cuda:99", max_streams=1)


@pytest.mark.parametrize(
    ("name", "kind", "compile"),
    [("trained", torch.bfloat16, False), ("trained", torch.bfloat16, True), ("narrow", torch.float16, False)],
)
def test_reduced_precision_is_used_where_it_stays_40_db_above_the_error(name, kind, compile, force_reduced, request):
    force_reduced(kind)
    folder = request.getfixturevalue(name)
    stepper = prepare(folder, "cpu", "auto", compile, 1)
    assert stepper.backend.product_type == kind
    assert [choice.name for choice in stepper.choices if choice.on] == ["compiled kernels"] * compile + [
        "reduced precision"
    ]
    assert 40 <= decibels_above_error(reference_decode(folder, FRAMES, 1), np.concatenate(chunks_of(stepper))) < 80


def test_reduced_precision_can_be_turned_off(narrow, force_reduced):
    force_reduced(torch.float16)
    assert_exact(chunks_of(prepare(narrow, "cpu", "float32", False, 1)), narrow, FRAMES, 1)


@pytest.mark.parametrize(
    ("kind", "factors", "why"),
    [
        (torch.bfloat16, {"decoder.model.3.block.0.alpha": 40, ALPHA: 8}, "40 dB are needed"),
        (torch.float16, {"decoder.model.1.parametrizations.weight.original0": 1e6}, "overflowed"),
    ],
    ids=["coarse", "overflow"],
)
def test_reduced_precision_is_refused_aloud_for_weights_that_it_would_harm(
    folder, force_reduced, caplog, kind, factors, why
):
    force_reduced(kind)
    rewrite_weights(folder, lambda weights: weights | {name: weights[name] * by for name, by in factors.items()})
    stepper = prepare(folder, "cpu", "auto", False, 1)
    assert stepper.backend.product_type == torch.float32
    [choice] = [choice for choice in stepper.choices if choice.name == "reduced precision"]
    assert not choice.on
    assert why in choice.why
    [record] = caplog.records
    assert record.levelname == "WARNING"
    assert record.message == f"The codec runs without reduced precision, and so more slowly: {choice.why}"


def refuse_capture(network, tables):
    raise RuntimeError("operation not permitted when stream is capturing")


def capture_without_input(network, tables):
    return {shape: (lambda: None, network(table)) for shape, table in tables.items()}


@pytest.mark.parametrize("capture", [refuse_capture, capture_without_input])
def test_graphs_that_fail_or_are_wrong_are_refused_with_a_warning(narrow, monkeypatch, caplog, capture):
    monkeypatch.setattr(hardware, "has_graphs", lambda device: True)
    monkeypatch.setattr("tts_server.codec.stepper.capture", capture)
    stepper = prepare(narrow, "cpu", "float32", False, 1)
    assert_exact(chunks_of(stepper), narrow, FRAMES, 1)
    assert [choice.on for choice in stepper.choices if choice.name == "CUDA graphs"] == [False]
    [record] = caplog.records
    assert record.levelname == "WARNING"
    assert "without CUDA graphs" in record.message


WITHOUT_TOOLS = """
import asyncio, pathlib, sys
sys.modules["snac"] = None
from tts_server.codec import Codec

async def frames():
    yield [[0] * 7] * 2

async def main():
    codec = Codec.load(pathlib.Path(sys.argv[1]), device="cpu", precision="float32", compile=None, max_streams=1)
    print(*(choice.why for choice in codec.choices if choice.name == "compiled kernels"))
    print(sum([len(chunk) async for chunk in codec.decode(frames(), seed=1, slack=lambda: 0)]))

asyncio.run(main())
"""


def test_it_decodes_and_exits_with_no_compiler_no_snac_package_and_no_close(narrow, tmp_path):
    bare = {"PATH": str(tmp_path), "CC": ""}
    command = [sys.executable, "-c", WITHOUT_TOOLS, narrow]
    result = subprocess.run(command, env=os.environ | bare, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == ["there is no C compiler (gcc, clang or cc) on PATH", "4096"]
