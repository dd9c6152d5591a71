import json
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.machine import stand_in
from tts_server.config.settings import Settings
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.sizing.device import GIB, MIB, Device, detect_card, known_card
from tts_server.engines.orpheus.sizing.memory import CODEC, SHORT_SEGMENT_TOKENS, TYPICAL_SEGMENT_TOKENS, MemoryPlan
from tts_server.engines.orpheus.sizing.options import read_options
from tts_server.engines.orpheus.sizing.shape import ORPHEUS_3B, fetch_shape
from tts_server.engines.orpheus.sizing.speed import SpeedPlan
from tts_server.engines.orpheus.source import SourceLimits
from tts_server.errors import InvalidSettings, ModelUnavailable
from tts_server.speech.take import budget_for

RAM = Device("RAM", 64 * GIB, 60 * GIB, is_cpu=True)


def card(total, free=None, capability=8.9):
    return Device("the card", int(total * GIB), int((total if free is None else free) * GIB), capability)


def plan_for(device, shape=ORPHEUS_3B, **values):
    return MemoryPlan(shape, read_options(Settings(**values)), device)


def refusal(plan):
    with pytest.raises(InvalidSettings) as raised:
        plan.check()
    return raised.value.message


def test_orpheus_has_its_published_sizes():
    plan = plan_for(card(24))
    assert plan.weights / GIB == pytest.approx(6.18, abs=0.04)
    assert plan.cache_per_token == 112 * 1024


def test_the_model_s_own_context_does_not_fit_where_our_default_does():
    message = refusal(plan_for(known_card("L4"), max_model_len=131_072))
    assert "131,072 tokens needs 14.0 GiB" in message
    assert "max_model_len=2560" in message
    # 22.5 GiB, less 3.5 kept back, 6.15 of weights and 1.33 of working memory, hold 42 contexts of 280 MiB.
    assert plan_for(known_card("L4")).full_streams > 40


@pytest.mark.parametrize(("capability", "dtype"), [(7.5, "float16"), (8.0, "bfloat16"), (12.0, "bfloat16")])
def test_the_dtype_is_one_that_the_card_has(capability, dtype):
    assert plan_for(card(16, capability=capability)).dtype == dtype


@pytest.mark.parametrize(
    ("device", "values", "words"),
    [
        (card(16, capability=7.5), {"dtype": "bfloat16"}, "no bfloat16"),
        (card(16, capability=6.1), {}, "vLLM needs 7.5"),
        (card(8), {}, "quantization=fp8"),
        (card(24, free=3), {}, "free its memory"),
        # 16 GiB, less 1.82 for the codec, 1 for the aligner, 0.5 for CUDA and 64 times 1.5 MiB to sample, of 24.
        (card(24, free=16), {"gpu_memory_utilization": 0.9}, "gpu_memory_utilization=0.52"),
        (card(12), {"engine_args": {"max_num_seqs": 512, "max_model_len": 16384}}, "take max_num_seqs out"),
        (card(24), {"max_streams": 50_000}, "set max_streams=512"),
        (card(80), {"max_model_len": 200_000}, "131072 or less"),
        (card(24), {"engine_args": {"tensor_parallel_size": 5}}, "24 heads"),
        (card(24), {"engine_args": {"kv_cache_memory_bytes": 30 * GIB}}, "take kv_cache_memory_bytes out"),
        (RAM, {"gpu_memory_utilization": 0.05}, "set gpu_memory_utilization=0.2"),
    ],
)
def test_a_refusal_names_the_fix(device, values, words):
    assert words in refusal(plan_for(device, **values))


@pytest.mark.slow
@settings(max_examples=120)
@given(
    total=st.sampled_from([6, 8, 12, 15, 24, 80]),
    share_free=st.sampled_from([0.4, 0.7, 1]),
    values=st.fixed_dictionaries(
        {
            "max_model_len": st.sampled_from([512, 2048, 8192, 131_072]),
            "gpu_memory_utilization": st.sampled_from([None, 0.1, 0.5, 0.9, 1]),
            "dtype": st.sampled_from(["auto", "float32"]),
            "max_streams": st.sampled_from([None, 1, 1000]),
        }
    ),
)
def test_a_plan_leaves_room_for_the_codec_or_gives_values_that_do(total, share_free, values):
    device = card(total, total * share_free)
    candidates = [values]
    if not plan_for(device, **values).fits:
        advice = refusal(plan_for(device, **values)).partition("To fit, ")[2].removesuffix(".")
        remedies = [dict(re.findall(r"set (\w+)=([\w.]+)", remedy)) for remedy in advice.split("; or ")]
        assert all(remedies) or not plan_for(device, quantization="fp8", codec_device="cpu").fits
        candidates = [values | remedy for remedy in remedies if remedy]
    for candidate in candidates:
        plan = plan_for(device, **candidate)
        plan.check()
        codec = 0 if candidate.get("codec_device") == "cpu" else CODEC
        assert plan.weights + plan.cache < plan.fraction * device.total <= device.free - codec
        assert 1 <= plan.full_streams <= plan.typical_streams <= plan.streams <= int(candidate["max_streams"] or 512)
        assert plan.full_streams * plan.options.max_model_len * plan.cache_per_token <= plan.cache


