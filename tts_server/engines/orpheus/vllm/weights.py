"""The weights of the model and of its LoRA adapters: their download, their checks and their fingerprints."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tts_server.engines.fingerprints import audible_arguments, file_digests, fingerprint_of
from tts_server.engines.hub import cached_commit, fetch_folder, pending_bytes
from tts_server.engines.orpheus.sizing.options import ADAPTER_CONFIG, HOW_TO_MERGE, VllmOptions, shared_layer_error
from tts_server.engines.orpheus.sizing.shape import ModelShape, gguf_advice
from tts_server.errors import ModelUnavailable

ADAPTER_WEIGHTS = "adapter_model.safetensors"
_FACTOR = re.compile(r".*\.layers\.(?P<layer>\d+)\.(?:.*\.)?(?P<matrix>\w+)\.lora_(?P<side>[AB])\.weight")
_SHARED_LAYER = re.compile("lm_head|embed_tokens")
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


@dataclass(frozen=True)
class Adapter:
    """A LoRA adapter that has been downloaded and checked."""

    source: str
    """Its folder or hub id, as the settings give it."""
    folder: str
    matrices: frozenset[str]
    """The matrices that it changes in the model's layers, such as q_proj."""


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
                _tensor_sizes(file)
            return str(folder)
    raise ModelUnavailable(
        f"{options.model} has no weights in safetensors files. Name a whole, merged model.{gguf_advice(options.model)}"
    )


def fetch_adapter(source: str, shape: ModelShape) -> Adapter:
    """Download an adapter and check it against the model's sizes, which vLLM would not. Blocks."""
    folder = fetch_folder(source, [ADAPTER_CONFIG, ADAPTER_WEIGHTS])
    if not (folder / ADAPTER_WEIGHTS).is_file() or not (tensors := _tensor_sizes(folder / ADAPTER_WEIGHTS)):
        raise ModelUnavailable(f"The adapter {source} has no weights in {ADAPTER_WEIGHTS}. Save it again with PEFT.")
    matrices = frozenset(_matrix_of(name, size, source, shape) for name, size in tensors.items())
    return Adapter(source, str(folder.resolve()), matrices)


def model_fingerprints(
    options: VllmOptions, arguments: dict[str, Any], adapters: Sequence[Adapter]
) -> dict[str | None, str]:
    """The model's fingerprint under None, and each adapter's under its source. vLLM loaded `arguments`. Blocks."""
    chosen = audible_arguments(options.passed_on, _INAUDIBLE_ARGUMENTS)
    model = fingerprint_of(_weights_of(options), arguments["dtype"], arguments["quantization"], chosen)
    fingerprints: dict[str | None, str] = {None: model}
    for adapter in adapters:
        files = [Path(adapter.folder, name) for name in (ADAPTER_CONFIG, ADAPTER_WEIGHTS)]
        fingerprints[adapter.source] = fingerprint_of(model, file_digests(files))
    return fingerprints


def _is_left_to_vllm(options: VllmOptions) -> bool:
    """vLLM knows best which files these arguments need."""
    return options.passed_on.get("load_format", "auto") != "auto" or any(map(options.passed_on.get, _OWN_DOWNLOAD))


def _tensor_sizes(file: Path) -> dict[str, list[int]]:
    """Read a safetensors header. vLLM would take a damaged file's first bytes for a size, and run out of memory."""
    from safetensors import SafetensorError, safe_open  # It comes with vLLM.

    try:
        with safe_open(file, "numpy") as tensors:
            names = tensors.keys()
            return {name: tensors.get_slice(name).get_shape() for name in names}
    except (SafetensorError, OSError) as error:
        raise ModelUnavailable(
            f"The weights file {file} is damaged or incomplete ({error}). Delete it and download it again."
        ) from None


def _matrix_of(tensor: str, size: list[int], source: str, shape: ModelShape) -> str:
    if shared := _SHARED_LAYER.search(tensor):
        raise shared_layer_error(source, shared[0])
    factor = _FACTOR.fullmatch(tensor)
    if factor is None or len(size) != 2:
        raise ModelUnavailable(f"The adapter {source} holds {tensor}, which a plain LoRA does not. {HOW_TO_MERGE}")
    inputs, outputs = shape.matrices.get(factor["matrix"], (size[1], size[0]))
    fits = size[1] == inputs if factor["side"] == "A" else size[0] == outputs
    if not fits or int(factor["layer"]) >= shape.num_hidden_layers:
        raise ModelUnavailable(
            f"The adapter {source} was trained on another model: this one has no place for its {tensor}, "
            f"of {size[0]} by {size[1]}. Set model to the one that it was trained on."
        )
    return factor["matrix"]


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
