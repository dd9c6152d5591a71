"""The synthesis of one segment by a Piper voice. All of this blocks."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.audio.resample import resample
from tts_server.engines.onnx.espeak import espeak_phonemes, phonemize_as_dictated, phonemize_safely, with_audible_pauses
from tts_server.engines.onnx.parts import SpokenPart, SpokenPhonemes, speak_in_parts
from tts_server.engines.onnx.phonemes import spellings_in, with_clear_letters
from tts_server.engines.onnx.session import StoppableSession
from tts_server.engines.onnx.word_times import WordMatcher
from tts_server.engines.piper.loading import NOISE_INPUT
from tts_server.utils.ipa import WordPhonemes
from tts_server.utils.language_codes import base_of

if TYPE_CHECKING:
    from piper import PiperVoice

# The longest ordinary segment has 200 to 300. Time and memory grow faster than the count.
MAX_PHONEMES = 360
# Piper scales each sentence to full scale, which would clip when it is resampled or encoded.
VOLUME = 0.8
# A voice uses 192 values for a frame, and an id lasts two to three frames.
NOISE_PER_ID = 600
# Noise makes speech lively, but turns some letters into others, and a spelling has no context to set that right.
NOISE_IN_SPELLING = 0.3


class NoisySession(StoppableSession):
    """A session for one segment that gives each call its noise, which follows from `seed` or is random."""

    def __init__(self, session: Any, seed: int | None = None) -> None:
        super().__init__(session)
        self._random = np.random.default_rng(seed)

    def run(self, outputs: object, inputs: dict[str, NDArray[Any]]) -> Any:
        noise = self._random.standard_normal(NOISE_PER_ID * inputs["input"].size, np.float32)
        return super().run(outputs, {**inputs, NOISE_INPUT: noise})


def synthesize(
    model: "PiperVoice",
    session: NoisySession,
    text: str,
    words: Sequence[re.Match[str]] = (),
    dictated: Sequence[WordPhonemes] = (),
) -> Iterator[SpokenPart]:
    """Each step makes one call to the model."""
    if model.config.phoneme_type == "espeak":
        language = base_of(model.config.espeak_voice)
        sentences = phonemize_as_dictated(text, dictated, partial(_espeak, model, english=language == "en"), language)
        phrases = [(start, end, espeak_phonemes(ipa, language)) for start, end, ipa in dictated]
    else:
        sentences, phrases = phonemize_safely(model.phonemize, with_clear_letters(text, english=False)), []
    pronounce = _pronouncer(model, text, sentences)
    spellings = ["".join(pronounce(letters)) for letters in spellings_in(text)]

    def speak(phonemes: list[str], sentence: list[str]) -> SpokenPhonemes:
        spells = any(spelling in "".join(sentence) for spelling in spellings)
        speaker = _speaker(model, session, NOISE_IN_SPELLING if spells else 1.0)
        ids, rate = model.phonemes_to_ids(phonemes), model.config.sample_rate
        raw, lengths = speaker.phoneme_ids_to_audio(ids, include_alignments=True)
        audio = np.asarray(raw, np.float32)
        audio = resample(audio * (VOLUME / max(float(np.abs(audio).max()), 1e-3)), rate, SAMPLE_RATE)
        if lengths is None or not words:
            return SpokenPhonemes(audio, None)
        return SpokenPhonemes(audio, phoneme_edges(phonemes, ids, lengths, model.config.phoneme_id_map) / rate)

    yield from speak_in_parts(text, sentences, WordMatcher(words, pronounce, phrases), speak, MAX_PHONEMES)


def phoneme_edges(
    phonemes: list[str], ids: list[int], lengths: NDArray[np.int64], id_map: Mapping[str, Sequence[int]]
) -> NDArray[np.float64]:
    """The sample at which each phoneme starts, and then the one at which the last ends. `lengths` are the ids'.

    The pad between two phonemes counts with the second, which is what it sounds like.
    """
    starts = np.cumsum(lengths) - lengths
    places, place = [], 1
    for phoneme in phonemes:
        own = id_map.get(phoneme, ())  # Piper leaves out a phoneme that the voice lacks.
        place = ids.index(own[0], place) - 1 if own else place
        places.append(place)
        place += 1 + len(own) if own else 0
    return starts[[*places, len(ids) - 2]].astype(np.float64)


def _speaker(model: "PiperVoice", session: NoisySession, noise: float) -> "PiperVoice":
    """The voice on this session, with `noise` times its own noise."""
    own = model.config
    config = replace(own, noise_scale=noise * own.noise_scale, noise_w_scale=noise * own.noise_w_scale)
    return replace(model, session=session, config=config)


def _espeak(model: "PiperVoice", text: str, *, english: bool) -> list[list[str]]:
    return phonemize_safely(model.phonemize, with_audible_pauses(with_clear_letters(text, english=english)))


def _pronouncer(model: "PiperVoice", text: str, sentences: list[list[str]]) -> Callable[[str], list[str]]:
    """A quick way to about the phonemes that some of `text` has in `sentences`."""
    if model.config.phoneme_type in ("espeak", "text"):
        plain = replace(model, use_tashkeel=False)  # Arabic's vowels come from a network, too slow to run by the word.
        return lambda piece: [phoneme for sentence in phonemize_safely(plain.phonemize, piece) for phoneme in sentence]
    # The other phonemizers are networks or need the context, so a piece gets only its share of the length.
    share = sum(map(len, sentences)) / max(1, len(text))
    return lambda piece: ["ə"] * max(1, round(share * len(piece)))
