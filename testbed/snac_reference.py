"""SNAC's decoder for a whole recording, as the measure of ours, and a full-size codec with random weights.

`reference_decode` is the real `snac` package. `plain_decode` is the same in torch's own convolutions, for a machine
that lacks the package, and a test holds the two equal.
"""

import contextlib
import functools
import json
import threading
import warnings
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from tts_server.codec.noise import noise_at

FULL_SIZE = {
    "sampling_rate": 24000, "encoder_dim": 48, "encoder_rates": [2, 4, 8, 8], "decoder_dim": 1024,
    "decoder_rates": [8, 8, 4, 2], "attn_window_size": None, "codebook_size": 4096, "codebook_dim": 8,
    "vq_strides": [4, 2, 1], "noise": True, "depthwise": True,
}  # fmt: skip
NARROW = {"encoder_dim": 2, "decoder_dim": 64}
"""The changes to FULL_SIZE that make a quick codec."""
SLOTS_OF_LEVEL = ([0], [1, 4], [2, 3, 5, 6])

_GAIN, _DIRECTION = "parametrizations.weight.original0", "parametrizations.weight.original1"
_one_at_a_time = threading.Lock()


def random_frames(count, seed=0):
    return np.random.default_rng(seed).integers(4096, size=(count, 7)).tolist()


def reference_decode(codec_folder, frames, seed):
    """`SNAC.decode` of the whole sequence, with our noise for `seed` in place of its own."""
    if len(frames) == 0:
        return np.zeros(0, dtype=np.float32)
    with one_thread(), torch.inference_mode():
        model = _cached_snac(Path(codec_folder))
        blocks = [module for module in model.decoder.modules() if type(module).__name__ == "NoiseBlock"]
        for stage, block in enumerate(blocks):
            block.forward = functools.partial(_add_noise, block.linear, seed, stage)
        return model.decode(_levels(frames))[0, 0].numpy()


def plain_decode(codec_folder, frames, seed):
    """What `reference_decode` gives, without the `snac` package."""
    folder = Path(codec_folder)
    with one_thread(), torch.inference_mode():
        stored = torch.load(folder / "pytorch_model.bin", weights_only=True)
        weights = {name: value.float() for name, value in stored.items()}
        return _PlainDecoder(json.loads((folder / "config.json").read_text()), weights).decode(frames, seed).numpy()


def write_full_size_codec(folder, **changes):
    """Save the published configuration's decoder with seeded random weights. It gives noise at an RMS of about 0.15."""
    decoder = _RandomDecoder(FULL_SIZE | changes, {})
    with one_thread(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        decoder.decode(random_frames(4), seed=0)
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(decoder.config))
    torch.save(decoder.weights, folder / "pytorch_model.bin")
    return folder


