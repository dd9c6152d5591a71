"""Piper's speech for the benchmark's sentences, with its own word times and the judge's."""

import hashlib
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.listening.judge import judged_times
from tts_server.alignment.phonetics import is_tag
from tts_server.audio.pcm import SAMPLE_RATE, silence
from tts_server.audio.tempo import Tempo
from tts_server.engines.piper import loading
from tts_server.engines.piper.synthesis import NoisySession, synthesize
from tts_server.text import TextRules, find_words, split_text

VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
SPEECH_RMS = 0.06
NOISE_RMS = 0.003


@dataclass(frozen=True)
class Clip:
    """One segment's audio. Times have a row for each word: its start and its end."""

    voice: str
    spoken: str
    expected_seconds: float
    samples: np.ndarray
    times: np.ndarray
    """The judge's."""
    own_times: np.ndarray | None
    """Piper's."""

    @property
    def is_word(self):
        """For each row of the times, whether it is a word's and not a tag's."""
        return np.array([not is_tag(word[0]) for word in find_words(self.spoken)])


class Cache:
    """Results on disk, so that a run that was stopped goes on where it was."""

    def __init__(self, folder):
        self._folder = folder
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def get(self, key, make):
        """The arrays that `make` returns."""
        path = self._folder / f"{hashlib.sha256(key).hexdigest()}.npz"
        if not path.exists():
            np.savez(unfinished := path.with_suffix(".part.npz"), *make())
            unfinished.rename(path)
        with np.load(path) as arrays:
            return list(arrays.values())


def clips(results, tuning):
    """The voices take turns. The tuning set has other sentences.

    Returns the clips, and how many were left out because the judge could not time them.
    """
    lines = Path(__file__).with_name("tuning.txt" if tuning else "sentences.txt").read_text("utf-8").splitlines()
    segments = [segment for line in lines for segment in split_text(line, TextRules())]
    made = []
    for turn, voice in enumerate(VOICES):
        for segment in segments[turn :: len(VOICES)]:
            spoken = segment.spoken
            samples, own_times, times = results.get(f"{voice} {spoken}".encode(), partial(_speak, voice, spoken))
            if len(times):
                made.append(Clip(voice, spoken, segment.expected_seconds, samples, times, own_times))
    return made, len(segments) - len(made)


@cache
def _model(voice):
    return loading.load(loading.fetch(voice))


def _speak(voice, spoken):
    model = _model(voice)
    parts = list(synthesize(model, NoisySession(model.session, seed=0), spoken, find_words(spoken)))
    samples = np.concatenate([part.samples for part in parts])
    return samples, np.array([time for part in parts for time in part.word_times]), judged_times(spoken, samples)


def roughened(clip, random):
    """Less tidy than Piper: another pace, a late start, long pauses, a hesitation in every third, and noise.

    The levels of the speech and the noise are those reported for Orpheus.
    """
    speed = random.uniform(0.75, 1.1)
    tempo = Tempo(speed)
    samples, times = np.concatenate([tempo.process(clip.samples), tempo.flush()]), clip.times / speed
    words = find_words(clip.spoken)
    pauses = {0: random.uniform(0.1, 0.6)}
    if len(words) > 1 and random.random() < 1 / 3:
        pauses[int(random.integers(1, len(words)))] = random.uniform(0.15, 0.6)
    for index in range(1, len(words)):
        if clip.spoken[words[index - 1].end() : words[index].start()].strip() and random.random() < 0.7:
            pauses[index] = random.uniform(0.0, 0.6)
    samples *= SPEECH_RMS / samples.std()
    for index in sorted(pauses, reverse=True):
        place = round((times[index - 1, 1] + times[index, 0]) / 2 * SAMPLE_RATE) if index else 0
        samples = np.insert(samples, min(place, len(samples)), silence(pauses[index]))
        times[index:] += pauses[index]
    samples = np.append(samples, silence(random.uniform(0.0, 0.4)))
    samples += random.normal(0, NOISE_RMS, len(samples)).astype(np.float32)
    return replace(clip, samples=samples, times=times, own_times=None)
