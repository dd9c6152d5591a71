"""A book's finished audio before it is encoded, and the gain for each piece that brings it to its loudness.

All pieces are made equally loud, at the level at which the whole file meets its target. So a piece's gain depends on
the rest of the book only through one number, which a small edit leaves as it was.
"""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tts_server.audio.loudness import (
    LoudnessTarget,
    amplitude,
    clip_loudness,
    decibels,
    gated_loudness,
    hop_powers,
    hop_size,
    k_weighted,
    limited,
)
from tts_server.audio.pcm import BYTES_PER_SAMPLE, SAMPLE_RATE, Samples, from_pcm16
from tts_server.audio.resample import resample
from tts_server.audio.room_tone import room_tone
from tts_server.errors import StorageError
from tts_server.export.layout import PieceLayout
from tts_server.export.pieces import AudioPiece
from tts_server.utils.work import WorkContext

CHUNK = 8192
# For what rounding, and the seam between two pieces, add to a peak. In dB.
PEAK_MARGIN = 0.3
# FFmpeg's resampler gives nothing for fewer samples than its filter has.
MIN_RESAMPLED = 256

# A piece this far under the book's usual one, or under this many LUFS, is a breath or noise. It is not raised.
MAX_UNDER_USUAL = 20.0
MIN_SPEECH = -60.0
# A file that is nearly all pauses would reach an RMS only by shouting.
MAX_CORRECTION = 8.0
# Nobody hears a change of level by so few dB, and making it would mean encoding the whole book again.
TOLERANCE = 0.15


class Measurement(NamedTuple):
    """The loudness of a piece as it was spoken."""

    loudness: float
    energy: float
    """The sum of its squared samples."""
    powers: Samples
    """Its K-weighted mean square in each tenth of a second."""


@dataclass(frozen=True)
class Levels:
    """The measurements of a book's pieces, and the level that they are brought to."""

    target: LoudnessTarget
    measures: dict[int, Measurement]
    """By the key of each piece that is not silence."""
    speech: float
    """The LUFS that each piece is brought to."""
    floor: float
    """The LUFS under which a piece is left as it is."""

    def gain(self, key: int) -> float:
        """In dB, for the piece with this key."""
        loudness = self.measures[key].loudness
        return self.speech - loudness if loudness >= self.floor else 0.0


class Master:
    """The pieces in their places and at their levels. Any stretch of it is made on demand, so none is held."""

    def __init__(self, pieces: Sequence[AudioPiece], layout: PieceLayout, levels: Levels | None = None) -> None:
        self.pieces = pieces
        self.layout = layout
        self.levels = levels

    def read(self, start: int, stop: int, headroom: Callable[[int], float] = lambda _: 0.0) -> Iterator[Samples]:
        """A stretch, in short chunks. `headroom` gives, for a piece's index, the dB by which to lower its ceiling."""
        level = self.levels.target.room_tone if self.levels else None
        for samples in self._speech_and_silence(start, stop, headroom):
            yield samples if level is None else samples + room_tone(start, len(samples), self.layout.rate, level)
            start += len(samples)

    def describe(self, start: int, stop: int) -> str:
        """A text that is equal for two stretches only if their samples are, room tone apart, wherever they lie."""
        layout, levels = self.layout, self.levels
        return repr(
            [
                (key := layout.keys[index], layout.starts[index] - start, layout.ends[index] - start)
                + ((levels.gain(key),) if levels else ())
                for index in self._spoken_within(start, stop)
            ]
        )

    def samples_of(self, index: int) -> Samples | None:
        """A piece at the layout's rate, as loud as it was spoken. None for silence."""
        return self._resampled(index) if self._is_spoken(index) else None

    def _speech_and_silence(self, start: int, stop: int, headroom: Callable[[int], float]) -> Iterator[Samples]:
        for index in self._spoken_within(start, stop):
            offset = self.layout.starts[index]
            yield from _silence(offset - start)
            samples = self._levelled(index, headroom(index))[max(start - offset, 0) : stop - offset]
            yield from (samples[first : first + CHUNK] for first in range(0, len(samples), CHUNK))
            start = max(start, offset) + len(samples)
        yield from _silence(stop - start)

    def _is_spoken(self, index: int) -> bool:
        return not self.pieces[index].is_silent and self.layout.ends[index] > self.layout.starts[index]

    def _spoken_within(self, start: int, stop: int) -> Iterator[int]:
        return filter(self._is_spoken, self.layout.within(start, stop))

    def _resampled(self, index: int) -> Samples:
        piece, layout = self.pieces[index], self.layout
        if len(pcm := piece.read() if piece.read else b"") != BYTES_PER_SAMPLE * piece.samples:
            raise StorageError("The stored speech of a segment has been cut or changed. Speak the text again.")
        if layout.rate == SAMPLE_RATE:
            return from_pcm16(pcm)
        samples = resample(np.pad(from_pcm16(pcm), (0, MIN_RESAMPLED), "reflect"), SAMPLE_RATE, layout.rate)
        return samples[: layout.ends[index] - layout.starts[index]]

    def _levelled(self, index: int, headroom: float) -> Samples:
        samples, levels, layout = self._resampled(index), self.levels, self.layout
        if not levels:
            return samples
        ceiling = levels.target.peak - PEAK_MARGIN - headroom
        return limited(samples, layout.rate, levels.gain(layout.keys[index]), ceiling)


