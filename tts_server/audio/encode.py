"""The encoding of a stream: 24 kHz 16-bit PCM in, the bytes of one continuous file out, in frames if need be."""

import io
import struct
import weakref
from collections.abc import Iterator
from typing import BinaryIO, cast

from tts_server.audio.formats import PLAIN_PCM, Encoding, SampleType
from tts_server.errors import InvalidInput

SILENT_SAMPLES = {"pcm": b"\0\0", "mulaw": b"\xff", "alaw": b"\xd5"}
# A WAV header counts bytes in 32 bits. RF64 is the same file with 64-bit sizes.
MAX_WAV_BYTES = 2**32 - 1024
_UNKNOWN_SIZE = 0xFFFFFFFF
# WAV's number for each type of sample, and the bytes in one.
_WAV_SAMPLES: dict[SampleType, tuple[int, int]] = {"s16le": (1, 2), "f32le": (3, 4), "alaw": (6, 1), "mulaw": (7, 1)}


class StreamEncoder:
    """An encoder from 24 kHz 16-bit PCM to one file's bytes, which never goes back over those that it has given."""

    def __init__(self, encoding: Encoding) -> None:
        self._output = _Pipe()
        if encoding.name == "wav":
            self._output.write(wav_header(encoding.sample_rate, None, encoding.sample_type))
            encoding = Encoding.headerless(encoding.sample_type, encoding.sample_rate)
        self._muxer = None
        if encoding != PLAIN_PCM:
            from tts_server.audio.ffmpeg import FfmpegEncoder

            self._muxer = FfmpegEncoder(cast(BinaryIO, self._output), encoding, streaming=True)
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


class Framer:
    """A buffer that cuts a stream of PCM or G.711 into frames of one exact length, as telephony wants them."""

    def __init__(self, encoding: Encoding, frame_ms: int) -> None:
        if encoding.name not in SILENT_SAMPLES:
            message = f"frame_ms cannot cut {encoding.name}. Choose one of the formats {', '.join(SILENT_SAMPLES)}."
            raise InvalidInput(message, field="frame_ms")
        samples, fraction = divmod(encoding.sample_rate * frame_ms, 1000)
        if fraction:
            cause = f"{frame_ms} ms is no whole number of samples at {encoding.sample_rate} Hz."
            raise InvalidInput(f"{cause} Choose another frame_ms or sample_rate.", field="frame_ms")
        self._silent_frame = samples * SILENT_SAMPLES[encoding.name]
        self._frame_seconds = frame_ms / 1000
        self._held = bytearray()

    @property
    def held_seconds(self) -> float:
        return len(self._held) / len(self._silent_frame) * self._frame_seconds

    def add(self, data: bytes) -> None:
        self._held += data

    def pad(self) -> float:
        """Fill the last frame with silence. Returns the seconds that were added."""
        before = self.held_seconds
        if rest := len(self._held) % len(self._silent_frame):
            self._held += self._silent_frame[rest:]
        return self.held_seconds - before

    def frames(self) -> Iterator[bytes]:
        while len(self._held) >= (size := len(self._silent_frame)):
            frame = bytes(self._held[:size])
            del self._held[:size]
            yield frame


def wav_header(rate: int, size: int | None, sample_type: SampleType = "s16le", *, rf64: bool = False) -> bytes:
    """All that a mono WAV file has before its `size` bytes of samples. None is for a stream, whose size is unknown."""
    tag, width = _WAV_SAMPLES[sample_type]
    form, chunks = b"RIFF", struct.pack("<4sIHHIIHH", b"fmt ", 16, tag, 1, rate, rate * width, width, 8 * width)
    if size is not None and rf64:
        form, chunks = b"RF64", struct.pack("<4sIQQQ4x", b"ds64", 28, 72 + size, size, size // width) + chunks
    form_size, data_size = (_UNKNOWN_SIZE, _UNKNOWN_SIZE) if size is None or rf64 else (36 + size, size)
    return struct.pack(f"<4sI4s{len(chunks)}s4sI", form, form_size, b"WAVE", chunks, b"data", data_size)
