"""Resample and encode through one continuous PyAV stream."""

import contextlib
from collections.abc import Mapping
from fractions import Fraction
from typing import BinaryIO

import av
import numpy as np

from tts_server.audio.filter_graphs import free_filter_graph_with
from tts_server.audio.formats import MAX_RATE, Encoding
from tts_server.audio.pcm import SAMPLE_RATE

OPUS_RATES = (8_000, 12_000, 16_000, 24_000, 48_000)

# By default Ogg holds audio back for seconds, and mp3 opens with headers that only a finished file can fill in.
STREAMING_OPTIONS = {
    "ogg": {"page_duration": "20000"},
    "mp3": {"id3v2_version": "0", "write_xing": "0"},
}
# With this many bits to spend, LAME's search for the least audible noise gains little, and takes most of its time.
AMPLE_MP3_BIT_RATE = 96_000
QUICK_MP3 = {"compression_level": "7"}


def coded_rate(encoding: Encoding) -> int:
    """Opus is played at 48 kHz whatever went in."""
    return MAX_RATE if encoding.name == "opus" and encoding.sample_rate not in OPUS_RATES else encoding.sample_rate


class FfmpegEncoder:
    """Takes 16-bit PCM, and writes the encoded bytes to `target` as they are made."""

    def __init__(
        self,
        target: BinaryIO,
        encoding: Encoding,
        *,
        streaming: bool,
        source_rate: int = SAMPLE_RATE,
        comments: Mapping[str, str] | None = None,
    ) -> None:
        format = encoding.format
        options = {"flush_packets": "1", **STREAMING_OPTIONS.get(format.container, {})} if streaming else {}
        self._container = av.open(target, "w", format=format.container, options=options)
        self._container.metadata.update(comments or {})
        rate = coded_rate(encoding)
        stream = self._container.add_stream(format.codec, rate=rate, layout="mono")
        assert isinstance(stream, av.AudioStream)
        if bit_rate := encoding.bit_rate or format.bit_rate:
            stream.bit_rate = bit_rate
            if streaming and encoding.name == "mp3" and bit_rate >= AMPLE_MP3_BIT_RATE:
                stream.codec_context.options = QUICK_MP3.copy()
        free_filter_graph_with(self, stream.codec_context)
        self._stream = stream
        self._source_rate = source_rate
        self._time_base = Fraction(1, rate)
        self._samples = 0
        self._copies = False

    def write(self, pcm: bytes) -> None:
        frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm, "<i2")[None], format="s16", layout="mono")
        frame.sample_rate = self._source_rate
        frame.pts = self._samples
        self._samples += frame.samples
        self._container.mux(self._stream.encode(frame))

    def write_encoded(self, frame: bytes, position: int, samples: int) -> None:
        """In place of `write`: one of the codec's frames, which another encoder has made."""
        packet = av.Packet(frame)
        packet.stream, packet.time_base = self._stream, self._time_base
        packet.pts, packet.dts, packet.duration = position, position, samples
        self._container.mux_one(packet)
        self._copies = True

    def finish(self) -> None:
        if not self._copies:
            self._container.mux(self._stream.encode(None))
        self._container.close()

    def close(self) -> None:
        """Let go of the target. After a failed write, this would only fail again and hide the cause."""
        with contextlib.suppress(av.FFmpegError, OSError):
            self._container.close()
