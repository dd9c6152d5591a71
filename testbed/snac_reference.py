"""The real `snac` package as the measure of our decoder, and a full-size codec with random weights."""

import contextlib
import functools
import json
import threading
import warnings
from pathlib import Path

import numpy as np
import torch

from tts_server.codec.noise import noise_at

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", message=r".*torch\.jit\.script")
    from snac import SNAC
    from snac.layers import NoiseBlock, ResidualUnit, Snake1d

FULL_SIZE = {
    "sampling_rate": 24000, "encoder_dim": 48, "encoder_rates": [2, 4, 8, 8], "decoder_dim": 1024,
    "decoder_rates": [8, 8, 4, 2], "attn_window_size": None, "codebook_size": 4096, "codebook_dim": 8,
    "vq_strides": [4, 2, 1], "noise": True, "depthwise": True,
}  # fmt: skip
SLOTS_OF_LEVEL = ([0], [1, 4], [2, 3, 5, 6])

_one_at_a_time = threading.Lock()


def random_frames(count, seed=0):
    return np.random.default_rng(seed).integers(4096, size=(count, 7)).tolist()


def reference_decode(codec_folder, frames, seed):
    """`SNAC.decode` of the whole sequence, with our noise for `seed` in place of its own."""
    if len(frames) == 0:
        return np.zeros(0, dtype=np.float32)
    with one_thread(), torch.inference_mode():
        model = _load(Path(codec_folder))
        blocks = [module for module in model.decoder.modules() if isinstance(module, NoiseBlock)]
        for stage, block in enumerate(blocks):
            block.forward = functools.partial(_add_noise, block, seed, stage)
        return model.decode(_levels(frames))[0, 0].numpy()


def write_full_size_codec(folder, **changes):
    """Save the published configuration with seeded random weights. It gives noise at an RMS of about 0.15."""
    config = FULL_SIZE | changes
    with one_thread(), torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        model = SNAC(**config).eval()
        for module in model.decoder.modules():
            if isinstance(module, Snake1d):
                module.alpha.uniform_(0.3, 1.5)
        # As initialised, the signal fades from layer to layer until only the biases are heard.
        layers = [module for module in model.decoder.modules() if hasattr(module, "parametrizations")]
        levels = dict.fromkeys(layers, 0.5) | {layers[-1]: 0.15}
        levels |= {module.linear: 0.02 for module in model.decoder.modules() if isinstance(module, NoiseBlock)}
        levels |= {module.block[3]: 0.15 for module in model.decoder.modules() if isinstance(module, ResidualUnit)}
        for layer, level in levels.items():
            layer.register_forward_hook(functools.partial(_set_level, level))
        model.decode(_levels(random_frames(4)))
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return folder


@contextlib.contextmanager
def one_thread():
    """Beside a running server, torch's threads wait for each other for longer than they work."""
    with _one_at_a_time:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


@functools.lru_cache(maxsize=4)
def _load(folder):
    return SNAC.from_pretrained(str(folder))


def _levels(frames):
    codes = torch.tensor(np.asarray(frames), dtype=torch.long)
    return [codes[:, slots].reshape(1, -1) for slots in SLOTS_OF_LEVEL]


def _add_noise(block, seed, stage, signal):
    noise = noise_at(torch.tensor(seed), torch.tensor(stage), torch.arange(signal.shape[-1]))
    return signal + noise * block.linear(signal)


def _set_level(level, layer, inputs, output):
    """Change a layer's gain and bias so that each channel of `output` would be centred, and the whole at `level`."""
    mean = output.mean(dim=(0, 2)) if layer.bias is not None else torch.zeros(1)
    centred = output - mean[:, None]
    gain = level / centred.std()
    layer.parametrizations.weight.original0.mul_(gain)
    if layer.bias is not None:
        layer.bias.sub_(mean).mul_(gain)
    return centred * gain
