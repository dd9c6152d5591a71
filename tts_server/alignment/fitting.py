"""The fitting of a sequence of phones to a segment's audio, by dynamic programming.

`step_costs` says how well each class of phone explains each step of the audio, and `fit` finds the cheapest way to
stretch the phones over the steps. A cost is a negative log likelihood; that of a spectrum is relative to any speech.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tts_server.alignment.envelope import WINDOW_SECONDS, Envelope, Sound, vowel_level
from tts_server.alignment.phonetics import PhoneClass

Floats = NDArray[np.float64]
_Mask = NDArray[np.bool_]

_STEP_WINDOWS = 3
STEP_SECONDS = _STEP_WINDOWS * WINDOW_SECONDS
# Neighbouring steps are not independent evidence, so each counts for less than one.
_EVIDENCE = 0.6

_MAX_PHONE_STEPS = 11
# Standard deviations of logarithms: of a phone's length, of one in a tag, and of a speaker's pace.
_SPREAD = 0.4
_TAG_SPREAD = 1.5
_PACE_SPREAD = 0.2

# The means, then the standard deviations, of the four columns of `spectra_of`. They are measured on Piper's voices, by
# `python -m benchmarks.listening spectra --tuning`.
_SPECTRA = {
    PhoneClass.OPEN_VOWEL: ((-3, 0, -7, -13), (6, 6, 6, 7)),
    PhoneClass.BACK_VOWEL: ((-3, -1, -11, -11), (6, 7, 8, 8)),
    PhoneClass.MID_VOWEL: ((-6, -4, -8, -9), (8, 7, 6, 7)),
    PhoneClass.CLOSE_VOWEL: ((-3, -5, -8, -8), (6, 7, 6, 8)),
    PhoneClass.NASAL: ((-7, -12, -13, -10), (6, 5, 6, 6)),
    PhoneClass.LIQUID: ((-4, -1, -11, -15), (7, 7, 7, 9)),
    PhoneClass.VOICED: ((-19, -7, -4, -2), (10, 8, 7, 8)),
    PhoneClass.STOP: ((-21, -3, 0, 0), (10, 8, 7, 9)),
    PhoneClass.SOFT_FRICATIVE: ((-19, -1, 3, 1), (7, 8, 7, 7)),
    PhoneClass.SIBILANT: ((-10, -2, 2, 18), (8, 7, 8, 12)),
    PhoneClass.UNKNOWN: ((-9, -4, -6, -4), (10, 8, 9, 13)),
}
_MEANS, _DEVIATIONS = np.array([_SPECTRA[kind] for kind in sorted(_SPECTRA)], np.float32).swapaxes(0, 1)[..., None]
# Spelling is a poor guide. So a letter sounds like any speech this often, and no match is worth more than this.
_MISLEADING = 0.2
_BEST_MATCH = 2.0

# In dB below the vowels: the faintest level and the faintest band that are told apart, and the faintest vowel.
_LEVEL_RANGE, _BAND_RANGE, _VOWEL_RANGE = 35, 45, 8
# A voice is brighter or duller than the usual one. Most of that is taken out, once a few windows have shown it.
_USUAL_SLOPES = np.array([-3, -9, -9])
_TIMBRE_SHARE = 0.7
_TIMBRE_WINDOWS = 20

# The last row of costs is for a gap between words. Orpheus fills some with a sound that the text does not ask for.
_GAP = len(PhoneClass)
_STRAY_COST = 1.8
"""More than the worst match, or speech of an unusual timbre would be passed over."""
_IN_LAUGH_COSTS = np.array([*(0.0 if kind is PhoneClass.TAG else 2.5 for kind in PhoneClass), 0.3])
_IN_PAUSE_COSTS = np.array(
    [*({PhoneClass.STOP: 3.5, PhoneClass.VOICED: 3.5, PhoneClass.TAG: 2.0}.get(kind, 4.5) for kind in PhoneClass), 0.0]
)

# A breath is this many dB below the vowels, and its lowest and its highest band are this far below its level.
_BREATH_DB, _UNVOICED_DB, _NO_HISS_DB = 5, 10, 3
# Stands for the vowels of a segment that has had only a laugh so far.
_USUAL_VOWELS_DB = -24
# A laugh is where breath takes this share of the sound within so many windows, and no fewer than these.
_LAUGH_SHARE, _LAUGH_REACH, _MIN_BREATH_WINDOWS = 0.4, 30, 10


class PhoneSequence(NamedTuple):
    """The phones of a whole segment."""

    kinds: Sequence[PhoneClass]
    seconds: Floats
    pause_costs: Mapping[int, float]
    """Where there may be a pause, by the number of phones before it. There may always be one at the start."""


def fit(sequence: PhoneSequence, sums: Floats, paces: Floats, *, open_end: bool) -> Floats:
    """The start and end of each phone in seconds, at the best of `paces`, of which the first is the likeliest.

    `sums` comes from `step_costs`. With `open_end` the audio is only a beginning, and the phones stop where it does.
    """
    size, pausing = sums.shape[1], sums[-1]
    length_costs = _length_costs(sequence, paces)
    # For each phone and pace, the cost of starting it at each step, less what it would have cost until then.
    entries = np.full((len(sequence.kinds), len(paces), _MAX_PHONE_STEPS + size), np.inf)
    earlier_entries = sliding_window_view(entries, size, axis=2)
    pause_entries = {}
    costs = pausing + 0.5 * (np.log(paces / paces[0])[:, None] / _PACE_SPREAD) ** 2
    at_the_end = [costs[:, -1]]
    for index, kind in enumerate(sequence.kinds):
        np.subtract(costs, sums[kind], out=entries[index, :, _MAX_PHONE_STEPS:])
        costs = np.minimum.reduce(earlier_entries[index] + length_costs[index], axis=1) + sums[kind]
        if index + 1 in sequence.pause_costs:
            pause_entries[index] = entry = costs - pausing
            costs = np.minimum(
                costs, np.minimum.accumulate(entry, axis=1) + (pausing + sequence.pause_costs[index + 1])
            )
        at_the_end.append(costs[:, -1])

    count, pace = len(sequence.kinds), int(at_the_end[-1].argmin())
    if open_end:
        count, pace = divmod(int(np.argmin(at_the_end)), len(paces))
    spans, end = [], size - 1
    for index in reversed(range(count)):
        if index in pause_entries:
            entry = pause_entries[index][pace]
            best = int(entry[: end + 1].argmin())
            end = best if entry[best] + sequence.pause_costs[index + 1] < entry[end] else end
        choices = earlier_entries[index, pace, :, end] + length_costs[index, pace, :, 0]
        start = end - _MAX_PHONE_STEPS + int(choices.argmin())
        spans.append((start, end))
        end = start
    return np.reshape(spans[::-1], (-1, 2)) * STEP_SECONDS


def _length_costs(sequence: PhoneSequence, paces: Floats) -> Floats:
    """For each phone and pace, a column with the cost of each length, longest first."""
    # Lengths are whole steps. Equal phones would all round the same way, so each is nudged by a different amount.
    nudges = 0.6 * (np.arange(len(sequence.kinds)) * 0.618 % 1 - 0.5)
    usual = np.maximum(sequence.seconds[:, None] * paces / STEP_SECONDS + nudges[:, None], 0)
    spreads = np.where(np.equal(sequence.kinds, PhoneClass.TAG), _TAG_SPREAD, _SPREAD)
    lengths = np.arange(_MAX_PHONE_STEPS, -1, -1)
    deviations = (np.log1p(lengths) - np.log1p(usual)[..., None]) / spreads[:, None, None]
    costs: Floats = 0.5 * deviations[..., None] ** 2
    return costs


def step_costs(envelope: Envelope, sounds: Sequence[Sound]) -> Floats:
    """For each class of phone and for a gap, the summed cost of all the steps so far. The first column is 0."""
    levels, bands = envelope.levels(), envelope.band_levels()
    vowels = vowel_level(levels) or 0.0
    sounding = np.zeros(len(levels), bool)
    for start, end in sounds:
        sounding[round(start / WINDOW_SECONDS) : round(end / WINDOW_SECONDS)] = True
    costs = np.zeros((_GAP + 1, len(levels)))
    costs[: len(_SPECTRA)] = _spectrum_costs(spectra_of(levels, bands, vowels))
    costs[_GAP] = _STRAY_COST
    costs[:, _in_laughs(levels, bands, vowels, sounding)] = _IN_LAUGH_COSTS[:, None]
    costs[:, ~sounding] = _IN_PAUSE_COSTS[:, None]
    sums = np.zeros((len(costs), len(levels) + 1))
    np.cumsum(costs * (_EVIDENCE / _STEP_WINDOWS), axis=1, out=sums[:, 1:])
    return sums[:, ::_STEP_WINDOWS].copy()


def spectra_of(levels: NDArray[np.float32], bands: NDArray[np.float32], vowels: float) -> Floats:
    """For each window, in dB: its level against the vowels', and the slope from each band to the next."""
    slopes = np.diff(np.maximum(bands, vowels - _BAND_RANGE), axis=1)
    in_vowels = slopes[levels > vowels - _VOWEL_RANGE]
    timbre = (in_vowels - _USUAL_SLOPES).sum(axis=0) / (len(in_vowels) + _TIMBRE_WINDOWS)
    return np.column_stack([np.maximum(levels - vowels, -_LEVEL_RANGE), slopes - _TIMBRE_SHARE * timbre])


