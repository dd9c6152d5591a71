import json
import string
import subprocess
import sys

import pytest

from tts_server.alignment.aligner import Aligner
from tts_server.alignment.aligner.checkpoint import fetch_checkpoint
from tts_server.audio.pcm import silence
from tts_server.errors import MissingExtra, ModelUnavailable

CONFIG = {"architectures": ["Wav2Vec2ForCTC"], "conv_stride": [5, 4, 16], "pad_token_id": 0}


def vocabulary(tokens):
    return {token: index for index, token in enumerate(["<pad>", "|", *tokens])}


def model_folder(folder, changes):
    files = {
        "config.json": CONFIG,
        "vocab.json": vocabulary(string.ascii_uppercase),
        "preprocessor_config.json": {"sampling_rate": 16_000},
        "model.safetensors": "damaged",
    }
    for name, content in (files | changes).items():
        if content is not None:
            (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return str(folder)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"config.json": {"architectures": ["WhisperForConditionalGeneration"]}}, "Whisper.*not a CTC model"),
        ({"config.json": {"architectures": ["ParakeetForCTC"]}}, "not supported"),
        ({"config.json": None}, "config.json"),
        ({"config.json": "{"}, "Cannot read"),
        ({"config.json": []}, "Cannot read"),
        ({"vocab.json": None}, "vocab.json"),
        ({"vocab.json": vocabulary(["the", "ing", "er", "a"])}, "not letters"),
        ({"vocab.json": vocabulary("abcäöü")}, "does not say what language"),
        ({"preprocessor_config.json": None}, "processor_config.json"),
        ({"model.safetensors": None}, "has no model.safetensors"),
        pytest.param({}, "Cannot load the aligner", marks=pytest.mark.slow),
    ],
)
async def test_a_model_that_cannot_serve_is_explained(tmp_path, changes, cause):
    aligner = Aligner(model_folder(tmp_path, changes), "cpu")
    with pytest.raises(ModelUnavailable, match=cause):
        await aligner.start()
    assert not aligner.knows("en")


@pytest.mark.parametrize(
    ("card", "languages"),
    [
        (None, {"en"}),
        ("---\n: [\n---\n", {"en"}),
        ("---\nlanguage: nl\n---\n", {"nl"}),
        ("---\nlanguage: [sv-SE, no, multilingual]\n---\n", {"sv", "no"}),
    ],
)
def test_the_model_card_names_the_languages(tmp_path, card, languages):
    assert fetch_checkpoint(model_folder(tmp_path, {"README.md": card})).languages == languages


async def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(MissingExtra, match=r"\.\[align\]"):
        await Aligner("any/model").start()


async def test_an_aligner_that_is_not_running_doubts_nothing():
    alignment = await Aligner("any/model").align("Hello.", silence(1), urgent=True)
    assert (alignment.word_times, alignment.verdict.doubt) == (None, None)


@pytest.mark.slow
def test_importing_it_does_not_import_torch():
    script = "import sys, tts_server.alignment.aligner; assert not {'torch', 'transformers'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
