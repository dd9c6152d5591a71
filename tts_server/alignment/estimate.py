"""Word times without a model.

The audio's pauses are matched to the places between words where they fit best, by the punctuation there and by the
amount of speech around them. Between two pauses, the words share the time by their lengths.
"""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tts_server.alignment.envelope import Envelope
from tts_server.alignment.sounds import MIN_PAUSE_SECONDS, Sound, find_sounds
from tts_server.alignment.word_lengths import is_tag, word_seconds
from tts_server.text import find_words
from tts_server.word_time import WordTime

Floats = NDArray[np.float64]


class _Break(NamedTuple):
    """What a speaker does between two words."""

    chance: float
    """Of a pause."""
    pause: float
    """Its usual length."""
    drawl: float
    """The seconds by which the word before is drawn out."""


_SPACE = _Break(0.03, 0.14, 0.0)
_CLAUSE = _Break(0.6, 0.25, 0.12)
_SENTENCE = _Break(0.95, 0.45, 0.12)
_BESIDE_TAG = _Break(0.6, 0.25, 0.0)
_SENTENCE_MARK = re.compile(r"[.!?…。！？।॥؟۔]")
_CLAUSE_MARK = re.compile(r"[,;:—–()，、；：（）،-]")

_MAX_SOUNDS = 24
_TAIL_SECONDS = 0.15
# A second of speech differs from its guess by about this much, and n seconds by the root of n times as much.
_SPREAD = 0.15
_TAG_SPREAD = 0.5
_PACE_SPREAD = 0.12
_PAUSE_SPREAD = 0.6
_WORDLESS_COST = 4.0
_TRUSTED_SECONDS = 1.5


class _Plan(NamedTuple):
    """What the text leads one to expect. Each array has a value before the first word, and one after each word."""

    seconds: Floats
    """Of speech so far, at an ordinary pace and without pauses."""
    variance: Floats
    chance: Floats
    pause: Floats


def estimate_times(spoken: str, envelope: Envelope, expected_seconds: float | None = None) -> list[WordTime]:
    """One time for each of `find_words(spoken)`.

    `expected_seconds` is None once the audio is complete. Until then it is about the length that the audio will have,
    and the words that are still to come are timed at the pace of those so far.
    """
    words = find_words(spoken)
    if not words:
        return []
    plan = _plan(spoken, words)
    sounds = _without_shortest_pauses(find_sounds(envelope.levels()))
    if expected_seconds is None:
        return _complete(plan, sounds or [Sound(0.0, envelope.seconds)])
    return _growing(plan, sounds, envelope.seconds, expected_seconds)


def _plan(spoken: str, words: list[re.Match[str]]) -> _Plan:
    breaks = [*(_break_between(spoken, *pair) for pair in pairwise(words)), _SENTENCE]
    chance, pause, drawl = np.array([_SENTENCE, *breaks]).T
    lengths = np.array([0.0, *(word_seconds(word[0]) for word in words)])
    lengths[1:] += drawl[1:]
    spreads = np.array([0.0, *(_TAG_SPREAD if is_tag(word[0]) else _SPREAD for word in words)])
    return _Plan(np.cumsum(lengths), np.cumsum(lengths * spreads**2), chance, pause)


def _break_between(spoken: str, before: re.Match[str], after: re.Match[str]) -> _Break:
    between = spoken[before.end() : after.start()]
    if between != " ":
        if _SENTENCE_MARK.search(between):
            return _SENTENCE
        if _CLAUSE_MARK.search(between):
            return _CLAUSE
    return _BESIDE_TAG if is_tag(before[0]) or is_tag(after[0]) else _SPACE


def _without_shortest_pauses(sounds: list[Sound]) -> list[Sound]:
    """Bounds the work for audio that is not speech."""
    if len(sounds) <= _MAX_SOUNDS:
        return sounds
    by_pause = sorted(range(1, len(sounds)), key=lambda index: sounds[index - 1].end - sounds[index].start)
    cuts = [0, *sorted(by_pause[: _MAX_SOUNDS - 1]), len(sounds)]
    return [Sound(sounds[first].start, sounds[after - 1].end) for first, after in pairwise(cuts)]


def _complete(plan: _Plan, sounds: list[Sound]) -> list[WordTime]:
    pace = sum(end - start for start, end in sounds) / plan.seconds[-1]
    pauses = [after.start - before.end for before, after in pairwise(sounds)]
    last_must_end = np.full(len(plan.seconds), np.inf)
    last_must_end[-1] = 0
    return _spread(plan, sounds, _match(plan, sounds, pauses, pace, 0.0, last_must_end))