def _silence(samples: int) -> Iterator[Samples]:
    return (np.zeros(min(left, CHUNK), np.float32) for left in range(samples, 0, -CHUNK))


def choose_levels(master: Master, target: LoudnessTarget, last: Levels | None, work: WorkContext) -> Levels:
    """The levels at which the book meets the target. It reads only the pieces that `last` had not measured."""
    layout = master.layout
    known, measures = last.measures if last else {}, dict[int, Measurement]()
    for index, key in work.steps(enumerate(layout.keys)):
        work.report(index / len(layout.keys))
        if measure := measures.get(key) or known.get(key) or _measure(master.samples_of(index), layout.rate):
            measures[key] = measure
    spoken = [measure.loudness for measure in measures.values() if measure.loudness >= MIN_SPEECH]
    if not spoken:
        return Levels(target, measures, target.level, math.inf)
    levels = Levels(target, measures, target.level, max(MIN_SPEECH, statistics.median(spoken) - MAX_UNDER_USUAL))
    # The pauses pull the whole file's level under that of its pieces.
    shortfall = target.level - (_rms(levels, layout) if target.by_rms else _loudness(levels, layout, work))
    speech = target.level + math.copysign(min(max(abs(shortfall) - target.leeway, 0), MAX_CORRECTION), shortfall)
    return replace(levels, speech=last.speech if last and abs(last.speech - speech) < TOLERANCE else speech)


def _measure(samples: Samples | None, rate: int) -> Measurement | None:
    if samples is None:
        return None
    weighted = k_weighted(samples, rate)
    return Measurement(clip_loudness(weighted, rate), float(np.square(samples).sum()), hop_powers(weighted, rate))


def _rms(levels: Levels, layout: PieceLayout) -> float:
    measures = levels.measures
    energy = sum(measures[key].energy * amplitude(levels.gain(key)) ** 2 for key in layout.keys if key in measures)
    return decibels(energy / layout.length)


def _loudness(levels: Levels, layout: PieceLayout, work: WorkContext) -> float:
    hop = hop_size(layout.rate)
    powers = np.zeros(layout.length // hop + 2, np.float32)
    for key, start in work.steps(zip(layout.keys, layout.starts, strict=True)):
        if measure := levels.measures.get(key):
            powers[start // hop :][: len(measure.powers)] += measure.powers * amplitude(levels.gain(key)) ** 2
    return gated_loudness(powers[: -(-layout.length // hop)])
