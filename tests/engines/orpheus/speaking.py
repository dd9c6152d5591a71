"""Run an Orpheus engine, and compare what it says with `SNAC.decode`."""

from contextlib import asynccontextmanager

import numpy as np

from testbed.miniature.layout import HERE, load_frames
from testbed.snac_reference import reference_decode
from tts_server.engines.base import SegmentRequest
from tts_server.engines.orpheus.engine import OrpheusEngine
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.engines.voices import Sampling, Voice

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
