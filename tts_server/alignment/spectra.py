"""How well each kind of stroke explains each moment of a segment's audio.

A cost is a negative log likelihood, against that of any speech at all.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tts_server.alignment.envelope import WINDOW_SECONDS, Envelope
from tts_server.alignment.sounds import Sound, vowel_level
from tts_server.alignment.word_lengths import Kind

Floats = NDArray[np.float64]
Marks = NDArray[np.bool_]

_STEP_WINDOWS = 3
STEP_SECONDS = _STEP_WINDOWS * WINDOW_SECONDS
# Neighbouring steps are not independent evidence, so each counts for less than one.
_EVIDENCE = 0.6

# The means, then the standard deviations, of the four columns of `spectra_of`. They are measured on Piper's voices, by
# `python -m benchmarks.listening spectra --tuning`.
_SPECTRA = {
    Kind.OPEN_VOWEL: ((-3, 0, -7, -13), (6, 6, 6, 7)),
    Kind.BACK_VOWEL: ((-3, -1, -11, -11), (6, 7, 8, 8)),
    Kind.MID_VOWEL: ((-6, -4, -8, -9), (8, 7, 6, 7)),
    Kind.CLOSE_VOWEL: ((-3, -5, -8, -8), (6, 7, 6, 8)),
    Kind.NASAL: ((-7, -12, -13, -10), (6, 5, 6, 6)),
    Kind.LIQUID: ((-4, -1, -11, -15), (7, 7, 7, 9)),
    Kind.VOICED: ((-19, -7, -4, -2), (10, 8, 7, 8)),
    Kind.STOP: ((-21, -3, 0, 0), (10, 8, 7, 9)),
    Kind.PUFF: ((-19, -1, 3, 1), (7, 8, 7, 7)),
    Kind.HISS: ((-10, -2, 2, 18), (8, 7, 8, 12)),
    Kind.UNKNOWN: ((-9, -4, -6, -4), (10, 8, 9, 13)),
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
_GAP = len(Kind)
_STRAY_COST = 1.8
"""More than the worst match, or speech of an unusual timbre would be passed over."""
_IN_LAUGH_COSTS = np.array([*(0.0 if kind is Kind.TAG else 2.5 for kind in Kind), 0.3])
_IN_PAUSE_COSTS = np.array([*({Kind.STOP: 3.5, Kind.VOICED: 3.5, Kind.TAG: 2.0}.get(kind, 4.5) for kind in Kind), 0.0])

# A breath is this many dB below the vowels, and its lowest and its highest band are this far below its level.
_BREATH_DB, _UNVOICED_DB, _NO_HISS_DB = 5, 10, 3
# Stands for the vowels of a segment that has had only a laugh so far.
_USUAL_VOWELS_DB = -24
# A laugh is where breath takes this share of the sound within so many windows, and no fewer than these.
_LAUGH_SHARE, _LAUGH_REACH, _MIN_BREATH_WINDOWS = 0.4, 30, 10


def step_costs(envelope: Envelope, sounds: Sequence[Sound]) -> Floats:
    """For each kind of stroke and for a gap, the cost of taking up all the steps so far. The first column is 0."""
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
    odds = np.exp(np.minimum(scores - scores[Kind.UNKNOWN], _BEST_MATCH))
    costs: Floats = -np.log((1 - _MISLEADING) * odds + _MISLEADING)
    return costs


def _in_laughs(levels: NDArray[np.float32], bands: NDArray[np.float32], vowels: float, sounding: Marks) -> Marks:
    """Whether each window is in a laugh or a sigh. Only the breath around its voiced bursts tells those from speech."""
    breathy = sounding & (levels < max(vowels, _USUAL_VOWELS_DB) - _BREATH_DB)
    breathy &= (bands[:, 0] < levels - _UNVOICED_DB) & (bands[:, -1] < levels - _NO_HISS_DB)
    return _count_nearby(breathy) > np.maximum(_LAUGH_SHARE * _count_nearby(sounding), _MIN_BREATH_WINDOWS)


def _count_nearby(marks: Marks) -> NDArray[np.floating]:
    return np.convolve(marks.astype(np.float64), np.ones(2 * _LAUGH_REACH + 1))[_LAUGH_REACH:-_LAUGH_REACH]
