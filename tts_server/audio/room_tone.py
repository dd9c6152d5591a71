"""Room tone: the faint noise of a quiet room, which keeps a pause from sounding as if playback had stopped."""

from functools import lru_cache

import numpy as np

from tts_server.audio.loudness import amplitude
from tts_server.audio.pcm import Samples

LOOP_SAMPLES = 2**19
# A room's noise falls with its pitch, as pink noise does. Outside this band, in Hz, it would be rumble or hiss.
LOWEST, HIGHEST = 80.0, 6_000.0


def room_tone(start: int, length: int, rate: int, level: float) -> Samples:
    """A stretch of one endless noise, whose RMS is `level` dB. Stretches that follow each other join exactly."""
    return _loop(rate).take(np.arange(start, start + length), mode="wrap") * np.float32(amplitude(level))


@lru_cache(maxsize=2)
def _loop(rate: int) -> Samples:
    """Noise with an RMS of 1. It is made from its spectrum, so its end runs into its start without a click."""
    hertz = np.fft.rfftfreq(LOOP_SAMPLES, 1 / rate)[1:]
    powers = 1 / hertz / (1 + (LOWEST / hertz) ** 8) / (1 + (hertz / HIGHEST) ** 4)
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(len(hertz)))
    noise = np.fft.irfft(np.append(0, np.sqrt(powers) * phases))
    return np.asarray(noise / noise.std(), np.float32)
