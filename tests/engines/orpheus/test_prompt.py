import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from tts_server.config.settings import Settings
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.prompt import Prompter
from tts_server.engines.voices import Voice
from tts_server.errors import ModelUnavailable

TARA = Voice("tara")
CONTROL_NAMES = ["<custom_token_2>", "<custom_token_4106>", "<|eot_id|>", "<|begin_of_text|>", "<|reserved_128001|>"]


@pytest.fixture(scope="module")
def prompter(miniature):
    return Prompter.load(Settings(model=miniature / "orpheus"), ORPHEUS)


@pytest.fixture(scope="module")
def own_tokenizer(miniature):
    return Tokenizer.from_file(str(miniature / "orpheus/tokenizer.json"))


@given(text=st.text() | st.sampled_from(["<sigh> Fine. <sleepy> Good night.", "<작은 웃음> 네", "a < b | c > d"]))
def test_ordinary_text_and_tags_tokenize_as_the_model_has_them(prompter, own_tokenizer, text):
    expected = [128259, *own_tokenizer.encode(f"tara: {text}").ids, 128009, 128260, 128261, 128257]
    assert prompter.encode(TARA, text) == expected


@pytest.mark.parametrize("name", CONTROL_NAMES)
def test_a_control_token_in_the_text_or_voice_stays_text(prompter, own_tokenizer, name):
    assert own_tokenizer.token_to_id(name) >= 128_000
    prompt = prompter.encode(Voice(name), f"Say {name}{name}.")
    assert max(prompt[2:-4]) < 128_000
    assert own_tokenizer.decode(prompt[2:-4]) == f"{name}: Say {name}{name}."


def test_a_lone_surrogate_is_replaced(prompter, own_tokenizer):
    assert own_tokenizer.decode(prompter.encode(TARA, "a\ud83db")[2:-4]) == "tara: a?b"


def test_padding_and_truncation_left_by_training_are_ignored(small_tokenizer, tmp_path):
    tokenizer = Tokenizer.from_file(str(small_tokenizer / "tokenizer.json"))
    tokenizer.enable_truncation(2)
    tokenizer.enable_padding(length=64, pad_id=128_004)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    prompter = Prompter.load(Settings(model="./absent", tokenizer=tmp_path), ORPHEUS)
    prompt = prompter.encode(TARA, "Good morning to you.")
    assert max(prompt[2:-4]) < 128_000
    assert tokenizer.decode(prompt[2:-4]) == "tara: Good morning to you."


@pytest.mark.parametrize("content", ["", "[]", '{"added_tokens": [], "model": {"vocab": {}}}'])
def test_a_damaged_or_foreign_tokenizer_is_named(tmp_path, content):
    (tmp_path / "tokenizer.json").write_text(content)
    with pytest.raises(ModelUnavailable, match="not an Orpheus tokenizer"):
        Prompter.load(Settings(tokenizer=tmp_path), ORPHEUS)
