"""The loudness of mono audio: the targets on offer, meters by ITU-R BS.1770, and a limiter for the peaks."""

import math
from bisect import bisect_left
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tts_server.audio.pcm import Samples

Loudness = float | Literal["podcast", "acx"]
"""LUFS, or the name of a target."""

MIN_LUFS = -40
MAX_LUFS = -10
ACX_SAMPLE_RATE = 44_100
ACX_BITRATE = 192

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

# The gain eases down this long before a peak, and up after it. Within a period of a deep voice, it would distort.
EASE_SECONDS = 0.015
# Past this many dB, more gain only flattens the speech.
MAX_MAKE_UP = 9.0
MAKE_UP_STEP = 0.05


class LoudnessTarget(NamedTuple):
    """The level and the highest peak that a finished file is to have."""

    level: float
    """LUFS, or dB if it is `by_rms`."""
    peak: float = -1.0
    """The highest true peak after decoding, in dB."""
    by_rms: bool = False
    leeway: float = 0.0
    """The dB by which the level may be off, so that speech is equally loud in files with more and fewer pauses."""
    room_tone: float | None = None
    """The RMS in dB of a noise that lies under the whole file. Without it, pauses are digital silence."""


_NAMED_TARGETS = {
    "podcast": LoudnessTarget(-16.0),
    # ACX wants room tone in the pauses, and a noise floor under -60 dB. Even the peaks of this one stay under that.
    "acx": LoudnessTarget(-20.5, peak=-3.0, by_rms=True, leeway=1.0, room_tone=-75.0),
}


def target_of(loudness: Loudness) -> LoudnessTarget:
    return _NAMED_TARGETS[loudness] if isinstance(loudness, str) else LoudnessTarget(loudness)


def decibels(power: float) -> float:
    return 10 * math.log10(power) if power > 0 else -math.inf


def amplitude(level: float) -> float:
    return math.pow(10, level / 20)


def hop_size(rate: int) -> int:
    return rate // HOPS_PER_SECOND


def k_weighted(samples: Samples, rate: int) -> Samples:
    """The samples as the ear would weigh them. Filtering by FFT lets the standard's response serve every rate."""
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
    """The LUFS of a K-weighted clip. The standard leaves out a last block that is not whole."""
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


def limited(samples: Samples, rate: int, gain: float, ceiling: float) -> Samples:
    """The clip `gain` dB louder, with no true peak over `ceiling` dB. The rest makes up for what the peaks lose."""
    samples = samples * np.float32(amplitude(gain))
    peaks = true_peaks(samples, rate)
    if peaks.max() > amplitude(ceiling):
        gains = _gains(peaks, rate, _make_up(samples, rate, peaks, ceiling), ceiling)
        samples *= np.interp(np.arange(len(samples)), PEAK_STEP * (np.arange(len(gains)) + 0.5), gains)
    return samples


def _make_up(samples: Samples, rate: int, peaks: Samples, ceiling: float) -> float:
    """The dB that make the limited clip as loud as it was before."""
    weighted = k_weighted(samples, rate)

    def loudness_with(steps: int) -> float:
        gains = _gains(peaks, rate, steps * MAKE_UP_STEP, ceiling).repeat(PEAK_STEP)[: len(samples)]
        return clip_loudness(weighted * gains, rate)

    wanted = clip_loudness(weighted, rate)
    return MAKE_UP_STEP * bisect_left(range(round(MAX_MAKE_UP / MAKE_UP_STEP)), wanted, key=loudness_with)


def _gains(peaks: Samples, rate: int, make_up: float, ceiling: float) -> Samples:
    """A gain for each peak. Each is held for longer than it is smoothed, so smoothing never lifts one too high."""
    allowed = amplitude(ceiling) / np.maximum(peaks, amplitude(ceiling - make_up))
    reach = round(EASE_SECONDS / 2 * rate / PEAK_STEP)
    held = sliding_window_view(np.pad(allowed, 2 * reach + 1, "edge"), 2 * reach + 3).min(axis=1)
    window = np.hanning(2 * reach + 3)[1:-1]
    return np.convolve(held, window / window.sum(), "valid").astype(np.float32)
