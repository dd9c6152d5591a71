"""Encoding through PyAV. Importing this module loads FFmpeg, which plain PCM and WAV at 24 kHz do without."""

import contextlib
from collections.abc import Mapping
from typing import BinaryIO

import av
import numpy as np
from av.container import OutputContainer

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


class FfmpegEncoder:
    """A resampler, encoder and muxer in one: it takes 16-bit PCM, and writes the bytes to `target` as they are made."""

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
        self._stream = add_audio_stream(self._container, encoding)
        if streaming and encoding.name == "mp3" and (encoding.bit_rate or format.bit_rate or 0) >= AMPLE_MP3_BIT_RATE:
            self._stream.codec_context.options = QUICK_MP3.copy()
        free_filter_graph_with(self, self._stream.codec_context)
        self._source_rate = source_rate
        self._samples = 0

    def write(self, pcm: bytes) -> None:
        frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm, "<i2")[None], format="s16", layout="mono")
        frame.sample_rate = self._source_rate
        frame.pts = self._samples
        self._samples += frame.samples
        self._container.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._container.mux(self._stream.encode(None))
        self._container.close()

    def close(self) -> None:
        close_quietly(self._container)


def add_audio_stream(container: OutputContainer, encoding: Encoding) -> av.AudioStream:
    stream = container.add_stream(encoding.format.codec, rate=coded_rate(encoding), layout="mono")
    assert isinstance(stream, av.AudioStream)
    if bit_rate := encoding.bit_rate or encoding.format.bit_rate:
        stream.bit_rate = bit_rate
    return stream


def coded_rate(encoding: Encoding) -> int:
    """The sample rate that the codec runs at. Opus has only a few, and is played at 48 kHz whatever went in."""
    return MAX_RATE if encoding.name == "opus" and encoding.sample_rate not in OPUS_RATES else encoding.sample_rate


def close_quietly(container: OutputContainer) -> None:
    """Let go of a container's file. After a failed write, closing would only fail again and hide the cause."""
    with contextlib.suppress(av.FFmpegError, OSError):
        container.close()
