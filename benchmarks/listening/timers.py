"""The ways to time a clip's words that need no model. Each gives a row for each word: its start and its end."""

import numpy as np

from tts_server.alignment.envelope import Envelope
from tts_server.alignment.estimate import estimate_times
from tts_server.pcm import duration_of
from tts_server.snac import FRAME_SAMPLES, FRAME_SECONDS
from tts_server.text import find_words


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


def live_estimate(clip, speed):
    """The audio is made at `speed` times real time. A word's time is fixed one frame before a player would reach it."""
    envelope, fixed = Envelope(), []
    for start in range(0, len(clip.samples) - FRAME_SAMPLES, FRAME_SAMPLES):
        envelope.add(clip.samples[start : start + FRAME_SAMPLES])
        due = envelope.seconds / speed + FRAME_SECONDS
        times = estimate_times(clip.spoken, envelope, clip.expected_seconds)
        fixed += [time for time in times[len(fixed) :] if time.start < due]
    return np.maximum.accumulate(np.r_[np.reshape(fixed, (-1, 2)), complete_estimate(clip)[len(fixed) :]])
