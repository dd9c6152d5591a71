"""The weights in a SNAC model folder, read without the snac package."""

import json
from pathlib import Path

import torch
from torch import Tensor

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.codec.geometry import STRIDES
from tts_server.errors import ModelUnavailable
from tts_server.snac import CODEBOOK_SIZE

_REQUIRED_CONFIG = {
    "sampling_rate": SAMPLE_RATE,
    "decoder_rates": list(STRIDES),
    "vq_strides": [4, 2, 1],
    "codebook_size": CODEBOOK_SIZE,
    "attn_window_size": None,
    "noise": True,
    "depthwise": True,
}
_SNAC_DEFAULTS = {"codebook_size": 4096, "attn_window_size": 32, "noise": True, "depthwise": True}

# torch has had two ways to name the gain and the direction of a normalised weight.
_WEIGHT_NORM_NAMES = {
    ".weight_g": ".weight_v",
    ".parametrizations.weight.original0": ".parametrizations.weight.original1",
}

Weights = dict[str, Tensor]


def read_weights(folder: Path) -> Weights:
    """The decoder's and the codebooks' weights in float32, with weight norm folded into a plain `weight`."""
    try:
        _check_config(folder)
        stored = torch.load(folder / "pytorch_model.bin", map_location="cpu", weights_only=True)
        weights = {name: value.float() for name, value in stored.items() if not name.startswith("encoder.")}
        _fold_weight_norm(weights)
    except ModelUnavailable:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise damaged(folder, error) from error
    return weights


def damaged(folder: Path, cause: Exception) -> ModelUnavailable:
    return ModelUnavailable(
        f"The codec in {folder} is incomplete or damaged ({summary(cause)}). "
        "It needs SNAC's config.json and pytorch_model.bin; download it again, or set codec to another folder."
    )


def summary(error: Exception) -> str:
    """The kind and the first line of an error. torch's run to pages."""
    return f"{type(error).__name__}: {error}".partition("\n")[0]


def _check_config(folder: Path) -> None:
    config = _SNAC_DEFAULTS | json.loads((folder / "config.json").read_bytes())
    for name, required in _REQUIRED_CONFIG.items():
        if config.get(name) != required:
            raise ModelUnavailable(
                f"The codec in {folder} has {name} = {json.dumps(config.get(name))}, but Orpheus needs "
                f"{json.dumps(required)}. Set codec to hubertsiuzdak/snac_24khz or a fine-tune of it."
            )


def _fold_weight_norm(weights: Weights) -> None:
    for gain_suffix, direction_suffix in _WEIGHT_NORM_NAMES.items():
        for layer in [name.removesuffix(gain_suffix) for name in weights if name.endswith(gain_suffix)]:
            gain, direction = weights.pop(layer + gain_suffix), weights.pop(layer + direction_suffix)
            weights[f"{layer}.weight"] = direction * (gain / direction.norm(dim=(1, 2), keepdim=True))