def _growing(plan: _Plan, sounds: list[Sound], edge: float, expected_seconds: float) -> list[WordTime]:
    onset = sounds[0].start if sounds else edge
    usual_pauses = np.where(plan.chance > _SPACE.chance, plan.chance * plan.pause, 0.0)
    # With a usual pause after each word that may have one.
    clock = plan.seconds + np.cumsum(usual_pauses) - usual_pauses[0]
    pace = max(expected_seconds - onset - _TAIL_SECONDS, expected_seconds / 2, 0.01) / (clock[-1] - usual_pauses[-1])

    paused = bool(sounds) and edge - sounds[-1].end >= MIN_PAUSE_SECONDS
    closed = sounds if paused else sounds[:-1]
    resumed = edge if paused or not sounds else sounds[-1].start
    pauses = [
        after - before.end for before, after in zip(closed, [*(s.start for s in closed[1:]), resumed], strict=False)
    ]
    times: list[WordTime] = []
    if closed:
        reached = np.searchsorted(plan.seconds, plan.seconds + 0.8 * (edge - resumed) / pace)
        missed = np.cumsum(np.r_[0.0, -np.log1p(-plan.chance)])
        open_costs = missed[reached] - missed[np.minimum(np.arange(len(reached)) + 1, reached)]
        counts = _match(plan, closed, pauses, pace, _PACE_SPREAD, open_costs)
        times = _spread(plan, closed, counts)
        heard = sum(end - start for start, end in closed)
        pace = (heard + _TRUSTED_SECONDS * pace) / (plan.seconds[counts[-1]] + _TRUSTED_SECONDS)
        if paused:
            resumed = max(edge, closed[-1].end + plan.pause[counts[-1]])
    done = len(times)
    if done == len(clock) - 1:
        return times
    # What is left is said without a pause as far as the edge, and cannot end before it.
    pace = max(pace, (edge - resumed) / (plan.seconds[-1] - plan.seconds[done]))
    ends = resumed + pace * (plan.seconds[done:] - plan.seconds[done])
    waits = np.cumsum(np.where(ends > edge, pace * usual_pauses[done:], 0.0)[1:])
    delays = np.r_[0.0, waits[:-1]]
    return times + list(map(WordTime, (ends[:-1] + delays).tolist(), (ends[1:] + delays).tolist()))


def _match(
    plan: _Plan, sounds: list[Sound], pauses: list[float], pace: float, pace_spread: float, last_costs: Floats
) -> list[int]:
    """How many words have been said by the end of each sound. Costs are negative logarithms of likelihood."""
    count = len(plan.seconds)
    # Rows are the words said before a sound, and columns those said after it.
    guess = pace * (plan.seconds - plan.seconds[:, None])
    variance = pace**2 * np.abs(plan.variance - plan.variance[:, None]) + (pace_spread * guess) ** 2 + 0.05**2
    no_pause = -np.log1p(-plan.chance)
    passed = np.cumsum(no_pause)
    fixed = 0.5 * np.log(variance / 0.05**2) + (passed - no_pause) - passed[:, None]
    fixed[np.tri(count, dtype=bool)] = np.inf
    np.fill_diagonal(fixed, _WORDLESS_COST)

    costs = np.full(count, np.inf)
    costs[0] = 0.0
    choices = []
    for index, (start, end) in enumerate(sounds):
        totals = costs[:, None] + fixed + 3 * np.log1p((end - start - guess) ** 2 / (5 * variance))
        choices.append(totals.argmin(axis=0))
        costs = totals.min(axis=0)
        if index < len(pauses):
            costs += -np.log(plan.chance) + np.log1p((np.log(pauses[index] / plan.pause) / _PAUSE_SPREAD) ** 2)
    counts = [int((costs + last_costs).argmin())]
    for choice in choices[:0:-1]:
        counts.append(int(choice[counts[-1]]))
    return counts[::-1]


def _spread(plan: _Plan, sounds: list[Sound], counts: list[int]) -> list[WordTime]:
    times: list[WordTime] = []
    for (start, end), (first, after) in zip(sounds, pairwise([0, *counts]), strict=True):
        if after > first:
            marks = plan.seconds[first : after + 1]
            edges = np.interp(marks, marks[[0, -1]], (start, end)).tolist()
            times += map(WordTime, edges, edges[1:])
    return times
