"""SNAC's noise as a pure function of seed and place, so that neither chunking nor other streams can change it."""

import math

from torch import Tensor

from tts_server.codec.geometry import STRIDES

# The constants of SplitMix64, as signed numbers because torch has little arithmetic for unsigned ones.
_INCREMENT = 0x9E3779B97F4A7C15 - 2**64
_ROUNDS = ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64))


def noise_at(seed: Tensor, stage: Tensor, place: Tensor) -> Tensor:
    """A standard normal value for each place in a stage's signal. The arguments are int64, and broadcast."""
    bits = random_bits(seed, place * len(STRIDES) + stage)
    # An odd number of 24 bits is exact in float32, and keeps clear of -1 and 1, where erfinv is infinite.
    uniform = ((bits >> 40) | 1).float() * 2.0**-23
    return uniform.erfinv() * math.sqrt(2)


def random_bits(seed: Tensor, counter: Tensor) -> Tensor:
    return _mix(_mix(seed) + counter * _INCREMENT)


def _mix(bits: Tensor) -> Tensor:
    for shift, multiplier in _ROUNDS:
        bits = (bits ^ ((bits >> shift) & (2 ** (64 - shift) - 1))) * multiplier
    return bits
