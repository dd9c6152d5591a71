"""A word's phonemes, in Cartesia's and Deepgram's forms and in SSML."""

import pytest

from tests.text.reading import read, said, segments
from tts_server.text import Pause


def dictated(found):
    return [(segment.spoken[start:end], ipa) for segment in found for start, end, ipa in segment.phonemes]


@pytest.mark.parametrize(
    ("markup", "word", "ipa"),
    [
        ("<<k|ɑ|ɹ|ˈ|t|i|ʒ|ə>>", "kar-tee-zhuh", "kɑɹˈtiʒə"),
        ("<<x|a|l|a|p|e|ɲ|o>>", "hah-lah-payn-yoh", "xalapeɲo"),
        ("<<n|y|ˈu|>>", "nyoo", "njˈu"),
        ("<<tʰ|aj|m>>", "time", "tʰaɪm"),
        ("<<s|i>>", "see", "si"),
        ("<<fɪʃ>>", "fish", "fɪʃ"),
        (r'\{"word": "Siobhan", "pronounce": "ʃɪˈvɔːn"\}', "Siobhan", "ʃɪˈvɔːn"),
        ('{"pronounce":"ˈgɪf","word":"gif"}', "gif", "ˈɡɪf"),
        (r"\\{\"word\": \"St. Ives\", \"pronounce\": \"sənt aɪvz\"\\}", "Saint Ives", "sənt aɪvz"),
        ('<phoneme alphabet="ipa" ph="/pɪ.ˈkɑːn/"> pecan </phoneme>', "pecan", "pɪˈkɑːn"),
        ('<phoneme alphabet="cmu-arpabet" ph="P AH0 K AE1 N">pecan</phoneme>', "pecan", "pəkˈæn"),
        ('<phoneme alphabet="x-sampa" ph=\'pI"kA:n\'>pecan</phoneme>', "pecan", "pɪˈkɑːn"),
        ('<phoneme ph="bɛd"/>', "bed", "bɛd"),
    ],
)
def test_the_word_is_said_and_carries_its_phonemes(markup, word, ipa):
    text = f"Pay $2 for ({markup}), please."
    assert said(text) == f"Pay two dollars for ({word}), please."
    assert dictated(segments(text)) == dictated(segments(list(text), streamed=True)) == [(word, ipa)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Pick <<yes|no>> now.", "yes no"),
        ("Pick <<y|n>> now.", "y n"),
        ("Pick <<bonjour>> now.", "bonjour"),
        ('Pick {"word": "tea", "price": "low"} now.', "word tea price low"),
        (r'Pick \{"word": "tea", "pronounce": "T-3"\} now.', "tea"),
        ('Pick <phoneme alphabet="x-amazon-pinyin" ph="cha2">tea</phoneme> now.', "tea"),
        ('Pick <phoneme ph="tiː">tea now.', "tea"),
    ],
)
def test_what_gives_no_phonemes_keeps_its_words(text, words):
    spoken = "".join(character if character.isalpha() else " " for character in said(text))
    assert (spoken.split(), dictated(segments(text))) == (["Pick", *words.split(), "now"], [])


def test_a_sound_is_spelled_for_the_text_s_language():
    assert said("<<x|a|l|a|ˈ|p|e|ɲ|o>>", language="es") == "Jalapeño."
    assert said("Ein <<ʃ|ɪ|f>>.", language="de") == "Ein schif."


def test_phonemes_stay_with_their_words_across_segments():
    text = 'Oh <laugh> a <phoneme ph="ɹɛd">read</phoneme> book, and I <phoneme ph="ɹiːd">read</phoneme> it, ' * 3
    found = segments(text, max_seconds=3)
    assert len(found) > 3
    assert dictated(found) == [("read", "ɹɛd"), ("read", "ɹiːd")] * 3


def test_a_word_points_to_what_was_written():
    text = r'Say \{"word": "gif", "pronounce": "dʒɪf"\} or <<f|ɪ|ʃ>>.'
    assert [text[word.start : word.end] for word in segments(text)[0].words] == ["Say", "gif", "or", "<<f|ɪ|ʃ>>"]


def test_deepgram_s_pause():
    text = r"Wait \{pause:700ms\} now."
    assert read(text)[1] == read(list(text))[1] == Pause(0.7)
