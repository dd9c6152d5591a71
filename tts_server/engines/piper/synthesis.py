"""One segment's calls to a voice. All of this blocks."""

import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tts_server.engines.piper.phonemes import in_parts
from tts_server.engines.piper.word_times import WordMatcher, phoneme_edges
from tts_server.pcm import SAMPLE_RATE, Samples, duration_of, silence
from tts_server.resampling import resample
from tts_server.word_time import WordTime

if TYPE_CHECKING:
    from piper import PiperVoice

SENTENCE_PAUSE = 0.25
# Piper scales each sentence to full scale, which would clip when it is resampled or encoded.
VOLUME = 0.8

# A fork in mid-call would leave espeak locked for ever in the child.
_phonemizing = threading.Lock()
if sys.platform != "win32":
    os.register_at_fork(
        before=_phonemizing.acquire, after_in_parent=_phonemizing.release, after_in_child=_phonemizing.release
    )


class Part(NamedTuple):
    """The audio of one call: a sentence, or some of a long one."""

    samples: Samples
    is_last: bool
    stretch: float
    """How many times longer the segment's phonemes say that it is than its characters do."""
    word_times: list[WordTime]
    """Of the words that start in it, from the start of the segment."""


class StoppableSession:
    """Stands in for a voice's ONNX session during one segment, so that a call that nobody waits for can be ended."""

    def __init__(self, session: Any) -> None:
        import onnxruntime

        self._session = session
        self._options = onnxruntime.RunOptions()
        self._options.log_severity_level = 4  # It would log each stop as an error. Real ones are raised.

    def run(self, outputs: object, inputs: object) -> Any:
        return self._session.run(outputs, inputs, self._options)

    def stop(self) -> None:
        self._options.terminate = True


def synthesize(
    model: "PiperVoice", session: StoppableSession, text: str, words: Sequence[re.Match[str]] = ()
) -> Iterator[Part]:
    """Each step makes one call to the model."""
    sentences = _phonemize(model, text)
    # A budget counts about one phoneme for a character, but a letter that espeak has to name has up to twenty.
    stretch = max(1.0, sum(map(len, sentences)) / max(1, len(text)))
    speaker = replace(model, session=session)
    matcher = WordMatcher(words, _pronouncer(model, text, sentences))
    rate, seconds = model.config.sample_rate, 0.0
    for sentence in sentences:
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
            yield Part(audio, is_last, stretch, times)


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
