"""Ways to drive the decoder, and to judge what it gives."""

import asyncio

import numpy as np

from testbed.snac_reference import reference_decode
from tts_server.codec.geometry import STEP_FRAMES
from tts_server.codec.schedule import DecodeState


def assert_exact(chunks, folder, frames, seed):
    samples = np.concatenate(chunks)
    assert samples.dtype == np.float32
    assert len(samples) == 2048 * len(frames)
    np.testing.assert_allclose(samples, reference_decode(folder, frames, seed), rtol=0, atol=1e-4)


def urgent():
    return 0.0


async def groups_of(frames, size=1, then=None):
    """Give `frames` in groups. `then` is an error to end with, or an event to wait for."""
    for start in range(0, len(frames), size):
        yield frames[start : start + size]
        await asyncio.sleep(0)
    if isinstance(then, Exception):
        raise then
    if then:
        await then.wait()


async def decode_all(codec, frames, seed=1, size=1, slack=urgent):
    return [chunk async for chunk in codec.decode(groups_of(frames, size), seed=seed, slack=slack)]


def step_at_random(stepper, utterances, random):
    """Decode (frames, seed) pairs with steps of any size and company. Returns the chunks of each."""
    chunks = [[] for _ in utterances]
    streams = {}
    for row, (frames, seed) in enumerate(utterances):
        stream = DecodeState(row, seed)
        streams[stream] = list(frames)
    while unfinished := [stream for stream in streams if stream.backlog > 0 or not stream.ended]:
        count = random.choice(STEP_FRAMES)
        chosen = random.sample(unfinished, random.randint(1, min(len(unfinished), stepper.capacity // count)))
        for stream in chosen:
            arriving, streams[stream] = streams[stream][:count], streams[stream][count:]
            stream.add(arriving, now=0)
            if len(arriving) < count and not stream.ended:
                stream.end(now=0)
        samples = stepper.step([stream.take(count, now=0) for stream in chosen], count)
        for stream, chunk in zip(chosen, samples, strict=True):
            chunks[stream.row].append(chunk)
    return chunks
