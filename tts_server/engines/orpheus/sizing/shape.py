"""The sizes of a model, from its config.json."""

import math
import re
from typing import Any

from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from tts_server.config.messages import place_and_reason
from tts_server.config.settings import DEFAULT_MODEL
from tts_server.engines.hub import fetch_file
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.profiles.profile import TokenIds
from tts_server.errors import ModelUnavailable

LOADABLE_CHECKPOINTS = "an AWQ, GPTQ or compressed-tensors checkpoint"

# Orpheus-3B has one shape in every language.
_RELEASES = re.compile(rf"{re.escape(DEFAULT_MODEL)}|canopylabs/(orpheus-3b-|orpheus-tts-0\.1-|3b-)[\w.-]+")


class _Lfm2Config(BaseModel):
    """With the defaults of transformers."""

    stated_width: PositiveInt = Field(validation_alias=AliasChoices("block_ff_dim", "intermediate_size"))
    block_auto_adjust_ff_dim: bool = True
    block_ffn_dim_multiplier: PositiveFloat | None = None
    block_multiple_of: PositiveInt = 256
    tie_embedding: bool = Field(True, validation_alias=AliasChoices("tie_embedding", "tie_word_embeddings"))

    @property
    def width(self) -> int:
        if not self.block_auto_adjust_ff_dim:
            return self.stated_width
        narrowed = int(2 * self.stated_width // 3 * (self.block_ffn_dim_multiplier or 1))
        return math.ceil(narrowed / self.block_multiple_of) * self.block_multiple_of


class ModelShape(BaseModel):
    """The fields of config.json that decide a model's size."""

    model_config = ConfigDict(frozen=True)

    num_hidden_layers: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    vocab_size: PositiveInt
    max_position_embeddings: PositiveInt
    tie_word_embeddings: bool = False
    quantization_config: dict[str, Any] | None = None
    layer_types: tuple[str, ...] | None = None
    full_attn_idxs: tuple[int, ...] | None = None
    """These two tell which layers have attention, in a model such as LFM2 whose others are convolutions."""
    first_custom: int = Field(0, exclude=True)
    """Where the output layer's text rows end. The profile says so, not config.json."""

    @model_validator(mode="before")
    @classmethod
    def _read_as_lfm2_does(cls, config: Any) -> Any:
        """Its config has names of its own, and states a width that the model then narrows."""
        if not isinstance(config, dict) or config.get("model_type") != "lfm2":
            return config
        lfm2 = _Lfm2Config.model_validate(config)
        return config | {"intermediate_size": lfm2.width, "tie_word_embeddings": lfm2.tie_embedding}

    @property
    def attention_layers(self) -> int:
        if self.layer_types is not None:
            return max(1, self.num_hidden_layers - self.layer_types.count("conv"))
        return len(self.full_attn_idxs or range(self.num_hidden_layers))

    @property
    def cache_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def layer_parameters(self) -> int:
        """Parameters of the layers' matrices, which are all that quantization shrinks."""
        attention = self.attention_layers * 2 * (self.num_attention_heads + self.cache_heads) * self.head_size
        convolution = (self.num_hidden_layers - self.attention_layers) * 4 * self.hidden_size
        return self.hidden_size * (attention + convolution + self.num_hidden_layers * 3 * self.intermediate_size)

    @property
    def matrices(self) -> dict[str, tuple[int, int]]:
        """The inputs and outputs of each in one layer, by Llama's names."""
        hidden, inner = self.hidden_size, self.intermediate_size
        queries, keys = self.num_attention_heads * self.head_size, self.cache_heads * self.head_size
        return {
            "q_proj": (hidden, queries),
            "k_proj": (hidden, keys),
            "v_proj": (hidden, keys),
            "o_proj": (queries, hidden),
            "gate_proj": (hidden, inner),
            "up_proj": (hidden, inner),
            "down_proj": (inner, hidden),
        }

    def adapter_parameters(self, rank: int) -> int:
        """Of a LoRA on all of those."""
        return rank * self.num_hidden_layers * sum(map(sum, self.matrices.values()))

    @property
    def table_parameters(self) -> int:
        """Parameters of the embedding and the output layer."""
        return self.vocab_size * self.hidden_size * (1 if self.tie_word_embeddings else 2)

    def output_parameters(self, *, text_rows: bool) -> int:
        return (self.vocab_size - (0 if text_rows else self.first_custom)) * self.hidden_size

    def quantized_bits(self, method: str | None) -> int | None:
        """Bits of a layer's weight in a quantized checkpoint, or under `method`. None if they stay whole."""
        if checkpoint := self.quantization_config:
            if bits := _stated_bits(checkpoint):
                return bits
            method = f"{checkpoint.get('quant_method')} {checkpoint.get('quant_algo')}"
        if method is None:
            return None
        # An unknown method counts as small, so that the plan refuses nothing that might fit.
        return 8 if re.search("fp8|int8", method, re.IGNORECASE) else 4


ORPHEUS_3B = ModelShape(
    num_hidden_layers=28,
    hidden_size=3072,
    intermediate_size=8192,
    num_attention_heads=24,
    num_key_value_heads=8,
    head_dim=128,
    vocab_size=156_940,
    max_position_embeddings=131_072,
    tie_word_embeddings=True,
    first_custom=ORPHEUS.ids.first_custom,
)


def known_shape(model: str) -> ModelShape | None:
    """The shape of a released Orpheus, which needs neither the network nor an account."""
    return ORPHEUS_3B if _RELEASES.fullmatch(model) else None


def fetch_shape(model: str, ids: TokenIds) -> ModelShape:
    """Read the config of `model`, a folder or a hub id. Blocks while it downloads."""
    try:
        shape = ModelShape.model_validate_json(fetch_file(model, "config.json").read_bytes())
    except ValidationError as error:
        detail = place_and_reason(error.errors()[0])
        raise ModelUnavailable(
            f"The config.json of {model} is not that of an Orpheus model ({detail}). Check the model setting."
        ) from None
    except ModelUnavailable as error:
        raise ModelUnavailable(_adapter_advice(model) or error.message + gguf_advice(model)) from error
    except OSError as error:
        raise ModelUnavailable(f"Cannot read the config.json of {model}: {error.strerror}.") from None
    if shape.vocab_size < ids.end_of_audio:
        raise ModelUnavailable(
            f"{model} is not an Orpheus model: it has {shape.vocab_size:,} token ids, and the audio ids reach "
            f"{ids.end_of_audio:,}. Check the settings model and profile."
        )
    return shape.model_copy(update={"first_custom": ids.first_custom})


def gguf_advice(model: str) -> str:
    """What to add to the error of a model whose files were not found."""
    if "gguf" not in model.lower():
        return ""
    return f" vLLM does not load GGUF: run it on llama-server and set engine_url, or use {LOADABLE_CHECKPOINTS}."


def _adapter_advice(model: str) -> str | None:
    try:
        fetch_file(model, "adapter_config.json")
    except ModelUnavailable:
        return None
    return f'{model} is a LoRA adapter, and no whole model. Leave model out, and write NAME = "{model}" in [adapters].'


def _stated_bits(checkpoint: dict[str, Any]) -> int | None:
    match checkpoint:
        case {"bits": int(bits)} | {"w_bit": int(bits)}:
            return bits
        case {"config_groups": dict(groups)}:
            for group in groups.values():
                match group:
                    case {"weights": {"num_bits": int(bits)}}:
                        return bits
    return None
