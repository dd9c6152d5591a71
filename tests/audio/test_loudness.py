import math

import numpy as np
import pytest

from tests.support.books import RATE, ebur128, sine, voice
from tts_server.audio.loudness import clip_loudness, k_weighted, limited, true_peaks


def loudness_of(samples, rate=RATE):
    return clip_loudness(k_weighted(samples, rate), rate)


@pytest.mark.parametrize("rate", [8_000, 11_025, 24_000, 44_100, 48_000])
def test_the_standards_own_reading_of_a_full_scale_tone(rate):
    assert loudness_of(sine(997, 2, 1.0, rate), rate) == pytest.approx(-3.01, abs=0.02)


@pytest.mark.parametrize("hertz", [30, 100, 2_000, 10_000])
def test_each_pitch_is_weighed_as_ffmpeg_weighs_it(hertz):
    samples = sine(hertz, 2, rate=48_000)
    assert loudness_of(samples, 48_000) == pytest.approx(ebur128(samples, 48_000)[0], abs=0.03)


def test_the_gates_leave_out_what_is_quiet():
    """EBU Tech 3341's fourth case, in one channel of its two."""
    stretches = ((-72, 10), (-36, 10), (-23, 60), (-36, 10), (-72, 10))
    samples = np.concatenate([sine(1_000, seconds, 10 ** (level / 20), 8_000) for level, seconds in stretches])
    assert loudness_of(samples, 8_000) == pytest.approx(-23 - 3.01, abs=0.1)
    assert loudness_of(sine(1_000, 1, 10 ** (-72 / 20))) == -math.inf


def test_a_peak_between_two_samples_is_found():
    samples = (np.sin(np.pi / 2 * np.arange(RATE) + np.pi / 4) * np.hanning(RATE)).astype(np.float32)
    assert np.abs(samples).max() < 0.71
    assert true_peaks(samples, RATE).max() == pytest.approx(1, abs=0.01)


def test_the_limiter_holds_the_peaks_and_keeps_the_loudness():
    samples = voice(110, 3)
    before, peak = ebur128(samples)
    loudness, limited_peak = ebur128(limited(samples, RATE, gain=2 - peak, ceiling=-1))
    assert limited_peak == pytest.approx(-1, abs=0.1)
    assert loudness == pytest.approx(before + 2 - peak, abs=0.2)


def test_the_limiter_turns_a_wave_down_and_does_not_clip_it():
    spectrum = np.abs(np.fft.rfft(limited(sine(100, 1, 0.5), RATE, gain=12, ceiling=-6) * np.hanning(RATE)))
    assert spectrum[150:].max() < spectrum[100] / 1000
