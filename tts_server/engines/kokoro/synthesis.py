"""The synthesis of one segment by Kokoro's network. All of this blocks."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from tts_server.audio.pcm import SAMPLE_RATE, Samples
from tts_server.audio.trim import CONSONANT_LEVEL, WINDOW
from tts_server.engines.base import SegmentRequest
from tts_server.engines.kokoro.network import SAMPLES_PER_STEP
from tts_server.engines.kokoro.phonemes import ACCENTS
from tts_server.engines.onnx.parts import SpokenPart, SpokenPhonemes, speak_in_parts
from tts_server.engines.onnx.session import StoppableSession
from tts_server.engines.onnx.word_times import WordMatcher

# The longest ordinary segment has about 220. The network takes 510, but then rushes, and a call would take too long.
MAX_PHONEMES = 256
# A phoneme sounds this long before the time that the network gives it.
LEAD_SECONDS = 0.045
_PAUSE = re.compile(r"\A|[,;:.!?][ ,;:.!?]*")
_SILENCE = re.compile(b"\1{6,}")
"""Among a byte for each window, which is 1 if it is quiet. The closure before a p or a t is shorter."""
# The network draws no noise. So a seed gives another take by the style for a text of another length, and another pace.
SEEDED_LENGTHS = (0.6, 1.6)
SEEDED_SPEEDS = (0.97, 1.03)


def synthesize(
    session: StoppableSession,
    vocabulary: Mapping[str, int],
    styles: Sequence[tuple[NDArray[np.float32], float]],
    request: SegmentRequest,
    words: Sequence[re.Match[str]] = (),
) -> Iterator[SpokenPart]:
    """`styles` has the table of each voice in the blend, with its share.

    All the sentences go into one call, since the model reads a short text worst, and opens each call with silence.
    """

    def known(phonemes: str) -> list[str]:
        return [phoneme for phoneme in phonemes if phoneme in vocabulary]

    def speak(phonemes: list[str], _: list[str]) -> SpokenPhonemes:
        row = max(1, round(length_factor * len(phonemes)))
        style = sum(share * table[min(row, len(table)) - 1] for table, share in styles)
        inputs: dict[str, NDArray[np.generic]] = {
            "input_ids": np.array([[0, *(vocabulary[phoneme] for phoneme in phonemes), 0]], np.int64),
            "style": np.array([style], np.float32),
            "speed": np.array([speed], np.float32),
        }
        audio, steps = session.run(None, inputs)
        return SpokenPhonemes(audio.ravel(), phoneme_edges("".join(phonemes), steps.ravel(), audio.ravel()))

    length_factor = speed = 1.0
    if request.sampling.seed is not None:
        random = np.random.default_rng(request.sampling.seed)
        length_factor, speed = random.uniform(*SEEDED_LENGTHS), random.uniform(*SEEDED_SPEEDS)
    accent, text = ACCENTS[request.voice.language], request.text
    phrases = [(start, end, known(accent.dictated(ipa))) for start, end, ipa in request.phonemes]
    matcher = WordMatcher(words, lambda word: known(accent.pronounce(word)), phrases)
    yield from speak_in_parts(text, [known(accent.read(text, request.phonemes))], matcher, speak, MAX_PHONEMES)


def phoneme_edges(phonemes: str, steps: NDArray[np.float32], audio: Samples) -> NDArray[np.float64]:
    """The second at which each phoneme starts, and then the one at which the last ends. `steps` are the ids' lengths.

    The network gives much of a pause to the sound before it, so each pause's edges are moved to those of its silence.
    """
    edges = np.maximum(0.0, np.cumsum(steps[:-1], dtype=np.float64) * SAMPLES_PER_STEP / SAMPLE_RATE - LEAD_SECONDS)
    windows, rate = audio[: len(audio) // WINDOW * WINDOW].reshape(-1, WINDOW), SAMPLE_RATE / WINDOW
    quiet = (windows.std(axis=1) < CONSONANT_LEVEL).tobytes()
    for first, after in (pause.span() for pause in _PAUSE.finditer(phonemes)):
        low, high = edges[first - 1] if first else 0.0, edges[min(after + 1, len(phonemes))]
        silences = _SILENCE.finditer(quiet, math.ceil(low * rate), math.floor(high * rate))
        if silence := max(silences, key=lambda found: len(found[0]), default=None):
            edges[first : after + 1] = silence.start() / rate
            if after < len(phonemes):
                edges[after] = silence.end() / rate
    return edges
