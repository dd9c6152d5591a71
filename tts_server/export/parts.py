"""Encode the master in parts whose frames can be put in a row, as if one encoder had made them all.

Each part's encoder starts early and stops late, on the same grid of frames as its neighbours. The frames of that
overlap are thrown away, so those on both sides of a cut have heard the same audio.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from tts_server.export.codec import Codec
from tts_server.export.layout import PART_SECONDS, Layout
from tts_server.export.master import Master
from tts_server.export.store import Part, Store
from tts_server.utils.work import Pace, WorkContext

logger = logging.getLogger(__name__)

# AAC's rate control takes about 40 frames to settle.
LEAD_IN_FRAMES = 64
LEAD_OUT_FRAMES = 8
SEARCH_SECONDS = 8
QUIET_FRAMES = 6
# A codec's noise lifts the peaks, by more at a lower bitrate. In dB.
FIRST_HEADROOM = 0.4
# Meters differ by this much on the same wave.
PEAK_DOUBT = 0.1
MAX_ATTEMPTS = 8


class Track(NamedTuple):
    """A whole file's encoded audio."""

    codec: Codec
    parts: list[Part]
    samples: int

    @property
    def frames(self) -> int:
        return sum(part.frames for part in self.parts)

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)


class _Plan(NamedTuple):
    heard: tuple[int, int]
    """The stretch of the master that a part's encoder gets."""
    kept: slice
    """Those of its frames that make the part."""
    name: str
    """Equal for two parts only if their frames are."""


def with_cuts(master: Master, frame: int, pace: Pace) -> Layout:
    """The master's layout, with more cuts wherever a part would be too long."""
    layout, cuts = master.layout, [0]
    usual, search = PART_SECONDS * layout.rate // frame * frame, SEARCH_SECONDS * layout.rate // frame * frame
    for next_cut in [*layout.cuts, layout.length]:
        while next_cut - cuts[-1] > 1.5 * usual:
            start = cuts[-1] + usual - search // frame // 2 * frame
            cuts.append(start + frame * _quietest_frame(master, start, start + search, frame, pace))
        cuts.append(next_cut)
    return replace(layout, cuts=cuts[1:-1])


def _quietest_frame(master: Master, start: int, stop: int, frame: int, pace: Pace) -> int:
    """Two encoders never agree exactly, and in a pause there is nothing to disagree about."""
    energies = np.square(np.concatenate([*pace(master.read(start, stop))])).reshape(-1, frame).sum(axis=1)
    # A frame is heard a little before its place on the grid, by the codec's delay.
    return int(np.convolve(energies, np.ones(QUIET_FRAMES), "valid").argmin()) + QUIET_FRAMES * 2 // 3


def encode_parts(master: Master, codec: Codec, store: Store, work: WorkContext) -> Track:
    """Encodes only those that the store lacks."""
    pace = work.steps
    samples = max(master.layout.length, 1)  # No player opens a file without audio.
    edges = [0, *(cut // codec.frame for cut in master.layout.cuts), codec.frames_for(samples)]
    plans = [_plan(master, first, stop, codec.frame) for first, stop in pace(pairwise(edges))]
    found = [store.find(plan.name, plan.kept.stop - plan.kept.start) for plan in pace(plans)]
    parts, missing, made = [], found.count(None), 0
    for plan, part in zip(plans, found, strict=True):
        if not part:
            part, made = store.add(plan.name, _encode(master, plan, codec, pace)), made + 1
            work.report(made / missing)
        parts.append(part)
    return Track(codec, parts, samples)


def _plan(master: Master, first: int, stop: int, frame: int) -> _Plan:
    lead_in = min(first, LEAD_IN_FRAMES)
    heard = (first - lead_in) * frame, (stop + LEAD_OUT_FRAMES) * frame
    kept = slice(lead_in, lead_in + stop - first)
    return _Plan(heard, kept, f"{kept} {master.describe(*heard)}")


def _encode(master: Master, plan: _Plan, codec: Codec, pace: Pace) -> list[bytes]:
    """With a target, again until the decoded peaks are under its limit. Only the pieces that pass it are held down."""
    if not master.levels:
        return codec.encode(pace(master.read(*plan.heard)))[plan.kept]
    headroom, gain = defaultdict[int, float](lambda: FIRST_HEADROOM), np.float32(1 / codec.gain)
    for attempt in range(1, MAX_ATTEMPTS + 1):
        frames = codec.encode(samples * gain for samples in pace(master.read(*plan.heard, headroom.__getitem__)))
        excess = _excess(
            master.layout, plan, codec, pace(frames[: plan.kept.stop + 1]), master.levels.target.peak - PEAK_DOUBT
        )
        if not excess:
            break
        for index, overshoot in excess.items():
            headroom[index] += overshoot + attempt * FIRST_HEADROOM
    else:
        logger.warning("A peak is %.1f dB over the limit. A higher bitrate would avoid it.", max(excess.values()))
    return frames[plan.kept]


def _excess(layout: Layout, plan: _Plan, codec: Codec, frames: Iterable[bytes], limit: float) -> dict[int, float]:
    """The dB by which pieces pass the limit when they are decoded, by their index."""
    excess: dict[int, float] = {}
    for number, peak in islice(enumerate(codec.true_peaks(frames)), plan.kept.start, None):
        if peak > limit:
            start = plan.heard[0] + number * codec.frame - codec.delay
            for index in layout.within(start - codec.frame, start + 2 * codec.frame):  # A codec smears its noise.
                excess[index] = max(excess.get(index, 0.0), peak - limit)
    return excess
