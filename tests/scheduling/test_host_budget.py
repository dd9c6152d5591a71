"""Admission on a host whose event loop is the limit, in virtual time."""

import asyncio
import random
import time

import numpy as np
import pytest

from testbed.tone import ToneEngine
from testbed.virtual_time import hold_loop, virtual
from tests.support.service import running_service, speak
from tts_server.engines.base import Capacity
from tts_server.errors import Overloaded
from tts_server.scheduling.host_budget import HostBudget, StreamKind
from tts_server.scheduling.probes import PROBE_TEXT
from tts_server.speech.options import Options
from tts_server.speech.request import SOCKET
from tts_server.utils.cores import usable_cores

PCM, MP3 = StreamKind(), StreamKind("mp3", 1, word_times=True)


class AmpleEngine(ToneEngine):
    """It makes 3 s of audio at 1.4 times the pace of playback, for any number of callers."""

    async def start(self, report):
        return Capacity(streams=1_000, max_seconds=60)

    async def speak(self, request, feedback):
        began = time.monotonic()
        for count in range(1, 1 + (5 if request.text == PROBE_TEXT else 12)):
            await asyncio.sleep(began + count * 0.25 / 1.4 - time.monotonic())
            yield np.full(6_000, 0.1, np.float32)


async def listen(service, cost):
    """Whether each chunk was on time, or the refusal. A second of audio holds the loop for `cost` seconds."""
    on_time, dry_at = [], None
    try:
        async with speak(service, "Hello there.", Options(trim_silence=False, frame_ms=250), SOCKET) as utterance:
            async for event in utterance:
                if isinstance(event, bytes):
                    hold_loop(cost * (seconds := len(event) / 48_000))
                    on_time.append(dry_at is None or time.monotonic() <= dry_at)
                    dry_at = max(time.monotonic(), dry_at or 0) + seconds
    except Overloaded as refusal:
        assert not on_time
        return refusal
    return on_time


@pytest.mark.slow
@pytest.mark.parametrize("burst", [0, 60])
@virtual
async def test_callers_beyond_the_host_are_refused_and_the_rest_are_on_time(burst):
    # At 12 ms, the loop can send 83 streams at the pace of playback. Twice as many come.
    arrivals, callers, listeners = random.Random(0), [], []
    async with running_service(AmpleEngine(), queue_timeout=1, cache_mb=0) as service:
        for count in range(560):
            callers.append(asyncio.create_task(listen(service, 0.012)))
            await asyncio.sleep(0 if count < burst else arrivals.expovariate(2 * 83 / 3))
            listeners.append(service.load.listeners)
        assert service.load.host == pytest.approx(1, abs=0.2)
        outcomes = await asyncio.gather(*callers)
    refusals = [outcome for outcome in outcomes if isinstance(outcome, Overloaded)]
    assert [outcome for outcome in outcomes if outcome not in refusals and not all(outcome)] == []
    assert max(listeners) <= 0.75 / 0.012  # Their pace is learned in the first seconds.
    assert np.mean(listeners[-150:]) == pytest.approx(0.75 / (1.4 * 0.012), rel=0.1)
    assert refusals
    assert all("CPU" in refusal.message for refusal in refusals)


async def carry(budget, streams, costs, seconds, worker_costs=None, pace=1):
    """Let so many streams of each kind play for a while, at these costs to the loop and to the workers."""
    budget.held.clear()
    budget.held.update(streams)
    for _ in range(round(4 * seconds)):
        await asyncio.sleep(0.25)
        for kind, count in streams.items():
            audio = pace * count / 4
            hold_loop(costs[kind] * audio)
            budget.record(kind, audio, (worker_costs or {}).get(kind, 0) * audio)


def limit_for_burst(budget, kind):
    budget.held.clear()
    budget.waiting.update({kind: 1_000})
    limit = budget.limit
    budget.waiting.clear()
    return limit


@virtual
async def test_a_burst_is_admitted_by_what_its_own_kind_has_cost():
    budget, costs = HostBudget(1, lambda: None), {PCM: 0.001, MP3: 0.008}
    assert (limit_for_burst(budget, PCM), limit_for_burst(budget, MP3)) == (100, 40)
    for streams in [{PCM: 40, MP3: 20}, {PCM: 300, MP3: 5}, {PCM: 10, MP3: 60}] * 2:
        await carry(budget, streams, costs, 10)
    assert limit_for_burst(budget, PCM) == pytest.approx(0.75 / 0.001, rel=0.1)
    assert limit_for_burst(budget, MP3) == pytest.approx(0.75 / 0.008, rel=0.1)
    budget.held.update({PCM: 375})  # They take half of the budget.
    budget.waiting.update({MP3: 1_000})
    assert budget.limit - 375 == pytest.approx(0.375 / 0.008, rel=0.2)


@pytest.mark.parametrize(("cores", "limit"), [(1, 0.75 / 0.010), (2, 0.75 / 0.005), (9, 0.75 / 0.002)])
@virtual
async def test_the_workers_time_is_shared_among_the_cores(cores, limit):
    budget = HostBudget(cores, lambda: None)
    await carry(budget, {MP3: 40}, {MP3: 0.002}, 20, {MP3: 0.008})
    assert budget.limit == pytest.approx(limit, rel=0.05)


@virtual
async def test_streams_that_are_made_faster_than_they_play_take_more_of_the_host():
    budget = HostBudget(1, lambda: None)
    await carry(budget, {PCM: 20}, {PCM: 0.001}, 30, pace=2)
    assert budget.limit == pytest.approx(0.75 / (2 * 0.001), rel=0.06)
    await carry(budget, {PCM: 20}, {PCM: 0.001}, 30, pace=0.5)
    assert budget.limit == pytest.approx(0.75 / 0.001, rel=0.02)


@virtual
async def test_other_work_does_not_shut_a_light_load_out():
    budget = HostBudget(1, lambda: None)
    await carry(budget, {PCM: 2}, {PCM: 0.4}, 20)  # An engine that works on the loop.
    assert budget.limit == 100
    await carry(budget, {PCM: 20}, {PCM: 0.04}, 20)
    assert budget.limit == 32


@pytest.mark.parametrize(("cpu", "least"), [(False, 374), (True, 374 / 1.4)], ids=["another program", "an import"])
@virtual
async def test_a_long_stall_changes_little(cpu, least):
    budget = HostBudget(1, lambda: None)
    await carry(budget, {PCM: 100}, {PCM: 0.002}, 20)
    hold_loop(5, cpu=cpu)
    await carry(budget, {PCM: 100}, {PCM: 0.002}, 0.25)
    assert least - 1 <= budget.limit <= 375


@pytest.mark.parametrize(("quota", "most"), [("max 100000", None), ("150000 100000", 1), ("20000 100000", 1)])
def test_a_container_s_quota_limits_the_cores(tmp_path, quota, most):
    (file := tmp_path / "cpu.max").write_text(quota + "\n")
    assert usable_cores(file) == (most or usable_cores(tmp_path / "none"))
