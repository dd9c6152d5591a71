"""Kokoro's voices: their names and languages, their blends, and their files."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tts_server.engines.hub import as_folder
from tts_server.engines.kokoro.phonemes import ACCENTS
from tts_server.engines.voices import Voice
from tts_server.errors import InvalidInput, ModelUnavailable

DEFAULT_VOICE = "af_heart"
# The first letter is the language, and the second says female or male.
_ON_THE_HUB = """
    af_alloy af_aoede af_bella af_heart af_jessica af_kore af_nicole af_nova af_river af_sarah af_sky
    am_adam am_echo am_eric am_fenrir am_liam am_michael am_onyx am_puck am_santa
    bf_alice bf_emma bf_isabella bf_lily bm_daniel bm_fable bm_george bm_lewis
    ef_dora em_alex em_santa ff_siwis hf_alpha hf_beta hm_omega hm_psi if_sara im_nicola pf_dora pm_alex pm_santa
"""
_LANGUAGES = {"a": "en-US", "b": "en-GB", "e": "es", "f": "fr", "h": "hi", "i": "it", "p": "pt-BR"}
# espeak cannot read kanji, and gives Chinese in an alphabet that the model has not learnt.
_REFUSED = {"j": "Japanese", "z": "Chinese"}
_USUAL_NAME = re.compile(r"([a-z])[fm]_\w+")

NAMESAKES = {
    "nova": "af_nova", "echo": "am_echo", "onyx": "am_onyx", "fable": "bm_fable",
    "marin": "af_heart", "coral": "af_bella", "sage": "af_sarah", "shimmer": "af_aoede",
    "ash": "am_fenrir", "cedar": "am_michael", "verse": "am_puck", "ballad": "bm_george",
}  # fmt: skip
"""A voice for each of OpenAI's names: the one that is named after it, or else one of the same sex."""

MAX_BLENDED = 8
STYLE_SIZE = 256
_LONGEST_PART = 100
# As Kokoro-FastAPI writes it: af_bella(2)+af_sky(1).
_BLENDED = re.compile(r"\s*(?P<name>[^()]+?)\s*(?:\(\s*(?P<weight>[0-9]{0,6}\.?[0-9]{1,6})\s*\)\s*)?")


def voice_names(model: str) -> list[str]:
    """The voices that can speak here, of a folder or a hub id."""
    if (folder := as_folder(model)) is None:
        return _ON_THE_HUB.split()
    names = [file.stem for file in sorted(folder.glob("voices/*.bin")) if _initial(file.stem) not in _REFUSED]
    if not names:
        raise ModelUnavailable(
            f"The folder {folder} has no voice that can speak here. Put one in it, such as voices/{DEFAULT_VOICE}.bin."
        )
    return names


def describe(name: str, known: Collection[str], language: str) -> Voice | None:
    """The voice of this name, or the blend that it stands for. None if a part of it is not `known`.

    `language` is for a voice whose name does not tell. Raises InvalidInput for a name that can never be spoken.
    """
    pieces = name.split("+", MAX_BLENDED)
    parts = [part for piece in pieces if len(piece) <= _LONGEST_PART and (part := _BLENDED.fullmatch(piece))]
    if len(parts) < len(pieces) or len(parts) > MAX_BLENDED:
        if len(pieces) == 1:
            return None
        raise InvalidInput(f"A blend has up to {MAX_BLENDED} voices, each with a weight or none, as in NAME(2)+NAME.")
    spellings = {each.casefold(): each for each in known}
    weights: dict[str, float] = {}
    for part in parts:
        if refused := _REFUSED.get(_initial(key := part["name"].casefold())):
            raise InvalidInput(
                f"The voice {key} is for {refused}, which the kokoro engine cannot read. "
                "Run it on a Kokoro server, and use that through the speech-api engine."
            )
        if key not in spellings:
            return None
        weights[spellings[key]] = weights.get(spellings[key], 0.0) + float(part["weight"] or 1)
    if not all(weights.values()):
        raise InvalidInput("A weight in a blend must be more than 0. Leave that voice out.")
    return _voice(weights, language)


def _voice(weights: dict[str, float], language: str) -> Voice:
    """A blend has the language of its heaviest voice, or of the first of those."""
    name = max(weights, key=weights.__getitem__)
    language, blend = _LANGUAGES.get(_initial(name.casefold()), language), []
    if len(weights) > 1:
        blend = [(part, weight / sum(weights.values())) for part, weight in weights.items()]
        name = "+".join(part if weight == 1 else f"{part}({_plainly(weight)})" for part, weight in weights.items())
    return Voice(name, language, takes_phonemes=True, blend=tuple(blend), languages=tuple(ACCENTS))


def _plainly(weight: float) -> str:
    return np.format_float_positional(weight, precision=6, trim="-")


def _initial(name: str) -> str:
    return usual[1] if (usual := _USUAL_NAME.fullmatch(name)) else ""


def read_styles(file: Path) -> NDArray[np.float32]:
    """A voice's style for each number of phonemes, from 1."""
    try:
        content = file.read_bytes()
    except OSError as error:
        raise ModelUnavailable(f"Cannot read {file}: {error.strerror}. Check the model's files.") from None
    if content and len(content) % (4 * STYLE_SIZE) == 0 and np.isfinite(styles := np.frombuffer(content, "<f4")).all():
        return styles.reshape(-1, STYLE_SIZE)
    raise ModelUnavailable(f"{file} is not a Kokoro voice, which is rows of {STYLE_SIZE} floats. Download it again.")
