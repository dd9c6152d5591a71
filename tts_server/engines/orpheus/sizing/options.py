"""The options that decide what vLLM needs: the settings and engine_args, the adapters' slots, and quantization.

What vLLM would refuse only after the download is refused here.
"""

import importlib.metadata
import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveInt, ValidationError

from tts_server.config.messages import place_and_reason
from tts_server.config.settings import DEFAULT_MODEL, Settings, load_settings
from tts_server.engines.hub import fetch_file
from tts_server.engines.orpheus.profiles.choice import are_different_models, choose_profile, voices_for
from tts_server.engines.orpheus.sizing.shape import LOADABLE_CHECKPOINTS, ModelShape, known_shape
from tts_server.errors import InvalidSettings, ModelUnavailable

DEFAULT_MAX_STREAMS = 512
"""About what the largest cards carry. The settings may ask for more."""
DEFAULT_STEP_TOKENS = 2048
"""What vLLM lets one step take: a token of each stream, and the new prompts."""
_ALSO_SETTINGS = ("model", "max_model_len", "gpu_memory_utilization", "dtype", "quantization")
_SET_FOR_ADAPTERS = ("enable_lora", "lora_target_modules")

ADAPTER_CONFIG = "adapter_config.json"
_ADAPTER_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)
"""The ranks that vLLM's slots for adapters can have."""
HOW_TO_MERGE = "Merge it into its model, as with Unsloth's merged_16bit, and set model to the result."

# vLLM loads these only through a plugin, whose name would match the pattern.
_NOT_BUILT_IN = {"bitsandbytes": "bnb|bitsandbytes", "gguf": "gguf"}
_NEEDS_CHECKPOINT = re.compile("awq|gptq|compressed-tensors")
_VLLM_NAMES = {"auto-round": "inc", "compressed_tensors": "compressed-tensors"}


class VllmOptions(BaseModel):
    """The options for vLLM. Each field before the blank line has the name and the meaning of vLLM's argument."""

    model_config = ConfigDict(frozen=True)

    model: str
    max_model_len: int
    gpu_memory_utilization: float | None
    dtype: str
    quantization: str | None
    max_num_seqs: PositiveInt | None
    max_num_batched_tokens: PositiveInt | None = None
    tensor_parallel_size: PositiveInt = 1
    pipeline_parallel_size: PositiveInt = 1
    kv_cache_memory_bytes: PositiveInt | None = None
    kv_cache_dtype: str = "auto"
    cpu_offload_gb: NonNegativeFloat = 0
    max_loras: PositiveInt | None = None
    max_lora_rank: PositiveInt | None = None

    adapters: tuple[str, ...] = ()
    """The folder or hub id of each, once."""
    max_streams: int | None
    codec_streams: int
    codec_shares_card: bool
    has_aligner: bool
    passed_on: dict[str, Any]
    """The engine_args that the plan has no say in."""

    @property
    def cards(self) -> int:
        return self.tensor_parallel_size * self.pipeline_parallel_size

    @property
    def names_attention(self) -> bool:
        return any(map(self.passed_on.get, ("attention_backend", "attention_config")))

    def step_tokens(self, streams: int) -> int:
        """The most tokens in one step."""
        return self.max_num_batched_tokens or max(DEFAULT_STEP_TOKENS, 2 * streams)


def stream_ceiling(settings: Settings) -> int:
    """The most streams that these settings allow, whatever the model's memory or server turns out to hold."""
    batch = settings.engine_args.get("max_num_seqs")
    return settings.max_streams or (batch if isinstance(batch, int) and batch > 0 else DEFAULT_MAX_STREAMS)


