"""The slots and the rank that vLLM needs for the LoRA adapters, from each one's adapter_config.json."""

from typing import Literal

from pydantic import BaseModel, PositiveInt, ValidationError

from tts_server.config.messages import place_and_reason
from tts_server.engines.hub import fetch_file
from tts_server.engines.orpheus.profiles.names import are_different_models
from tts_server.engines.orpheus.sizing.options import VllmOptions
from tts_server.errors import InvalidSettings, ModelUnavailable

CONFIG_FILE = "adapter_config.json"
RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)
"""Those that vLLM makes slots of."""
HOW_TO_MERGE = "Merge it into its model, as with Unsloth's merged_16bit, and set model to the result."


class AdapterConfig(BaseModel):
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
    """With a slot for every adapter, so that no stream ever waits for one. Blocks while it downloads."""
    if not options.adapters:
        return options
    rank = max(_checked_config(source, options.model).rank for source in options.adapters)
    needed = {
        # The CPU's kernels apply the last slot to the rows that have no adapter, so it must stay empty.
        "max_loras": len(options.adapters) + on_cpu,
        "max_lora_rank": next(offered for offered in RANKS if offered >= rank),
    }
    for name, value in needed.items():
        if (given := getattr(options, name)) is not None and given < value:
            raise InvalidSettings(f"{name} in engine_args is {given}, and the adapters need {value}. Take it out.")
    return options.model_copy(update={name: getattr(options, name) or value for name, value in needed.items()})


def _checked_config(source: str, model: str) -> AdapterConfig:
    config = _read_config(source)
    if (base := config.base_model_name_or_path) and are_different_models(base, model):
        raise ModelUnavailable(
            f"The adapter {source} was trained on {base}, and the model is {model}. Set model to the first or, if "
            f"one is a copy of the other, change base_model_name_or_path in the adapter's {CONFIG_FILE}."
        )
    if config.use_dora:
        raise ModelUnavailable(f"The adapter {source} is a DoRA, which vLLM cannot run. {HOW_TO_MERGE}")
    if config.modules_to_save:
        raise shared_layer_error(source, " and ".join(config.modules_to_save))
    if config.rank > RANKS[-1]:
        raise ModelUnavailable(f"The adapter {source} has rank {config.rank}, above vLLM's {RANKS[-1]}. {HOW_TO_MERGE}")
    return config


def shared_layer_error(source: str, layers: str) -> ModelUnavailable:
    return ModelUnavailable(f"The adapter {source} trains {layers}, which all voices must share. {HOW_TO_MERGE}")


def _read_config(source: str) -> AdapterConfig:
    try:
        return AdapterConfig.model_validate_json(fetch_file(source, CONFIG_FILE).read_bytes())
    except ValidationError as error:
        cause = f"Its {CONFIG_FILE} is not a LoRA's ({place_and_reason(error.errors()[0])})."
    except ModelUnavailable as error:
        cause = error.message
    except OSError as error:
        cause = f"Its {CONFIG_FILE} cannot be read: {error.strerror}."
    raise ModelUnavailable(
        f"Cannot use the adapter {source}. {cause} An adapter is what PEFT's save_pretrained writes for a LoRA; "
        "a merged model goes in the setting model."
    )
