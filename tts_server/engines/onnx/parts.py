"""The speaking of one segment's phonemes, as a series of calls to a network. All of this blocks."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tts_server.audio.pcm import Samples, duration_of, silence
from tts_server.engines.onnx.phonemes import in_parts
from tts_server.engines.onnx.word_times import WordMatcher
from tts_server.timing import WordTime

SENTENCE_PAUSE = 0.25


class SpokenPhonemes(NamedTuple):
    """The result of one call to a network."""

    samples: Samples
    edges: NDArray[np.float64] | None
    """The second at which each phoneme starts, and then the one at which the last ends, if the network tells."""


class SpokenPart(NamedTuple):
    """The audio of one call, as a part of its segment."""

    samples: Samples
    is_last: bool
    stretch: float
    """How many times longer the segment's phonemes say that it is than its characters do."""
    word_times: list[WordTime]
    """Of the words that start in it, from the start of the segment."""


def speak_in_parts(
    text: str,
    sentences: list[list[str]],
    matcher: WordMatcher,
    speak: Callable[[list[str], list[str]], SpokenPhonemes],
    max_phonemes: int,
) -> Iterator[SpokenPart]:
    """Each step makes one call to `speak`, with some phonemes and the sentence that they are from."""
    # A budget counts about one phoneme for a character, but a letter that espeak has to name has up to twenty.
    stretch = max(1.0, sum(map(len, sentences)) / max(1, len(text)))
    seconds = 0.0
    for sentence in sentences:
        parts = list(in_parts(sentence, max_phonemes))
        for phonemes in parts:
            audio, edges = speak(phonemes, sentence)
            ends_sentence, in_last_sentence = phonemes is parts[-1], sentence is sentences[-1]
            is_last = ends_sentence and in_last_sentence
            times = [] if edges is None else matcher.times(phonemes, (seconds + edges).tolist(), is_last)
            if ends_sentence and not in_last_sentence:
                audio = np.concatenate([audio, silence(SENTENCE_PAUSE)])
            seconds += duration_of(audio)
            yield SpokenPart(audio, is_last, stretch, times)
