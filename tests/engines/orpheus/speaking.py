"""Run an Orpheus engine, and compare what it says with `SNAC.decode`."""

from contextlib import asynccontextmanager
from dataclasses import replace

import numpy as np

from testbed.miniature.layout import HERE, load_frames
from testbed.snac_reference import reference_decode
from tts_server.engines.base import Beginning, Feedback, SegmentRequest
from tts_server.engines.orpheus.engine import OrpheusEngine
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.voices import Sampling, Voice
from tts_server.snac import FRAME_SAMPLES, LOOKAHEAD_SAMPLES

CODEC = HERE / "codec"
CODEC_SETTINGS = {"codec": CODEC, "codec_device": "cpu", "codec_precision": "float32", "codec_compile": False}
FRAMES = load_frames()
SEED = 1


@asynccontextmanager
async def started(settings, source):
    engine = OrpheusEngine(settings, ORPHEUS, source, "test")
    try:
        yield engine, await engine.start(lambda state: None)
    finally:
        await engine.close()


def segment(text, max_seconds=10.0, temperature=0.0):
    """Greedy by default: the miniature says the same either way, and sampling is slow on a CPU."""
    return SegmentRequest(text, Voice("tara"), max_seconds, Sampling(temperature, seed=SEED))


async def collect(chunks, into=None):
    """`into` keeps what came before an error."""
    into = [] if into is None else into
    async for chunk in chunks:
        into.append(chunk)
    return into


def assert_sounds_like(chunks, frames):
    np.testing.assert_allclose(np.concatenate(chunks), reference_decode(CODEC, frames, SEED), atol=1e-4)


async def assert_goes_on_exactly(engine, text, kept):
    """Given a sentence's first frames the miniature gives the rest, and the audio joins on with no seam."""
    frames, drawn = FRAMES[text], []
    had = reference_decode(CODEC, frames[:kept], SEED)[: max(0, kept * FRAME_SAMPLES - LOOKAHEAD_SAMPLES)]
    request = replace(
        segment(text), sampling=Sampling(0.0, seed=SEED + 1), beginning=Beginning(frames[:kept], len(had), SEED)
    )
    chunks = await collect(engine.speak(request, Feedback(on_frames=drawn.extend)))
    assert list(map(list, drawn)) == frames[kept:]
    assert_sounds_like([had, *chunks], frames)
