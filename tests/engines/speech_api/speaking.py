import numpy as np

from tests.engines.speech_api.servers import sound
from tts_server.engines.base import Feedback, SegmentRequest

TEXT = "A private sentence."


def chunks_of(engine, voice=None, max_seconds=10, **request):
    return engine.speak(SegmentRequest(TEXT, engine.voices.find(voice), max_seconds, **request), Feedback())


async def say(engine, voice=None, into=None, **request):
    into = [] if into is None else into
    async for chunk in chunks_of(engine, voice, **request):
        assert len(chunk) and chunk.dtype == np.float32
        into.append(chunk)
    return np.concatenate(into)


def assert_is_the_sound(samples):
    """The whole second at 24 kHz, sample for sample. A resampler's filter blurs the two ends."""
    assert len(samples) == 24_000
    np.testing.assert_allclose(samples[50:-50], sound()[50:-50, 0], atol=1e-3)
