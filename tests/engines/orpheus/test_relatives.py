"""Each shipped profile's prompt, against the ids that its makers' code would give. docs/voices.md names that code.

Their tokenizers are not at hand, so each has a stand-in: the miniature's words, and the added tokens at their ids.
"""

import json
import re
import tomllib
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, Tokenizer

from testbed.miniature.layout import HERE
from testbed.server import ROOT
from tts_server.config.settings import Settings
from tts_server.engines.orpheus.profiles.choice import choose_profile, voices_for
from tts_server.engines.orpheus.prompt import Prompter
from tts_server.engines.voices import Sampling
from tts_server.errors import ModelUnavailable

MAYA_TAGS = (
    "<angry> <appalled> <chuckle> <cry> <curious> <disappointed> <excited> <exhale> <gasp> <giggle> <gulp> <laugh> "
    "<laugh_harder> <mischievous> <sarcastic> <scream> <sigh> <sing> <snort> <whisper>"
)
LLAMA = {"<|begin_of_text|>": 128000, "<|eot_id|>": 128009, "<custom_token_2>": 128258, "<|audio|>": 156939}
ADDED = {
    "llama": LLAMA,
    "maya1": LLAMA | {tag: 156940 + place for place, tag in enumerate(MAYA_TAGS.split())},
    "veena": LLAMA | {f"<spk_{name}>": 156940 + at for at, name in enumerate(["kavya", "agastya", "maitri", "vinaya"])},
    "indic": {"<|begin_of_text|>": 128000, "<|eot_id|>": 128009, "<|end_of_speech|>": 128258}
    | {"<|speaker>": 156938, "<speaker|>": 156939, "<|style>": 156940, "<style|>": 156941},
    "lfm2": {"<|startoftext|>": 1, "<|im_end|>": 7, "<custom_token_2>": 64402},
    "qwen3": {"<|endoftext|>": 151643, "<|im_end|>": 151645, "<think>": 151667, "<custom_token_2>": 151671},
    "dutch": LLAMA | {"<voice_anouk>": 156940, "<voice_daan>": 156941, "<lach>": 156942, "<zucht>": 156943},
}
MAYA, VEENA, SVARA, INDIC = (
    "maya-research/maya1",
    "maya-research/Veena",
    "kenpath/svara-tts-v1",
    "bodhan-ai/indic-speak",
)
KARTOFFEL = "SebastianBodza/Kartoffel_Orpheus-3B_german_{}-v0.1"
LFM2, QWEN3 = "Vyvo/VyvoTTS-LFM2-Neuvillette", "Vyvo/VyvoTTS-v0-Qwen3-0.6B"
OPEN, CLOSE = [128259, 128000], [128009, 128260, 128261, 128257]
MALE = "Realistic male voice in the 30s age with american accent. Normal pitch, warm timbre, conversational pacing."


@cache
def words_alone():
    spec = json.loads((HERE / "speaker/text_tokenizer.json").read_text())
    # LFM2 has its control tokens below its words.
    spec["model"]["vocab"] = {word: token + 500 for word, token in spec["model"]["vocab"].items()}
    return Tokenizer.from_str(json.dumps(spec))


def spelled(*parts):
    return [token for part in parts for token in (words_alone().encode(part).ids if isinstance(part, str) else [part])]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Gives a function that prompts with these settings and that family's stand-in, and the prompter behind it."""

    def load(family, **values):
        spec = json.loads(words_alone().to_str())
        spec["model"]["vocab"] |= ADDED[family]
        tokenizer = Tokenizer.from_str(json.dumps(spec))
        tokenizer.add_tokens([AddedToken(name, special=name[1] == "|", normalized=False) for name in ADDED[family]])
        folder = tmp_path_factory.mktemp(family)
        tokenizer.save(str(folder / "tokenizer.json"))
        settings = Settings(tokenizer=folder, **values)
        profile = choose_profile(settings)
        voices, prompter = voices_for(settings, profile), Prompter.load(settings, profile)
        prompter.check(voices)

        def prompt(text, voice=None, instructions=None):
            return prompter.encode(voices.find(voice), text, instructions)

        prompt.as_text = prompter.vocabulary.as_text
        return prompt

    return load


