import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.alignment.made_speech import audio, babble, breath, envelope_of, hiss, laugh, room_tone, rumble, vowel
from tts_server.alignment.estimate import estimate_times
from tts_server.alignment.phonetics import PhoneClass, phones_of, word_seconds
from tts_server.text import find_words

STEP = 0.035
PIECES = [
    "Hello",
    "a",
    "USB",
    "42",
    "<laugh>",
    "<작은 웃음>",
    "你好",
    "नमस्ते",
    "ь",
    "\u0301",
    "$",
    " ",
    " ",
    ", ",
    ". ",
    "…",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=12)
SOUNDS = st.lists(st.tuples(st.sampled_from([vowel, hiss, float]), st.floats(0, 0.8)), max_size=6)


def starts(spoken, envelope, expected_seconds=None):
    return [time.start for time in estimate_times(spoken, envelope, expected_seconds)]


@given(TEXTS, SOUNDS, st.none() | st.floats(0, 20))
def test_every_word_has_a_time_and_none_goes_back(spoken, sounds, expected_seconds):
    envelope = envelope_of(*(make(seconds) for make, seconds in sounds))
    times = estimate_times(spoken, envelope, expected_seconds)
    edges = [0, *(edge for time in times for edge in time)]
    assert len(times) == len(find_words(spoken))
    assert edges == sorted(edges)
    assert edges[-1] <= (envelope.seconds if expected_seconds is None else 1000)


@pytest.mark.parametrize("spoken", ["Mama, mama. Mama!", "Мама, мама. Мама!", "मामा, मामा। मामा!", "妈，妈。妈！"])
def test_words_keep_out_of_the_pauses(spoken):
    times = estimate_times(spoken, envelope_of(0.6, vowel(0.4), 0.9, vowel(0.5), 0.3, vowel(0.3), 1.0))
    assert np.array(times) == pytest.approx(np.array([(0.6, 1.0), (1.9, 2.4), (2.7, 3.0)]), abs=STEP)


def test_a_pause_goes_to_the_comma_that_fits_and_not_to_the_first():
    found = starts("妈，妈妈妈妈妈妈，妈妈", envelope_of(vowel(1.7), 0.4, vowel(0.6)))
    assert found[7] == pytest.approx(2.1, abs=STEP)


def test_a_hesitation_needs_no_comma():
    assert starts("mama mama", envelope_of(vowel(0.3), 0.7, vowel(0.4)))[1] == pytest.approx(1.0, abs=STEP)


def test_an_s_is_found_where_an_even_pace_would_not_put_it():
    syllables = [piece for seconds in (0.3, 0.3, 0.08, 0.08) for piece in (hiss(0.12), vowel(seconds))]
    assert starts("so so so so", envelope_of(*syllables)) == pytest.approx([0, 0.42, 0.84, 1.04], abs=STEP)


@pytest.mark.parametrize("seconds", [0.3, 1.6])
def test_a_tag_takes_as_long_as_it_does(seconds):
    word = audio(hiss(0.12), vowel(0.2))
    found = starts("so <laugh> so", envelope_of(word, 0.2, babble(seconds), 0.2, word))
    assert found == pytest.approx([0, 0.52, 0.72 + seconds], abs=STEP)


@pytest.mark.parametrize("place", [0, 1, 2], ids=["before", "between", "after"])
@pytest.mark.parametrize("aside", [laugh(), breath(0.6, -30), rumble(1.3), room_tone(2)], ids=lambda each: len(each))
@pytest.mark.parametrize("expected_seconds", [None, 1.6])
def test_what_orpheus_adds_of_its_own_accord_is_given_to_no_word(aside, place, expected_seconds):
    phrase = audio(*[hiss(0.11, level=0.03), vowel(0.13, level=0.1)] * 3, room_tone(0.2))
    pieces = [phrase, phrase]
    pieces.insert(place, audio(aside, room_tone(0.2)))
    truth = np.r_[0, 0.24, 0.48, 0.92, 1.16, 1.4] + (np.arange(6) >= 3 * place) * (len(aside) / 24_000 + 0.2)
    assert starts("So so so, so so so.", envelope_of(*pieces), expected_seconds) == pytest.approx(truth, abs=2 * STEP)


def test_a_written_hesitation_is_long_and_stands_apart():
    word = audio(hiss(0.11), vowel(0.13))
    found = starts("so so um so so", envelope_of(word, word, 0.3, vowel(0.6), 0.3, word, word))
    assert found == pytest.approx([0, 0.24, 0.78, 1.68, 1.92], abs=STEP)


def test_before_any_audio_the_words_fill_the_expected_length():
    times = estimate_times("One two three four five six seven eight.", envelope_of(), 4.0)
    assert (times[0].start, times[-1].end) == pytest.approx((0, 4.0), abs=0.2)


def test_no_word_starts_in_an_opening_silence_that_still_goes_on():
    assert starts("Good morning.", envelope_of(hiss(0.6, level=0.003)), 1.5)[0] >= 0.6


def test_a_word_waits_for_the_end_of_a_pause():
    first, second = estimate_times("Mama, mama.", envelope_of(vowel(0.4), 1.0), 1.0)
    assert first.end == pytest.approx(0.4, abs=STEP)
    assert second.start >= 1.4


def test_a_slow_speaker_is_followed_and_expected_to_stay_slow():
    word = audio(hiss(0.16), vowel(0.14))
    found = starts("so " * 20, envelope_of(*[word] * 10), 4.5)  # It will take 6 s.
    assert found[:10] == pytest.approx(0.3 * np.arange(10), abs=STEP)
    assert found[15] == pytest.approx(4.5, abs=0.15)  # At the expected pace it would be 4.1, even from 3.0 on.


@pytest.mark.parametrize("expected_seconds", [None, 101])
def test_a_huge_segment_is_spread_evenly(expected_seconds):
    found = starts("mama " * 400, envelope_of(1.0, vowel(100)), expected_seconds)
    assert (found[0], found[200]) == pytest.approx((1, 51), abs=0.2)


def test_spelling_is_read_in_latin_greek_and_cyrillic():
    for word in ("salt", "Sàlt", "σαλτ", "салт"):
        assert [phone.kind for phone in phones_of(word)] == [
            PhoneClass.SIBILANT,
            PhoneClass.OPEN_VOWEL,
            PhoneClass.LIQUID,
            PhoneClass.STOP,
        ]


def test_spelled_letters_and_digits_take_longer_than_they_look():
    assert min(word_seconds("USB"), word_seconds("475")) > 2 * word_seconds("bus")
