"""How loud and how shrill a segment is over time: all that the estimate and the signs need to keep of its audio."""

import numpy as np
from numpy.typing import NDArray

from tts_server.pcm import SAMPLE_RATE, Samples

# It divides SNAC's frame, so frames that repeat give levels that repeat.
WINDOW = 256
WINDOW_SECONDS = WINDOW / SAMPLE_RATE
SILENCE_DB = -100.0

# The correlation of neighbouring samples in a tone of 3 kHz.
_HISS_LIKENESS = 0.7
_NO_SAMPLES = np.zeros(0, np.float32)


class Envelope:
    """Takes 750 bytes for a second of audio. How the audio is cut into chunks makes no difference."""

    __slots__ = ("_energies", "_likenesses", "_rest", "_samples")

    def __init__(self) -> None:
        self._energies = bytearray()
        self._likenesses = bytearray()
        self._rest = _NO_SAMPLES
        self._samples = 0

    @property
    def seconds(self) -> float:
        return self._samples / SAMPLE_RATE

    def add(self, samples: Samples) -> None:
        self._samples += len(samples)
        joined = np.concatenate((self._rest, samples), dtype=np.float32)
        whole = len(joined) - len(joined) % WINDOW
        windows = joined[:whole].reshape(-1, WINDOW)
        self._energies += np.vecdot(windows, windows).tobytes()
        self._likenesses += np.vecdot(windows[:, 1:], windows[:, :-1]).tobytes()
        self._rest = joined[whole:].copy()

    def levels(self) -> NDArray[np.float32]:
        """The RMS of each whole window, in dB of full scale."""
        power = np.frombuffer(bytes(self._energies), np.float32) / WINDOW
        # fmax and fmin also replace what is not a number.
        levels: NDArray[np.float32] = 10 * np.log10(np.fmin(np.fmax(power, 10 ** (SILENCE_DB / 10)), 1))
        return levels

    def hisses(self) -> NDArray[np.bool_]:
        """Whether each whole window has its energy above about 3 kHz, as an s has and no vowel."""
        energies, likenesses = (np.frombuffer(bytes(sums), np.float32) for sums in (self._energies, self._likenesses))
        return likenesses < _HISS_LIKENESS * energies
