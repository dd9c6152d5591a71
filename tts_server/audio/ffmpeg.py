"""Resample and encode through one continuous PyAV stream."""

import contextlib
from typing import BinaryIO

import av
import numpy as np

from tts_server.audio.formats import MAX_RATE, Encoding
from tts_server.pcm import SAMPLE_RATE

OPUS_RATES = (8_000, 12_000, 16_000, 24_000, 48_000)

# By default Ogg holds audio back for seconds, and mp3 opens with headers that only a finished file can fill in.
STREAMING_OPTIONS = {
    "ogg": {"page_duration": "20000"},
    "mp3": {"id3v2_version": "0", "write_xing": "0"},
}
# With this many bits to spend, LAME's search for the least audible noise gains little, and takes most of its time.
AMPLE_MP3_BIT_RATE = 96_000
QUICK_MP3 = {"compression_level": "7"}


class Muxer:
    """Takes 24 kHz 16-bit PCM, and writes the encoded bytes to `target` as they are made."""

    def __init__(self, target: BinaryIO, encoding: Encoding, *, streaming: bool) -> None:
        format = encoding.format
        options = {"flush_packets": "1", **STREAMING_OPTIONS.get(format.container, {})} if streaming else {}
        self._container = av.open(target, "w", format=format.container, options=options)
        rate = encoding.sample_rate
        if encoding.name == "opus" and rate not in OPUS_RATES:
            rate = MAX_RATE  # Opus is played at 48 kHz whatever went in.
        stream = self._container.add_stream(format.codec, rate=rate, layout="mono")
        assert isinstance(stream, av.AudioStream)
        if bit_rate := encoding.bit_rate or format.bit_rate:
            stream.bit_rate = bit_rate
            if streaming and encoding.name == "mp3" and bit_rate >= AMPLE_MP3_BIT_RATE:
                stream.codec_context.options = QUICK_MP3.copy()
        self._stream = stream
        self._samples = 0

    def write(self, pcm: bytes) -> None:
        frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm, "<i2")[None], format="s16", layout="mono")
        frame.sample_rate = SAMPLE_RATE
        frame.pts = self._samples
        self._samples += frame.samples
        self._container.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._container.mux(self._stream.encode(None))
        self._container.close()

    def close(self) -> None:
        """Let go of the target. After a failed write, this would only fail again and hide the cause."""
        with contextlib.suppress(av.FFmpegError, OSError):
            self._container.close()
