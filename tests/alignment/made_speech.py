"""Audio whose every sound has a known place, in which tones stand for vowels and noise for an s."""

import numpy as np

from tts_server.alignment.envelope import Envelope
from tts_server.audio.pcm import SAMPLE_RATE, silence


def vowel(seconds, level=0.2):
    return (level * np.sin(2 * np.pi * 375 * np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE)).astype(np.float32)


def hiss(seconds, level=0.05):
    return np.random.default_rng(0).normal(0, level, round(seconds * SAMPLE_RATE)).astype(np.float32)


def breath(seconds, db=-48):
    """Noise between 700 Hz and 3 kHz, with neither a voice's pitch nor the hiss of an s."""
    noise = hiss(seconds)
    hertz = np.fft.rfftfreq(len(noise), 1 / SAMPLE_RATE)
    noise = np.fft.irfft(np.fft.rfft(noise) * ((hertz > 700) & (hertz < 3000)), len(noise))
    return (noise * 10 ** (db / 20) / noise.std()).astype(np.float32)


def room_tone(seconds):
    """The silence of Orpheus's pauses."""
    return hiss(seconds, level=0.0004)


def rumble(seconds, db=-43, hertz=12):
    """What Orpheus opens with."""
    times = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    return room_tone(seconds) + (2**0.5 * 10 ** (db / 20) * np.sin(2 * np.pi * hertz * times)).astype(np.float32)


def laugh():
    """A second of breath with two voiced bursts."""
    return audio(breath(0.4, -32), vowel(0.06), breath(0.14, -36), vowel(0.06), breath(0.34, -34))


def babble(seconds, seed=0):
    """Syllables of all lengths and levels, with no pause."""
    random = np.random.default_rng(seed)
    syllables = [vowel(random.uniform(0.04, 0.16), 0.3 * 10 ** -random.random()) for _ in range(int(seconds * 25) + 1)]
    return np.concatenate(syllables)[: round(seconds * SAMPLE_RATE)]


def audio(*pieces):
    """A number is that many seconds of silence."""
    return np.concatenate([silence(0), *(piece if np.ndim(piece) else silence(piece) for piece in pieces)])


def envelope_of(*pieces):
    envelope = Envelope()
    envelope.add(audio(*pieces))
    return envelope