def load_snac(folder):
    """The package's model, with the weights in `folder`. Those that only encode may be missing."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=r".*torch\.jit\.script")
        from snac import SNAC

    model = SNAC.from_config(folder / "config.json").eval()
    missing, unexpected = model.load_state_dict(torch.load(folder / "pytorch_model.bin"), strict=False)
    assert not unexpected
    assert all(name.startswith("encoder.") or ".in_proj." in name for name in missing)
    return model


_cached_snac = functools.lru_cache(maxsize=4)(load_snac)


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


class _PlainDecoder:
    """SNAC's layers, one after another. The shapes and levels that it names are for `_RandomDecoder`."""

    def __init__(self, config, weights):
        self.config = config
        self.weights = weights

    def decode(self, frames, seed):
        config, signal = self.config, 0
        latent, width = config["encoder_dim"] * 2 ** len(config["encoder_rates"]), config["decoder_dim"]
        for index, (codes, stride) in enumerate(zip(_levels(frames), config["vq_strides"], strict=True)):
            name = f"quantizer.quantizers.{index}"
            vectors = self.codebook(name)[codes].transpose(1, 2)
            signal = signal + self.mix(f"{name}.out_proj", vectors, latent, 0.5).repeat_interleave(stride, dim=2)
        signal = self.mix("decoder.model.1", self.filter("decoder.model.0", signal, 1), width, 0.5)
        for stage, stride in enumerate(config["decoder_rates"]):
            signal = self.block(f"decoder.model.{2 + stage}.block", signal, stride, seed, stage)
        signal, last = self.snake("decoder.model.6", signal), functools.partial(functional.conv1d, padding=3)
        return self.layer("decoder.model.7", last, signal, (1, signal.shape[1], 7), 0.15).tanh()[0, 0]

    def block(self, name, signal, stride, seed, stage):
        width = signal.shape[1] // 2
        upsample = functools.partial(functional.conv_transpose1d, stride=stride, padding=stride // 2)
        signal = self.layer(f"{name}.1", upsample, self.snake(f"{name}.0", signal), (2 * width, width, 2 * stride), 0.5)
        noise_gain = functools.partial(self.mix, f"{name}.2.linear", channels=width, level=0.02, has_bias=False)
        signal = _add_noise(noise_gain, seed, stage, signal)
        for index, dilation in enumerate([1, 3, 9]):
            unit = f"{name}.{3 + index}.block"
            filtered = self.filter(f"{unit}.1", self.snake(f"{unit}.0", signal), dilation)
            signal = signal + self.mix(f"{unit}.3", self.snake(f"{unit}.2", filtered), width, 0.15)
        return signal

    def mix(self, name, signal, channels, level, has_bias=True):
        return self.layer(name, functional.conv1d, signal, (channels, signal.shape[1], 1), level, has_bias)

    def filter(self, name, signal, dilation):
        channels = signal.shape[1]
        convolve = functools.partial(functional.conv1d, padding=3 * dilation, dilation=dilation, groups=channels)
        return self.layer(name, convolve, signal, (channels, 1, 7), 0.5)

    def codebook(self, name):
        return self.weights[f"{name}.codebook.weight"]

    def snake(self, name, signal):
        alpha = self.weights[f"{name}.alpha"]
        return signal + (alpha * signal).sin().square() / (alpha + 1e-9)

    def layer(self, name, convolve, signal, shape, level, has_bias=True):
        direction = functional.normalize(self.weights[f"{name}.{_DIRECTION}"], dim=(1, 2))
        bias = self.weights[f"{name}.bias"] if has_bias else None
        return convolve(signal, self.weights[f"{name}.{_GAIN}"] * direction, bias)


class _RandomDecoder(_PlainDecoder):
    """Draws each layer's weights when the signal reaches it."""

    def codebook(self, name):
        self.weights[f"{name}.codebook.weight"] = torch.randn(self.config["codebook_size"], self.config["codebook_dim"])
        return super().codebook(name)

    def snake(self, name, signal):
        self.weights[f"{name}.alpha"] = torch.empty(1, signal.shape[1], 1).uniform_(0.3, 1.5)
        return super().snake(name, signal)

    def layer(self, name, convolve, signal, shape, level, has_bias=True):
        """Centres each channel, and brings the whole to `level`. Else the signal would fade or grow at each layer."""
        direction = torch.empty(shape).uniform_(-1, 1)
        output = convolve(signal, direction)
        mean = output.mean(dim=(0, 2)) if has_bias else torch.zeros(1)
        centred = output - mean[:, None]
        gain = level / centred.std()
        self.weights[f"{name}.{_DIRECTION}"] = direction
        self.weights[f"{name}.{_GAIN}"] = gain * direction.norm(dim=(1, 2), keepdim=True)
        if has_bias:
            self.weights[f"{name}.bias"] = -gain * mean
        return gain * centred


def _levels(frames):
    codes = torch.tensor(np.asarray(frames), dtype=torch.long)
    return [codes[:, slots].reshape(1, -1) for slots in SLOTS_OF_LEVEL]


def _add_noise(gain_of, seed, stage, signal):
    noise = noise_at(torch.tensor(seed), torch.tensor(stage), torch.arange(signal.shape[-1]))
    return signal + noise * gain_of(signal)
