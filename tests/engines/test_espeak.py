"""Pauses and dictated words, with the real espeak."""

from functools import partial

import pytest
from piper.phonemize_espeak import EspeakPhonemizer

from tts_server.engines.onnx.espeak import espeak_phonemes, phonemize_as_dictated, with_audible_pauses
from tts_server.utils.ipa import WordPhonemes


def phonemizer(voice):
    return partial(EspeakPhonemizer().phonemize, voice)


@pytest.mark.parametrize(
    ("text", "as_if"),
    [
        *[(f"Well{mark}maybe.", "Well; maybe.") for mark in ("... ", "...", "…", " … ", " . . . ", ".. ", "... ... ")],
        *[(f"Well{mark}maybe.", "Well; maybe.") for mark in ("—", "——", " - ", " -- ", "；")],
        ("Well... Maybe.", "Well. Maybe."),
        ("Well... I go.", "Well; I go."),
        ("Well...", "Well."),
        ('"Well..." he said.', "Well; he said."),
        ("What...? No.", "What? No."),
        ("...and so.", "and so."),
        ("Well，maybe、no.", "Well, maybe, no."),
        ("Tea (green) is good.", "Tea, green, is good."),
        ("A well-known 3.5 walk(s) on.", "A well-known 3.5 walk(s) on."),
    ],
)
def test_a_mark_that_espeak_would_drop_gives_a_pause(text, as_if):
    phonemize = phonemizer("en-us")
    assert phonemize(with_audible_pauses(text)) == phonemize(as_if)


@pytest.mark.parametrize(
    ("ipa", "language", "expected"),
    [
        ("kɑɹˈtiʒə", "en", "kɑːɹtˈiːʒə"),
        ("ˈstrʌkˌtʃɝ", "en", "stɹˈʌktʃˌɜː"),
        ("tʰaɪm", "en", "tˈaɪm"),
        ("nu jɔɹk", "en", "nˈuː jˈɔːɹk"),
        ("xalapeɲo", "es", "xalapˈeɲo"),
        ("ami", "fr", "amˈi"),
    ],
)
def test_ipa_is_written_as_the_voices_know_it(ipa, language, expected):
    assert "".join(espeak_phonemes(ipa, language)) == expected


@pytest.mark.parametrize(
    ("voice", "text", "ipa", "as_if"),
    [
        ("en-us", "Go. X is here, now.", "ˈbɛd", "Go. Bed is here, now."),
        ("en-us", "Take the X, please.", "ˈɛɡ", "Take the egg, please."),
        ("fr", "Voici les X.", "ami", "Voici les amis."),
    ],
)
def test_a_dictated_word_is_part_of_its_sentence(voice, text, ipa, as_if):
    phonemize, word = phonemizer(voice), WordPhonemes(text.index("X"), text.index("X") + 1, ipa)
    assert phonemize_as_dictated(text, [word], phonemize, voice[:2]) == phonemize(as_if)
