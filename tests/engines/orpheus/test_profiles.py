"""What is sent to a model, and read from it, follows its profile."""

import pickle

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from testbed.scripted import ScriptedSource
from tests.engines.orpheus.vyvo import END_OF_SPEECH, FRAME, FRAME_IDS, VYVO
from tts_server.engines.orpheus.engine import OrpheusEngine
from tts_server.engines.orpheus.frames import FrameAssembler
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.profiles.choice import choose_profile
from tts_server.engines.orpheus.prompt import Prompter
from tts_server.engines.orpheus.remote.token_text import TokenScanner
from tts_server.engines.orpheus.sizing.shape import ORPHEUS_3B, fetch_shape
from tts_server.errors import ModelUnavailable
from tts_server.settings import Settings

CONTROL = {"<|startoftext|>": 1, "<|im_end|>": 7, "<custom_token_2>": 64_402}
WORDS = {"?": 8, "hello": 20, "by": 21, "ada": 22}


@pytest.fixture
def prompter(tmp_path):
    tokenizer = Tokenizer(models.WordLevel(CONTROL | WORDS, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.add_special_tokens(list(CONTROL))
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    return Prompter.load(Settings(tokenizer=tmp_path), VYVO)


def test_a_profile_can_be_a_key_and_can_cross_to_another_process():
    profile = choose_profile(Settings())
    assert {ORPHEUS: "found"}[pickle.loads(pickle.dumps(profile))] == "found"


def test_the_prompt_follows_the_profile(prompter):
    prompt = prompter.encode(VYVO.voices[0], "hello")
    assert prompt == [64_403, 1, 20, 21, 22, 7, 64_404, 64_405, 64_401]
    assert prompter.vocabulary.as_text(prompt) == (
        "<custom_token_3><|startoftext|>hello by ada<|im_end|><custom_token_4><custom_token_5><custom_token_1>"
    )


def test_control_tokens_below_and_above_the_text_ids_stay_text(prompter):
    assert prompter.encode(VYVO.voices[0], " ".join(CONTROL))[2:-4] == [8, 8, 8, 21, 22]


def test_frames_follow_the_profile():
    drops = []
    assembler = FrameAssembler(VYVO.ids, lambda: drops.append(1))
    # The ids on either side of the audio ids, and Orpheus's first.
    not_audio = [64_409, 93_082, 128_266]
    assert assembler.feed([*FRAME_IDS[:3], *not_audio, *FRAME_IDS[3:], END_OF_SPEECH]) == [FRAME]
    assembler.finish()
    assert not drops


def test_token_text_follows_the_profile():
    assert TokenScanner(VYVO.ids).feed("<custom_token_10><custom_token_2>") == [64_410, END_OF_SPEECH]


def test_the_shape_follows_the_profile(tmp_path):
    (tmp_path / "config.json").write_text(ORPHEUS_3B.model_copy(update={"vocab_size": 93_082}).model_dump_json())
    assert fetch_shape(str(tmp_path), VYVO.ids).output_parameters(text_rows=False) == 28_682 * 3072
    with pytest.raises(ModelUnavailable, match="the audio ids reach 156,938"):
        fetch_shape(str(tmp_path), ORPHEUS.ids)


def test_the_engine_offers_the_profile_s_voices_and_segment_length():
    engine = OrpheusEngine(Settings(), VYVO, ScriptedSource([]), "test")
    assert [(voice.name, voice.language) for voice in engine.voices] == [("ada", "fr")]
    assert engine.segment_seconds == 6
