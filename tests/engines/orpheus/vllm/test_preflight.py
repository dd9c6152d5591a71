"""What a start on a GPU refuses or arranges before the download, on a stand-in machine."""

import shutil

import pytest

from tests.engines.fake_hub import fake_hub
from tests.support.machine import bare_gpu_machine, nvidia_smi, toolkit
from tts_server.config.settings import Settings
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.sizing.device import GIB, Device, known_card
from tts_server.engines.orpheus.sizing.memory import MemoryPlan
from tts_server.engines.orpheus.sizing.options import check_quantization, method_of, quantization_argument, read_options
from tts_server.engines.orpheus.sizing.shape import ORPHEUS_3B, fetch_shape
from tts_server.engines.orpheus.vllm import process
from tts_server.engines.orpheus.vllm.arguments import engine_arguments
from tts_server.engines.orpheus.vllm.messages import HostFailure
from tts_server.engines.orpheus.vllm.source import VllmSource
from tts_server.errors import InvalidSettings, ModelUnavailable, TTSError

SAMPLER = "VLLM_USE_FLASHINFER_SAMPLER"


@pytest.fixture
def programs(tmp_path, monkeypatch):
    return bare_gpu_machine(tmp_path, monkeypatch)


def checkpoint(method):
    return ORPHEUS_3B.model_copy(update={"quantization_config": method and {"quant_method": method}})


def arguments_on(device, **values):
    options = read_options(Settings(**values))
    return engine_arguments(options, device and MemoryPlan(ORPHEUS_3B, options, device))


async def test_a_start_names_every_problem_before_vllm_is_touched(programs, tmp_path, monkeypatch):
    nvidia_smi(programs, "550.54.15")
    (tmp_path / "config.json").write_text(checkpoint("bitsandbytes").model_dump_json())
    monkeypatch.delattr(process.HostProcess, "launch")
    with pytest.raises(TTSError, match=r"needs 580.*no gcc or clang.*with bitsandbytes quantization\. Use an AWQ"):
        await VllmSource(Settings(model=tmp_path), ORPHEUS).prepare()


@pytest.fixture
def host_environment(programs, monkeypatch):
    """Gives the environment that vLLM's host would be started in."""

    def spawn(descriptor, scratch, environment):
        seen.update(environment)
        assert environment["TMPDIR"] == scratch
        assert not environment["TORCHINDUCTOR_CACHE_DIR"].startswith(scratch)
        shutil.rmtree(scratch)
        raise OSError

    async def launch(**engine_args):
        seen.clear()
        with pytest.raises(HostFailure):
            await process.HostProcess.launch(engine_args)
        return seen

    seen = {}
    monkeypatch.setattr(process, "_spawn", spawn)
    monkeypatch.delenv(SAMPLER, raising=False)
    return launch


def nvcc_in(environment):
    """Where vLLM and FlashInfer look for it."""
    return shutil.which(f"{environment['CUDA_HOME']}/bin/nvcc")


async def test_the_host_finds_ninja_and_builds_no_sampler_unless_asked(host_environment, programs, monkeypatch):
    toolkit(programs)
    environment = await host_environment()
    assert environment[SAMPLER] == "0"
    assert nvcc_in(environment) == str(programs / "nvcc")
    assert shutil.which("ninja", path=environment["PATH"])
    assert shutil.which("nvidia-smi", path=environment["PATH"])
    monkeypatch.setenv(SAMPLER, "1")
    assert (await host_environment())[SAMPLER] == "1"


async def test_a_sampler_that_is_already_built_is_left_to_vllm(host_environment, tmp_path, monkeypatch):
    (tmp_path / "built/flashinfer_jit_cache").mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / "built")
    assert SAMPLER not in await host_environment()


async def test_a_toolkit_that_cannot_build_is_hidden_unless_flashinfer_is_asked_for(
    host_environment, programs, monkeypatch
):
    toolkit(programs, whole=False)
    environment = await host_environment(kv_cache_dtype="fp8")
    assert (environment[SAMPLER], nvcc_in(environment)) == ("0", None)
    assert arguments_on(known_card("4090"), engine_args={"kv_cache_dtype": "fp8"})["attention_backend"] == "TRITON_ATTN"
    assert nvcc_in(await host_environment(attention_config={"backend": "FLASHINFER"}))
    monkeypatch.setenv(SAMPLER, "1")
    assert nvcc_in(await host_environment())


@pytest.mark.parametrize(
    ("capability", "cache", "backend"),
    [
        (7.5, "auto", None),
        (8.6, "auto", None),
        (8.9, "fp8", "TRITON_ATTN"),
        (9.0, "fp8", None),
        (9.0, "fp8_e5m2", "TRITON_ATTN"),
        (10.0, "auto", "FLASH_ATTN"),
        (12.0, "auto", None),
        (12.0, "fp8", "TRITON_ATTN"),
    ],
)
def test_attention_is_named_only_where_vllm_would_pick_what_cannot_be_built(programs, capability, cache, backend):
    card, engine_args = Device("the card", 24 * GIB, 24 * GIB, capability), {"kv_cache_dtype": cache}
    assert arguments_on(card, engine_args=engine_args).get("attention_backend") == backend
    own_choice = engine_args | {"attention_config": {"backend": "FLASHINFER"}}
    assert "attention_backend" not in arguments_on(card, engine_args=own_choice)
    toolkit(programs)
    assert "attention_backend" not in arguments_on(card, engine_args=engine_args)


