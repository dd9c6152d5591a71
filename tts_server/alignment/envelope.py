"""A segment's loudness and rough spectrum over time: all that the estimate and the checks keep of its audio."""

import numpy as np
from numpy.typing import NDArray

from tts_server.audio.pcm import SAMPLE_RATE, Samples
from tts_server.audio.trim import without_rumble

# It divides SNAC's frame, so frames that repeat give levels that repeat.
WINDOW = 256
WINDOW_SECONDS = WINDOW / SAMPLE_RATE
SILENCE_DB = -100.0
# Where each band begins, in Hz: a voice's pitch, open vowels, the upper formants, and hiss.
BANDS = (0, 470, 1030, 3000)

_FIRST_TERMS = [2 * round(hertz * WINDOW_SECONDS) for hertz in BANDS]  # A frequency has a real and an imaginary one.
_TAPER = np.sin(np.pi * (np.arange(WINDOW) + 0.5) / WINDOW, dtype=np.float32)
# Samples are measured this many at a time, since a call costs more than a chunk's arithmetic.
_BATCH = SAMPLE_RATE


class Envelope:
    """The energies of each window of 11 ms, 2 kB for a second. How the audio is cut into chunks makes no difference."""

    __slots__ = ("_bands", "_energies", "_measured", "_samples", "_waiting")

    def __init__(self) -> None:
        self._energies = bytearray()
        self._bands = bytearray()
        self._waiting: list[Samples] = []
        self._samples = self._measured = 0

    @property
    def seconds(self) -> float:
        return self._samples / SAMPLE_RATE

    def add(self, samples: Samples) -> None:
        self._samples += len(samples)
        self._waiting.append(samples)
        if self._samples - self._measured >= _BATCH:
            self._measure()

    def levels(self) -> NDArray[np.float32]:
        """The RMS of each whole window, in dB of full scale."""
        self._measure()
        return _in_db(self._energies, WINDOW)

    def band_levels(self) -> NDArray[np.float32]:
        """The same, with a column for each of the BANDS."""
        self._measure()
        return _in_db(self._bands, WINDOW**2 / 4).reshape(-1, len(BANDS))

    def _measure(self) -> None:
        if whole := (self._samples - self._measured) // WINDOW * WINDOW:
            joined = np.concatenate(self._waiting, dtype=np.float32)
            windows = without_rumble(joined[:whole].reshape(-1, WINDOW))
            self._energies += np.vecdot(windows, windows).tobytes()
            terms = np.fft.rfft(windows * _TAPER).view(np.float32)
            self._bands += np.add.reduceat(terms * terms, _FIRST_TERMS, axis=1).tobytes()
            self._waiting, self._measured = [joined[whole:].copy()], self._measured + whole


def _in_db(energies: bytearray, full_scale: float) -> NDArray[np.float32]:
    power = np.frombuffer(bytes(energies), np.float32) / full_scale
    # fmax and fmin also replace what is not a number.
    levels: NDArray[np.float32] = 10 * np.log10(np.fmin(np.fmax(power, 10 ** (SILENCE_DB / 10)), 1))
    return levels
