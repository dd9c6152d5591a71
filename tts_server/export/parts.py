"""The encoding of a master in parts, whose frames can be put in a row as if one encoder had made them all.

Each part's encoder starts early and stops late, on the same grid of frames as its neighbours. The frames of that
overlap are thrown away, so those on both sides of a cut come from the same audio.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import islice, pairwise
from typing import NamedTuple

import av
import numpy as np

from tts_server.audio.ffmpeg import coded_rate
from tts_server.audio.filter_graphs import free_filter_graph
from tts_server.audio.formats import Encoding
from tts_server.audio.loudness import TRUE_PEAK_RATE, decibels
from tts_server.audio.pcm import Samples
from tts_server.export.layout import PieceLayout
from tts_server.export.mastering import Master
from tts_server.export.store import EncodedPart, PartStore
from tts_server.utils.work import WorkContext

logger = logging.getLogger(__name__)

# AAC's rate control takes about 40 frames to settle.
LEAD_IN_FRAMES = 64
LEAD_OUT_FRAMES = 8
# A cut goes where so many frames in a row are quietest, within so many seconds around its usual place.
SEARCH_SECONDS = 8
QUIET_FRAMES = 6
# A codec's noise lifts the peaks, by more at a lower bitrate. In dB.
FIRST_HEADROOM = 0.4
# Meters differ by this many dB on the same wave.
METER_TOLERANCE = 0.1
MAX_ATTEMPTS = 8

_OPTIONS = {
    "libmp3lame": {"reservoir": "0"},  # Or a frame keeps bits in the frames before it, which may be another part's.
    # At low bitrates the first makes spikes of several dB, and the second peaks that differ with each decoding.
    "aac": {"aac_tns": "0", "aac_pns": "0"},
}
# LAME turns its input down by a factor that depends on the bitrate: these, up to each number of bit/s.
_LAME_GAINS = ((160_000, 0.95), (192_000, 0.97), (224_000, 0.98))
_DECODERS = {"libmp3lame": "mp3float", "libopus": "opus", "aac": "aac"}


class FrameEncoder:
    """A lossy codec without a container. It turns samples into frames, and tells the peaks that those decode to."""

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self.rate = coded_rate(encoding)
        self.bit_rate = encoding.bit_rate or encoding.format.bit_rate or 0
        self._name = encoding.format.codec
        encoder = self._new_encoder()
        self.frame: int = encoder.frame_size
        """The samples in each frame."""
        self._extradata = encoder.extradata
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
        """The frames that a fresh encoder makes of these samples."""
        return [*map(bytes, self._encode(self._new_encoder(), chunks))]

    def true_peaks(self, frames: Iterable[bytes]) -> Iterator[float]:
        """The true peak that each frame decodes to, in dB."""
        decoder = av.CodecContext.create(_DECODERS[self._name], "r")
        assert isinstance(decoder, av.AudioCodecContext)
        decoder.extradata = self._extradata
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


class EncodedTrack(NamedTuple):
    """A whole file's encoded audio."""

    encoder: FrameEncoder
    parts: list[EncodedPart]
    samples: int

    @property
    def frames(self) -> int:
        return sum(part.frames for part in self.parts)


class _PartPlan(NamedTuple):
    source: tuple[int, int]
    """The stretch of the master that a part's encoder gets."""
    kept: slice
    """Those of its frames that make the part."""
    name: str
    """Equal for two parts only if their frames are."""