def test_few_streams_leave_the_rest_of_the_card_alone():
    plan = plan_for(card(80), max_streams=4)
    assert plan.full_streams == 4
    assert plan.fraction < 0.15


def test_only_the_settings_and_the_cache_bound_the_batch():
    assert plan_for(known_card("H100")).streams == 512
    assert plan_for(known_card("H200"), max_streams=1000).streams == 1000
    assert plan_for(card(24), max_streams=8, engine_args={"max_num_seqs": 600}).streams == 600
    asked = plan_for(card(24), max_streams=200)
    assert asked.full_streams < asked.typical_streams < asked.streams == 200
    # Under 2 GiB of cache, and a second of speech is admitted with 59 MiB.
    assert plan_for(card(8), quantization="fp8", max_streams=200).streams == 32


@pytest.mark.parametrize(("seconds", "tokens"), [(1, SHORT_SEGMENT_TOKENS), (5, TYPICAL_SEGMENT_TOKENS)])
def test_the_planned_segments_are_as_large_as_the_service_s_budgets(seconds, tokens):
    budget = budget_for(SimpleNamespace(expected_seconds=seconds))
    # 82 ids of audio and 8 of text a second, the prompt's 16, and up to a frame and a block of rounding.
    assert tokens == pytest.approx(budget * 90 + 16 + 7 + 16, abs=10)


def test_the_default_fraction_leaves_room_for_the_stock_sampler():
    plan = plan_for(card(80, free=60))
    assert plan.streams == 512
    assert plan.device.free - plan.fraction * plan.device.total >= plan.reserved + 512 * 1.5e6


def test_a_step_of_300_streams_moves_the_weights_the_cache_and_the_codec():
    def gigabytes(**values):
        speed, steps = SpeedPlan(plan_for(known_card("H100"), **values)), 24_000 / 2048 * 7
        return [
            speed.weights_bandwidth / steps,
            300 * speed.cache_bandwidth / steps,
            300 * speed.codec_bandwidth / steps,
        ]

    layers, row = 28 * 3072 * (2 * 32 * 128 + 3 * 8192) * 2, 3072 * 2
    cache, codec = 300 * 500 * 112 * 1024 / 1e9, 300 * 0.023 / 7
    assert gigabytes() == pytest.approx([(layers + 28_684 * row) / 1e9, cache, codec])
    changed = {"kv_cache_dtype": "fp8", "worker_extension_cls": "another.Extension"}
    expected = [(layers + 156_940 * row) / 1e9, cache / 2, 0]
    assert gigabytes(engine_args=changed, codec_device="cpu") == pytest.approx(expected)


FP8_CACHE = {"engine_args": {"kv_cache_dtype": "fp8"}}
ALL_FP8 = FP8_CACHE | {"quantization": "fp8"}


# A step may take 0.8 of 1/82 s, or 9,752 µs. Kernels reach 2,680 GB/s on an H100. The codec's 120 steps a second take
# 1,170 µs, and the output layer 66. A stream adds 21.4 for 57 MB of cache, 0.26 for the sampler, 1.23 for the codec's
# 3.3 MB and 2.45 for the 6.6 MB that its share of the aligner is worth. Reading the layers takes 2,103 µs, as do the
# products of 200 tokens. So beyond that, a stream's 1.13 tokens take 11.88 instead.
@pytest.mark.parametrize(
    ("name", "values", "limit", "streams"),
    [
        ("H100", {"aligner": "off"}, "the card's speed", 8516 / (21.4 + 0.26 + 1.23 + 11.88)),
        ("H100", {}, "the card's speed", 8516 / (21.4 + 0.26 + 1.23 + 2.45 + 11.88)),
        ("H100", FP8_CACHE, "the card's speed", 8516 / (10.7 + 0.26 + 1.23 + 2.45 + 11.88)),
        ("H100", ALL_FP8, "the card's speed", 8516 / (10.7 + 0.26 + 1.23 + 2.45 + 5.94)),
        ("H200", ALL_FP8 | {"codec_device": "cuda:1", "max_streams": 1000}, "vLLM's engine core", 9752 / (12 + 5)),
        # At 806 GB/s. With few streams the weights take 7,210 µs, and each stream has 5 steps of the codec a second.
        ("4090", {}, "the card's speed", (9752 - 7210) / (71.1 + 0.9 + 4.1 + 8.2 + 48.8)),
        # At 614 GB/s one stream takes 9.63 of 12.19 ms, so admission allows half of the rest: 10.91 ms.
        ("A5000", {}, "the card's speed", (10_910 - 9460) / (93.3 + 1.1 + 5.3 + 10.7 + 48.8)),
    ],
)
def test_streams_keep_up_while_their_step_is_in_time(name, values, limit, streams):
    device = known_card(name)
    speed = SpeedPlan(plan_for(device, **values))
    assert speed.real_time_streams(device.bandwidth) == speed.limits(device.bandwidth)[limit] == int(streams)


