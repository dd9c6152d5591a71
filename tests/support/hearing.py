"""Decode audio, and let Whisper say what is in it."""

import functools
import io
import re
import warnings
from difflib import SequenceMatcher

import av
import numpy as np
import soundfile

RAW_FORMATS = {"pcm": "s16le", "mulaw": "mulaw", "alaw": "alaw"}
SEED = 1
"""For each test that listens to Piper. `piper_server` uses it where a request has no seed.

Another CPU may round differently, so such a test must pass with other seeds too.
"""


def decode(data, format=None, sample_rate=24_000, *, to_rate=24_000):
    """Float samples at `to_rate`. `format` and `sample_rate` matter only for the formats without a header."""
    raw = {"format": RAW_FORMATS[format], "options": {"sample_rate": str(sample_rate)}} if format in RAW_FORMATS else {}
    resampler = av.AudioResampler("flt", "mono", to_rate)
    with av.open(io.BytesIO(data), **raw) as container:
        frames = [out for frame in [*container.decode(audio=0), None] for out in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def pcm_of(file):
    """The exact samples of a WAV or FLAC file, from its bytes or its path."""
    return soundfile.read(io.BytesIO(file) if isinstance(file, bytes) else file, dtype="int16")[0].tobytes()


def loudest_pitch(samples, sample_rate=24_000):
    return np.abs(np.fft.rfft(samples)).argmax() * sample_rate / len(samples)


def words(text):
    return re.findall(r"[a-z']+", text.lower())


def assert_heard(heard, text):
    """Compares letters, and allows a slip: Whisper may mishear a word, and spelling varies."""
    assert SequenceMatcher(None, "".join(heard), "".join(words(text)), autojunk=False).ratio() >= 0.9, heard


@functools.cache
def _whisper():
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    name = "openai/whisper-base"
    return WhisperProcessor.from_pretrained(name), WhisperForConditionalGeneration.from_pretrained(name)


def words_heard(data, format=None, sample_rate=24_000, *, language="en"):
    """The words in up to 30 seconds of audio."""
    samples = decode(data, format, sample_rate, to_rate=16_000)
    assert len(samples) <= 30 * 16_000
    from testbed.snac_reference import one_thread

    with warnings.catch_warnings(action="ignore"), one_thread():
        processor, model = _whisper()
        features = processor(samples, sampling_rate=16_000, return_tensors="pt").input_features
        ids = model.generate(features, language=language, task="transcribe")
    return words(processor.batch_decode(ids, skip_special_tokens=True)[0])
