"""Encode a stream: 24 kHz 16-bit PCM in, the bytes of one continuous file out."""

import io
import struct
import weakref
from typing import BinaryIO, cast

from tts_server.audio.formats import PLAIN_PCM, Encoding, SampleType

UNKNOWN_SIZE = 0xFFFFFFFF
# WAV's number for each type of sample, and the bytes in one.
_WAV_SAMPLES: dict[SampleType, tuple[int, int]] = {"s16le": (1, 2), "f32le": (3, 4), "alaw": (6, 1), "mulaw": (7, 1)}


class StreamEncoder:
    """Turns 24 kHz 16-bit PCM into one file's bytes, and never goes back over those that it has given out."""

    def __init__(self, encoding: Encoding) -> None:
        self._output = _Pipe()
        if encoding.name == "wav":
            self._output.write(_endless_wav_header(encoding.sample_type, encoding.sample_rate))
            encoding = Encoding.headerless(encoding.sample_type, encoding.sample_rate)
        self._muxer = None
        if encoding != PLAIN_PCM:
            from tts_server.audio.ffmpeg import Muxer

            self._muxer = Muxer(cast(BinaryIO, self._output), encoding, streaming=True)
            # A cancelled stream is just dropped, and an open container would wait for the garbage collector.
            weakref.finalize(self, self._muxer.close).atexit = False

    def encode(self, pcm: bytes) -> bytes:
        """The bytes that are ready, which may be none."""
        (self._muxer or self._output).write(pcm)
        return self._output.take()

    def finish(self) -> bytes:
        if self._muxer:
            self._muxer.finish()
        return self._output.take()


class _Pipe:
    """A sink without `seek`, so that no muxer goes back to rewrite what has been sent."""

    def __init__(self) -> None:
        self._buffer = io.BytesIO()

    def write(self, data: bytes) -> int:
        return self._buffer.write(data)

    def take(self) -> bytes:
        data, self._buffer = self._buffer.getvalue(), io.BytesIO()
        return data


def _endless_wav_header(sample_type: SampleType, rate: int) -> bytes:
    tag, size = _WAV_SAMPLES[sample_type]
    mono = struct.pack("<HHIIHH", tag, 1, rate, rate * size, size, 8 * size)
    return struct.pack("<4sI4s4sI16s4sI", b"RIFF", UNKNOWN_SIZE, b"WAVE", b"fmt ", 16, mono, b"data", UNKNOWN_SIZE)
