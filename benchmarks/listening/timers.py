"""The ways to time a clip's words that need no model. Times have a row for each word: its start and its end."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from tts_server.alignment.envelope import Envelope
from tts_server.alignment.estimate import estimate_times
from tts_server.alignment.word_timer import ESTIMATE_INTERVAL
from tts_server.audio.pcm import SAMPLE_RATE, duration_of
from tts_server.snac import FRAME_SAMPLES, FRAME_SECONDS
from tts_server.speech.timeline import WordEmitter
from tts_server.text import find_words
from tts_server.timing import SpokenWord

GEORGIAN = {ord("a") + place: ord("ა") + place for place in range(26)}


def envelope_of(samples):
    envelope = Envelope()
    envelope.add(samples)
    return envelope


def even_spread(clip):
    """The baseline: every character takes the same time."""
    spans = np.array([word.span() for word in find_words(clip.spoken)])
    return spans * duration_of(clip.samples) / len(clip.spoken)


def complete_estimate(clip):
    return np.array(estimate_times(clip.spoken, envelope_of(clip.samples)))


def estimate_in_another_script(clip):
    """With other letters for the same words, the estimate knows only their lengths, as it does in Hindi or Chinese."""
    return complete_estimate(replace(clip, spoken=clip.spoken.lower().translate(GEORGIAN)))


class LiveEstimate:
    """The estimates of a clip whose audio is made at `speed` times real time."""

    def __init__(self, clip, speed):
        self._clip, self._speed, self._complete = clip, speed, complete_estimate(clip)
        self._edges = range(FRAME_SAMPLES, len(clip.samples), FRAME_SAMPLES)
        self._estimate_at = cache(self._estimate)

    def known_at(self, played):
        """What heard_text goes by, when a player has got that far."""
        now = next((edge for edge in self._edges if edge >= played * self._speed * SAMPLE_RATE), None)
        if now is None:
            return self._complete
        period = math.ceil(ESTIMATE_INTERVAL / FRAME_SECONDS) * FRAME_SAMPLES
        return np.array(self._estimate_at(now - (now - FRAME_SAMPLES) % period))

    def sent(self):
        """What a socket says: each word's time is fixed once it is near the player."""
        emitter, sent, estimated_at = WordEmitter(), [], -math.inf
        for edge in self._edges:
            seconds = edge / SAMPLE_RATE
            played = (seconds - FRAME_SECONDS) / self._speed  # The player starts when the first frame comes.
            if not emitter.runs_short(played=played, sent=seconds):
                continue
            if seconds > estimated_at + ESTIMATE_INTERVAL:
                estimated_at, times = seconds, self._estimate_at(edge)
            unsent = [SpokenWord("", 0, 0, start, end, "estimate") for start, end in times[emitter.count :]]
            sent += [(word.start, word.end) for word in emitter.due(unsent, played=played, sent=seconds)]
        rest = np.maximum(self._complete[len(sent) :], sent[-1][1] if sent else 0.0)
        return np.r_[np.reshape(sent, (-1, 2)), rest]

    def _estimate(self, edge):
        return estimate_times(self._clip.spoken, envelope_of(self._clip.samples[:edge]), self._clip.expected_seconds)
