"""Stretch a row of strokes over what was heard, in the way that fits best. Costs are negative log likelihoods."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tts_server.alignment.spectra import STEP_SECONDS, Floats
from tts_server.alignment.word_lengths import Kind

_MAX_STROKE_STEPS = 11
# Standard deviations of logarithms: of a stroke's length, of one in a tag, and of a speaker's pace.
_SPREAD = 0.4
_TAG_SPREAD = 1.5
_PACE_SPREAD = 0.2


class Outline(NamedTuple):
    """The strokes of a whole segment."""

    kinds: Sequence[Kind]
    seconds: Floats
    pause_costs: Mapping[int, float]
    """Where there may be a pause, by the number of strokes before it. There may always be one at the start."""


def fit(outline: Outline, sums: Floats, paces: Floats, *, open_end: bool) -> Floats:
    """The start and end of each stroke in seconds, at the best of `paces`, of which the first is the likeliest.

    With `open_end` the audio is only a beginning, and the strokes stop where it does.
    """
    size, pausing = sums.shape[1], sums[-1]
    length_costs = _length_costs(outline, paces)
    # For each stroke and pace, the cost of starting it at each step, less what it would have cost until then.
    entries = np.full((len(outline.kinds), len(paces), _MAX_STROKE_STEPS + size), np.inf)
    earlier_entries = sliding_window_view(entries, size, axis=2)
    pause_entries = {}
    costs = pausing + 0.5 * (np.log(paces / paces[0])[:, None] / _PACE_SPREAD) ** 2
    at_the_end = [costs[:, -1]]
    for index, kind in enumerate(outline.kinds):
        np.subtract(costs, sums[kind], out=entries[index, :, _MAX_STROKE_STEPS:])
        costs = np.minimum.reduce(earlier_entries[index] + length_costs[index], axis=1) + sums[kind]
        if index + 1 in outline.pause_costs:
            pause_entries[index] = entry = costs - pausing
            costs = np.minimum(costs, np.minimum.accumulate(entry, axis=1) + (pausing + outline.pause_costs[index + 1]))
        at_the_end.append(costs[:, -1])

    count, pace = len(outline.kinds), int(at_the_end[-1].argmin())
    if open_end:
        count, pace = divmod(int(np.argmin(at_the_end)), len(paces))
    spans, end = [], size - 1
    for index in reversed(range(count)):
        if index in pause_entries:
            entry = pause_entries[index][pace]
            best = int(entry[: end + 1].argmin())
            end = best if entry[best] + outline.pause_costs[index + 1] < entry[end] else end
        choices = earlier_entries[index, pace, :, end] + length_costs[index, pace, :, 0]
        start = end - _MAX_STROKE_STEPS + int(choices.argmin())
        spans.append((start, end))
        end = start
    return np.reshape(spans[::-1], (-1, 2)) * STEP_SECONDS


def _length_costs(outline: Outline, paces: Floats) -> Floats:
    """For each stroke and pace, a column with the cost of each length, longest first."""
    # Lengths are whole steps. Equal strokes would all round the same way, so each is nudged by a different amount.
    nudges = 0.6 * (np.arange(len(outline.kinds)) * 0.618 % 1 - 0.5)
    usual = np.maximum(outline.seconds[:, None] * paces / STEP_SECONDS + nudges[:, None], 0)
    spreads = np.where(np.equal(outline.kinds, Kind.TAG), _TAG_SPREAD, _SPREAD)
    lengths = np.arange(_MAX_STROKE_STEPS, -1, -1)
    deviations = (np.log1p(lengths) - np.log1p(usual)[..., None]) / spreads[:, None, None]
    costs: Floats = 0.5 * deviations[..., None] ** 2
    return costs
