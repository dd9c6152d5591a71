"""The ways to time a clip's words that need no model. Times have a row for each word: its start and its end."""

from dataclasses import replace

import numpy as np

from tts_server.alignment.envelope import Envelope
from tts_server.alignment.estimate import estimate_times
from tts_server.alignment.word_timer import ESTIMATE_INTERVAL
from tts_server.audio.pcm import duration_of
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
    """The estimates of a clip whose audio is made at `speed` times real time, as often as the server makes them."""

    def __init__(self, clip, speed):
        self._speed, self._complete = speed, complete_estimate(clip)
        self._by_edge = {}
        envelope, estimated_at = Envelope(), -np.inf
        for start in range(0, len(clip.samples) - FRAME_SAMPLES, FRAME_SAMPLES):
            envelope.add(clip.samples[start : start + FRAME_SAMPLES])
            if envelope.seconds > estimated_at + ESTIMATE_INTERVAL:
                estimated_at, times = envelope.seconds, estimate_times(clip.spoken, envelope, clip.expected_seconds)
            self._by_edge[envelope.seconds] = times

    def known_at(self, played):
        """What heard_text goes by, when a player has got that far."""
        edges = (edge for edge in self._by_edge if edge >= played * self._speed)
        return np.array(self._by_edge.get(next(edges, None), self._complete))

    def sent(self):
        """What a socket says: each word's time is fixed once it is near the player."""
        emitter, sent = WordEmitter(), []
        for edge, times in self._by_edge.items():
            played = (edge - FRAME_SECONDS) / self._speed  # The player starts when the first frame comes.
            words = [SpokenWord("", 0, 0, start, end, "estimate") for start, end in times]
            sent += [(word.start, word.end) for word in emitter.due(words, played=played, sent=edge)]
        rest = np.maximum(self._complete[len(sent) :], sent[-1][1] if sent else 0.0)
        return np.r_[np.reshape(sent, (-1, 2)), rest]