def test_an_fp8_cache_is_refused_where_no_backend_reads_it(programs):
    fp8 = {"kv_cache_dtype": "fp8"}
    with pytest.raises(InvalidSettings, match="vllm download-kernels"):
        arguments_on(known_card("A100"), engine_args=fp8)
    toolkit(programs)
    assert arguments_on(known_card("A100"), engine_args=fp8)["kv_cache_dtype"] == "fp8"
    with pytest.raises(InvalidSettings, match="T4 cannot use an FP8 cache"):
        arguments_on(known_card("T4"), engine_args=fp8)


@pytest.mark.parametrize("card", [known_card("4090"), known_card("H200"), None])
@pytest.mark.parametrize("batch", [512, 2100])
def test_max_num_seqs_in_engine_args_wins(card, batch):
    arguments = arguments_on(card, max_streams=4, engine_args={"max_num_seqs": batch})
    assert arguments["max_num_seqs"] == batch < arguments.get("max_num_batched_tokens", 2048)


@pytest.mark.parametrize(
    ("stored", "asked", "method", "argument"),
    [
        (None, None, None, None),
        (None, "fp8", "fp8", "fp8_per_tensor"),
        ("fp8", "fp8", "fp8", "fp8"),
        ("AWQ", None, "awq", None),
        ("gptq", "gptq_marlin", "gptq", "gptq_marlin"),
        ("compressed_tensors", None, "compressed-tensors", None),
        ("auto-round", None, "inc", None),
    ],
)
def test_quantization_goes_by_vllm_s_names(stored, asked, method, argument):
    shape, options = checkpoint(stored), read_options(Settings(quantization=asked))
    assert check_quantization(shape, options) == (method or "none")
    assert (method_of(shape, options), quantization_argument(shape, options)) == (method, argument)


def test_a_checkpoint_is_not_quantized_twice():
    with pytest.raises(InvalidSettings, match="Take quantization=fp8 out"):
        check_quantization(checkpoint("awq"), read_options(Settings(quantization="fp8")))


def test_a_plugin_may_add_a_method(tmp_path, monkeypatch):
    (tmp_path / "plugin-1.dist-info").mkdir()
    (tmp_path / "plugin-1.dist-info/entry_points.txt").write_text("[vllm.general_plugins]\nbnb = plugin:register")
    monkeypatch.syspath_prepend(tmp_path)
    assert check_quantization(checkpoint("bitsandbytes"), read_options(Settings())) == "bitsandbytes"


def test_a_gguf_file_is_sent_to_llama_server(tmp_path):
    (tmp_path / "orpheus.gguf").touch()
    with pytest.raises(ModelUnavailable, match="llama-server"):
        fetch_shape(str(tmp_path / "orpheus.gguf"), ORPHEUS.ids)


FILES = {
    "config.json": ORPHEUS_3B.model_dump_json().encode(),
    "tokenizer.json": b"{}",
    "model.safetensors": bytes(5000),
    "pytorch_model.bin": bytes(90_000),
}
EXAMINE = """
import json, shutil, sys, types
from tts_server.engines.hub import fetch_folder
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.vllm.preflight import Preflight
from tts_server.engines.orpheus.sizing.options import read_options
from tts_server.config.settings import Settings

def failures(free, model="owner/open", codec="owner/open"):
    shutil.disk_usage = lambda folder: types.SimpleNamespace(free=free)
    settings = Settings(model=model, codec=codec)
    findings = Preflight(settings, ORPHEUS, read_options(settings), None).findings()
    return {it.name: it.detail for it in findings if it.error}
"""


@pytest.mark.slow
def test_the_disk_and_the_gates_are_checked_only_for_what_is_still_to_be_downloaded(tmp_path):
    def examine(*expressions, **variables):
        return hub.run(EXAMINE + f"print(json.dumps([{', '.join(expressions)}]))", **variables)

    with fake_hub(tmp_path / "hub", FILES) as hub:
        full, enough, model, codec = examine(
            "failures(4999)",
            "failures(5000)",
            "failures(5000, model='owner/gated')",
            "failures(5000, codec='owner/gated')",
        )
        assert not [path for path in hub.fetched if path.endswith((".safetensors", ".bin"))]
        [_, cached] = examine("str(fetch_folder('owner/open', ['*.safetensors']))", "failures(0)")
    [offline] = examine("failures(0)", HF_HUB_OFFLINE="1")
    assert "set HF_HOME" in full.pop("disk")
    assert "owner/gated is gated" in model.pop("model")
    assert "owner/gated is gated" in codec.pop("other downloads")
    assert full == enough == model == codec == cached == offline == {}
