"""The synthesis of one segment, as a series of calls to a voice. All of this blocks."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tts_server.audio.pcm import SAMPLE_RATE, Samples, duration_of, silence
from tts_server.audio.resample import resample
from tts_server.engines.espeak import espeak_phonemes, phonemize_as_dictated, with_audible_pauses
from tts_server.engines.piper.loading import NOISE_INPUT
from tts_server.engines.piper.phonemes import in_parts, spellings_in, with_clear_letters
from tts_server.engines.piper.word_times import WordMatcher, phoneme_edges
from tts_server.timing import WordTime
from tts_server.utils.forks import fork_safe_lock
from tts_server.utils.ipa import WordPhonemes
from tts_server.utils.language_codes import base_of

if TYPE_CHECKING:
    from piper import PiperVoice

SENTENCE_PAUSE = 0.25
# Piper scales each sentence to full scale, which would clip when it is resampled or encoded.
VOLUME = 0.8
# A voice uses 192 values for a frame, and an id lasts two to three frames.
NOISE_PER_ID = 600
# Noise makes speech lively, but turns some letters into others, and a spelling has no context to set that right.
NOISE_IN_SPELLING = 0.3

# A fork in mid-call would leave espeak locked for ever in the child.
_phonemizing = fork_safe_lock()


class SpokenPart(NamedTuple):
    """The audio of one call: a sentence, or some of a long one."""

    samples: Samples
    is_last: bool
    stretch: float
    """How many times longer the segment's phonemes say that it is than its characters do."""
    word_times: list[WordTime]
    """Of the words that start in it, from the start of the segment."""


class StoppableSession:
    """A wrapper of a voice's ONNX session, for one segment.

    It gives each call its noise, which follows from `seed` or is random, and can end a call that nobody waits for.
    """

    def __init__(self, session: Any, seed: int | None = None) -> None:
        import onnxruntime

        self._session = session
        self._random = np.random.default_rng(seed)
        self._options = onnxruntime.RunOptions()
        self._options.log_severity_level = 4  # It would log each stop as an error. Real ones are raised.

    def run(self, outputs: object, inputs: dict[str, NDArray[Any]]) -> Any:
        noise = self._random.standard_normal(NOISE_PER_ID * inputs["input"].size, np.float32)
        return self._session.run(outputs, {**inputs, NOISE_INPUT: noise}, self._options)

    def stop(self) -> None:
        self._options.terminate = True


def synthesize(
    model: "PiperVoice",
    session: StoppableSession,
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
        sentences, phrases = _phonemize(model, with_clear_letters(text, english=False)), []
    # A budget counts about one phoneme for a character, but a letter that espeak has to name has up to twenty.
    stretch = max(1.0, sum(map(len, sentences)) / max(1, len(text)))
    pronounce = _pronouncer(model, text, sentences)
    spellings = ["".join(pronounce(letters)) for letters in spellings_in(text)]
    matcher = WordMatcher(words, pronounce, phrases)
    rate, seconds = model.config.sample_rate, 0.0
    for sentence in sentences:
        spells = any(spelling in "".join(sentence) for spelling in spellings)
        speaker = _speaker(model, session, NOISE_IN_SPELLING if spells else 1.0)
        parts = list(in_parts(sentence))
        for phonemes in parts:
            ids = model.phonemes_to_ids(phonemes)
            raw, lengths = speaker.phoneme_ids_to_audio(ids, include_alignments=True)
            audio = np.asarray(raw, np.float32)
            audio = resample(audio * (VOLUME / max(float(np.abs(audio).max()), 1e-3)), rate, SAMPLE_RATE)
            ends_sentence, in_last_sentence = phonemes is parts[-1], sentence is sentences[-1]
            is_last, times = ends_sentence and in_last_sentence, []
            if words and lengths is not None:
                edges = seconds + phoneme_edges(phonemes, ids, lengths, model.config.phoneme_id_map) / rate
                times = matcher.times(phonemes, edges.tolist(), is_last)
            if ends_sentence and not in_last_sentence:
                audio = np.concatenate([audio, silence(SENTENCE_PAUSE)])
            seconds += duration_of(audio)
            yield SpokenPart(audio, is_last, stretch, times)


def _speaker(model: "PiperVoice", session: StoppableSession, noise: float) -> "PiperVoice":
    """The voice on this session, with `noise` times its own noise."""
    own = model.config
    config = replace(own, noise_scale=noise * own.noise_scale, noise_w_scale=noise * own.noise_w_scale)
    return replace(model, session=session, config=config)


def _espeak(model: "PiperVoice", text: str, *, english: bool) -> list[list[str]]:
    return _phonemize(model, with_audible_pauses(with_clear_letters(text, english=english)))


def _phonemize(model: "PiperVoice", text: str) -> list[list[str]]:
    with _phonemizing:
        # Piper would read [[…]] as phonemes.
        return [phonemes for phonemes in model.phonemize(re.sub(r"\[(?=\[)", "[ ", text)) if phonemes]


def _pronouncer(model: "PiperVoice", text: str, sentences: list[list[str]]) -> Callable[[str], list[str]]:
    """A quick way to about the phonemes that some of `text` has in `sentences`."""
    if model.config.phoneme_type in ("espeak", "text"):
        plain = replace(model, use_tashkeel=False)  # Arabic's vowels come from a network, too slow to run by the word.
        return lambda piece: [phoneme for sentence in _phonemize(plain, piece) for phoneme in sentence]
    # The other phonemizers are networks or need the context, so a piece gets only its share of the length.
    share = sum(map(len, sentences)) / max(1, len(text))
    return lambda piece: ["ə"] * max(1, round(share * len(piece)))