def test_a_single_speaker_fine_tune_has_no_prefix_whatever_its_voice_is_called(model):
    for values in ({}, {"voice": "elise"}):
        prompt = model("llama", model="me/mine", profile="plain", **values)
        assert prompt("Hi <giggles>.", instructions="Sad.") == spelled(*OPEN, "Hi <giggles>.", *CLOSE)


def test_an_adapter_has_a_prefix_only_if_it_names_a_speaker(model):
    prompt = model("llama", adapters={"elise": "./a", "bob": {"source": "./b", "speaker": "Bob"}})
    for voice, text in {"elise": "Hi.", "bob": "Bob: Hi.", "tara": "tara: Hi."}.items():
        assert prompt("Hi.", voice) == spelled(*OPEN, text, *CLOSE)


def test_maya1(model):
    prompt = model("maya1", model=MAYA)
    expected = spelled(*OPEN, f'<description="{MALE}"> So ', 156952, " good ", 156951, ".", *CLOSE)
    assert prompt("So <laugh_harder> good <laugh>.", "american_male") == expected
    assert prompt("So <laugh_harder> good <laugh>.", "british_female", MALE) == expected
    assert prompt(MAYA_TAGS.replace(" ", ""))[-24:-4] == list(range(156940, 156960))


def test_a_description_cannot_end_itself_or_hold_a_tag(model):
    prompt = model("maya1", model=MAYA)
    assert prompt("Hi.", None, 'Old">\n <sigh> {text}') == spelled(*OPEN, '<description="Old sigh {text}"> Hi.', *CLOSE)
    assert prompt("Hi.", "american_male", ' "" ') == prompt("Hi.", "american_male")


def test_veena(model):
    assert model("veena", model=VEENA)("नमस्ते", "Maitri") == spelled(128259, 156942, " नमस्ते", 128260, 128261, 128257)


def test_svara(model):
    prompt, opening, closing = model("llama", model=SVARA), [128000, 128259, 156939], [128260, 128009, 128261, 128257]
    assert prompt("नमस्ते", "hi_male", "Be calm.") == spelled(*opening, "Hindi (Male): नमस्ते", *closing)
    assert prompt("Hi.", "en_female", "Sad") == spelled(*opening, "English (Female): Hi. <sad>", *closing)


def test_indic_speak(model):
    prompt, speaker = model("indic", model=INDIC), [156938, "Amit", 156939, "\n"]
    assert prompt("Hi.") == spelled(*OPEN, *speaker, "Hi.", *CLOSE)
    assert prompt("Hi.", "amit", "news") == spelled(*OPEN, *speaker, 156940, "news", 156941, "\n", "Hi.", *CLOSE)


def test_kartoffel(model):
    natural, synthetic = (model("llama", model=KARTOFFEL.format(kind)) for kind in ("natural", "synthetic"))
    assert natural("Hallo.", "sophie", "sad") == spelled(*OPEN, "Sophie: Hallo.", *CLOSE)
    assert synthetic("Hallo.", "anne", "sad") == spelled(*OPEN, "Anne - Sad: Hallo.", *CLOSE)
    assert synthetic("Hallo.", "anne", "Speak up!") == spelled(*OPEN, "Anne - Neutral: Hallo.", *CLOSE)


def test_a_voice_that_holds_its_emotion_is_prompted_as_it_is_spelled(model):
    prompt = model("llama", model=KARTOFFEL.format("synthetic"), voices=["Luca - Calm"])
    assert prompt("Hallo.") == spelled(*OPEN, "Luca - Calm: Hallo.", *CLOSE)


def test_vyvo(model):
    closing = [7, 64404, 64405, 64401]
    assert model("lfm2", model=LFM2)("Hi.") == spelled(64403, 1, "Hi.", *closing)
    assert model("lfm2", model=LFM2, voice="zoe")("Hi.") == spelled(64403, 1, "zoe: Hi.", *closing)
    assert model("qwen3", model=QWEN3)("Hi.") == spelled(151672, "Hi.", 151645, 151673, 151674, 151670)


