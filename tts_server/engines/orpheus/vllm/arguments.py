"""From the memory plan to the arguments of AsyncLLMEngine."""

import fnmatch
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tts_server.engines.fingerprints import audible_arguments, file_digests, fingerprint_of
from tts_server.engines.hub import cached_commit, fetch_folder, pending_bytes
from tts_server.engines.orpheus.sizing.adapters import CONFIG_FILE
from tts_server.engines.orpheus.sizing.memory import MemoryPlan
from tts_server.engines.orpheus.sizing.options import VllmOptions
from tts_server.engines.orpheus.sizing.shape import gguf_advice
from tts_server.engines.orpheus.vllm.adapters import WEIGHTS_FILE, Adapter
from tts_server.engines.orpheus.vllm.attention import attention_backend
from tts_server.engines.orpheus.vllm.weights import tensor_sizes
from tts_server.errors import ModelUnavailable

UNPLANNED_FRACTION = 0.75
"""For a card that cannot be asked about its memory."""
UNPLANNED_STREAMS = 256
"""The default for such a card, which may be a small one."""
DEFAULT_BATCHED_TOKENS = 2048
"""What vLLM lets one step take: a token of each stream, and the new prompts."""
_OWN_DOWNLOAD = ("revision", "download_dir", "hf_token")
# Never every *.bin: fine-tunes are often uploaded with their optimizer's state.
_WEIGHT_PATTERNS = ["*.safetensors", "pytorch_model*.bin"]
_OTHER_WEIGHT_PATTERNS = ["*.gguf", "*.tensors", "*.bin", "*.pt"]
# These decide where the files come from, how much memory and time are taken, and what is logged.
_INAUDIBLE_ARGUMENTS = frozenset(
    """
    model revision download_dir served_model_name trust_remote_code safetensors_load_strategy use_tqdm_on_load
    max_model_len gpu_memory_utilization kv_cache_memory_bytes num_gpu_blocks_override block_size swap_space
    cpu_offload_gb max_loras max_cpu_loras max_lora_rank enable_sleep_mode
    max_num_seqs max_num_batched_tokens scheduling_policy async_scheduling enable_chunked_prefill enable_prefix_caching
    long_prefill_token_threshold max_num_partial_prefills max_long_partial_prefills stream_interval
    tensor_parallel_size pipeline_parallel_size data_parallel_size distributed_executor_backend
    disable_custom_all_reduce enforce_eager compilation_config cudagraph_capture_sizes max_cudagraph_capture_size
    optimization_level attention_backend disable_log_stats enable_log_requests otlp_traces_endpoint
    """.split()  # noqa: SIM905
)


def weights_to_download(options: VllmOptions) -> int:
    """The bytes that `fetch_weights` is known to need from the hub."""
    pending = {} if _is_left_to_vllm(options) else pending_bytes(options.model, _WEIGHT_PATTERNS)
    for pattern in _WEIGHT_PATTERNS:
        if names := fnmatch.filter(pending, pattern):
            return sum(pending[name] for name in names)
    return 0


def fetch_weights(options: VllmOptions) -> str:
    """What to give vLLM as its model. Blocks while it downloads."""
    if _is_left_to_vllm(options):
        return str(Path(options.model).expanduser())
    for pattern in _WEIGHT_PATTERNS:
        folder = fetch_folder(options.model, ["*config.json", "*.index.json", pattern])
        if any(folder.glob(pattern)):
            for file in folder.glob("*.safetensors"):
                tensor_sizes(file)
            return str(folder)
    raise ModelUnavailable(
        f"{options.model} has no weights in safetensors files. Name a whole, merged model.{gguf_advice(options.model)}"
    )


def _is_left_to_vllm(options: VllmOptions) -> bool:
    """vLLM knows best which files these arguments need."""
    return options.passed_on.get("load_format", "auto") != "auto" or any(map(options.passed_on.get, _OWN_DOWNLOAD))


def engine_arguments(options: VllmOptions, plan: MemoryPlan | None, adapters: Sequence[Adapter] = ()) -> dict[str, Any]:
    streams = plan.streams if plan else options.max_num_seqs or options.max_streams or UNPLANNED_STREAMS
    arguments: dict[str, Any] = {
        "model": options.model,
        "max_model_len": options.max_model_len,
        "quantization": options.quantization,
        # Without a plan, vLLM's auto also picks a dtype that the card has.
        "dtype": options.dtype,
        "gpu_memory_utilization": options.gpu_memory_utilization or UNPLANNED_FRACTION,
        "max_num_seqs": streams,
        "scheduling_policy": "fcfs",
        # With vLLM's fixed seed, requests without their own would sound the same in every run.
        "seed": secrets.randbits(31),
        "skip_tokenizer_init": True,
        "generation_config": "vllm",
        "disable_log_stats": True,
        # Prompts share only their first few ids, and hashing every block of audio costs time.
        "enable_prefix_caching": False,
    }
    if 2 * streams > DEFAULT_BATCHED_TOKENS:
        arguments["max_num_batched_tokens"] = 2 * streams
    if adapters:
        arguments |= {
            "enable_lora": True,
            "max_loras": options.max_loras,
            "max_lora_rank": options.max_lora_rank,
            # Left alone, vLLM would also wrap the output layer, which the tuned step reads directly.
            "lora_target_modules": sorted({matrix for adapter in adapters for matrix in adapter.matrices}),
        }
    if plan:
        arguments |= {"dtype": plan.dtype, "gpu_memory_utilization": plan.fraction}
        if backend := attention_backend(options, plan.device):
            arguments["attention_backend"] = backend
        if plan.sets_cache_size:
            arguments["kv_cache_memory_bytes"] = plan.cache
        if plan.device.is_cpu:  # Compiling takes minutes there, and needs a C++ compiler.
            arguments["enforce_eager"] = True
    return arguments | options.passed_on


def model_fingerprints(
    options: VllmOptions, arguments: dict[str, Any], adapters: Sequence[Adapter]
) -> dict[str | None, str]:
    """The model's under None, and each adapter's under its source. `arguments` are those that vLLM loaded. Blocks."""
    chosen = audible_arguments(options.passed_on, _INAUDIBLE_ARGUMENTS)
    model = fingerprint_of(_weights_of(options), arguments["dtype"], arguments["quantization"], chosen)
    fingerprints: dict[str | None, str] = {None: model}
    for adapter in adapters:
        files = [Path(adapter.folder, name) for name in (CONFIG_FILE, WEIGHTS_FILE)]
        fingerprints[adapter.source] = fingerprint_of(model, file_digests(files))
    return fingerprints


def _weights_of(options: VllmOptions) -> list[str]:
    path = Path(options.model)
    if path.is_file():
        return file_digests([path])
    if not path.is_dir():  # vLLM has downloaded it.
        revision = options.passed_on.get("revision")
        return [options.model, cached_commit(options.model, revision) or str(revision)]
    kinds = [sorted(path.glob(pattern)) for pattern in (*_WEIGHT_PATTERNS, *_OTHER_WEIGHT_PATTERNS)]
    if options.passed_on.get("load_format", "auto") == "auto":
        kinds = [next(filter(None, kinds), [])]
    configs = [*path.glob("config.json"), *sorted(path.glob("*quant*config.json"))]
    return file_digests(dict.fromkeys(file for files in (configs, *kinds) for file in files))
