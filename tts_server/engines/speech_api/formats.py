"""The audio formats that a speech server may send: bare PCM in some layout, and WAV."""

import struct
import sys
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tts_server.errors import EngineError

RATES = range(4_000, 192_001)
CHANNELS = range(1, 9)

WAV_SIGNATURE = b"RIFF"
MAX_METADATA_BYTES = 2**20
_CHUNK_HEAD = struct.Struct("<4sI")
_FORMAT = struct.Struct("<HHI6xH")
_INTEGER, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_REAL_TAG = slice(24, 26)


class UnusableAudio(EngineError):
    """The error for a reply that holds no audio that can be read."""

    def __init__(self, what_it_sent: str) -> None:
        super().__init__(
            f"The remote server sent {what_it_sent}. It must give pcm or wav, with 16-bit or float samples."
        )


@dataclass(frozen=True)
class PcmLayout:
    """The rate, the channels and the sample type of PCM bytes."""

    rate: int
    channels: int = 1
    sample_type: Literal["<i2", "<f4"] = "<i2"

    def __post_init__(self) -> None:
        if self.rate not in RATES or self.channels not in CHANNELS:
            raise UnusableAudio(f"audio that claims a rate of {self.rate} Hz and {self.channels} channels")

    @property
    def frame_bytes(self) -> int:
        """One sample of each channel."""
        return self.channels * np.dtype(self.sample_type).itemsize


OPENAI_PCM = PcmLayout(24_000)


class WavReader:
    """A parser of a WAV file that is still arriving, which libsndfile cannot read.

    It also reads several files in a row, since some servers stream by sending one for each sentence.
    """

    def __init__(self) -> None:
        self.layout: PcmLayout | None = None
        self._unread = bytearray()
        self._data_left = 0

    def feed(self, received: bytes) -> bytes:
        """The samples' bytes among those received."""
        self._unread += received
        samples = bytearray()
        while self._unread and (self._data_left or self._read_chunk()):
            data = self._take(self._data_left)
            self._data_left -= len(data)
            samples += data
        return bytes(samples)

    def _read_chunk(self) -> bool:
        """Read one chunk, or only the head of the one with the samples. False if that has not all come yet."""
        if len(self._unread) < _CHUNK_HEAD.size:
            return False
        name, size = _CHUNK_HEAD.unpack_from(self._unread)
        if name == b"data" and self.layout:
            self._take(_CHUNK_HEAD.size)
            self._data_left = size or sys.maxsize  # A stream does not know its size, and gives none or a huge one.
            return True
        size = len(b"WAVE") if name == WAV_SIGNATURE else size + size % 2
        if name == b"data" or not name.decode("latin-1").isprintable() or size > MAX_METADATA_BYTES:
            raise UnusableAudio("a damaged WAV file")
        if len(self._unread) < _CHUNK_HEAD.size + size:
            return False
        content = self._take(_CHUNK_HEAD.size + size)[_CHUNK_HEAD.size :]
        if name == b"fmt ":
            self.layout = _layout_in(content)
        return True

    def _take(self, size: int) -> bytes:
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        return taken


def _layout_in(content: bytes) -> PcmLayout:
    if len(content) < _FORMAT.size:
        raise UnusableAudio("a damaged WAV file")
    tag, channels, rate, bits = _FORMAT.unpack_from(content)
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(content[_REAL_TAG], "little")
    if (tag, bits) == (_INTEGER, 16):
        return PcmLayout(rate, channels, "<i2")
    if (tag, bits) == (_FLOAT, 32):
        return PcmLayout(rate, channels, "<f4")
    raise UnusableAudio(f"a WAV file of format {tag} with {bits}-bit samples")
