import asyncio
import math
import threading
import time
from contextlib import aclosing

import numpy as np
import pytest

from testbed.snac_reference import random_frames
from tests.codec.streams import assert_exact, decode_all, groups_of, urgent
from tts_server.codec import Codec, schedule
from tts_server.codec.codec import READ_AHEAD_FRAMES
from tts_server.codec.stepper import Stepper
from tts_server.errors import EngineError, EngineUnavailable, InvalidInput, Overloaded

pytestmark = pytest.mark.timeout(60)
FRAMES = random_frames(5)


def stalled(count=3):
    return groups_of(random_frames(count), size=count, then=asyncio.Event())


@pytest.fixture
def gate(monkeypatch):
    """Holds the worker inside each step until it is opened, and notes the steps."""
    gate, step = threading.Event(), Stepper.step
    gate.steps = []

    def held_step(self, pieces, frames):
        gate.steps.append(sorted(piece.seed for piece in pieces))
        gate.wait(10)
        return step(self, pieces, frames)

    monkeypatch.setattr(Stepper, "step", held_step)
    yield gate
    gate.set()


async def until(condition):
    async with asyncio.timeout(10):
        while not condition():
            await asyncio.sleep(0.001)


@pytest.mark.parametrize("count", [1, 2, 3, 4])
async def test_short_streams_are_whole(codec, narrow, count):
    chunks = await decode_all(codec, FRAMES[:count])
    assert all(len(chunk) for chunk in chunks)
    assert_exact(chunks, narrow, FRAMES[:count], 1)


async def test_no_frames_give_no_chunks(codec):
    async def empty_group():
        yield []

    assert await decode_all(codec, []) == []
    assert [chunk async for chunk in codec.decode(empty_group(), seed=1, slack=urgent)] == []


async def test_streams_of_any_pace_and_urgency_are_exact_together(codec, narrow):
    cases = [(random_frames(40), 0, 40, math.inf), (FRAMES, 2**63 - 1, 1, 0), (random_frames(13, 1), 7, 3, 5)]
    decodes = [decode_all(codec, frames, seed, size, lambda slack=slack: slack) for frames, seed, size, slack in cases]
    for chunks, (frames, seed, _, _) in zip(await asyncio.gather(*decodes), cases, strict=True):
        assert_exact(chunks, narrow, frames, seed)


async def test_each_seed_has_its_own_noise(codec):
    first, second = [np.concatenate(await decode_all(codec, FRAMES, seed)) for seed in (1, 2)]
    assert 0.003 < (first - second).std() < first.std()


@pytest.mark.parametrize(
    ("kept", "skip", "new"),
    [(1, 0, 3), (3, 1387, 1), (9, 9 * 2048 - 4757, 4), (9, 3 * 2048 + 4757, 4), (40, 100, 1), (9, 9 * 2048 - 4757, 0)],
)
async def test_a_take_goes_on_from_any_frame_with_no_seam(codec, narrow, kept, skip, new):
    """The caller has the first samples of a take whose later frames were others."""
    old, rest = random_frames(kept + 3), random_frames(new, 1)
    had = np.concatenate(await decode_all(codec, old, seed=5))[:skip]
    chunks = codec.decode(groups_of(rest), seed=5, slack=urgent, earlier=old[:kept], skip=skip)
    assert_exact([had, *[chunk async for chunk in chunks]], narrow, old[:kept] + rest, 5)


@pytest.mark.parametrize("seed", [-1, 2**63])
async def test_a_seed_out_of_range_is_refused(codec, seed):
    with pytest.raises(InvalidInput, match="seed"):
        await decode_all(codec, FRAMES, seed)


async def test_three_frames_give_the_first_chunk_without_a_fourth(codec, monkeypatch):
    monkeypatch.setattr(schedule, "HOLD_SECONDS", 1000)
    async with aclosing(codec.decode(stalled(), seed=1, slack=urgent)) as chunks:
        assert len(await anext(chunks)) == 1387


async def test_a_stream_that_is_ahead_is_served_when_its_slack_runs_low(codec, monkeypatch):
    monkeypatch.setattr(schedule, "HOLD_SECONDS", 1000)
    needed_at = time.monotonic() + schedule.SAFETY_SECONDS + 0.1
    async with aclosing(codec.decode(stalled(), seed=1, slack=lambda: needed_at - time.monotonic())) as chunks:
        assert len(await anext(chunks)) == 1387


async def test_a_file_gets_large_chunks_but_never_a_second_at_once(codec):
    chunks = await decode_all(codec, random_frames(32), slack=lambda: math.inf)
    assert max(map(len, chunks)) == 8 * 2048
    assert len(chunks) <= 6


