import argparse
import subprocess
import sys

import pytest

from tts_server.cli import plan
from tts_server.config.settings import Settings
from tts_server.engines.orpheus.sizing.shape import ORPHEUS_3B
from tts_server.errors import InvalidSettings


def run(flags, **values):
    parser = argparse.ArgumentParser()
    plan.add_arguments(parser)
    return plan.run(parser.parse_args(flags.split()), Settings(**values))


def test_it_needs_neither_the_network_nor_torch():
    script = """
import argparse, sys
sys.modules.update(torch=None, vllm=None, psutil=None, huggingface_hub=None)
from tts_server.cli import plan
from tts_server.config.settings import Settings
plan.run(argparse.Namespace(gpu=None, gpu_memory=24, gpu_bandwidth=None), Settings())
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "gpu_memory_utilization=0.85" in printed
    # 20.4 GiB, less 6.15 of weights, 1.25 of working memory and 0.08 of graphs, is 121,000 tokens of 112 KiB.
    assert "84 fit in memory with segments of 5 s" in printed
    assert "47 fit if each fills max_model_len=2560" in printed
    assert "477 GB/s for the weights" in printed


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--gpu t4", "(float16)"),
        ("--gpu l4", "cannot keep up"),
        ("--gpu 4090 --gpu-memory 48", "RTX 4090: 48.0 GiB"),
        ("--gpu-memory 24 --gpu-bandwidth 1205", "about 2.0 times real time"),  # 0.8 of that is twice 482.
        ("--gpu h100", "keep up, limited by the card's speed"),
        ("--gpu-memory 12 --gpu-bandwidth 3000", "keep up, limited by memory"),
    ],
)
def test_a_card_is_given_by_name_or_by_figures(capsys, flags, words):
    assert run(flags) == 0
    assert words in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "values", "words"),
    [
        ("--gpu 4090", {}, "3.5 GiB for the codec, the aligner, the sampler"),
        ("--gpu 4090", {"aligner": "off"}, "2.5 GiB for the codec, the sampler"),
        ("--gpu 4090", {"language": "de"}, "2.5 GiB for the codec, the sampler"),
        ("--gpu 4090", {"language": "de", "aligner": "some/model"}, "3.5 GiB for the codec, the aligner"),
        ("--gpu 4090", {"gpu_memory_utilization": 0.9}, "The aligner runs on the CPU"),
        ("--gpu 3070", {"quantization": "fp8"}, "The aligner runs on the CPU"),
    ],
)
def test_the_aligner_is_counted_but_never_keeps_a_model_from_fitting(capsys, flags, values, words):
    assert run(flags, **values) == 0
    assert words in capsys.readouterr().out


def test_a_plan_that_does_not_fit_is_shown_and_then_refused(capsys):
    with pytest.raises(InvalidSettings, match="quantization=fp8"):
        run("--gpu-memory 8")
    assert " 0 fit in memory" in capsys.readouterr().out


@pytest.mark.parametrize("method", ["bitsandbytes", "gguf", "awq"])
def test_a_quantization_that_vllm_cannot_apply_gets_no_plan(method):
    with pytest.raises(InvalidSettings, match="AWQ, GPTQ or compressed-tensors"):
        run("--gpu L4", quantization=method)


def test_a_model_folder_is_planned_from_its_config(tmp_path, capsys):
    (tmp_path / "config.json").write_text(ORPHEUS_3B.model_copy(update={"num_hidden_layers": 14}).model_dump_json())
    run("--gpu-memory 8", model=tmp_path)
    assert "weights  3.5 GiB" in capsys.readouterr().out


@pytest.mark.parametrize(("flags", "words"), [("", "--gpu-memory 24"), ("--gpu Z9", "Unknown card Z9")])
def test_without_a_card_it_asks_for_one(tmp_path, monkeypatch, flags, words):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InvalidSettings, match=words):
        run(flags)


@pytest.mark.parametrize("size", ["0", "-3", "nan", "inf", "24GB"])
def test_a_size_is_a_positive_number(capsys, size):
    with pytest.raises(SystemExit):
        run(f"--gpu-memory={size}")
    assert "such as 24" in capsys.readouterr().err
