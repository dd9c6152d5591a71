"""The estimate of word times, which needs no model.

Spelling says roughly how a text sounds: an a is loud, an m is dull, an s hisses, and a comma may bring a pause.
That sequence of phones is stretched over the audio's envelope.
"""

import re
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from tts_server.alignment.envelope import MIN_PAUSE_SECONDS, Envelope, Sound, find_sounds
from tts_server.alignment.fitting import STEP_SECONDS, Floats, PhoneSequence, fit, step_costs
from tts_server.alignment.phonetics import is_hesitation, is_tag, phones_of
from tts_server.text import find_words
from tts_server.timing import WordTime


class _Break(NamedTuple):
    """The pause, if any, that a speaker makes after a word."""

    pause_cost: float
    usual_seconds: float
    lengthening: float
    """How many times longer the word's last phones are."""


_SPACE = _Break(4.0, 0.0, 1.0)
_CLAUSE = _Break(0.0, 0.15, 1.7)
_SENTENCE = _Break(0.0, 0.35, 1.7)
_BESIDE_AN_ASIDE = _Break(0.0, 0.15, 1.0)
_SENTENCE_MARK = re.compile(r"[.!?…。！？।॥؟۔]")
_CLAUSE_MARK = re.compile(r"[,;:—–()，、；：（）،-]")
_LENGTHENED_PHONES = 3

# While the audio grows, its pace is not known. These multiples of the expected one are tried.
_PACES = (1.0, 0.8, 1.25)
_CLOSING_SILENCE_SECONDS = 0.15
# Longer than an estimate is kept, so that no word's time is sent while its pause may still go on.
_REST_OF_A_PAUSE_SECONDS = 0.35
_TRUSTED_SECONDS = 0.3
_FASTEST = 0.4
# The work grows with phones times seconds. A segment with far more than Orpheus can have gets an even spread.
_MAX_WORK = 15_000


def estimate_times(spoken: str, envelope: Envelope, expected_seconds: float | None = None) -> list[WordTime]:
    """One time for each of `find_words(spoken)`.

    `expected_seconds` is None once the audio is complete. Until then it is about the length that the audio will have,
    and the words that are still to come are timed at the pace of those so far.
    """
    word_ends = np.cumsum([len(phones_of(word[0])) for word in find_words(spoken)])
    if not len(word_ends):
        return []
    spans = phone_times(spoken, envelope, expected_seconds)
    starts, ends = spans[[0, *word_ends[:-1]], 0], spans[word_ends - 1, 1]
    return list(map(WordTime, starts.tolist(), ends.tolist()))


def phone_times(spoken: str, envelope: Envelope, expected_seconds: float | None = None) -> Floats:
    """The start and the end of each phone of each word. `spoken` must have a word."""
    words = find_words(spoken)
    breaks = [*(_break_between(spoken, *pair) for pair in pairwise(words)), _SENTENCE]
    sequence = _sequence_of(words, breaks)
    if expected_seconds is None:
        return _fit_complete(sequence, envelope)
    waits = np.zeros(len(sequence.kinds))
    waits[list(sequence.pause_costs)[:-1]] = [after.usual_seconds for after in breaks[:-1]]
    return _fit_growing(sequence, waits, envelope, expected_seconds)


def _break_between(spoken: str, before: re.Match[str], after: re.Match[str]) -> _Break:
    between = spoken[before.end() : after.start()]
    if between != " ":
        if _SENTENCE_MARK.search(between):
            return _SENTENCE
        if _CLAUSE_MARK.search(between):
            return _CLAUSE
    is_aside = any(is_tag(word[0]) or is_hesitation(word[0]) for word in (before, after))
    return _BESIDE_AN_ASIDE if is_aside else _SPACE


def _sequence_of(words: list[re.Match[str]], breaks: list[_Break]) -> PhoneSequence:
    phones = [phones_of(word[0]) for word in words]
    seconds = [
        phone.seconds * (after.lengthening if place >= len(word) - _LENGTHENED_PHONES else 1.0)
        for word, after in zip(phones, breaks, strict=True)
        for place, phone in enumerate(word)
    ]
    pause_costs = dict(zip(accumulate(map(len, phones)), (after.pause_cost for after in breaks), strict=True))
    return PhoneSequence([phone.kind for word in phones for phone in word], np.array(seconds), pause_costs)


def _fit_complete(sequence: PhoneSequence, envelope: Envelope) -> Floats:
    sounds = find_sounds(envelope.levels())
    if not sounds or len(sequence.kinds) * envelope.seconds > _MAX_WORK:
        start, end = (sounds[0].start, sounds[-1].end) if sounds else (0.0, envelope.seconds)
        return np.minimum(_in_a_row(sequence.seconds * ((end - start) / sequence.seconds.sum()), 0.0, start), end)
    pace = sum(end - start for start, end in sounds) / sequence.seconds.sum()
    return fit(sequence, step_costs(envelope, sounds), np.array([pace]), open_end=False)


def _fit_growing(sequence: PhoneSequence, waits: Floats, envelope: Envelope, expected_seconds: float) -> Floats:
    """Fit the phones that the audio has reached, and extrapolate the rest. `waits` has the usual pause before each."""
    sounds, edge = find_sounds(envelope.levels()), envelope.seconds
    onset = sounds[0].start if sounds else edge
    speech_seconds = max(expected_seconds - onset - _CLOSING_SILENCE_SECONDS, expected_seconds / 2)
    pace = max(_FASTEST, speech_seconds / (sequence.seconds.sum() + waits.sum()))
    if len(sequence.kinds) * edge > _MAX_WORK:
        return _in_a_row(pace * sequence.seconds, waits, onset)
    said, is_silent = np.zeros((0, 2)), edge > 0
    if sounds:
        is_silent = edge - sounds[-1].end >= MIN_PAUSE_SECONDS
        if not is_silent:
            sounds[-1] = Sound(sounds[-1].start, edge)
        # Nobody speaks at twice the expected pace, so later phones need not be tried.
        reach = int(np.searchsorted(np.cumsum(sequence.seconds), (edge - onset + STEP_SECONDS) / pace * 2)) + 1
        beginning = PhoneSequence(sequence.kinds[:reach], sequence.seconds[:reach], sequence.pause_costs)
        said = fit(beginning, step_costs(envelope, sounds), pace * np.array(_PACES), open_end=True)
        taken, guessed = np.diff(said).sum(), sequence.seconds[: len(said)].sum()
        pace = (taken + _TRUSTED_SECONDS * pace) / (guessed + _TRUSTED_SECONDS)
    waits = waits[len(said) :].copy()
    if is_silent:
        waits[:1] = _REST_OF_A_PAUSE_SECONDS
    return np.concatenate([said, _in_a_row(pace * sequence.seconds[len(said) :], waits, edge)])


def _in_a_row(lengths: Floats, waits: Floats | float, start: float) -> Floats:
    steps = np.empty((len(lengths), 2))
    steps[:, 0], steps[:, 1] = waits, lengths
    return start + np.cumsum(steps).reshape(-1, 2)
