"""Stretch a row of strokes over what was heard, in the way that fits best. Costs are negative log likelihoods."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tts_server.alignment.envelope import WINDOW_SECONDS, Envelope
from tts_server.alignment.sounds import Sound, vowel_level
from tts_server.alignment.word_lengths import Kind

Floats = NDArray[np.float64]

_STEP_WINDOWS = 3
STEP_SECONDS = _STEP_WINDOWS * WINDOW_SECONDS
_MAX_STROKE_STEPS = 11
_DB_BELOW_VOWELS = (5, 11, 20)
_FAINTEST_HISS_DB = 20
_HISSING, _PAUSING = 4, 5
# How often each kind of stroke, and last a pause, is: loud, fairly loud, soft, faint, hissing, or in a pause.
_CHANCES = (
    (0.68, 0.2, 0.07, 0.03, 0.015, 0.005),
    (0.36, 0.38, 0.18, 0.06, 0.015, 0.005),
    (0.07, 0.17, 0.33, 0.32, 0.09, 0.02),
    (0.03, 0.07, 0.17, 0.43, 0.28, 0.02),
    (0.02, 0.04, 0.06, 0.11, 0.76, 0.01),
    (0.38, 0.18, 0.13, 0.15, 0.15, 0.01),
    (0.25, 0.18, 0.15, 0.15, 0.15, 0.12),
    (0.002, 0.002, 0.004, 0.01, 0.005, 0.977),
)
# Neighbouring steps are not independent evidence, so each counts for less than one.
_EVIDENCE = 0.6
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


def step_costs(envelope: Envelope, sounds: Sequence[Sound]) -> Floats:
    """For each kind of stroke and for a pause, the cost of taking up all the steps so far. The first column is 0."""
    levels = envelope.levels()
    below = (vowel_level(levels) or 0.0) - levels
    in_sound = np.where(envelope.hisses() & (below < _FAINTEST_HISS_DB), _HISSING, np.digitize(below, _DB_BELOW_VOWELS))
    heard = np.full(len(levels), _PAUSING)
    for start, end in sounds:
        inside = slice(round(start / WINDOW_SECONDS), round(end / WINDOW_SECONDS))
        heard[inside] = in_sound[inside]
    sums = np.zeros((len(_CHANCES), len(heard) + 1))
    np.cumsum((-np.log(_CHANCES) * (_EVIDENCE / _STEP_WINDOWS))[:, heard], axis=1, out=sums[:, 1:])
    return sums[:, ::_STEP_WINDOWS].copy()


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
