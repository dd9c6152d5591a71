"""The arguments and environment variables for vLLM.

They follow the memory plan, and keep vLLM from choosing FlashInfer's kernels on a machine that cannot build them.
"""

import os
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from tts_server.engines.machine import has_built_flashinfer_kernels, has_flashinfer_kernels, torch_cuda
from tts_server.engines.orpheus.sizing.device import Device
from tts_server.engines.orpheus.sizing.graphs import runs_flash_attention_3
from tts_server.engines.orpheus.sizing.memory import MemoryPlan
from tts_server.engines.orpheus.sizing.options import DEFAULT_STEP_TOKENS, VllmOptions
from tts_server.engines.orpheus.vllm.weights import Adapter
from tts_server.errors import InvalidSettings

UNPLANNED_FRACTION = 0.75
"""For a card that cannot be asked about its memory."""
UNPLANNED_STREAMS = 256
"""The default for such a card, which may be a small one."""
MIN_FLASHINFER_CAPABILITY = 8.0
MIN_TRITON_FP8_CAPABILITY = 8.9
_FLASHINFER_SAMPLER = "VLLM_USE_FLASHINFER_SAMPLER"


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
    if (step_tokens := options.step_tokens(streams)) > DEFAULT_STEP_TOKENS:
        arguments["max_num_batched_tokens"] = step_tokens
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
        if sizes := plan.graphs.sizes:
            arguments["cudagraph_capture_sizes"] = sizes
        if plan.graphs.is_whole:
            arguments["compilation_config"] = {"cudagraph_mode": "FULL"}
        if plan.sets_cache_size:
            arguments["kv_cache_memory_bytes"] = plan.cache
        if plan.device.is_cpu:  # Compiling takes minutes there, and needs a C++ compiler.
            arguments["enforce_eager"] = True
    return arguments | options.passed_on


def attention_backend(options: VllmOptions, device: Device | None) -> str | None:
    """The backend to name, or None if vLLM's own choice will run. Raises InvalidSettings if none would."""
    if device is None or device.capability is None or options.names_attention:
        return None
    capability, fp8 = device.capability, options.kv_cache_dtype.startswith("fp8")
    if options.kv_cache_dtype.endswith("_per_token_head"):  # Only Triton has these.
        return None
    if fp8 and capability < MIN_FLASHINFER_CAPABILITY:
        raise InvalidSettings(f"{device.name} cannot use an FP8 cache. Take kv_cache_dtype out of engine_args.")
    # FlashAttention comes first except on capability 10, and reads an FP8 cache on capability 9.
    flash_reads_it = not fp8 or runs_flash_attention_3(options, device)
    if (flash_reads_it and int(capability) != 10) or has_flashinfer_kernels():
        return None
    if fp8 and capability < MIN_TRITON_FP8_CAPABILITY:
        raise InvalidSettings(
            f"An FP8 cache on {device.name} needs FlashInfer's kernels, which are not installed and cannot be built. "
            f"Run 'vllm download-kernels', install the whole of the latest CUDA {torch_cuda()} toolkit and a gcc that "
            "it takes, or take kv_cache_dtype out of engine_args."
        )
    return "TRITON_ATTN" if fp8 else "FLASH_ATTN"


def kernel_variables(engine_args: Mapping[str, object]) -> dict[str, str]:
    """What to change in vLLM's environment. Blocks while it tries the CUDA toolkit."""
    variables = {}
    if _FLASHINFER_SAMPLER not in os.environ and not has_built_flashinfer_kernels():
        variables[_FLASHINFER_SAMPLER] = "0"  # vLLM would build it in its warm-up, though the slot sampler replaces it.
    asked_for = (
        os.environ.get(_FLASHINFER_SAMPLER, "0") != "0" or "flashinfer" in str(list(engine_args.values())).lower()
    )
    if not asked_for and not has_flashinfer_kernels():
        # Any nvcc that vLLM finds makes it choose FlashInfer for FP8 products and for sums across cards.
        variables["CUDA_HOME"] = os.devnull
    return variables
