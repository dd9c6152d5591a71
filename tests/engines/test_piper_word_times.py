"""Real espeak, and a stand-in for the network in which every phoneme and every pad takes the same time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.engines.fake_piper import HOP, Network
from tts_server.audio.pcm import SAMPLE_RATE, duration_of
from tts_server.engines.onnx.parts import SENTENCE_PAUSE
from tts_server.engines.onnx.word_times import WordMatcher
from tts_server.engines.piper.synthesis import phoneme_edges, synthesize
from tts_server.text import find_words
from tts_server.utils.ipa import WordPhonemes

PHONEME = 2 * HOP / SAMPLE_RATE


def parts_of(text, language="en-us", has_durations=True):
    network = Network(SAMPLE_RATE, language, has_durations)
    return list(synthesize(network.voice, network, text, find_words(text)))


def sounds_by_word(text):
    """The phonemes that lie within each word's time, in a text of one sentence."""
    (phonemes,), (part,) = Network(SAMPLE_RATE).voice.phonemize(text), parts_of(text)
    middles = HOP / SAMPLE_RATE + PHONEME * (np.arange(len(phonemes)) + 0.5)
    inside = (
        [p for p, at in zip(phonemes, middles, strict=True) if start < at < end] for start, end in part.word_times
    )
    return ["".join(phoneme for phoneme in word if phoneme not in "ˈˌ ,.") for word in inside]


def test_words_that_espeak_joins_are_parted():
    assert "ɪnðə" in "".join(Network(SAMPLE_RATE).voice.phonemize("Sit in the sun.")[0])
    assert sounds_by_word("Sit in the sun.") == ["sɪt", "ɪn", "ðə", "sʌn"]


def test_a_number_has_all_the_words_that_espeak_makes_of_it():
    assert sounds_by_word("Get 602, please.") == ["ɡɛt", "sɪkshʌndɹɪdtuː", "pliːz"]


def test_a_dictated_word_has_the_time_of_its_own_phonemes():
    network, text = Network(SAMPLE_RATE), "Go to Z now."
    (part,) = synthesize(network.voice, network, text, find_words(text), [WordPhonemes(6, 7, "ˈmɪsɪsɪpɪ")])
    start, end = part.word_times[2]
    assert " mˈɪsɪsɪpɪ " in network.phonemes
    assert end - start == pytest.approx(len(" mˈɪsɪsɪpɪ") * PHONEME)


def test_a_space_belongs_to_the_next_word_unless_it_is_a_pause():
    def times(phonemes, seconds):
        edges = np.cumsum([0, *seconds]).tolist()
        return np.array(WordMatcher(find_words("a b"), list).times(list(phonemes), edges, is_last=True))

    assert times("a b", [0.2, 0.05, 0.2]) == pytest.approx(np.array([(0, 0.2), (0.2, 0.45)]))
    assert times("a b", [0.2, 1.0, 0.2])[1, 0] > 1.0
    (_, end), (start, _) = times("a, b", [0.2, 0.5, 0.1, 0.2])
    assert (0.2 < end < 0.3, start) == (True, pytest.approx(0.8))


def test_a_phoneme_starts_with_the_pad_before_it_and_an_unknown_one_takes_no_time():
    ids, lengths = [1, 0, 7, 0, 8, 0, 2], np.array([10, 1, 20, 2, 30, 3, 40])
    assert phoneme_edges(["a", "?", "b"], ids, lengths, {"a": [7], "b": [8]}).tolist() == [10, 31, 31, 63]


def test_times_run_on_through_sentences():
    first, second = parts_of("Go home. Go home.")
    assert first.word_times[-1].end <= duration_of(first.samples) - SENTENCE_PAUSE
    assert np.array(second.word_times) == pytest.approx(np.array(first.word_times) + duration_of(first.samples))


def test_each_part_of_a_long_sentence_times_its_own_words():
    parts, start = parts_of("see " * 200), 0.0
    assert len(parts) > 1
    for part in parts:
        end = start + duration_of(part.samples)
        assert all(start <= time.start < time.end <= end for time in part.word_times)
        start = end
    assert sum(len(part.word_times) for part in parts) == 200


def test_a_voice_without_durations_gives_no_times():
    assert [part.word_times for part in parts_of("One. Two.", has_durations=False)] == [[], []]


@given(
    st.lists(st.sampled_from(["the", "of the", "1,204", "USB", "a", "Привет", "你好", "$", "*", "—", ",", ".", "?"])),
    st.sampled_from(["en-us", "de", "fr"]),
)
def test_every_word_has_a_time_and_none_goes_back(pieces, language):
    text = " ".join(["Yes", *pieces])
    parts = parts_of(text, language)
    times = [time for part in parts for time in part.word_times]
    edges = [0, *(edge for time in times for edge in time), sum(duration_of(part.samples) for part in parts)]
    assert (len(times), edges) == (len(find_words(text)), sorted(edges))
