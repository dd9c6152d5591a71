"""Fetch a LoRA adapter, and check its weights against the model's sizes, which vLLM would not."""

import re
from dataclasses import dataclass

from tts_server.engines.hub import fetch_folder
from tts_server.engines.orpheus.sizing.adapters import CONFIG_FILE, HOW_TO_MERGE, shared_layer_error
from tts_server.engines.orpheus.sizing.shape import ModelShape
from tts_server.engines.orpheus.vllm.weights import tensor_sizes
from tts_server.errors import ModelUnavailable

WEIGHTS_FILE = "adapter_model.safetensors"
_FACTOR = re.compile(r".*\.layers\.(?P<layer>\d+)\.(?:.*\.)?(?P<matrix>\w+)\.lora_(?P<side>[AB])\.weight")
_SHARED_LAYER = re.compile("lm_head|embed_tokens")


@dataclass(frozen=True)
class Adapter:
    source: str
    """As the settings have it."""
    folder: str
    matrices: frozenset[str]
    """Those that it changes in the model's layers, such as q_proj."""


def fetch_adapter(source: str, shape: ModelShape) -> Adapter:
    """Blocks while it downloads."""
    folder = fetch_folder(source, [CONFIG_FILE, WEIGHTS_FILE])
    if not (folder / WEIGHTS_FILE).is_file() or not (tensors := tensor_sizes(folder / WEIGHTS_FILE)):
        raise ModelUnavailable(f"The adapter {source} has no weights in {WEIGHTS_FILE}. Save it again with PEFT.")
    matrices = frozenset(_matrix_of(name, size, source, shape) for name, size in tensors.items())
    return Adapter(source, str(folder.resolve()), matrices)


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