def with_cuts(master: Master, frame: int, part_seconds: int, work: WorkContext) -> PieceLayout:
    """The master's layout, with more cuts wherever a part would be too long."""
    layout, cuts = master.layout, [0]
    usual = part_seconds * layout.rate // frame * frame
    search = min(SEARCH_SECONDS, part_seconds // 2) * layout.rate // frame * frame
    for next_cut in [*layout.cuts, layout.length]:
        while next_cut - cuts[-1] > 1.5 * usual:
            start = cuts[-1] + usual - search // frame // 2 * frame
            cuts.append(start + frame * _quietest_frame(master, start, start + search, frame, work))
        cuts.append(next_cut)
    return replace(layout, cuts=cuts[1:-1])


def _quietest_frame(master: Master, start: int, stop: int, frame: int, work: WorkContext) -> int:
    """The best place for a cut. Two encoders never agree exactly, and in a pause that cannot be heard."""
    energies = np.square(np.concatenate([*work.steps(master.read(start, stop))])).reshape(-1, frame).sum(axis=1)
    # A frame is heard a little before its place on the grid, by the codec's delay.
    return int(np.convolve(energies, np.ones(QUIET_FRAMES), "valid").argmin()) + QUIET_FRAMES * 2 // 3


def encode_parts(master: Master, encoder: FrameEncoder, store: PartStore, work: WorkContext) -> EncodedTrack:
    """The whole track. Only the parts that the store lacks are encoded."""
    samples = max(master.layout.length, 1)  # No player opens a file without audio.
    edges = [0, *(cut // encoder.frame for cut in master.layout.cuts), encoder.frames_for(samples)]
    plans = [_plan(master, first, stop, encoder.frame) for first, stop in work.steps(pairwise(edges))]
    found = [store.find(plan.name, plan.kept.stop - plan.kept.start) for plan in work.steps(plans)]
    parts, missing, made = [], found.count(None), 0
    for plan, part in zip(plans, found, strict=True):
        if not part:
            part, made = store.add(plan.name, _encode(master, plan, encoder, work)), made + 1
            work.report(made / missing)
        parts.append(part)
    return EncodedTrack(encoder, parts, samples)


def _plan(master: Master, first: int, stop: int, frame: int) -> _PartPlan:
    lead_in = min(first, LEAD_IN_FRAMES)
    source = (first - lead_in) * frame, (stop + LEAD_OUT_FRAMES) * frame
    kept = slice(lead_in, lead_in + stop - first)
    return _PartPlan(source, kept, f"{kept} {master.describe(*source)}")


def _encode(master: Master, plan: _PartPlan, encoder: FrameEncoder, work: WorkContext) -> list[bytes]:
    """A part's frames. With a loudness target, pieces whose decoded peaks are too high are held down in a retry."""
    if not master.levels:
        return encoder.encode(work.steps(master.read(*plan.source)))[plan.kept]
    headroom, gain = defaultdict[int, float](lambda: FIRST_HEADROOM), np.float32(1 / encoder.gain)
    limit = master.levels.target.peak - METER_TOLERANCE
    for attempt in range(1, MAX_ATTEMPTS + 1):
        frames = encoder.encode(
            samples * gain for samples in work.steps(master.read(*plan.source, headroom.__getitem__))
        )
        excess = _excess(master.layout, plan, encoder, work.steps(frames[: plan.kept.stop + 1]), limit)
        if not excess:
            break
        for index, overshoot in excess.items():
            headroom[index] += overshoot + attempt * FIRST_HEADROOM
    else:
        logger.warning("A peak is %.1f dB over the limit. A higher bitrate would avoid it.", max(excess.values()))
    return frames[plan.kept]


def _excess(
    layout: PieceLayout, plan: _PartPlan, encoder: FrameEncoder, frames: Iterable[bytes], limit: float
) -> dict[int, float]:
    """The dB by which pieces pass the limit when they are decoded, by their index."""
    excess: dict[int, float] = {}
    for number, peak in islice(enumerate(encoder.true_peaks(frames)), plan.kept.start, None):
        if peak > limit:
            start = plan.source[0] + number * encoder.frame - encoder.delay
            for index in layout.within(start - encoder.frame, start + 2 * encoder.frame):  # A codec smears its noise.
                excess[index] = max(excess.get(index, 0.0), peak - limit)
    return excess
