"""Choose a gain for each piece, so that all are equally loud and the whole file meets its target.

A piece's gain depends on the rest of the book only through one number, which a small edit leaves as it was.
"""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tts_server.audio.loudness import (
    amplitude,
    clip_loudness,
    decibels,
    gated_loudness,
    hop_powers,
    hop_size,
    k_weighted,
)
from tts_server.audio.pcm import Samples
from tts_server.audio.targets import Target
from tts_server.export.layout import Layout
from tts_server.utils.work import Pace, WorkContext

# A piece this far under the book's usual one, or under this many LUFS, is a breath or noise. It is not raised.
MAX_UNDER_USUAL = 20.0
MIN_SPEECH = -60.0
# A file that is nearly all pauses would reach an RMS only by shouting.
MAX_CORRECTION = 8.0
# Nobody hears so few dB, and following them would mean encoding the whole book again.
TOLERANCE = 0.15


class Measure(NamedTuple):
    """A piece as it was spoken."""

    loudness: float
    energy: float
    """The sum of its squared samples."""
    powers: Samples
    """Weighted, for each tenth of a second."""


@dataclass(frozen=True)
class Levels:
    target: Target
    measures: dict[int, Measure]
    """By the key of each piece that is not silence."""
    speech: float
    """The LUFS that each piece is brought to."""
    floor: float
    """The LUFS under which a piece is left as it is."""

    def gain(self, key: int) -> float:
        loudness = self.measures[key].loudness
        return self.speech - loudness if loudness >= self.floor else 0.0


def level(
    layout: Layout, samples_of: Callable[[int], Samples | None], target: Target, last: Levels | None, work: WorkContext
) -> Levels:
    """Reads only the pieces that `last` had not measured."""
    known, measures = last.measures if last else {}, dict[int, Measure]()
    for index, key in work.steps(enumerate(layout.keys)):
        work.report(index / len(layout.keys))
        if measure := measures.get(key) or known.get(key) or _measure(samples_of(index), layout.rate):
            measures[key] = measure
    spoken = [measure.loudness for measure in measures.values() if measure.loudness >= MIN_SPEECH]
    if not spoken:
        return Levels(target, measures, target.level, math.inf)
    levels = Levels(target, measures, target.level, max(MIN_SPEECH, statistics.median(spoken) - MAX_UNDER_USUAL))
    # The pauses pull the whole file's level under that of its pieces.
    shortfall = target.level - (_rms(levels, layout) if target.by_rms else _loudness(levels, layout, work.steps))
    speech = target.level + math.copysign(min(max(abs(shortfall) - target.leeway, 0), MAX_CORRECTION), shortfall)
    return replace(levels, speech=last.speech if last and abs(last.speech - speech) < TOLERANCE else speech)


def _measure(samples: Samples | None, rate: int) -> Measure | None:
    if samples is None:
        return None
    weighted = k_weighted(samples, rate)
    return Measure(clip_loudness(weighted, rate), float(np.square(samples).sum()), hop_powers(weighted, rate))


def _rms(levels: Levels, layout: Layout) -> float:
    measures = levels.measures
    energy = sum(measures[key].energy * amplitude(levels.gain(key)) ** 2 for key in layout.keys if key in measures)
    return decibels(energy / layout.length)


def _loudness(levels: Levels, layout: Layout, pace: Pace) -> float:
    hop = hop_size(layout.rate)
    powers = np.zeros(layout.length // hop + 2, np.float32)
    for key, start in pace(zip(layout.keys, layout.starts, strict=True)):
        if measure := levels.measures.get(key):
            powers[start // hop :][: len(measure.powers)] += measure.powers * amplitude(levels.gain(key)) ** 2
    return gated_loudness(powers[: -(-layout.length // hop)])
