"""Keeps vLLM from choosing FlashInfer's kernels on a machine that cannot build them."""

import os
from collections.abc import Mapping

from tts_server.engines.machine import has_built_flashinfer_kernels, has_flashinfer_kernels, torch_cuda
from tts_server.engines.orpheus.sizing.device import Device
from tts_server.engines.orpheus.sizing.options import VllmOptions
from tts_server.errors import InvalidSettings

_OWN_CHOICE = ("attention_backend", "attention_config")
MIN_FLASHINFER_CAPABILITY = 8.0
MIN_TRITON_FP8_CAPABILITY = 8.9
_SAMPLER = "VLLM_USE_FLASHINFER_SAMPLER"


def kernel_variables(engine_args: Mapping[str, object]) -> dict[str, str]:
    """What to change in vLLM's environment. Blocks while it tries the CUDA toolkit."""
    variables = {}
    if _SAMPLER not in os.environ and not has_built_flashinfer_kernels():
        variables[_SAMPLER] = "0"  # vLLM would build it in its warm-up, though the slot sampler replaces it.
    asked_for = os.environ.get(_SAMPLER, "0") != "0" or "flashinfer" in str(list(engine_args.values())).lower()
    if not asked_for and not has_flashinfer_kernels():
        # Any nvcc that vLLM finds makes it choose FlashInfer for FP8 products and for sums across cards.
        variables["CUDA_HOME"] = os.devnull
    return variables


def attention_backend(options: VllmOptions, device: Device | None) -> str | None:
    """The backend to name, or None if vLLM's own choice will run. Raises InvalidSettings if none would."""
    if device is None or device.capability is None or any(map(options.passed_on.get, _OWN_CHOICE)):
        return None
    capability, fp8 = device.capability, options.kv_cache_dtype.startswith("fp8")
    if options.kv_cache_dtype.endswith("_per_token_head"):  # Only Triton has these.
        return None
    if fp8 and capability < MIN_FLASHINFER_CAPABILITY:
        raise InvalidSettings(f"{device.name} cannot use an FP8 cache. Take kv_cache_dtype out of engine_args.")
    # FlashAttention comes first except on capability 10, and reads an FP8 cache on capability 9.
    flash_reads_it = not fp8 or (int(capability) == 9 and options.kv_cache_dtype != "fp8_e5m2")
    if (flash_reads_it and int(capability) != 10) or has_flashinfer_kernels():
        return None
    if fp8 and capability < MIN_TRITON_FP8_CAPABILITY:
        raise InvalidSettings(
            f"An FP8 cache on {device.name} needs FlashInfer's kernels, which are not installed and cannot be built. "
            f"Run 'vllm download-kernels', install the whole of the latest CUDA {torch_cuda()} toolkit and a gcc that "
            "it takes, or take kv_cache_dtype out of engine_args."
        )
    return "TRITON_ATTN" if fp8 else "FLASH_ATTN"
