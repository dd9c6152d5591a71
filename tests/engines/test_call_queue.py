"""The order of a network's calls, in virtual time. A call takes a third as long as its audio."""

import asyncio
import itertools
import math
import time

import pytest

from testbed.virtual_time import virtual
from tts_server.engines.onnx.call_queue import CallQueue

NUMBERS = itertools.count()


async def listen(queue, segments, *, after=0.0, is_live=True):
    """The wait for the first sound, and the gaps that follow it, for segments of so many seconds."""
    await asyncio.sleep(after)
    asked, number, waits = time.monotonic(), next(NUMBERS), []
    plays_until = asked

    def urgency():
        return max(0, plays_until - time.monotonic()) if is_live else math.inf, number

    for seconds in segments:
        async with queue.hold(urgency):
            await asyncio.sleep(seconds / 3)
        waits.append(max(0, time.monotonic() - plays_until))
        plays_until += waits[-1] + seconds
        await asyncio.sleep(0.002 * is_live)  # The next segment takes a moment to reach the engine.
    return waits[0], sum(waits[1:])


@virtual
async def test_a_new_turn_waits_where_it_would_leave_a_gap():
    """Taking turns, the first listener would have 1.5 s to play, and 0.5 + 1.3 s to wait."""
    queue = CallQueue(max_wait=30)
    first, second = await asyncio.gather(listen(queue, [1.5, 3.9]), listen(queue, [1.5, 3.9], after=0.1))
    assert first == pytest.approx((0.5, 0))
    assert second == pytest.approx((0.4 + 1.3 + 0.5, 0), abs=0.02)


@virtual
async def test_it_waits_only_for_the_running_call_of_a_listener_who_is_far_ahead():
    queue = CallQueue(max_wait=30)
    first, second = await asyncio.gather(listen(queue, [3] * 20), listen(queue, [1.5], after=10.5))
    assert first == pytest.approx((1, 0))
    assert second == pytest.approx((0.5 + 0.5, 0), abs=0.04)


@virtual
async def test_a_crowd_waits_for_its_first_sound_and_hears_no_gap():
    queue = CallQueue(max_wait=30)
    heard = await asyncio.gather(*(listen(queue, [1.5, 3, 6]) for _ in range(6)))
    assert [gaps for _, gaps in heard] == [0] * 6


@virtual
async def test_the_wait_has_a_limit():
    queue = CallQueue(max_wait=5)

    async def always_nearly_dry():
        for _ in range(20):
            async with queue.hold(lambda: (0.1, -1)):
                await asyncio.sleep(1)

    _, (wait, _) = await asyncio.gather(always_nearly_dry(), listen(queue, [1.5], after=0.5))
    assert wait == pytest.approx(5.5 + 0.5, abs=0.02)


@virtual
async def test_files_lose_no_time_between_their_calls():
    queue, began = CallQueue(max_wait=30), time.monotonic()
    await asyncio.gather(*(listen(queue, [3], is_live=False) for _ in range(10)))
    assert time.monotonic() - began == pytest.approx(10)
