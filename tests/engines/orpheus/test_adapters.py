"""What is made of adapters before vLLM starts: its arguments, the plan and the refusals."""

import json
import re

import numpy as np
import pytest
from safetensors.numpy import save_file

from testbed.miniature.layout import BOB, ELISE, HERE
from tests.engines.orpheus.adapted import ADAPTERS, copy_of
from tts_server.cli import main
from tts_server.config.settings import DEFAULT_MODEL, Settings
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.profiles.choice import are_different_models, choose_profile
from tts_server.engines.orpheus.sizing.device import known_card
from tts_server.engines.orpheus.sizing.memory import MemoryPlan
from tts_server.engines.orpheus.sizing.options import read_options, sized_for_adapters
from tts_server.engines.orpheus.sizing.shape import ORPHEUS_3B, fetch_shape
from tts_server.engines.orpheus.sizing.speed import SpeedPlan
from tts_server.engines.orpheus.vllm.arguments import engine_arguments
from tts_server.engines.orpheus.vllm.preflight import Preflight
from tts_server.engines.preflight import raise_failures
from tts_server.errors import InvalidSettings, ModelUnavailable, TTSError

LAYER = "base_model.model.model.layers.{}.self_attn.q_proj.lora_{}.weight"
# Rank 64 in 28 layers, times the inputs and outputs of q and o, of k and v, and of the three others.
UNSLOTH_PARAMETERS = 64 * 28 * (2 * (3072 + 3072) + 2 * (3072 + 1024) + 3 * (3072 + 8192))


@pytest.fixture
def checked(tmp_path):
    """The checks of a start, on a model of the miniature's sizes."""
    model = tmp_path / "orpheus-3b-0.1-ft"
    model.mkdir()
    config = json.loads((HERE / "speaker/config.json").read_text())
    (model / "config.json").write_text(json.dumps(config | {"vocab_size": 156_940}))

    def check(**values):
        settings = Settings(model=model, **values)
        preflight = Preflight(settings, choose_profile(settings), read_options(settings), None)
        raise_failures(preflight.findings())
        return preflight

    return check


def unsloth_adapters(folder, count):
    return {f"v{n}": str(copy_of(BOB, folder / str(n), r=64)) for n in range(count)}


def plan_for(card, **values):
    return MemoryPlan(ORPHEUS_3B, sized_for_adapters(read_options(Settings(**values)), on_cpu=False), known_card(card))


@pytest.mark.parametrize(("on_cpu", "slots"), [(False, 2), (True, 3)])
def test_each_adapter_has_a_slot_of_the_largest_rank(checked, monkeypatch, on_cpu, slots):
    monkeypatch.setattr("tts_server.engines.orpheus.vllm.preflight.is_cpu_build", lambda: on_cpu)
    preflight = checked(adapters=ADAPTERS | {"ann": {"source": str(BOB.folder), "speaker": "ann"}})
    arguments = engine_arguments(preflight.options, None, preflight.adapters)
    assert (ELISE.rank, arguments["max_lora_rank"], arguments["max_loras"]) == (12, 16, slots)
    assert {name[:-5] for name in arguments["lora_target_modules"]} == {"q", "k", "v", "o", "gate", "up", "down"}


def test_a_rank_for_one_layer_counts(checked, tmp_path):
    adapter = copy_of(BOB, tmp_path / "bob", rank_pattern={"q_proj": 33})
    assert checked(adapters={"bob": adapter}).options.max_lora_rank == 64


@pytest.mark.parametrize(
    ("config", "tensors", "words"),
    [
        ({"use_dora": True}, None, "is a DoRA.*Merge it"),
        ({"modules_to_save": ["lm_head", "embed_tokens"]}, None, "trains lm_head and embed_tokens.*Merge it"),
        ({"r": 1024}, None, "rank 1024.*Merge it"),
        ({"peft_type": "IA3"}, None, r"not a LoRA's \(peft_type"),
        ({"base_model_name_or_path": "canopylabs/3b-de-ft-research_release"}, None, "trained on canopylabs.*Set model"),
        ({}, {"base_model.model.lm_head.lora_A.weight": (4, 128)}, "trains lm_head.*Merge it"),
        ({}, {LAYER.format(0, "A"): (4, 3072)}, "another model.*4 by 3072"),
        ({}, {LAYER.format(0, "B"): (3072, 4)}, "another model.*3072 by 4"),
        ({}, {LAYER.format(3, "A"): (4, 128)}, r"another model.*layers\.3"),
        ({}, {"base_model.model.model.norm.weight": (128,)}, "which a plain LoRA does not"),
        ({}, {}, "has no weights"),
    ],
)
def test_an_adapter_that_cannot_load_is_refused_with_the_fix(checked, tmp_path, config, tensors, words):
    adapter = copy_of(BOB, tmp_path / "bob", **config)
    if tensors is not None:
        save_file({name: np.zeros(size) for name, size in tensors.items()}, adapter / "adapter_model.safetensors")
    with pytest.raises(ModelUnavailable, match=f"{adapter}.*{words}"):
        checked(adapters={"elise": ELISE.folder, "bob": adapter})


