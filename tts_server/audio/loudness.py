"""Loudness and true peaks of mono audio, by ITU-R BS.1770."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tts_server.audio.pcm import Samples

HOPS_PER_SECOND = 10
HOPS_PER_BLOCK = 4
ABSOLUTE_GATE = -70.0
RELATIVE_GATE = -10.0
TRUE_PEAK_RATE = 192_000
PEAK_STEP = 32
"""The samples that share one value in `true_peaks`."""

# The standard's two filters, as numerator and denominator. It gives them for 48 kHz.
_FILTER_RATE = 48_000
_K_FILTERS = (
    ((1.53512485958697, -2.69169618940638, 1.19839281085285), (1.0, -1.69065929318241, 0.73248077421585)),
    ((1.0, -2.0, 1.0), (1.0, -1.99004745483398, 0.99007225036621)),
)
_FILTER_WINDOW = 2**15
_GAIN_AT_1_KHZ = 0.691
_PEAK_WINDOW = 256 * PEAK_STEP
_PEAK_OVERLAP = 8 * PEAK_STEP


def decibels(power: float) -> float:
    return 10 * math.log10(power) if power > 0 else -math.inf


def amplitude(level: float) -> float:
    return math.pow(10, level / 20)


def hop_size(rate: int) -> int:
    return rate // HOPS_PER_SECOND


def k_weighted(samples: Samples, rate: int) -> Samples:
    """Filtered as the ear would weigh it. By frequency, the standard's own response serves every sample rate."""
    ringing = hop_size(rate)  # By then, the filters have forgotten a sample.
    weighted = np.zeros(len(samples) + _FILTER_WINDOW, np.float32)
    for start in range(0, len(samples), step := _FILTER_WINDOW - ringing):
        spectrum = np.fft.rfft(samples[start : start + step], _FILTER_WINDOW)
        weighted[start : start + _FILTER_WINDOW] += np.fft.irfft(spectrum * _k_response(rate))
    return weighted[: len(samples)]


@lru_cache(maxsize=4)
def _k_response(rate: int) -> NDArray[np.complex64]:
    z = np.exp(2j * np.pi * np.fft.rfftfreq(_FILTER_WINDOW, 1 / rate) / _FILTER_RATE)
    shelf, high_pass = (np.polyval(above, z) / np.polyval(below, z) for above, below in _K_FILTERS)
    return np.asarray(shelf * high_pass, np.complex64)


def hop_powers(weighted: Samples, rate: int) -> Samples:
    """The mean square of each tenth of a second. Silence fills up the last."""
    hop = hop_size(rate)
    squares = np.square(np.pad(weighted, (0, -len(weighted) % hop)))
    return np.asarray(squares.reshape(-1, hop).mean(axis=1), np.float32)


def gated_loudness(powers: Samples) -> float:
    """LUFS, without the pauses. Minus infinity for silence."""
    width = min(HOPS_PER_BLOCK, len(powers))
    blocks = np.convolve(powers, np.full(width, 1 / width, np.float32), "valid")
    blocks = blocks[blocks > amplitude(ABSOLUTE_GATE + _GAIN_AT_1_KHZ) ** 2]
    if not len(blocks):
        return -math.inf
    blocks = blocks[blocks > blocks.mean() * amplitude(RELATIVE_GATE) ** 2]
    return decibels(float(blocks.mean())) - _GAIN_AT_1_KHZ


def clip_loudness(weighted: Samples, rate: int) -> float:
    """The standard leaves out a last block that is not whole."""
    return gated_loudness(hop_powers(weighted, rate)[: max(1, len(weighted) // hop_size(rate))])


def true_peaks(samples: Samples, rate: int) -> Samples:
    """The highest that the wave gets, also between its samples, in each PEAK_STEP of them."""
    factor = TRUE_PEAK_RATE // rate
    inner = _PEAK_WINDOW - 2 * _PEAK_OVERLAP
    padded, peaks = np.pad(samples, (_PEAK_OVERLAP, 0)), []
    for start in range(0, len(samples), inner):
        spectrum = np.fft.rfft(padded[start : start + _PEAK_WINDOW], _PEAK_WINDOW, norm="forward")
        wave = np.fft.irfft(spectrum, factor * _PEAK_WINDOW, norm="forward")[factor * _PEAK_OVERLAP :][: factor * inner]
        peaks.append(np.maximum.reduceat(np.abs(wave), np.arange(0, len(wave), factor * PEAK_STEP)))
    return np.concatenate(peaks, dtype=np.float32)[: -(-len(samples) // PEAK_STEP)]