async def test_frames_are_read_during_a_step_and_share_the_next(codec, narrow, gate):
    first = asyncio.create_task(decode_all(codec, FRAMES, seed=1))
    await until(lambda: gate.steps)
    others = [asyncio.create_task(decode_all(codec, FRAMES, seed)) for seed in (2, 3)]
    await asyncio.sleep(0.02)
    gate.set()
    for seed, chunks in enumerate(await asyncio.gather(first, *others), start=1):
        assert_exact(chunks, narrow, FRAMES, seed)
    assert gate.steps[:2] == [[1], [1, 2, 3]]


async def test_a_caller_who_stops_listening_stops_the_reading(codec):
    read = []

    async def endless():
        while True:
            read.append(FRAMES[0])
            yield FRAMES[:1]

    async with aclosing(codec.decode(endless(), seed=1, slack=urgent)) as chunks:
        await anext(chunks)
        await asyncio.sleep(0.05)
        assert READ_AHEAD_FRAMES <= len(read) <= READ_AHEAD_FRAMES + 4


@pytest.mark.parametrize("count", [0, 1, 5])
async def test_an_error_of_the_source_follows_the_audio_of_its_frames(codec, narrow, count):
    chunks = [np.zeros(0, np.float32)]
    with pytest.raises(TimeoutError, match="cut off"):
        async for chunk in codec.decode(groups_of(FRAMES[:count], then=TimeoutError("cut off")), seed=1, slack=urgent):
            chunks.append(chunk)
    assert_exact(chunks, narrow, FRAMES[:count], 1)


@pytest.mark.parametrize("frame", [[0] * 6, [0] * 8, [0] * 6 + [4096], [-1] + [0] * 6])
async def test_a_bad_frame_fails_only_its_own_stream(codec, narrow, frame):
    bad, good = await asyncio.gather(decode_all(codec, [frame]), decode_all(codec, FRAMES), return_exceptions=True)
    assert isinstance(bad, EngineError)
    assert "7 codes from 0 to 4095" in bad.message
    assert_exact(good, narrow, FRAMES, 1)


async def test_closing_frees_the_row_and_lets_go_of_the_source(codec, narrow):
    sources = [stalled() for _ in range(4)]
    streams = [codec.decode(source, seed=9, slack=urgent) for source in sources]
    for stream in streams:
        await anext(stream)
    with pytest.raises(Overloaded):
        await decode_all(codec, FRAMES)
    for stream, source in zip(streams, sources, strict=True):
        await stream.aclose()
        assert not source.ag_running
        assert_exact(await decode_all(codec, FRAMES), narrow, FRAMES, 1)


async def test_a_row_that_is_freed_during_its_step_serves_the_next_stream_exactly(codec, narrow, gate):
    leaving = asyncio.create_task(decode_all(codec, random_frames(8, 1), seed=9, size=8))
    await until(lambda: gate.steps)
    leaving.cancel()
    await asyncio.wait([leaving])
    following = asyncio.create_task(decode_all(codec, FRAMES))
    await asyncio.sleep(0.01)
    gate.set()
    assert_exact(await following, narrow, FRAMES, 1)


@pytest.mark.parametrize("cancels", [1, 2])
async def test_cancelling_waits_for_a_source_that_is_slow_to_stop(codec, cancels):
    phases = []

    async def slow_to_stop():
        try:
            phases.append("reading")
            yield await asyncio.Future()
        finally:
            phases.append("stopping")
            await asyncio.sleep(0.02)

    source = slow_to_stop()
    task = asyncio.ensure_future(anext(codec.decode(source, seed=1, slack=urgent)))
    for phase in ["reading", "stopping"][:cancels]:
        await until(lambda phase=phase: phase in phases)
        task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert source.ag_frame is None


def run_out_of_memory(self, pieces, frames):
    raise RuntimeError("out of memory")


def overflow(self, pieces, frames):
    return [np.float32([0, np.nan]) for _ in pieces]


@pytest.mark.parametrize(("step", "cause"), [(run_out_of_memory, "out of memory"), (overflow, "codec_precision")])
async def test_a_failed_step_fails_its_streams_and_the_next_works(codec, narrow, monkeypatch, step, cause):
    with monkeypatch.context() as patch, pytest.raises(EngineError, match=cause):
        patch.setattr(Stepper, "step", step)
        await decode_all(codec, FRAMES)
    assert_exact(await decode_all(codec, FRAMES), narrow, FRAMES, 1)


async def test_closing_the_codec_ends_its_streams_and_its_thread(narrow):
    before = set(threading.enumerate())
    codec = Codec.load(narrow, device="cpu", max_streams=1)
    [worker] = set(threading.enumerate()) - before
    chunks = codec.decode(stalled(), seed=1, slack=urgent)
    await anext(chunks)
    codec.close()
    codec.close()
    assert not worker.is_alive()
    with pytest.raises(EngineUnavailable):
        await anext(chunks)
    with pytest.raises(EngineUnavailable):
        await decode_all(codec, FRAMES)
