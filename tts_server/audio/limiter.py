"""Bring a clip to a loudness, and keep its peaks under a ceiling."""

from bisect import bisect_left

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tts_server.audio.loudness import PEAK_STEP, amplitude, clip_loudness, k_weighted, true_peaks
from tts_server.audio.pcm import Samples

# The gain eases down this long before a peak, and up after it. Within a period of a deep voice, it would distort.
EASE_SECONDS = 0.015
# Past this many dB, more gain only flattens the speech.
MAX_MAKE_UP = 9.0
MAKE_UP_STEP = 0.05


def limited(samples: Samples, rate: int, gain: float, ceiling: float) -> Samples:
    """`gain` dB louder, with no true peak over `ceiling` dB. What the peaks lose, the rest of the clip makes up for."""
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
    """One for each peak. Each is held for longer than it is smoothed, so smoothing never lifts one too high."""
    allowed = amplitude(ceiling) / np.maximum(peaks, amplitude(ceiling - make_up))
    reach = round(EASE_SECONDS / 2 * rate / PEAK_STEP)
    held = sliding_window_view(np.pad(allowed, 2 * reach + 1, "edge"), 2 * reach + 3).min(axis=1)
    window = np.hanning(2 * reach + 3)[1:-1]
    return np.convolve(held, window / window.sum(), "valid").astype(np.float32)
