import asyncio
import subprocess
import sys
import time

import numpy as np
import pytest
import safetensors.numpy

from testbed.paced_model import FAKE_VLLM
from tests.engines.orpheus.vllm.support import descendants, ids_of, survivors
from tts_server.config.settings import Settings
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.sizing.device import known_card
from tts_server.engines.orpheus.sizing.memory import MemoryPlan
from tts_server.engines.orpheus.sizing.options import read_options
from tts_server.engines.orpheus.sizing.shape import ORPHEUS_3B
from tts_server.engines.orpheus.vllm.arguments import engine_arguments
from tts_server.engines.orpheus.vllm.process import exception_in
from tts_server.engines.orpheus.vllm.source import VllmSource
from tts_server.engines.orpheus.vllm.weights import fetch_weights
from tts_server.errors import EngineUnavailable, InvalidSettings, MissingExtra, ModelUnavailable

pytestmark = pytest.mark.slow


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Orpheus-3B's config on an L4. A host would find the stand-in in vLLM's place."""
    (tmp_path / "config.json").write_text(ORPHEUS_3B.model_dump_json())
    monkeypatch.syspath_prepend(FAKE_VLLM)
    monkeypatch.setattr("tts_server.engines.orpheus.vllm.source.detect_device", lambda cards: known_card("L4"))
    return tmp_path


def arguments_on(card, **values):
    options = read_options(Settings(**values))
    return engine_arguments(options, card and MemoryPlan(ORPHEUS_3B, options, known_card(card)))


def test_nothing_that_matters_is_left_to_vllm_s_defaults():
    # Of its 15 GiB, 3.4 are kept for the codec, the aligner, CUDA and the sampler. Its cache holds under 32 segments.
    expected = {"max_model_len": 2560, "dtype": "float16", "gpu_memory_utilization": 0.77, "max_num_seqs": 32}
    assert arguments_on("T4").items() >= (expected | {"scheduling_policy": "fcfs"}).items()
    assert arguments_on(None).items() >= {"max_model_len": 2560, "gpu_memory_utilization": 0.75}.items()


@pytest.mark.parametrize(("card", "default"), [("H200", 512), (None, 256)])
@pytest.mark.parametrize("max_streams", [None, 5, 1000])
def test_max_streams_sets_the_batch(card, default, max_streams):
    assert arguments_on(card, max_streams=max_streams)["max_num_seqs"] == (max_streams or default)


@pytest.mark.parametrize(
    ("card", "engine_args", "chooses_sizes", "is_whole"),
    [
        ("H100", {}, True, True),
        ("H100", {"kv_cache_dtype": "fp8", "enforce_eager": False}, True, True),
        ("H100", {"attention_backend": "TRITON_ATTN"}, True, False),
        ("H100", {"kv_cache_dtype": "fp8_per_token_head"}, True, False),
        ("4090", {}, True, False),
        # vLLM refuses sizes that are given twice.
        ("H100", {"compilation_config": {"cudagraph_capture_sizes": [8]}}, False, False),
        ("H100", {"max_cudagraph_capture_size": 64}, False, False),
        ("H100", {"optimization_level": 0}, False, False),
        (None, {}, False, False),
    ],
)
def test_steps_with_prompts_get_graphs_unless_the_user_chooses(card, engine_args, chooses_sizes, is_whole):
    arguments = arguments_on(card, max_streams=16, engine_args=engine_args)
    assert (528 in arguments.get("cudagraph_capture_sizes", [])) == chooses_sizes
    assert (arguments.get("compilation_config") == {"cudagraph_mode": "FULL"}) == is_whole


def test_engine_args_are_passed_on_and_win():
    passed = {"enable_prefix_caching": True, "block_size": 32, "max_model_len": 4096}
    assert arguments_on("H100", engine_args=passed).items() >= passed.items()


def test_a_folder_without_whole_weights_is_refused(model):
    options = read_options(Settings(model=model))
    with pytest.raises(ModelUnavailable, match="no weights"):
        fetch_weights(options)
    whole = safetensors.numpy.save({"weight": np.zeros(8)})
    for damaged in (b"", b"version https://git-lfs.github.com/spec/v1", whole[:-1]):
        (model / "model.safetensors").write_bytes(damaged)
        with pytest.raises(ModelUnavailable, match="damaged or incomplete"):
            fetch_weights(options)
    (model / "model.safetensors").write_bytes(whole)
    assert fetch_weights(options) == str(model)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("(EngineCore pid=7) ERROR 01-02 03:04:05 [core.py:9] ValueError: Free memory [0]\n", "Free memory [0]"),
        ("torch.OutOfMemoryError: CUDA out of memory.\n", "CUDA out of memory."),
        ("(EngineCore pid=7) WARNING 01-02 03:04:05 [jit.py:9] ImportError: optional\n", None),
        ("(EngineCore pid=7) ERROR 01-02 03:04:05 [core.py:9]     except ValueError: pass\n", None),
        ("RuntimeError: Engine core initialization failed. See root cause above.\n", None),
    ],
)
def test_the_cause_is_told_from_the_rest_of_the_log(line, cause):
    assert exception_in(line) == cause


async def test_without_vllm_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", None)
    with pytest.raises(MissingExtra, match=r"\[vllm\]"):
        await VllmSource(Settings(), ORPHEUS).prepare()


async def test_settings_that_cannot_fit_are_refused_before_vllm_or_the_weights_are_touched(model, monkeypatch):
    (model / "vllm.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(model)
    with pytest.raises(InvalidSettings, match="max_model_len=2560"):
        await VllmSource(Settings(model=model, max_model_len=131_072), ORPHEUS).prepare()


async def test_a_mistyped_engine_argument_is_named(model):
    others = descendants()
    with pytest.raises(InvalidSettings, match=r"no argument load-format.*Did you mean load_format\?"):
        await VllmSource(Settings(model=model, engine_args={"load-format": "dummy"}), ORPHEUS).prepare()
    assert not survivors(descendants() - others)


async def test_a_tuned_step_that_gives_no_frames_is_given_up_aloud(model, caplog):
    arguments = {"load_format": "dummy", "num_gpu_blocks_override": 400}
    source = VllmSource(Settings(model=model, max_streams=70, engine_args=arguments), ORPHEUS)
    try:
        limits = await source.start(lambda state: None)
        assert (limits.streams, limits.cache) == (70, 399 * 16)
        assert [path.on for path in limits.fast_paths] == [False, False, False, False, True]
        assert "failed its trial (the ids [1, 1," in limits.fast_paths[0].why
        # The stock sampler compiles for each size of batch, which must not happen in mid-service.
        assert set(map(int, (model / "seeded batches").read_text().split())) == set(range(1, 71))
        assert await ids_of(source, max_tokens=3) == [0, 0]
        for max_tokens, min_tokens in [(15, "15"), (100, "28")]:
            await ids_of(source, max_tokens=max_tokens)
            assert (model / "min_tokens").read_text() == min_tokens
    finally:
        await source.close()
    assert "cannot keep up with real time on L4" in caplog.text
    assert "vLLM starts again without it" in caplog.text


async def test_a_core_that_dies_while_it_is_tuned_starts_again_untuned(model):
    source = VllmSource(Settings(model=model, max_streams=1, engine_args={"load_format": "die"}), ORPHEUS)
    try:
        limits = await source.start(lambda state: None)
    finally:
        await source.close()
    assert limits.fast_paths[0].why == "it failed its trial (CUDA error: an illegal memory access)"


async def test_a_second_start_replaces_the_host_and_keeps_the_first_plan(model, monkeypatch):
    others = descendants()
    source = VllmSource(Settings(model=model, engine_args={"load_format": "paced"}), ORPHEUS)
    try:
        limits = await source.start(lambda state: None)
        family = descendants() - others
        monkeypatch.delattr("tts_server.engines.orpheus.vllm.source.detect_device")
        assert await source.start(lambda state: None) == limits
        assert not survivors(family, seconds=1)
        assert len(await ids_of(source, max_tokens=100)) == 63
    finally:
        await source.close()


async def test_a_user_s_logits_processors_get_the_stock_sampler_that_calls_them(model, caplog):
    arguments = {"load_format": "dummy", "logits_processors": ["own:Processor"]}
    source = VllmSource(Settings(model=model, max_streams=1, engine_args=arguments), ORPHEUS)
    try:
        await source.start(lambda state: None)
        assert await ids_of(source, max_tokens=3) == [0, 0]
        assert source.fingerprint(None)
    finally:
        await source.close()
    assert "The slot sampler is off: engine_args sets logits_processors." in caplog.text
    assert "starts again" not in caplog.text


@pytest.mark.parametrize("ending", [asyncio.CancelledError, EngineUnavailable])
async def test_a_start_that_is_cancelled_or_closed_leaves_no_child(model, ending):
    others = descendants()
    source = VllmSource(Settings(model=model, engine_args={"load_format": "hang"}), ORPHEUS)
    start = asyncio.create_task(source.start(lambda state: None))
    while not (model / "hanging").exists():
        assert not start.done()
        await asyncio.sleep(0.02)
    family = descendants() - others
    if ending is asyncio.CancelledError:
        start.cancel()
    else:
        await source.close()
    with pytest.raises(ending):
        await start
    assert family
    assert not survivors(family, seconds=1)
    assert not (model / "hanging").exists(), "shared memory was left behind"


def test_a_parent_killed_during_the_load_leaves_no_child_and_never_imported_torch(model):
    script = f"""
import asyncio, sys
sys.path.insert(0, {str(FAKE_VLLM)!r})
sys.modules["torch"] = None
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.vllm import source
from tts_server.config.settings import Settings
source.detect_device = lambda cards: None
settings = Settings(model={str(model)!r}, engine_args={{"load_format": "hang"}})
asyncio.run(source.VllmSource(settings, ORPHEUS).start(id))
"""
    with subprocess.Popen([sys.executable, "-c", script]) as parent:
        while not (model / "hanging").exists():
            assert parent.poll() is None
            time.sleep(0.02)
        family = descendants(parent.pid)
        parent.kill()
    assert family
    assert not survivors(family, seconds=10)
    assert not (model / "hanging").exists(), "shared memory was left behind"
