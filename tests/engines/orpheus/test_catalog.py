import pytest

from tts_server.config.settings import Settings
from tts_server.engines.orpheus.profiles.choice import choose_profile, voices_for
from tts_server.errors import InvalidSettings

ENGLISH = ["tara", "leah", "jess", "leo", "dan", "mia", "zac", "zoe"]
GERMAN = "canopylabs/3b-de-ft-research_release"


def voices(**settings):
    settings = Settings(**settings)
    return voices_for(settings, choose_profile(settings))


def names(**settings):
    return [voice.name for voice in voices(**settings)]


@pytest.mark.parametrize(
    ("model", "asked_for", "name", "language", "tag"),
    [
        (None, "TARA", "tara", "en", "sigh"),
        ("canopylabs/orpheus-tts-0.1-finetune-prod", "Zoe", "zoe", "en", "gasp"),
        ("canopylabs/3b-fr-ft-research_release", "Amelie", "amelie", "fr", "whimper"),
        (GERMAN, "MAX", "max", "de", "chuckle"),
        ("canopylabs/3b-es_it-ft-research_release", "maria", "maria", "es", "resoplido"),
        ("canopylabs/3b-es_it-ft-research_release", "giulia", "giulia", "it", "gemito"),
        ("canopylabs/3b-ko-ft-research_release", "\u110b\u1172\u1102\u1161", "유나", "ko", "작은 웃음"),
        ("canopylabs/3b-zh-ft-research_release", "白芷", "白芷", "zh", "咳"),
    ],
)
def test_published_models_have_their_tables(model, asked_for, name, language, tag):
    voice = voices(model=model).find(asked_for)
    assert (voice.name, voice.language) == (name, language)
    assert tag in voice.tags


def test_the_hindi_model_has_no_tags():
    [voice] = voices(model="canopylabs/3b-hi-ft-research_release")
    assert (voice.name, voice.language, voice.tags) == ("ऋतिका", "hi", frozenset())


@pytest.mark.parametrize(
    "model",
    [
        GERMAN,
        "someone/3B-DE-FT-research_release-Q4_K_M-GGUF",
        "someone/orpheus-3b-de-ft-fp8",
        "/models/3b-de-ft-research_release/",
        "/cache/models--canopylabs--3b-de-ft-research_release/snapshots/0123abc",
    ],
)
def test_a_copy_is_recognised_and_a_mistyped_voice_is_an_error(model):
    assert names(model=model) == ["jana", "thomas", "max"]
    with pytest.raises(InvalidSettings, match="jana, thomas, max"):
        voices(model=model, voice="tomas")


def test_a_mistyped_voice_of_the_default_model_is_an_error():
    with pytest.raises(InvalidSettings, match="'tarra'"):
        voices(voice="tarra")


def test_an_unknown_model_gets_the_english_set():
    assert names(model="someone/narrator") == ENGLISH
    assert names(model="/3b-de-ft-research_release/narrator") == ENGLISH


@pytest.mark.parametrize(
    ("settings", "language"),
    [
        ({"model": "someone/narrator"}, "en"),
        ({"model": "someone/orpheus-3b-0.1-ft-elise"}, "en"),
        ({"model": "someone/3b-de-ft-elise"}, "de"),
        ({"engine_url": "http://127.0.0.1:8001"}, "en"),
    ],
)
def test_a_fine_tune_needs_only_its_voice(settings, language):
    voice = voices(**settings, voice="Elise").default
    assert (voice.name, voice.language) == ("Elise", language)
    assert "laugh" in voice.tags


def test_settings_override_the_table():
    found = voices(model=GERMAN, voices="Anna,JANA", voice="jana", tags="<hum>,tut", language="nl")
    assert [voice.name for voice in found] == ["Anna", "jana"]
    assert found.default.name == "jana"
    assert {(voice.language, voice.tags) for voice in found} == {("nl", frozenset({"hum", "tut"}))}


def test_an_empty_list_turns_tags_off():
    assert voices(tags=[]).default.tags == frozenset()


@pytest.mark.parametrize("settings", [{"voices": []}, {"voices": "anna", "voice": "ana"}])
def test_listed_voices_are_the_only_ones(settings):
    with pytest.raises(InvalidSettings, match="voice"):
        voices(model="someone/narrator", **settings)
