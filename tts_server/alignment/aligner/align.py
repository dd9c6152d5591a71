"""The alignment of one take, worked out from the model's logits.

A CTC model marks each letter with a spike somewhere inside its sound. So a word starts a little before its first
spike, and lasts until the next word or the next pause.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from tts_server.alignment.aligner.ctc import Alphabet, place_words
from tts_server.alignment.aligner.word_check import OTHER_WORDS, check_words
from tts_server.alignment.checks import Verdict
from tts_server.alignment.envelope import Envelope, Sound, find_sounds
from tts_server.alignment.phonetics import word_seconds
from tts_server.audio.pcm import Samples
from tts_server.text import find_words
from tts_server.timing import WordTime

LEAD_SECONDS = 0.06
# How far from a word's spikes its sound may begin or end.
_REACH_BEFORE_SECONDS = 0.2
_REACH_AFTER_SECONDS = 0.3
_TAIL_SECONDS = 0.06
# No word has this many more letters than its spelling.
_RUN_ON_BADNESS = 4.0
_ENDING_WORDS = 3


@dataclass(frozen=True)
class Alignment:
    """The aligner's result for one take."""

    word_times: list[WordTime] | None
    """One for each of `find_words(spoken)`. None if the take was not aligned, or too few of its words were found."""
    verdict: Verdict


UNALIGNED = Alignment(None, Verdict())
"""The result for a take that could not be aligned, which is no reason to doubt it."""


def align_logits(
    spoken: str, samples: Samples, logits: NDArray[np.float32], alphabet: Alphabet, frame_seconds: float
) -> Alignment:
    words = find_words(spoken)
    spellings = [alphabet.spell(word[0]) for word in words]
    places = place_words(logits, spellings, alphabet)
    verdict = check_words(words, spellings, places, logits, alphabet, frame_seconds)
    found = sum(place is not None for place in places)
    # After an early stop few words are found, but those are right. Among other speech they are found by chance.
    if not found or verdict.doubt == OTHER_WORDS:
        return Alignment(None, verdict)
    envelope = Envelope()
    envelope.add(samples)
    spikes = [place and WordTime(place.start * frame_seconds, place.end * frame_seconds) for place in places]
    sounds = find_sounds(envelope.levels())
    times = _time_words([word[0] for word in words], spikes, sounds, envelope.seconds)
    # A take that has not got so far may hold the last word by chance, but hardly the last few.
    has_ending = all(
        spike or not spelling for spike, spelling in list(zip(spikes, spellings, strict=True))[-_ENDING_WORDS:]
    )
    if has_ending and spikes[-1] and _is_followed_by_no_part_of_it(spikes[-1], times[-1], sounds, verdict):
        verdict = replace(verdict, last_word_end=times[-1].end)
    return Alignment(times, verdict)


def _is_followed_by_no_part_of_it(spike: WordTime, time: WordTime, sounds: Sequence[Sound], verdict: Verdict) -> bool:
    """Whether the last word surely ends at its `time`. A voice may say more than is spelled, as for `Inc.`."""
    has_pause = any(sound.start < spike.end and sound.end <= time.end <= sound.end + _TAIL_SECONDS for sound in sounds)
    return has_pause or any(fault.start >= spike.end and fault.badness >= _RUN_ON_BADNESS for fault in verdict.faults)


def _time_words(
    words: Sequence[str], spikes: Sequence[WordTime | None], sounds: Sequence[Sound], seconds: float
) -> list[WordTime]:
    """A time for each word. One that was not found has no spikes, and shares any sound between its neighbours."""
    times: list[WordTime] = []
    found = [(index, spike) for index, spike in enumerate(spikes) if spike]
    last: WordTime | None = None
    for index, spike in [*found, (len(words), None)]:
        floor = min(last.end, seconds) if last else 0.0
        start = min(_start_of(spike, floor, sounds), seconds) if spike else seconds
        unfound = words[len(times) : index]
        end = _end_of(floor, start, sounds, bool(unfound)) if last else 0.0
        if last:
            times[-1] = WordTime(times[-1].start, end)
        times += _share(unfound, end, start, sounds)
        if spike:
            times.append(WordTime(start, start))
        last = spike
    return times


def _start_of(spike: WordTime, floor: float, sounds: Sequence[Sound]) -> float:
    earliest, latest = max(floor, spike.start - _REACH_BEFORE_SECONDS), min(spike.start + LEAD_SECONDS, spike.end)
    onsets = [sound.start for sound in sounds if earliest <= sound.start <= latest]
    return onsets[-1] if onsets else max(floor, spike.start - LEAD_SECONDS)


def _end_of(last_spike: float, next_start: float, sounds: Sequence[Sound], others_follow: bool) -> float:
    reach = last_spike + _REACH_AFTER_SECONDS
    for sound in sounds:
        if sound.start < last_spike and last_spike - _TAIL_SECONDS <= sound.end <= min(reach, next_start):
            return max(sound.end, last_spike)
    return next_start if next_start <= reach and not others_follow else min(last_spike + _TAIL_SECONDS, next_start)


def _share(words: Sequence[str], start: float, end: float, sounds: Sequence[Sound]) -> list[WordTime]:
    if not words:
        return []
    inside = [sound for sound in sounds if sound.end > start and sound.start < end]
    start, end = (max(start, inside[0].start), min(end, inside[-1].end)) if inside else (start, start)
    marks = list(accumulate(map(word_seconds, words), initial=0.0))
    edges = [min(start + (end - start) * mark / marks[-1], end) for mark in marks]
    return [WordTime(*pair) for pair in pairwise(edges)]
