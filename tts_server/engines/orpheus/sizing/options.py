"""The settings and engine_args that decide what the model needs."""

from typing import Any

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveInt, ValidationError

from tts_server.config.settings import DEFAULT_MODEL, Settings, load_settings
from tts_server.engines.orpheus.profiles.cast import voices_for
from tts_server.engines.orpheus.profiles.choice import choose_profile
from tts_server.errors import InvalidSettings

DEFAULT_MAX_STREAMS = 512
"""The largest batch for which vLLM captures a CUDA graph by itself. The settings may ask for more."""
_ALSO_SETTINGS = ("model", "max_model_len", "gpu_memory_utilization", "dtype", "quantization")
_SET_FOR_ADAPTERS = ("enable_lora", "lora_target_modules")


class VllmOptions(BaseModel):
    """What vLLM is asked for. Each field before the blank line has the name and the meaning of vLLM's argument."""

    model_config = ConfigDict(frozen=True)

    model: str
    max_model_len: int
    gpu_memory_utilization: float | None
    dtype: str
    quantization: str | None
    max_num_seqs: PositiveInt | None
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
