"""Which profile is chosen, what the config file makes of it, and what reaches the model."""

import logging
import re

import pytest

from testbed.scripted import ScriptedSource
from testbed.tone import ToneEngine
from tests.engines.orpheus.speaking import CODEC_SETTINGS
from tests.jobs.support import job_client
from tts_server.cli import main
from tts_server.config.settings import Settings, load_settings
from tts_server.engines.base import SegmentRequest
from tts_server.engines.orpheus.engine import OrpheusEngine
from tts_server.engines.orpheus.profiles.choice import choose_profile
from tts_server.engines.registry import create_engine, on_offer
from tts_server.engines.voices import Sampling
from tts_server.errors import InvalidSettings


@pytest.mark.parametrize(
    ("model", "profile"),
    [
        ("someone/maya1-Q8_0-GGUF", "maya1"),
        ("/cache/models--maya-research--Veena/snapshots/0123abc", "veena"),
        ("mradermacher/svara-tts-v1-GGUF", "svara"),
        ("./indic-speak", "indic-speak"),
        ("cstr/kartoffel-orpheus-3b-german-natural-GGUF", "kartoffel"),
        ("cstr/kartoffel-orpheus-3b-german-synthetic-GGUF", "kartoffel-synthetic"),
        ("Vyvo/VyvoTTS-LFM2-350M-PT", "vyvo-lfm2"),
        # Fine-tunes whose speakers happen to have such names.
        ("me/orpheus-3b-0.1-ft-veena", "orpheus"),
        ("me/veena-orpheus", "orpheus"),
        ("me/maya1000-steps", "orpheus"),
        ("maya-research/another", "orpheus"),
    ],
)
def test_a_model_is_recognised_by_its_name(model, profile):
    assert choose_profile(Settings(model=model)).name == profile


def test_the_setting_wins_over_the_name_and_keeps_a_release_s_voices():
    assert choose_profile(Settings(model="maya-research/maya1", profile="Plain")).name == "plain"
    assert choose_profile(Settings(model="a/3b-de-ft", profile="orpheus")).voices[0].name == "jana"


@pytest.mark.parametrize(
    ("values", "warns"),
    [({"model": "me/mine"}, True), ({"model": "me/mine", "voice": "ada"}, False), ({"model": "a/maya1"}, False)],
)
def test_a_guess_that_nothing_speaks_for_is_a_warning(caplog, values, warns):
    with caplog.at_level(logging.WARNING):
        create_engine(Settings(**values))
    assert ["assumed to be a fine-tune" in line and "plain" in line for line in caplog.messages] == [True] * warns


def test_voices_and_doctor_say_which_profile_and_why(capsys, tmp_path):
    assert main(["voices", "--model", "kenpath/svara-tts-v1", "--adapters", '{"ada": "./ada"}']) == 0
    printed = capsys.readouterr()
    assert printed.err == "The profile is svara, because the model's name, svara-tts-v1, is one of that family.\n"
    *own, adapted = printed.out.splitlines()
    assert len(own) == 38
    assert re.fullmatch(r"ada +hi .*\(adapter \./ada\)", adapted)

    assert main(["doctor", "--engine", "remote", "--profile", "plain"]) == 1
    assert "\nProfile   plain, because the settings name it\n" in capsys.readouterr().out
    assert main(["doctor", "--model", str(tmp_path), "--profile", "nope"]) == 1
    assert "FAILED    settings: There is no profile 'nope'" in capsys.readouterr().out


def test_a_table_changes_its_base_and_the_settings_change_that():
    voices = {"Ada": {"language": "fr", "speaker": "spk1"}, "kavya": {"tags": []}}
    table = {"base": "veena", "voices": voices, "tags": ["<hum>"], "top_p": 0.5, "segment_seconds": 5}
    offer = on_offer(Settings(model="a/b", profile="mine", profiles={"Mine": table}))
    assert [(voice.name, voice.speaker, voice.language, voice.tags) for voice in offer.voices] == [
        ("Ada", "spk1", "fr", {"hum"}),
        ("kavya", None, "hi", set()),
    ]
    assert (offer.voices.default.sampling, offer.segment_seconds) == (Sampling(0.4, 0.5, 1.05), 5)
    offer = on_offer(Settings(model="a/b", profile="mine", profiles={"mine": table}, language="de"))
    assert {voice.language for voice in offer.voices} == {"de"}


