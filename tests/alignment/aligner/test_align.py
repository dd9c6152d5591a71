"""What is made of a model's output. The output is written by hand: a character for each frame, and _ for a blank."""

import itertools
import math
import string

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.alignment.made_speech import audio, vowel
from tts_server.alignment.aligner import ctc
from tts_server.alignment.aligner.align import LEAD_SECONDS, align_logits
from tts_server.alignment.aligner.ctc import Alphabet
from tts_server.text import find_words

TOKENS = "_ '" + string.ascii_uppercase
ALPHABET = Alphabet.of({token: index for index, token in enumerate(TOKENS)}, blank=0)
FRAME = 0.02
SENTENCE = "We left the old house at the end of a long wet winter."


def logits_of(frames):
    return 12 * np.eye(len(TOKENS), dtype=np.float32)[[TOKENS.index(frame) for frame in frames.upper()]]


def hearing(spoken, said, samples=None):
    """Each character of `said` takes three frames, with its spike in the first."""
    frames = "".join(f"{character}__" for character in f"__{said}_")
    return align_logits(
        spoken, vowel(len(frames) * FRAME) if samples is None else samples, logits_of(frames), ALPHABET, FRAME
    )


def start_at(character):
    return (2 + character) * 3 * FRAME - LEAD_SECONDS


@pytest.mark.parametrize(
    ("said", "doubt"),
    [
        ("we left the old house at the end of a long wet winter", None),
        ("we laughed the old hows at the and of along wet win ter", None),
        ("we left the old house at the end of long wet winter", None),
        ("we left the um old house at the end of a long wet winter", None),
        ("ha ha ha we left the old house uh um at the end of a long wet winter", None),
        ("we left the old house end of a long wet winter", "missing_words"),
        ("we left the old house at the end long wet winter", "missing_words"),
        ("the old house at the end of a long wet winter", "missing_words"),
        ("we left the old house at the end of a long", "missing_words"),
        ("", "missing_words"),
        ("we left the old house at the at the end of a long wet winter", "repeated_words"),
        ("we left the old house at the end of a long wet winter wet winter", "repeated_words"),
        ("we left the old house at the end of a of a long wet winter", "repeated_words"),
        ("my cousin brings pickled plums from his sunny garden", "other_words"),
        ("we left the old house by my cousins sticky plum jam", "other_words"),
    ],
)
def test_faults_are_told_from_mishearing(said, doubt):
    assert hearing(SENTENCE, said).verdict.doubt == doubt


@pytest.mark.parametrize(
    ("spoken", "said"),
    [
        ("It is <laugh> quite true.", "it is ha ha ha ha quite true"),
        ("It is <laugh> quite true.", "it is quite true"),
        ("It was in 1977 that we met.", "it was in nineteen seventy seven that we met"),
        ("Hmmmm, mmm. Yes.", "yes"),
        ("We took a different road.", "we took'n ever road"),
        ("It costs 5% more.", "it costs five per cent more"),
        ("The WWF said so.", "the double you double you ef said so"),
        ("They say 双方 in that case.", "they say shuang fang in that case"),
        ("Ask for Siobhan Cholmondeley at the desk.", "ask for shivawn chumly at the desk"),
        ("The café's façade isn’t twenty-one.", "the cafe's facade isn't twenty one"),
    ],
)
def test_what_spelling_does_not_say_is_allowed_for(spoken, said):
    assert hearing(spoken, said).verdict.doubt is None


@pytest.mark.parametrize(
    ("good", "bad", "rest"),
    [
        ("we left the old house", " ", "of a long wet winter"),
        ("we left the old house", " pickled plums ", "at the end of a long wet winter"),
        ("", "", "house at the end of a long wet winter"),
        ("we left the old house", "", ""),
        ("we left the old house at the end of a long wet winter", " pickled plums", ""),
    ],
)
def test_a_fault_lies_between_the_good_words_around_it(good, bad, rest):
    [fault] = hearing(SENTENCE, good + bad + rest).verdict.faults
    assert fault.start == pytest.approx((2 + len(good) - 1) * 3 * FRAME + FRAME if good else 0)
    assert fault.end == pytest.approx((2 + len(good + bad)) * 3 * FRAME if rest else math.inf)


@pytest.mark.parametrize(
    ("spoken", "said", "has_pause", "is_certain"),
    [
        ("Call Acme.", "call acme_________", True, True),
        ("Call Acme.", "call acme________ and so on", True, True),
        ("Call Acme.", "call acme and so on and so forth for ever", False, True),
        ("Call Acme Inc.", "call acme incorporated", False, False),
        ("Call Acme now.", "call acme_________", True, False),
        ("Call Acme. <laugh>", "call acme________ ha ha", True, False),
    ],
)
def test_the_last_word_has_a_certain_end_only_before_a_pause_or_much_babble(spoken, said, has_pause, is_certain):
    samples = audio(vowel(0.7), 0.4, vowel(0.7)) if has_pause else None  # The last spike of "acme" is at 0.6 s.
    end = hearing(spoken, said, samples).verdict.last_word_end
    assert end == (pytest.approx(0.7, abs=0.03) if is_certain else None)


def test_spelled_letters_do_not_excuse_their_own_repeat():
    assert hearing("Use the USB cable.", "use the u s b u s b cable").verdict.doubt == "repeated_words"


