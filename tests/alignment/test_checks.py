import json

import numpy as np
import pytest

from tests.alignment.made_speech import babble, envelope_of, hiss, room_tone, rumble, vowel
from tts_server.alignment.checks import Symptom, Verdict, check_heuristics, verdict_of, worse_of

SENTENCE = "The kettle had boiled twice, but nobody remembered to make the tea."
EXPECTED = len(SENTENCE) / 14


def check(*pieces, spoken=SENTENCE, expected=EXPECTED):
    return check_heuristics(spoken, expected, envelope_of(*pieces))


@pytest.mark.parametrize("characters_per_second", [9, 14, 22])
def test_slow_and_fast_speech_with_ordinary_pauses_pass(characters_per_second):
    half = len(SENTENCE) / characters_per_second / 2
    verdict = check(0.7, babble(half), 1.5, babble(half, seed=1), 0.5)
    assert (verdict.doubt, verdict.badness < 1) == (None, True)


@pytest.mark.parametrize(
    ("doubt", "pieces"),
    [
        ("too_short", []),
        ("too_short", [babble(1)]),
        ("too_short", [2.0, babble(1), 2.0]),
        ("too_short", [hiss(EXPECTED, level=0.003)]),
        ("too_long", [babble(3 * EXPECTED)]),
        ("long_silence", [babble(2), 3.5, babble(2, seed=1)]),
        ("too_short", [babble(0.5 * EXPECTED), hiss(5, level=0.003)]),
        ("long_silence", [4.0, babble(4)]),
        ("loop", [babble(4), vowel(3)]),
        ("loop", [babble(4), *[babble(2048 * 5 / 24_000, seed=1)] * 8]),
        ("loop", [babble(3), *[babble(0.613, seed=1), 0.2] * 7]),
    ],
)
def test_a_fault_is_named(doubt, pieces):
    verdict = check(*pieces)
    assert (verdict.doubt, verdict.badness >= 1) == (doubt, True)
    json.dumps(verdict.scores, allow_nan=False)


@pytest.mark.parametrize("closing", [3.4, 10])
def test_slow_sad_speech_with_a_long_opening_and_closing_passes(closing):
    half = (1.56 * EXPECTED - 2) / 2
    assert check(rumble(1.35), babble(half), room_tone(2), babble(half, seed=1), room_tone(closing)).doubt is None


def test_a_steady_sound_that_adds_no_time_is_no_loop():
    assert check(vowel(EXPECTED)).doubt is None


@pytest.mark.parametrize(
    ("spoken", "expected", "pieces"),
    [
        ("No.", 0.2, [0.7, babble(0.15), 0.6]),
        ("No.", 0.2, [babble(1.2)]),
        ("<sigh>", 1.0, [1.0]),
        ("<laugh> <laugh> Yes.", 2.4, [babble(0.3)]),
        ("<laugh> <laugh> Yes.", 2.4, [babble(7)]),
        ("Well" + "." * 60, 4.5, [babble(0.4)]),
        (" ".join("BCDFGHJKLMNP"), 1.7, [babble(6)]),
    ],
)
def test_texts_whose_length_says_little_pass(spoken, expected, pieces):
    assert check(*pieces, spoken=spoken, expected=expected).doubt is None


def test_the_take_that_is_nearer_to_right_is_less_bad():
    for lengths in ((0.3, 1, EXPECTED), (25, 15, EXPECTED)):
        assert (np.diff([check(babble(seconds)).badness for seconds in lengths]) < 0).all()


def test_the_worst_score_is_the_verdict():
    loop, too_long = Symptom("loop", 1.0), Symptom("too_long", 3.0)
    slight = [Symptom("loop", 0.99), Symptom("loop", 0.2), Symptom("too_long", 0.5)]
    assert verdict_of(slight) == Verdict(None, 0.99, {"loop": 0.99, "too_long": 0.5})
    assert verdict_of([loop, too_long, *slight]) == Verdict("too_long", 3, {"loop": 1, "too_long": 3}, (loop, too_long))


def test_two_verdicts_make_one():
    fine, bad, worse = Verdict(None, 0.5, {"a": 0.5}), Verdict("loop", 2, {"b": 2}), Verdict("other_words", 3, {"c": 3})
    assert worse_of(fine, bad) == worse_of(bad, fine) == Verdict("loop", 2, {"a": 0.5, "b": 2})
    assert worse_of(worse, bad).doubt == worse_of(bad, worse).doubt == "other_words"