def test_weights_that_are_only_stored_in_fewer_bits_make_no_product_quicker():
    def step(card, quantization):
        return SpeedPlan(plan_for(known_card(card), quantization=quantization)).step_seconds(400, 400, 0, 2000)

    assert step("A100", "fp8") == pytest.approx(step("A100", None))
    assert step("H100", "fp8") < 0.55 * step("H100", None)


def test_the_codec_s_larger_steps_are_counted_where_it_takes_them():
    from tts_server.codec.stepper import step_capacity

    assert [step_capacity(streams, on_card=True) for streams in (200, 201)] == [64, 128]
    few, many = (plan_for(card(80), max_streams=streams).reserved for streams in (200, 201))
    assert many - few == pytest.approx(200 * MIB, rel=0.01)


@pytest.mark.parametrize("streams", [1, 4, 48, 250, 512, 1000])
def test_a_graph_serves_each_batch_with_a_long_prompt_and_pads_it_little(streams):
    sizes = plan_for(known_card("H200"), max_streams=streams).graphs.sizes
    assert sizes[-1] == streams + 512
    for tokens in range(1, streams + 513):
        padding = next(size for size in sizes if size >= tokens) - tokens
        assert padding < (min(tokens, 16) if tokens <= streams else 64)
    assert len(sizes) <= 21 + streams / 8


def test_no_graph_is_larger_than_a_step():
    plan = plan_for(card(24), max_streams=8, engine_args={"max_num_batched_tokens": 100})
    assert plan.graphs.sizes == [1, 2, 4, 8, 16, 32, 64, 96, 100]


def test_the_graphs_for_prompts_are_taken_from_the_cache():
    def lost(device):
        values = {"max_streams": 512, "gpu_memory_utilization": 0.9}
        return plan_for(device, **values, engine_args={"enforce_eager": True}).cache - plan_for(device, **values).cache

    # Eight sizes lie between 512 and 1,024. FlashAttention 3 adds 32 results of 3,072 floats for each token.
    assert lost(known_card("A100 80GB")) == 8 * 6 * MIB
    assert lost(known_card("H100")) == 8 * 6 * MIB + 1024 * 32 * 3072 * 4


def test_admission_is_told_how_much_cache_is_as_large_as_the_weights():
    def tokens(**values):
        return SpeedPlan(plan_for(known_card("H100"), **values)).weights_tokens

    assert tokens() == pytest.approx(5.81e9 / (112 * 1024), rel=0.001)
    assert tokens(engine_args={"kv_cache_dtype": "fp8"}) == pytest.approx(2 * tokens())
    assert SourceLimits(streams=1, context=2048).weights_tokens == pytest.approx(tokens(), rel=0.02)


def test_no_more_streams_keep_up_than_fit_in_memory():
    plan = plan_for(known_card("3070"), quantization="fp8")
    assert (
        SpeedPlan(plan).real_time_streams(448) == plan.typical_streams < SpeedPlan(plan).limits(448)["the card's speed"]
    )


def test_a_loaded_codec_is_not_counted_twice():
    before = plan_for(card(12))
    after = replace(before, device=card(12, free=12 - 1.82 + 0.25), codec_loaded=True)
    assert after.fraction == before.fraction


def test_the_cpu_build_takes_a_modest_share_of_the_ram():
    plan = plan_for(RAM)
    assert plan.full_streams == 16
    assert plan.fraction <= 0.21  # 6.15 + 0.9 GiB of weights, 1.8 to work in and 4.4 of cache, of 64.
    assert plan.cache == pytest.approx(16 * 2560 * plan.cache_per_token, rel=0.01)