def test_adapters_come_after_the_model_s_voices_or_take_their_place():
    adapters = {"Leo": "./leo", "ada": {"source": "./ada", "language": "fr", "tags": ["hum"]}}
    voices = on_offer(Settings(adapters=adapters, voice="ADA", voices=["tara", "leo"])).voices
    assert [(voice.name, voice.adapter) for voice in voices] == [("tara", None), ("Leo", "./leo"), ("ada", "./ada")]
    assert (voices.default.name, voices.default.language, voices.default.tags) == ("ada", "fr", {"hum"})


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"profile": "maya"}, "no profile 'maya'. Choose one of: orpheus, plain,"),
        ({"model": "Vyvo/VyvoTTS-LFM2.5-350M"}, "Mimi"),
        ({"model": "a/maya1", "voice": "britsh_male"}, "british_male"),
        ({"profiles": "plain"}, "Write [profiles.NAME]"),
        ({"profiles": {"a": {"from": "{text}"}}}, "a has the unknown field from"),
        ({"profiles": {"a": {"temprature": 1}}}, "Write temperature"),
        ({"profiles": {"a": {"voices": {"b": {"port": 1}}}}}, "a.voices.b has the unknown field port"),
        ({"profiles": {"a": {"voices": []}}}, "in the voices of a"),
        *(
            ({"profiles": {"a": {"form": form}}}, "in the form of a, write {text} once")
            for form in ("{voice}", "{text}{text}", "{text} {name}", "{text!r}", "{text.upper}", "{text}{description}")
        ),
        ({"profiles": {"a": {"form": "{text"}}}, "in the form of a"),
        ({"profiles": {"a": {"described_form": "{text}"}}}, "{text} and {description}"),
        ({"profiles": {"a": {"first_custom": 5}}}, "give opening and closing"),
        ({"profiles": {"orpheus": {"base": "mine"}}}, "The base of the profile orpheus is 'mine'"),
        ({"profiles": {"orpheus": {"form_tokens": ["<spk>"]}}}, "Each must stand in its form"),
        ({"profiles": {"orpheus": {"form_tokens": ["{text}"]}}}, "no brace"),
        ({"profiles": {"orpheus": {"voices": {"a": {"description": "Old."}}}}}, "takes none"),
        ({"adapters": "./lora_model"}, 'NAME = "FOLDER"'),
        ({"adapters": {"a": {"speaker": "a"}}}, "in the source of a"),
        ({"adapters": {"a": "./a", "A": "./b"}}, "stands twice"),
        ({"adapters": '{"a": "./a", "a": "./b"}'}, "stands twice"),
        ({"profiles": {"a": "plain"}}, "a is not a table. A profile takes only base,"),
        ({"adapters": {"a": "./a"}, "engine": "piper"}, "The piper engine cannot load adapters"),
    ],
)
def test_a_mistake_is_named(values, words):
    with pytest.raises(InvalidSettings, match=re.escape(words)):
        create_engine(load_settings(**{"engine": "vllm", **values}))


def test_the_tables_survive_being_passed_on(tmp_path):
    settings = load_settings(profiles={"a": {"voices": ["b"]}, "c": {}}, adapters={"d": tmp_path})
    assert load_settings(**settings.model_dump(mode="json")) == settings


def with_the_voices_of(**values):
    engine = ToneEngine()
    engine.voices = on_offer(Settings(engine="vllm", **values)).voices
    return engine


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, Sampling(0.4, 0.9, 1.05)),
        # What a caller sets holds, also where it is the usual default.
        ({"temperature": 0.6, "seed": 1}, Sampling(0.6, 0.9, 1.05, seed=1)),
    ],
)
async def test_a_profile_s_sampling_applies_where_a_request_or_a_job_sets_none(tmp_path, given, expected):
    async with job_client(tmp_path, with_the_voices_of(profile="veena")) as client:
        requests = client.service.engine.requests
        requests.clear()
        await client.synthesize("Hi.", **given)
        await client.audio(await client.submit("Ho.", **given))
        assert [request.sampling for request in requests] == [expected] * 2


async def test_instructions_reach_the_engine_and_are_refused_only_where_they_would_not_fit(tmp_path):
    async with job_client(tmp_path, with_the_voices_of(profile="maya1")) as client:
        requests = client.service.engine.requests
        requests.clear()
        await client.synthesize("Hi.", instructions="Old.")
        await client.post("/v1/audio/speech", json={"input": "Hi.", "instructions": "Young."})
        await client.audio(await client.submit("Hi.", instructions="x" * 500))
        assert [request.instructions for request in requests] == ["Old.", "Young.", "x" * 500]
        for path, field in {"/v1/synthesize": "text", "/v1/jobs": "text", "/v1/audio/speech": "input"}.items():
            reply = await client.post(path, json={field: "Hi.", "instructions": "x" * 501})
            assert (reply.status_code, "up to 500 characters" in reply.text) == (400, True)
    async with job_client(tmp_path) as client:
        reply = await client.post("/v1/audio/speech", json={"input": "Hi.", "instructions": "x" * 5000})
        assert reply.status_code == 200


@pytest.mark.slow
async def test_a_description_takes_nothing_from_a_segment_s_budget_and_the_cache_counts_it(small_tokenizer):
    table = {"described_form": "{description}: {text}"}
    settings = Settings(tokenizer=small_tokenizer, profiles={"orpheus": table}, **CODEC_SETTINGS)
    source = ScriptedSource([])
    engine = OrpheusEngine(settings, choose_profile(settings), source, "test")
    try:
        capacity = await engine.start(lambda state: None)
        async for _ in engine.token_ids(SegmentRequest("Hi.", engine.voices.default, 3, instructions="x" * 120)):
            pass
    finally:
        await engine.close()
    request = source.last_request
    # 3 s are 35.2 frames, and the cache is counted at 82 audio tokens and 8 of text a second.
    assert request.max_tokens == 36 * 7 + 1
    assert (
        120 + request.max_tokens < len(request.prompt) + request.max_tokens <= (3 + capacity.overhead_seconds) * 90.04
    )


@pytest.mark.parametrize(
    ("settings", "is_known"),
    [
        ({}, True),
        ({"model": "canopylabs/3b-de-ft-research_release"}, True),
        ({"model": "someone/orpheus-3b-0.1-ft-russian"}, False),
        ({"model": "someone/orpheus-3b-0.1-ft-russian", "language": "ru"}, True),
        ({"model": "kenpath/svara-tts-v1"}, False),
    ],
)
def test_only_a_release_or_a_setting_tells_the_language(settings, is_known):
    assert {voice.is_language_known for voice in on_offer(Settings(**settings)).voices} == {is_known}
