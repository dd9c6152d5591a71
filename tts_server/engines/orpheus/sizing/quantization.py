"""Which quantization vLLM will be asked for, and the requests that it would refuse only after the download."""

import importlib.metadata
import re

from tts_server.engines.orpheus.sizing.options import VllmOptions
from tts_server.engines.orpheus.sizing.shape import LOADABLE_CHECKPOINTS, ModelShape, known_shape
from tts_server.errors import InvalidSettings

# vLLM loads these only through a plugin, whose name would match the pattern.
_NOT_BUILT_IN = {"bitsandbytes": "bnb|bitsandbytes", "gguf": "gguf"}
_NEEDS_CHECKPOINT = re.compile("awq|gptq|compressed-tensors")
_VLLM_NAMES = {"auto-round": "inc", "compressed_tensors": "compressed-tensors"}


def method_of(shape: ModelShape, options: VllmOptions) -> str | None:
    """The method that the weights will have, by vLLM's name for it."""
    return _checkpoint_method(shape) or options.quantization


def quantization_argument(shape: ModelShape, options: VllmOptions) -> str | None:
    """To vLLM, fp8 names a kind of checkpoint. Quantizing at load under that name is deprecated."""
    at_load = not shape.quantization_config and "hf_overrides" not in options.passed_on
    return "fp8_per_tensor" if options.quantization == "fp8" and at_load else options.quantization


def check_quantization(shape: ModelShape, options: VllmOptions) -> str:
    """Returns the method, or raises InvalidSettings."""
    stored, asked, method = _checkpoint_method(shape), options.quantization, method_of(shape, options)
    instead = f"Use {LOADABLE_CHECKPOINTS}, or a 16-bit model with quantization=fp8."
    if method in _NOT_BUILT_IN and not _has_plugin(_NOT_BUILT_IN[method]):
        raise InvalidSettings(f"vLLM cannot load {options.model} with {method} quantization. {instead}")
    if stored and asked == "fp8" and _NEEDS_CHECKPOINT.search(stored):
        raise InvalidSettings(f"{options.model} is already quantized with {stored}. Take quantization=fp8 out.")
    if asked and not stored and _NEEDS_CHECKPOINT.search(asked) and known_shape(options.model):
        raise InvalidSettings(f"{options.model} is not quantized, and vLLM cannot apply {asked} as it loads. {instead}")
    return method or "none"


def _checkpoint_method(shape: ModelShape) -> str | None:
    stated = str((shape.quantization_config or {}).get("quant_method") or "").lower()
    return _VLLM_NAMES.get(stated, stated) or None


def _has_plugin(pattern: str) -> bool:
    plugins = importlib.metadata.entry_points(group="vllm.general_plugins")
    return any(re.search(pattern, f"{plugin.name} {plugin.value}", re.IGNORECASE) for plugin in plugins)
