"""Audio for books that are delivered, and meters that are not the product's own."""

import hashlib
from fractions import Fraction

import av
import numpy as np

from tts_server.audio.pcm import to_pcm16
from tts_server.export.pieces import AudioPiece

RATE = 24_000


def piece_of(samples, chapter=None, reads=None):
    """`reads` is a list, to which the piece's digest is added whenever it is read."""
    pcm = to_pcm16(samples.astype(np.float32))
    digest = hashlib.sha256(pcm).hexdigest()

    def read():
        if reads is not None:
            reads.append(digest)
        return pcm

    return AudioPiece(len(samples), digest, read, chapter)


def sine(hertz, seconds, amplitude=0.3, rate=RATE):
    return (amplitude * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def voice(pitch, seconds, peak=0.5):
    """Syllables of a buzz, one of them stressed. As in speech, the peak is about 16 dB over the loudness."""
    time = np.arange(round(seconds * RATE)) / RATE
    phase = 2 * np.pi * pitch * (time + 0.02 * time**2)
    buzz = sum(np.sin(harmonic * phase) / harmonic**0.8 for harmonic in range(1, 13))
    stress = 1 + np.exp(-(((time - 0.375) / 0.05) ** 2))
    samples = buzz * stress * np.sqrt(np.sin(np.pi * time / seconds)) * np.sin(np.pi * 4 * time) ** 2
    return (samples * peak / np.abs(samples).max()).astype(np.float32)


def ebur128(samples, rate=RATE):
    """FFmpeg's integrated loudness and true peak, in LUFS and dB."""
    graph = av.filter.Graph()
    source = graph.add_abuffer(format="flt", sample_rate=rate, layout="mono", time_base=Fraction(1, rate))
    graph.link_nodes(source, graph.add("ebur128", "metadata=1:peak=true"), graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], format="flt", layout="mono")
    frame.sample_rate, frame.pts = rate, 0
    graph.push(frame)
    for _ in range(len(samples) // (rate // 10)):
        readings = graph.pull().metadata
    return float(readings["lavfi.r128.I"]), 20 * np.log10(float(readings["lavfi.r128.true_peak"]))


def rms(samples):
    return 10 * np.log10(np.mean(np.square(samples)))


def silence_at_the_ends(samples, rate):
    """Seconds under -60 dB."""
    heard = np.flatnonzero(np.abs(samples) > 0.001)
    return heard[0] / rate, (len(samples) - heard[-1]) / rate
