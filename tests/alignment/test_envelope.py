import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.alignment.made_speech import audio, babble, envelope_of, hiss, vowel
from tts_server.alignment.envelope import SILENCE_DB, WINDOW, Envelope
from tts_server.alignment.sounds import find_sounds

SPEECH = audio(babble(0.3), hiss(0.1), 0.1)


@given(st.lists(st.integers(0, len(SPEECH)), max_size=12))
def test_chunks_make_no_difference(cuts):
    whole, chunked = envelope_of(SPEECH), Envelope()
    for chunk in np.split(SPEECH, sorted(cuts)):
        chunked.add(chunk)
        chunked.levels()  # Looking must not get in the way of adding.
    assert chunked.seconds == 0.5
    assert chunked.levels().tolist() == whole.levels().tolist()
    assert chunked.hisses().tolist() == whole.hisses().tolist()


def test_levels_are_rms_in_db():
    levels = envelope_of(vowel(0.1, level=0.1)).levels()
    assert levels == pytest.approx([-20 - 3.01] * (2400 // WINDOW), abs=0.01)


def test_noise_hisses_and_a_vowel_does_not():
    assert envelope_of(hiss(0.2)).hisses().all()
    assert not envelope_of(vowel(0.2), 0.1).hisses().any()


def test_what_is_not_a_number_is_silence():
    assert envelope_of(np.full(WINDOW, np.nan, np.float32)).levels() == pytest.approx([SILENCE_DB])


@pytest.mark.parametrize(("gain", "noise"), [(1, 0), (0.15, 0), (0.42, 0.003)], ids=["loud", "quiet", "noisy"])
def test_sounds_end_at_pauses_but_not_at_closures_or_breaths(gain, noise):
    closure, breath = 0.06, hiss(0.2, level=0.01)
    speech = gain * audio(0.5, vowel(0.4), closure, vowel(0.34), 0.3, breath, 0.2, vowel(1), 0.3)
    sounds = find_sounds(envelope_of(speech + hiss(len(speech) / 24_000, noise)).levels())
    assert np.array(sounds) == pytest.approx(np.array([(0.5, 1.3), (2.0, 3.0)]), abs=0.012)


def test_opening_noise_is_not_a_sound():
    assert find_sounds(envelope_of(hiss(0.6, level=0.003)).levels()) == []