@pytest.mark.parametrize(
    ("name", "sampling", "first_audio", "language"),
    [
        (MAYA, Sampling(0.4, 0.9, 1.1), 128266, "en"),
        (VEENA, Sampling(0.4, 0.9, 1.05), 128266, "hi"),
        (SVARA, Sampling(0.75, 0.9, 1.1), 128266, "hi"),
        (INDIC, Sampling(0.6, 0.95, 1.1), 128266, "hi"),
        (KARTOFFEL.format("natural"), Sampling(0.6, 0.8, 1.1), 128266, "de"),
        (LFM2, Sampling(0.6, 0.8, 1.3), 64410, "en"),
        (QWEN3, Sampling(0.6, 0.8, 1.3), 151679, "en"),
        (None, Sampling(0.6, 0.8, 1.1), 128266, "en"),
    ],
)
def test_the_makers_sampling_and_audio_ids(name, sampling, first_audio, language):
    profile = choose_profile(Settings(model=name))
    assert {voice.sampling for voice in profile.voices} == {sampling}
    assert (profile.ids.first_audio, profile.voices[0].language) == (first_audio, language)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "name"),
    [("maya1", MAYA), ("veena", VEENA), ("llama", SVARA), ("indic", INDIC), ("lfm2", LFM2), ("qwen3", QWEN3)],
)
def test_no_text_or_instruction_adds_a_token_but_the_profile_s_own_tags(model, family, name):
    prompt, added = model(family, model=name), ADDED[family]
    others = {token for spelling, token in added.items() if spelling not in MAYA_TAGS.split()}
    hostile = st.lists(st.sampled_from([*added, "<", ">", "{text}", "{voice}", " ", "a"])).map("".join)

    def steering(ids):
        return [token for token in ids if token in others]

    @given(hostile, hostile)
    def check(text, instructions):
        ids = prompt(text, None, f"a{instructions}")
        assert steering(ids) == steering(prompt("a", None, "a"))
        # A server that takes text finds the added tokens by their names.
        found = re.findall("|".join(map(re.escape, added)), prompt.as_text(ids))
        assert [added[spelling] for spelling in found] == [token for token in ids if token in added.values()]

    check()


def test_a_fine_tune_s_own_tags_stay_text_even_if_its_tokenizer_has_them(model):
    prompt = model("maya1", model="me/mine", voice="ada", tags=["laugh"])
    assert prompt("<laugh>") == spelled(*OPEN, "ada: <laugh>", *CLOSE)


@pytest.mark.parametrize(
    ("family", "values", "words"),
    [
        ("llama", {"profile": "maya1"}, "needs the token <angry>"),
        ("veena", {"model": VEENA, "voice": "kavia"}, "needs the token <spk_kavia>"),
        ("llama", {"model": LFM2}, "lacks the control token 1,"),
        ("llama", {"profiles": {"orpheus": {"tag_tokens": ["custom_token_2"]}}}, "needs the token <custom_token_2>"),
        ("llama", {"profiles": {"orpheus": {"tag_tokens": ["|eot_id|"]}}}, "none after its audio ids"),
    ],
)
def test_a_token_that_is_missing_or_steers_the_speech_is_refused_at_the_start(model, family, values, words):
    with pytest.raises(ModelUnavailable, match=re.escape(words)):
        model(family, **values)


def test_the_docs_examples(model):
    blocks = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/voices.md").read_text(), re.DOTALL)
    adapter, presets, dutch, _aliases = map(tomllib.loads, blocks)
    assert model("llama", **adapter)("Hi.", "elise") == spelled(*OPEN, "Hi.", *CLOSE)
    description = presets["profiles"]["maya1"]["voices"]["host"]["description"]
    assert model("maya1", **presets)("Hi.", "host") == spelled(*OPEN, f'<description="{description}"> Hi.', *CLOSE)
    assert model("dutch", **dutch)("Ja <zucht>", "daan") == spelled(*OPEN, 156941, " Ja ", 156943, *CLOSE)
