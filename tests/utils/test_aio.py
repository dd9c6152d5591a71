import asyncio
import time
from contextlib import closing

import pytest

from testbed.virtual_time import virtual
from tts_server.utils.aio import Deadline, KeyedLock, to_last_tick


@pytest.mark.parametrize(("seconds", "ends_at"), [(-1, 0.01), (0.05, 0.01), (0.06, 0.0625), (0.25, 0.25), (0.3, 0.25)])
@virtual
async def test_a_delay_ends_on_the_last_tick_within_it(seconds, ends_at):
    began = time.monotonic()  # The virtual clock starts on a tick.
    await asyncio.sleep(0.01)
    await asyncio.sleep(to_last_tick(seconds))
    assert time.monotonic() - began == pytest.approx(ends_at)


async def test_each_wait_has_the_whole_time_and_the_time_between_waits_does_not_count():
    with closing(Deadline(0.2)) as deadline:
        for _ in range(12):
            with deadline:
                await asyncio.sleep(0.02)
        await asyncio.sleep(0.25)
        with pytest.raises(TimeoutError), deadline:
            await asyncio.Future()


async def test_a_task_that_timed_out_goes_on_uncancelled_and_may_wait_again():
    with closing(Deadline(0.01)) as deadline:
        for _ in range(2):
            with pytest.raises(TimeoutError), deadline:
                await asyncio.Future()
    assert asyncio.current_task().cancelling() == 0


async def test_a_cancellation_that_comes_with_the_deadline_stays_a_cancellation():
    async def wait():
        with closing(Deadline(0.01)) as deadline, deadline:
            try:
                await asyncio.Future()
            finally:
                asyncio.current_task().cancel()

    [outcome] = await asyncio.gather(wait(), return_exceptions=True)
    assert isinstance(outcome, asyncio.CancelledError)


async def test_a_keyed_lock_holds_back_only_its_own_key():
    lock = KeyedLock()
    async with lock.hold("ann"), lock.hold("bob", timeout=0.01):
        with pytest.raises(TimeoutError):
            async with lock.hold("ann", timeout=0.01):
                pass
    async with lock.hold("ann", timeout=0.01):
        pass
