"""A lossy codec without a container: samples to frames, and the peak that those frames decode to."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import av
import numpy as np

from tts_server.audio.ffmpeg import coded_rate
from tts_server.audio.filter_graphs import free_filter_graph
from tts_server.audio.formats import Encoding
from tts_server.audio.loudness import TRUE_PEAK_RATE, decibels
from tts_server.audio.pcm import Samples

_OPTIONS = {
    "libmp3lame": {"reservoir": "0"},  # Or a frame keeps bits in the frames before it, which may be another part's.
    # At low bitrates the first makes spikes of several dB, and the second peaks that differ with each decoding.
    "aac": {"aac_tns": "0", "aac_pns": "0"},
}
# LAME turns its input down by a factor that depends on the bitrate: these, up to each number of bit/s.
_LAME_GAINS = ((160_000, 0.95), (192_000, 0.97), (224_000, 0.98))
_DECODERS = {"libmp3lame": "mp3float", "libopus": "opus", "aac": "aac"}


class Codec:
    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self.rate = coded_rate(encoding)
        self.bit_rate = encoding.bit_rate or encoding.format.bit_rate or 0
        self._name = encoding.format.codec
        encoder = self._new_encoder()
        self.frame: int = encoder.frame_size
        """The samples in each frame."""
        self.setup = encoder.extradata or b""
        """What a decoder must be told first."""
        first, *_ = self._encode(encoder, [np.zeros(self.frame, np.float32)])
        self.delay = -(first.pts or 0)
        """The samples that a decoder gives before the first one that went in."""

    @property
    def gain(self) -> float:
        """How loud the decoded audio is, as a factor."""
        gains = _LAME_GAINS if self._name == "libmp3lame" else ()
        return next((gain for bit_rate, gain in gains if self.bit_rate <= bit_rate), 1.0)

    def frames_for(self, samples: int) -> int:
        return -(-(samples + self.delay) // self.frame)

    def encode(self, chunks: Iterable[Samples]) -> list[bytes]:
        """Each call has a new encoder."""
        return [*map(bytes, self._encode(self._new_encoder(), chunks))]

    def true_peaks(self, frames: Iterable[bytes]) -> Iterator[float]:
        """In dB, of what each frame decodes to."""
        decoder = av.CodecContext.create(_DECODERS[self._name], "r")
        assert isinstance(decoder, av.AudioCodecContext)
        decoder.extradata = self.setup or None
        oversampler = av.AudioResampler("flt", "mono", TRUE_PEAK_RATE)
        for frame in frames:
            waves = (wave for decoded in decoder.decode(av.Packet(frame)) for wave in oversampler.resample(decoded))
            yield decibels(max((float(np.abs(wave.to_ndarray()).max()) for wave in waves), default=0.0) ** 2)
        free_filter_graph(oversampler)

    def _new_encoder(self) -> av.AudioCodecContext:
        encoder = av.CodecContext.create(self._name, "w")
        assert isinstance(encoder, av.AudioCodecContext)
        encoder.sample_rate, encoder.time_base, encoder.layout = self.rate, Fraction(1, self.rate), "mono"
        encoder.format = "flt" if self._name == "libopus" else "fltp"
        encoder.bit_rate, encoder.options = self.bit_rate, dict(_OPTIONS.get(self._name, {}))
        encoder.open()
        return encoder

    def _encode(
        self, encoder: av.AudioCodecContext, chunks: Iterable[Samples]
    ) -> "Iterator[av.Packet[av.AudioStream]]":
        position = 0
        for samples in chunks:
            frame = av.AudioFrame.from_ndarray(samples[None], format=encoder.format.name, layout="mono")
            frame.sample_rate, frame.pts = self.rate, position
            position += len(samples)
            yield from encoder.encode(frame)
        yield from encoder.encode(None)
        free_filter_graph(encoder)
