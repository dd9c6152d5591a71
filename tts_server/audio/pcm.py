"""The one form that audio has inside the service: 24 kHz mono."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 24_000
BYTES_PER_SAMPLE = 2
"""The width of the 16-bit PCM that is stored and sent."""
MAX_CHUNK = SAMPLE_RATE

Samples = NDArray[np.float32]


def duration_of(samples: Samples) -> float:
    return len(samples) / SAMPLE_RATE


def silence(seconds: float) -> Samples:
    return np.zeros(round(seconds * SAMPLE_RATE), dtype=np.float32)


def in_chunks(samples: Samples) -> Iterator[Samples]:
    return (samples[start : start + MAX_CHUNK] for start in range(0, len(samples), MAX_CHUNK))


def to_pcm16(samples: Samples) -> bytes:
    """Signed 16-bit little-endian bytes. Samples beyond full scale are clipped, never wrapped."""
    scaled = samples * np.float32(32767)
    np.maximum(np.minimum(scaled, 32767, out=scaled), -32767, out=scaled)  # np.clip's checks cost more than its work.
    np.rint(scaled, out=scaled)
    return scaled.astype("<i2").tobytes()


def from_pcm16(pcm: bytes) -> Samples:
    return np.frombuffer(pcm, "<i2").astype(np.float32) / np.float32(32767)