def test_tensor_parallelism_shares_the_weights_and_the_cache():
    one, two = plan_for(card(8)), plan_for(card(8), engine_args={"tensor_parallel_size": 2})
    assert (two.weights, two.cache_per_token) == (one.weights // 2, one.cache_per_token // 2)
    assert two.fits
    assert not one.fits


@pytest.mark.parametrize(
    ("checkpoint", "bits"),
    [
        ({"quant_method": "awq", "bits": 4}, 4),
        ({"quant_method": "gptq", "bits": 8}, 8),
        ({"quant_method": "fp8"}, 8),
        ({"quant_method": "modelopt", "quant_algo": "FP8"}, 8),
        ({"quant_method": "compressed-tensors", "config_groups": {"all": {"weights": {"num_bits": 8}}}}, 8),
        ({"quant_method": "something new"}, 4),
    ],
)
def test_a_quantized_checkpoint_fits_a_small_card(checkpoint, bits):
    plan = plan_for(card(8), ORPHEUS_3B.model_copy(update={"quantization_config": checkpoint}))
    assert plan.quantized_bits == bits
    assert plan.fits


def test_a_setting_in_engine_args_is_planned_for_and_checked():
    assert not plan_for(card(16), engine_args={"max_model_len": 131_072}).fits
    for name in ("max_model_len", "tensor_parallel_size"):
        with pytest.raises(InvalidSettings, match=name):
            plan_for(card(16), engine_args={name: "many"})


# One stream reads 482 GB/s in 16 bits, 251 in 8 and 135 in 4.
@pytest.mark.parametrize(
    ("bandwidth", "quantization", "words"),
    [
        (600, None, "may not keep up.*Set quantization=fp8, or use an AWQ"),
        (448, None, "cannot keep up.*Set quantization=fp8, or use an AWQ"),
        (320, None, r"cannot keep up.*slower\. Use an AWQ.* of 4 bits"),
        (300, "fp8", r"may not keep up.*slower\. Use an AWQ.* of 4 bits"),
        (150, None, "cannot keep up.*Use a faster card"),
    ],
)
def test_a_slow_card_is_warned_of_with_a_remedy_that_would_keep_up(bandwidth, quantization, words):
    plan = plan_for(replace(card(24), bandwidth=bandwidth), quantization=quantization)
    assert re.search(words, SpeedPlan(plan).warning())


def test_only_a_card_that_keeps_up_has_streams_and_no_warning():
    assert SpeedPlan(plan_for(known_card("4090"))).warning() is None
    assert SpeedPlan(plan_for(known_card("L4"))).real_time_streams(300) == 0
    four_bits = SpeedPlan(
        plan_for(known_card("L4"), ORPHEUS_3B.model_copy(update={"quantization_config": {"bits": 4}}))
    )
    assert four_bits.warning() is None
    assert four_bits.real_time_streams(300) > 0


@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("Tesla T4", "T4"),
        ("NVIDIA L40S", "L40S"),
        ("NVIDIA A100-SXM4-80GB", "A100 80GB"),
        ("NVIDIA GeForce RTX 4060 Ti", "RTX 4060 Ti"),
        ("NVIDIA GeForce RTX 4090 Laptop GPU", None),
    ],
)
def test_cards_are_known_by_the_driver_s_names(name, known):
    assert getattr(known_card(name), "name", None) == known


@pytest.mark.parametrize(
    ("visible", "cards", "found"),
    [
        (None, 1, ("NVIDIA L4", 22_000, 8.9, 300)),
        ("1", 1, ("Tesla T4", 9_000, 7.5, 320)),
        ("GPU-b", 1, ("Tesla T4", 9_000, 7.5, 320)),
        (None, 2, ("Tesla T4", 9_000, 7.5, 320)),
        ("2", 1, None),
        ("3", 1, None),
        ("", 1, None),
    ],
)
def test_the_card_is_the_one_that_cuda_would_use(tmp_path, monkeypatch, visible, cards, found):
    listing = """0, GPU-aa, NVIDIA L4, 23034, 22000, 8.9, [N/A]
1, GPU-bb, Tesla T4, 15360, 9000, 7.5, [N/A]
2, GPU-cc, NVIDIA H100 PCIe, 81559, 80000, 9.0, Enabled
3, GPU-dd, NVIDIA GB10, [N/A], [N/A], 12.1, [N/A]"""
    stand_in(tmp_path / "nvidia-smi", f"echo '{listing}'")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    device = detect_card(cards)
    assert (device and (device.name, device.free >> 20, device.capability, device.bandwidth)) == found


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("{broken", "Invalid JSON"),
        ('{"sampling_rate": 24000}', "num_hidden_layers"),
        (json.dumps(ORPHEUS_3B.model_dump() | {"vocab_size": 128_256}), "128,256 token ids"),
    ],
)
def test_another_kind_of_model_is_refused(tmp_path, config, words):
    (tmp_path / "config.json").write_text(config)
    with pytest.raises(ModelUnavailable, match=words):
        fetch_shape(str(tmp_path), ORPHEUS.ids)
