"""What the model's output says about one take."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tts_server.alignment.aligner.alphabet import Alphabet
from tts_server.alignment.aligner.path import place_words
from tts_server.alignment.aligner.times import time_words
from tts_server.alignment.aligner.word_check import OTHER_WORDS, check_words
from tts_server.alignment.envelope import Envelope
from tts_server.alignment.sounds import find_sounds
from tts_server.alignment.verdict import Verdict
from tts_server.audio.pcm import Samples
from tts_server.text import find_words
from tts_server.timing import WordTime


@dataclass(frozen=True)
class Hearing:
    word_times: list[WordTime] | None
    """One for each of `find_words(spoken)`. None if the take was not heard, or too few of its words were found."""
    verdict: Verdict


UNHEARD = Hearing(None, Verdict())
"""Of a take that could not be listened to. That is no reason to doubt it."""


def hear(
    spoken: str, samples: Samples, logits: NDArray[np.float32], alphabet: Alphabet, frame_seconds: float
) -> Hearing:
    words = find_words(spoken)
    spellings = [alphabet.spell(word[0]) for word in words]
    places = place_words(logits, spellings, alphabet)
    verdict = check_words(words, spellings, places, logits, alphabet)
    found = sum(place is not None for place in places)
    # After an early stop few words are found, but those are right. Among other speech they are found by chance.
    if not found or verdict.doubt == OTHER_WORDS:
        return Hearing(None, verdict)
    envelope = Envelope()
    envelope.add(samples)
    spikes = [place and WordTime(place.start * frame_seconds, place.end * frame_seconds) for place in places]
    sounds = find_sounds(envelope.levels())
    return Hearing(time_words([word[0] for word in words], spikes, sounds, envelope.seconds), verdict)
