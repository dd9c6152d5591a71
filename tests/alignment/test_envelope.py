import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.alignment.made_speech import audio, babble, breath, envelope_of, hiss, room_tone, rumble, vowel
from tts_server.alignment.envelope import SILENCE_DB, WINDOW, Envelope, closing_silence, find_sounds

SPEECH = audio(babble(0.3), hiss(0.1), 0.1)


def tone(seconds, hertz):
    return (0.1 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * 24_000)) / 24_000)).astype(np.float32)


@given(st.lists(st.integers(0, len(SPEECH)), max_size=12))
def test_chunks_make_no_difference(cuts):
    whole, chunked = envelope_of(SPEECH), Envelope()
    for chunk in np.split(SPEECH, sorted(cuts)):
        chunked.add(chunk)
        chunked.levels()  # Looking must not get in the way of adding.
    assert chunked.seconds == 0.5
    assert chunked.levels().tolist() == whole.levels().tolist()
    assert chunked.band_levels() == pytest.approx(whole.band_levels(), abs=0.01)


def test_levels_are_rms_in_db():
    levels = envelope_of(tone(0.1, 3000)).levels()
    assert levels == pytest.approx([-20 - 3.01] * (2400 // WINDOW), abs=0.01)


@pytest.mark.parametrize(("hertz", "band"), [(200, 0), (750, 1), (2000, 2), (6000, 3)])
def test_a_tone_lies_in_its_band(hertz, band):
    levels = envelope_of(tone(0.1, hertz)).band_levels()
    assert levels[:, band] == pytest.approx([-23] * 9, abs=0.6)
    assert (np.delete(levels, band, axis=1) < -43).all()


@pytest.mark.parametrize("hertz", [5, 12, 20])
def test_rumble_is_no_part_of_the_speech_after_it(hertz):
    sounds = find_sounds(envelope_of(rumble(1.3, hertz=hertz), vowel(0.5, level=0.08), room_tone(0.4)).levels())
    assert np.array(sounds) == pytest.approx(np.array([(1.3, 1.8)]), abs=0.012)


@pytest.mark.parametrize(
    ("ending", "silence"),
    [
        ([], 0),
        ([3.4], 3.4),
        ([room_tone(0.6)], 0.6),
        ([rumble(0.6)], 0.6),
        ([hiss(2, level=0.003)], 2),
        ([0.08, hiss(0.05, level=0.002), room_tone(0.5)], 0.5),
        ([room_tone(0.9), breath(0.5), room_tone(1.5)], 1.5),
        ([breath(0.9)], 0),
        ([breath(2, -40) * np.geomspace(1, 0.2, 48_000, dtype=np.float32)], 0),
    ],
    ids=["none", "zeros", "room tone", "rumble", "a noisy voice", "a soft t", "a breath", "a last breath", "a sigh"],
)
def test_the_closing_silence_begins_after_the_faintest_sound(ending, silence):
    assert closing_silence(envelope_of(vowel(0.5), *ending)) == pytest.approx(silence, abs=0.012)


def test_audio_with_no_sound_has_no_closing_silence():
    assert closing_silence(envelope_of(room_tone(0.1), 1.0)) == 0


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