def _spectrum_costs(spectra: Floats) -> Floats:
    distances = (np.ascontiguousarray(spectra.T, np.float32) - _MEANS) / _DEVIATIONS
    scores = -0.5 * np.square(distances).sum(axis=1) - np.log(_DEVIATIONS).sum(axis=1)
    odds = np.exp(np.minimum(scores - scores[PhoneClass.UNKNOWN], _BEST_MATCH))
    costs: Floats = -np.log((1 - _MISLEADING) * odds + _MISLEADING)
    return costs


def _in_laughs(levels: NDArray[np.float32], bands: NDArray[np.float32], vowels: float, sounding: _Mask) -> _Mask:
    """Whether each window is in a laugh or a sigh. Only the breath around its voiced bursts tells those from speech."""
    breathy = sounding & (levels < max(vowels, _USUAL_VOWELS_DB) - _BREATH_DB)
    breathy &= (bands[:, 0] < levels - _UNVOICED_DB) & (bands[:, -1] < levels - _NO_HISS_DB)
    return _count_nearby(breathy) > np.maximum(_LAUGH_SHARE * _count_nearby(sounding), _MIN_BREATH_WINDOWS)


def _count_nearby(mask: _Mask) -> NDArray[np.floating]:
    return np.convolve(mask.astype(np.float64), np.ones(2 * _LAUGH_REACH + 1))[_LAUGH_REACH:-_LAUGH_REACH]