def test_files_that_are_damaged_missing_or_in_the_wrong_setting_are_named(checked, tmp_path):
    adapter = copy_of(BOB, tmp_path / "bob")
    with pytest.raises(ModelUnavailable, match=r"is a LoRA adapter.*\[adapters\]"):
        fetch_shape(str(adapter), ORPHEUS.ids)
    (adapter / "adapter_model.safetensors").write_text("version https://git-lfs")
    with pytest.raises(ModelUnavailable, match="damaged or incomplete"):
        checked(adapters={"bob": adapter})
    (adapter / "adapter_config.json").unlink()
    with pytest.raises(
        ModelUnavailable, match=r"has no adapter_config\.json.*a merged model goes in the setting model"
    ):
        checked(adapters={"bob": adapter})


@pytest.mark.parametrize("arguments", [{"max_loras": 1}, {"max_lora_rank": 8}, {"enable_lora": False}])
def test_engine_args_cannot_make_a_stream_wait_or_an_adapter_fail(checked, arguments):
    with pytest.raises(TTSError, match=f"{next(iter(arguments))} .*Take it out"):
        checked(adapters=ADAPTERS, engine_args=arguments)


def test_a_profile_s_ids_must_be_the_model_s(checked):
    with pytest.raises(InvalidSettings, match="has the id 156940 in its prompt"):
        checked(profiles={"orpheus": {"opening": [156_940]}})


@pytest.mark.parametrize(
    ("base", "differs"),
    [
        ("unsloth/orpheus-3b-0.1-ft-unsloth-bnb-4bit", False),
        ("canopylabs/orpheus-tts-0.1-finetune-prod", False),
        ("/content/model", False),
        ("unsloth/orpheus-3b-0.1-pretrained", True),
        ("someone/orpheus-3b-0.1-ft-elise", True),
        ("/models/3b-fr-ft-research_release", True),
        ("/cache/models--maya-research--maya1/snapshots/0123abc", True),
    ],
)
def test_base_models_are_told_apart_as_far_as_their_names_allow(base, differs):
    assert are_different_models(base, DEFAULT_MODEL) is differs


def test_the_plan_takes_the_slots_from_the_cache_and_counts_their_traffic(tmp_path):
    without, plan = plan_for("4090"), plan_for("4090", adapters=unsloth_adapters(tmp_path, 10))
    assert plan.adapters == without.cache - plan.cache == 10 * 2 * UNSLOTH_PARAMETERS
    # 195 MB, 82 times a second, are 16 GB/s. The weights take 477 and each stream 5.57.
    assert SpeedPlan(plan).needed_bandwidth - SpeedPlan(without).needed_bandwidth == pytest.approx(16, abs=0.1)
    # Kernels reach 0.8 of the bandwidth and may take 0.8 of the time, of which the codec's steps take 0.004 for each
    # stream, and 0.096 at most.
    assert SpeedPlan(plan).real_time_streams(1008) == int((0.8 - 477 / 806) / ((16 + 5.57) / 806 + 0.004))
    assert SpeedPlan(plan).real_time_streams(1600) == int((0.8 - 0.096 - (477 + 160) / 1280) / (5.57 / 1280))


def test_too_many_adapters_are_refused_with_a_number_that_fits(tmp_path):
    adapters = unsloth_adapters(tmp_path, 90)
    with pytest.raises(InvalidSettings) as raised:
        plan_for("4090", adapters=adapters).check()
    most = int(re.search(r"offer no more than (\d+) of the adapters", raised.value.message)[1])
    fits = [plan_for("4090", adapters=dict([*adapters.items()][:count])).fits for count in (most, most + 1)]
    assert fits == [True, False]


def test_the_plan_command_shows_them(tmp_path, capsys):
    assert main(["plan", "--gpu", "4090", "--adapters", json.dumps(unsloth_adapters(tmp_path, 2))]) == 0
    assert "  adapters 371 MiB, as 2 of rank 64\n" in capsys.readouterr().out