def read_options(settings: Settings) -> VllmOptions:
    """An argument that is also a setting may be given in either place, and engine_args wins."""
    passed_on = dict(settings.engine_args)
    if repeated := {name: passed_on.pop(name) for name in _ALSO_SETTINGS if name in passed_on}:
        settings = load_settings(**{**settings.model_dump(), **repeated})
    if settings.adapters and (taken := next(filter(passed_on.__contains__, _SET_FOR_ADAPTERS), None)):
        raise InvalidSettings(f"{taken} follows from the setting adapters. Take it out of engine_args.")
    languages = [voice.language for voice in voices_for(settings, choose_profile(settings))]
    ours = {
        **settings.model_dump(include=set(_ALSO_SETTINGS)),
        "model": settings.model or DEFAULT_MODEL,
        "max_num_seqs": passed_on.pop("max_num_seqs", None),
        "adapters": tuple(dict.fromkeys(table.source for table in settings.adapters.values())),
        "max_streams": settings.max_streams,
        "codec_streams": stream_ceiling(settings),
        "codec_shares_card": settings.codec_device in ("auto", "cuda", "cuda:0"),
        "has_aligner": settings.aligner_for("vllm", languages) is not None,
        "passed_on": passed_on,
    }
    try:
        return VllmOptions.model_validate(passed_on | ours)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InvalidSettings(f"{problem['loc'][0]} in engine_args is wrong: {problem['msg']}.") from None


class _AdapterConfig(BaseModel):
    """The fields that PEFT writes and that decide whether, and in what room, an adapter can run."""

    peft_type: Literal["LORA"] = "LORA"
    r: PositiveInt
    rank_pattern: dict[str, PositiveInt] | None = None
    base_model_name_or_path: str | None = None
    use_dora: bool = False
    modules_to_save: list[str] | None = None

    @property
    def rank(self) -> int:
        return max([self.r, *(self.rank_pattern or {}).values()])


def sized_for_adapters(options: VllmOptions, *, on_cpu: bool) -> VllmOptions:
    """The options with a slot for every adapter, so that no stream ever waits for one. Blocks while it downloads."""
    if not options.adapters:
        return options
    rank = max(_checked_adapter(source, options.model).rank for source in options.adapters)
    needed = {
        # The CPU's kernels apply the last slot to the rows that have no adapter, so it must stay empty.
        "max_loras": len(options.adapters) + on_cpu,
        "max_lora_rank": next(offered for offered in _ADAPTER_RANKS if offered >= rank),
    }
    for name, value in needed.items():
        if (given := getattr(options, name)) is not None and given < value:
            raise InvalidSettings(f"{name} in engine_args is {given}, and the adapters need {value}. Take it out.")
    return options.model_copy(update={name: getattr(options, name) or value for name, value in needed.items()})


def _checked_adapter(source: str, model: str) -> _AdapterConfig:
    config = _read_adapter(source)
    if (base := config.base_model_name_or_path) and are_different_models(base, model):
        raise ModelUnavailable(
            f"The adapter {source} was trained on {base}, and the model is {model}. Set model to the first or, if "
            f"one is a copy of the other, change base_model_name_or_path in the adapter's {ADAPTER_CONFIG}."
        )
    if config.use_dora:
        raise ModelUnavailable(f"The adapter {source} is a DoRA, which vLLM cannot run. {HOW_TO_MERGE}")
    if config.modules_to_save:
        raise shared_layer_error(source, " and ".join(config.modules_to_save))
    if config.rank > _ADAPTER_RANKS[-1]:
        raise ModelUnavailable(
            f"The adapter {source} has rank {config.rank}, above vLLM's {_ADAPTER_RANKS[-1]}. {HOW_TO_MERGE}"
        )
    return config


def shared_layer_error(source: str, layers: str) -> ModelUnavailable:
    return ModelUnavailable(f"The adapter {source} trains {layers}, which all voices must share. {HOW_TO_MERGE}")


def _read_adapter(source: str) -> _AdapterConfig:
    try:
        return _AdapterConfig.model_validate_json(fetch_file(source, ADAPTER_CONFIG).read_bytes())
    except ValidationError as error:
        cause = f"Its {ADAPTER_CONFIG} is not a LoRA's ({place_and_reason(error.errors()[0])})."
    except ModelUnavailable as error:
        cause = error.message
    except OSError as error:
        cause = f"Its {ADAPTER_CONFIG} cannot be read: {error.strerror}."
    raise ModelUnavailable(
        f"Cannot use the adapter {source}. {cause} An adapter is what PEFT's save_pretrained writes for a LoRA; "
        "a merged model goes in the setting model."
    )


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
