"""The download of a CTC model, and the check from its small files that it can serve. All of this blocks."""

import json
import math
import string
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tts_server.alignment.aligner.ctc import Alphabet
from tts_server.engines.hub import fetch_folder
from tts_server.errors import ModelUnavailable
from tts_server.utils.language_codes import base_of

ADVICE = "Set aligner to a wav2vec2-style CTC model that writes letters, such as facebook/wav2vec2-base-960h."
_DESCRIPTIONS = ["config.json", "preprocessor_config.json", "processor_config.json", "vocab.json", "README.md"]


@dataclass(frozen=True)
class Checkpoint:
    """A downloaded CTC model's folder, and what its small files say about it."""

    folder: Path
    alphabet: Alphabet
    languages: frozenset[str]
    sample_rate: int
    frame_samples: int
    normalizes: bool


def fetch_checkpoint(source: str) -> Checkpoint:
    """Download a model, or raise ModelUnavailable. The weights come only once the rest is known to be right."""
    folder = fetch_folder(source, _DESCRIPTIONS)
    try:
        checkpoint = _describe(source, folder)
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise ModelUnavailable(f"Cannot read the aligner {source}: {error}. {ADVICE}") from error
    for weights in ("model*.safetensors", "pytorch_model*.bin"):
        if any(fetch_folder(source, [weights, f"{weights}.index.json"]).glob(weights)):
            return checkpoint
    raise ModelUnavailable(f"The aligner {source} has no model.safetensors or pytorch_model.bin. {ADVICE}")


def _describe(source: str, folder: Path) -> Checkpoint:
    config = _read(folder / "config.json")
    kind = (config.get("architectures") or ["model of no stated kind"])[0]
    if not kind.endswith("ForCTC"):
        raise ModelUnavailable(f"The aligner {source} is a {kind}, not a CTC model. {ADVICE}")
    if "conv_stride" not in config or config.get("add_adapter"):
        raise ModelUnavailable(f"The aligner {source} is a kind of {kind} that is not supported. {ADVICE}")
    vocabulary = _read(folder / "vocab.json")
    alphabet = Alphabet.of(vocabulary, config["pad_token_id"])
    if len(alphabet.letters) <= len(vocabulary) / 2:
        raise ModelUnavailable(f"The aligner {source} writes phonemes or word pieces, not letters. {ADVICE}")
    if (folder / "preprocessor_config.json").exists():
        features = _read(folder / "preprocessor_config.json")
    else:
        features = _read(folder / "processor_config.json")["feature_extractor"]
    return Checkpoint(
        folder,
        alphabet,
        _languages(source, folder / "README.md", alphabet),
        int(features["sampling_rate"]),
        math.prod(config["conv_stride"]),
        bool(features.get("do_normalize", True)),
    )


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _languages(source: str, card: Path, alphabet: Alphabet) -> frozenset[str]:
    """The languages that the model card names. Without any, a model with just the letters a to z is English."""
    from huggingface_hub.repocard import metadata_load

    try:
        named = (metadata_load(card) or {}).get("language") or []
    except Exception:  # There is no card, or its YAML is broken.
        named = []
    # YAML reads Norwegian's code as false.
    codes = ["no" if code is False else str(code) for code in (named if isinstance(named, list) else [named])]
    if languages := {base for code in codes if len(base := base_of(code)) <= 3}:
        return frozenset(languages)
    if set(alphabet.letters) == set(string.ascii_lowercase):
        return frozenset({"en"})
    raise ModelUnavailable(
        f"The aligner {source} does not say what language it knows. Put it in a folder, "
        "with a README.md that begins with the three lines '---', 'language: de' (or its own code) and '---'."
    )
