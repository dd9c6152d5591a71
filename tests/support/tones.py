"""Tell from decoded audio what the tone engine said."""

from itertools import groupby

import numpy as np
import pytest

from testbed.tone import pitch_of, tone
from tests.support.hearing import loudest_pitch
from tts_server.audio.pcm import SAMPLE_RATE

WINDOW = SAMPLE_RATE // 20


def seconds_of(text):
    return len(tone(text)) / SAMPLE_RATE


def tones_in(samples, *texts):
    """(text, seconds) for each stretch of sound in turn. A pitch that belongs to none of `texts` has text None."""

    def text_of(window):
        pitch = loudest_pitch(np.pad(window, (0, 3 * WINDOW)))
        return next((text for text in texts if abs(pitch_of(text) - pitch) <= 6), None)

    windows = samples[: len(samples) // WINDOW * WINDOW].reshape(-1, WINDOW)
    runs = groupby(text_of(window) if window.std() > 0.15 else "" for window in windows)
    lengths = [(text, len(list(run))) for text, run in runs]
    return [(text, count * WINDOW / SAMPLE_RATE) for text, count in lengths if text != "" and count > 1]


def assert_says(samples, *segments, speed=1):
    """The audio is these segments, each whole and in order."""
    expected = [(text, pytest.approx(seconds_of(text) / speed, abs=0.15)) for text in segments]
    assert tones_in(samples, *segments) == expected, tones_in(samples, *segments)
