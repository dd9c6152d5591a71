"""What is sent to a model, and read from it, follows its profile."""

import json
import pickle

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from testbed.scripted import ScriptedSource
from tests.engines.orpheus.vyvo import END_OF_SPEECH, FRAME, FRAME_IDS, VYVO
from tts_server.config.settings import Settings
from tts_server.engines.orpheus.engine import OrpheusEngine
from tts_server.engines.orpheus.frames import FrameAssembler
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.orpheus.profiles.choice import choose_profile
from tts_server.engines.orpheus.prompt import Prompter
from tts_server.engines.orpheus.remote.completion import TokenScanner
from tts_server.engines.orpheus.sizing.device import known_card
from tts_server.engines.orpheus.sizing.memory import MemoryPlan
from tts_server.engines.orpheus.sizing.options import read_options
from tts_server.engines.orpheus.sizing.shape import ORPHEUS_3B, fetch_shape
from tts_server.errors import ModelUnavailable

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


def test_the_plan_counts_lfm2_s_convolutions_and_only_its_attention_s_cache(tmp_path):
    # The sizes of LFM2-350M, which has 354,483,968 parameters with its own vocabulary of 65,536.
    config = {"model_type": "lfm2", "hidden_size": 1024, "block_ff_dim": 6656, "num_hidden_layers": 16}
    config |= {"num_attention_heads": 16, "num_key_value_heads": 8, "full_attn_idxs": [2, 5, 8, 10, 12, 14]}
    (tmp_path / "config.json").write_text(json.dumps(config | {"vocab_size": 93_083, "max_position_embeddings": 4096}))
    plan = MemoryPlan(fetch_shape(str(tmp_path), VYVO.ids), read_options(Settings()), known_card("L4"))
    assert plan.weights / 2 == pytest.approx(354_483_968 + (93_083 - 65_536) * 1024, rel=0.001)
    assert plan.cache_per_token == 6 * 2 * 8 * 64 * 2
