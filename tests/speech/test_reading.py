"""The order that gives a text its language, and the options that a book keeps."""

import pytest

from tts_server.auth import Caller
from tts_server.config.settings import Settings
from tts_server.documents import Document
from tts_server.engines.voices import Voice, Voices
from tts_server.speech.options import Options
from tts_server.speech.reading import book_options, text_rules

SETTINGS = Settings()
GERMAN = "Am 3. Mai fuhr sie in die Stadt, und was sie dort sah, gefiel ihr."
ENGLISH = "On the third of May she went to the town, and she liked what she saw of it."


@pytest.mark.parametrize(
    ("voice", "asked", "declared", "text", "expected"),
    [
        ("en_US", None, "de", GERMAN, "de"),
        ("en_US", None, "ger-AT", GERMAN, "de-AT"),
        ("en_US", "fr", "de", GERMAN, "fr"),
        ("de_DE", None, "en", ENGLISH, "en"),
        ("de_DE", None, "en-US", GERMAN, "de_DE"),
        ("en_US", None, "de-DE", ENGLISH, "en_US"),
        ("de_CH", None, "de", GERMAN, "de_CH"),
        ("es_MX", "es", None, "Hola.", "es_MX"),
        ("es_MX", "es-ES", None, "Hola.", "es-ES"),
        ("en_US", None, "ru", "Привет.", "en_US"),
        ("ru_RU", None, "uk", "Привіт.", "uk"),
        *[("de_DE", None, declared, GERMAN, "de_DE") for declared in (None, "", "und", "Unknown", "x-none")],
    ],
)
def test_the_language_of_a_book(voice, asked, declared, text, expected):
    voices = Voices([Voice("own", voice)])
    options = book_options(SETTINGS, voices, Options(language=asked), Document(text, language=declared))
    assert text_rules(SETTINGS, voices, options).language == expected


def test_a_voice_that_the_text_names_keeps_a_language_of_its_own():
    voices = Voices([Voice("own", "es_ES"), Voice("mexican", "es_MX"), Voice("german", "de_DE")])
    for asked, expected in (("es", ["es_MX", "de_DE"]), ("fr", ["fr", "de_DE"])):
        rules = text_rules(SETTINGS, voices, Options(language=asked))
        assert [rules.for_voice(name).language for name in ("mexican", "german")] == expected


def test_a_book_keeps_the_markup_that_its_key_had():
    voices = Voices([Voice("own")])
    options = book_options(SETTINGS, voices, Options(), Document("Hi."), Caller("k", markup="none"))
    assert not text_rules(SETTINGS, voices, Options.model_validate_json(options.model_dump_json())).markup


def test_the_marks_that_a_file_s_reader_wrote_are_obeyed_without_markup_too():
    converted = Document("One. [pause 2s] Two.", is_converted=True)
    assert book_options(SETTINGS, Voices([Voice("own")]), Options(markup="none"), converted).markup == "auto"
