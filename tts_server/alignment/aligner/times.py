"""From the frames of a word's letters to its time.

A CTC model marks each letter with a spike somewhere inside its sound. So a word starts a little before its first
spike, and lasts until the next word or the next pause.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from tts_server.alignment.sounds import Sound
from tts_server.alignment.word_lengths import word_seconds
from tts_server.timing import WordTime

LEAD_SECONDS = 0.06
# How far from a word's spikes its sound may begin or end.
_REACH_BEFORE_SECONDS = 0.2
_REACH_AFTER_SECONDS = 0.3
_TAIL_SECONDS = 0.06


def time_words(
    words: Sequence[str], spikes: Sequence[WordTime | None], sounds: Sequence[Sound], seconds: float
) -> list[WordTime]:
    """`spikes` is None for a word that was not found. Such words share the sound between their neighbours, if any."""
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
