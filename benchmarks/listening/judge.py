"""When each word starts according to PocketSphinx, which shares nothing with what is measured.

It is a forced aligner of the classic kind: hidden Markov models of phones, a pronouncing dictionary, 10 ms frames.
"""

import functools
import re

import numpy as np

from tts_server.pcm import SAMPLE_RATE, to_pcm16
from tts_server.resampling import resample
from tts_server.text import find_words

RATE = 16_000
FRAME_SECONDS = 0.01
MARGIN_SECONDS = 0.2


@functools.cache
def _decoder():
    from pocketsphinx import Decoder

    return Decoder(samprate=RATE, lm=None, bestpath=False, loglevel="FATAL")


def judged_times(spoken, samples):
    """A row for each word: its start and its end. No rows if a word is not in the dictionary, or is not found."""
    decoder, nothing = _decoder(), np.zeros((0, 2))
    parts = [_entries(word[0]) for word in find_words(spoken)]
    entries = [entry for part in parts for entry in part]
    if not all(map(decoder.lookup_word, entries)):
        return nothing
    # Its models have never met digital silence, nor speech that starts on the first sample.
    audio = np.pad(resample(samples, SAMPLE_RATE, RATE), round(MARGIN_SECONDS * RATE))
    audio += np.random.default_rng(0).normal(0, 3e-4, len(audio)).astype(np.float32)
    decoder.reinit_feat()
    decoder.set_align_text(" ".join(entries))
    decoder.start_utt()
    decoder.process_raw(to_pcm16(audio), full_utt=True)
    decoder.end_utt()
    found = [each for each in decoder.seg() or () if each.word[0].isalpha()]
    if len(found) != len(entries):
        return nothing
    ends = np.cumsum([len(part) for part in parts])
    frames = [
        (found[end - len(part)].start_frame, found[end - 1].end_frame + 1)
        for part, end in zip(parts, ends, strict=True)
    ]
    return np.array(frames) * FRAME_SECONDS - MARGIN_SECONDS


def _entries(word):
    if word.isupper() and len(word) > 1:
        return [f"{letter}." for letter in word.lower() if letter.isalpha()]
    return re.split("-", word.lower().replace("’", "'"))