def test_a_tag_does_not_excuse_everything():
    said = "it is quite true " * 3
    assert hearing("It is quite true. <laugh>", said).verdict.doubt == "repeated_words"


def test_more_missing_words_are_worse():
    words = SENTENCE.lower().rstrip(".").split()
    badness = [hearing(SENTENCE, " ".join(words[:count])).verdict.badness for count in (3, 7, 11, 13)]
    assert (np.diff(badness) < 0).all()


def test_a_word_lasts_until_the_next():
    one, too, three = hearing("One too, three.", "one too three").word_times
    assert (too.start, three.start) == pytest.approx((start_at(4), start_at(8)))
    assert (one.end, too.end) == (too.start, three.start)


def test_a_word_beside_a_pause_has_the_edges_of_its_sound():
    # The spikes are at 0.12 to 0.26 s and from 1.32 s.
    times = hearing("One, two.", "one" + "_" * 17 + "two", audio(0.05, vowel(0.4), 0.75, vowel(0.35))).word_times
    assert np.array(times) == pytest.approx(np.array([(0.05, 0.45), (1.2, 1.55)]), abs=0.012)


def test_a_tag_has_the_sound_between_its_neighbours():
    samples = audio(vowel(0.3), 0.3, vowel(0.4), 0.25, vowel(0.3))
    times = hearing("One <laugh> two.", "one" + "_" * 17 + "two", samples).word_times
    assert times[1] == pytest.approx((0.6, 1.0), abs=0.012)


def test_skipped_words_do_not_move_the_others():
    times = hearing("First comes something enormous, then more.", "first comes then more").word_times
    assert [times[index].start for index in (1, 4, 5)] == pytest.approx([start_at(6), start_at(12), start_at(17)])
    assert times[3].end - times[2].start < 0.1


def test_a_short_word_is_not_found_inside_the_number_beside_it():
    said = "it was in nineteen ninety in spring"
    times = hearing("It was in 1990, in spring.", said).word_times
    assert (times[2].start, times[4].start) == pytest.approx((start_at(7), start_at(26)))


def test_other_speech_gives_no_times():
    assert hearing(SENTENCE, "my cousin brings pickled plums from his sunny garden").word_times is None


@given(
    st.lists(st.sampled_from(["a", "ab", "bb", "cab", "<sigh>", "12", "ABC"]), max_size=6).map(" ".join),
    st.text("abc _", min_size=1, max_size=30),
    st.lists(st.floats(0, 0.3), min_size=3, max_size=3),
)
def test_times_are_in_order_and_inside_the_audio(spoken, frames, lengths):
    samples = audio(vowel(lengths[0]), lengths[1], vowel(lengths[2]), 1.0)[: round(len(frames) * FRAME * 24_000)]
    times = align_logits(spoken, samples, logits_of(frames), ALPHABET, FRAME).word_times
    if times is not None:
        edges = [0, *(edge for time in times for edge in time), len(samples) / 24_000]
        assert (len(times), edges) == (len(find_words(spoken)), sorted(edges))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_the_path_is_the_cheapest_of_all(seed):
    """Against trying every way to give each word some frames or none, and every labelling of those frames."""
    words, size = [[1], [1, 1], [2, 1]], 7
    logits = np.random.default_rng(seed).normal(0, 4, (size, 3)).astype(np.float32)
    costs = np.minimum(logits.max(axis=1, keepdims=True) - logits, ctc.MAX_FRAME_COST)

    def word_cost(word, place):
        if place is None:
            return ctc.SKIPPED_LETTER_COST * len(word)
        fitting = [
            costs[range(*place), labels].sum()
            for labels in itertools.product(range(3), repeat=place[1] - place[0])
            if labels[0] and labels[-1] and [label for label, _ in itertools.groupby(labels) if label] == word
        ]
        return min(fitting, default=np.inf) - np.minimum(costs[slice(*place), 0], ctc.STRAY_FRAME_COST).sum()

    def is_possible(places):
        found = [(word, place) for word, place in zip(words, places, strict=True) if place]
        neighbours = dict(itertools.pairwise(map(tuple, words)))
        return all(
            # Words may touch only if they are neighbours, and their letters differ there.
            one[1] + (neighbours.get(tuple(word)) != tuple(later) or word[-1] == later[0]) <= other[0]
            for (word, one), (later, other) in itertools.pairwise(found)
        )

    options = [None, *itertools.combinations(range(size + 1), 2)]
    table = [{place: word_cost(word, place) for place in options} for word in words]
    every = filter(is_possible, itertools.product(options, repeat=len(words)))
    cheapest = min(sum(map(dict.get, table, places)) for places in every)
    found = ctc.place_words(logits, words, Alphabet({"a": 1, "b": 2}, blank=0))
    assert sum(map(dict.get, table, found)) == pytest.approx(cheapest, abs=1e-4)


def test_text_that_is_mostly_in_other_letters_is_not_worth_aligning():
    assert not any(map(ALPHABET.can_spell, ["", "<laugh>", "4 5 6", "Это не English"]))
    assert all(map(ALPHABET.can_spell, ["Room 4", "<laugh> <sigh> Yes", "Straße"]))
