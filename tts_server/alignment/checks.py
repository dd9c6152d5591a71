"""The verdict on a take, and the heuristics that find a bad take without a model.

The limits are wide: ordinary speech must never reach them.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tts_server.alignment.envelope import WINDOW_SECONDS, Envelope, find_sounds, vowel_level
from tts_server.alignment.phonetics import TAG_SECONDS, is_tag, word_seconds
from tts_server.text import find_words

TOO_SHORT = "too_short"
# A take's speech must last between these multiples of its expected length.
MIN_SHARE = 0.45
# For a take that falls silent for long before it ends, and so may have lost its way.
MIN_SHARE_BEFORE_SILENCE = 0.8
MAX_SHARE = 1.8
SPARE_SECONDS = 2.0
MAX_SILENCE_SECONDS = 3.0
MAX_LOOP_SECONDS = 2.0
# A tag may be left out, drawn out, or too quiet to count as sound.
_SECONDS_FOR_A_TAG = 1.5
_SHORTEST_SPEECH_SECONDS = 0.05
_LOOP_EXCESS_SECONDS = 0.5
_MAX_PERIOD = round(3.0 / WINDOW_SECONDS)
_MIN_PERIOD = 8
_BLOCK = 32
_SMOOTHING = 3
_SAME_DB = 1.2
_RANGE_DB = 25


class Symptom(NamedTuple):
    """One measurement of a take, and the seconds of its audio that gave it. With a badness from 1 it is a *fault*."""

    code: str
    badness: float
    """The measurement as a multiple of what is tolerated."""
    start: float = 0.0
    end: float = math.inf
    """Infinite if it lasts to the take's end, or has no place."""


_NO_LOOP = Symptom("loop", 0.0)


@dataclass(frozen=True)
class Verdict:
    """The result of checking one take of a segment."""

    doubt: str | None = None
    """Why the take is suspect, as a stable code."""
    badness: float = 0.0
    """Lower is better. All checks share one scale, on which doubt begins at 1."""
    scores: Mapping[str, float] = field(default_factory=dict)
    """The worst badness of each code, for the log."""
    faults: tuple[Symptom, ...] = ()
    last_word_end: float | None = None
    """Where the text's last word ends, if that is certain."""


def verdict_of(symptoms: Iterable[Symptom]) -> Verdict:
    """The verdict for the worst of one or more symptoms."""
    symptoms = list(symptoms)
    worst = max(symptoms, key=lambda symptom: symptom.badness)
    scores: dict[str, float] = {}
    for code, badness, *_ in symptoms:
        scores[code] = max(scores.get(code, 0.0), round(float(badness), 2))
    faults = tuple(symptom for symptom in symptoms if symptom.badness >= 1)
    return Verdict(worst.code if faults else None, float(worst.badness), scores, faults)


def worse_of(one: Verdict, other: Verdict) -> Verdict:
    """The verdict of two checks on the same take, with the findings of both."""
    worse = max(one, other, key=lambda verdict: (verdict.doubt is not None, verdict.badness))
    scores, faults = {**one.scores, **other.scores}, one.faults + other.faults
    return Verdict(worse.doubt, worse.badness, scores, faults, one.last_word_end or other.last_word_end)


def check_heuristics(spoken: str, expected_seconds: float, envelope: Envelope) -> Verdict:
    """Judge a complete take of `spoken` by its length, its silences and any loop in its loudness."""
    words = [word[0] for word in find_words(spoken)]
    tags = sum(map(is_tag, words))
    # Two estimates, since a count of characters is too low for spelled letters, and too high for a row of dots.
    shortest, longest = sorted((expected_seconds, sum(map(word_seconds, words))))
    levels = envelope.levels()
    sounds = find_sounds(levels)
    speech = sounds[-1].end - sounds[0].start if sounds else 0.0
    ends = [0.0, *(sound.end for sound in sounds)]
    silences = [(end, sound.start) for sound, end in zip(sounds, ends, strict=False)] or [(0.0, envelope.seconds)]
    max_silence = MAX_SILENCE_SECONDS + bool(tags) * _SECONDS_FOR_A_TAG
    min_share = MIN_SHARE if envelope.seconds - ends[-1] < MAX_SILENCE_SECONDS else MIN_SHARE_BEFORE_SILENCE
    # A loop adds audio, so most takes need not be searched for one.
    may_loop = ends[-1] > expected_seconds + _LOOP_EXCESS_SECONDS
    least_speech = min_share * max(0.0, shortest - tags * TAG_SECONDS)
    return verdict_of(
        [
            Symptom(TOO_SHORT, least_speech / max(speech, _SHORTEST_SPEECH_SECONDS)),
            Symptom("too_long", speech / (MAX_SHARE * longest + SPARE_SECONDS + tags * _SECONDS_FOR_A_TAG)),
            *(Symptom("long_silence", (end - start) / max_silence, start, end) for start, end in silences),
            _longest_loop(levels) if may_loop else _NO_LOOP,
        ]
    )


def _longest_loop(levels: NDArray[np.float32]) -> Symptom:
    """The longest stretch of sound that is a copy of what came one period earlier. A drone is one too."""
    vowels, blocks = vowel_level(levels), len(levels) // _BLOCK
    if vowels is None or not blocks:
        return _NO_LOOP
    heights = np.maximum(levels[: blocks * _BLOCK] - (vowels - _RANGE_DB), 0)
    # Smoothed, since a period is seldom a whole number of windows.
    heights = np.convolve(heights, np.full(_SMOOTHING, 1 / _SMOOTHING, np.float32), "same")
    before_the_start = np.full(_MAX_PERIOD, np.inf, np.float32)
    earlier = sliding_window_view(np.concatenate([before_the_start, heights]), len(heights))[:-_MIN_PERIOD]
    differences = np.abs(earlier - heights).reshape(-1, blocks, _BLOCK).mean(axis=2)
    sounding = (heights.reshape(blocks, _BLOCK) > 0).mean(axis=1) > 0.5
    # For each period, the sounding blocks since the last that differed. A pause neither counts nor ends a loop.
    same = differences < _SAME_DB
    copied = np.cumsum(same & sounding, axis=1)
    runs = copied - np.maximum.accumulate(np.where(same, 0, copied), axis=1)
    period, last = np.unravel_index(runs.argmax(), runs.shape)
    first = np.flatnonzero(~same[period, : last + 1]).max(initial=-1) + 1
    block = _BLOCK * WINDOW_SECONDS
    return Symptom(
        "loop", runs[period, last] * block / MAX_LOOP_SECONDS, float(first * block), float((last + 1) * block)
    )
