from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch

from tts_server.codec import hardware
from tts_server.codec.hardware import REST_SECONDS, CpuThreadTuner

FULL_SIZE_WEIGHTS = 13_000_000


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(hardware, "time", SimpleNamespace(monotonic=lambda: clock.now, thread_time=lambda: clock.now))
    return clock


@pytest.mark.parametrize(("allowed", "weights", "size"), [(16, 13e6, 4), (16, 99e6, 4), (2, 13e6, 2), (16, 1e6, 1)])
def test_the_team_fits_the_model_and_leaves_other_threads_alone(allowed, weights, size):
    torch.set_num_threads(allowed)
    workers = CpuThreadTuner()
    workers.grow_for(int(weights))
    assert workers.size == size
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == allowed


def test_a_team_that_loses_to_one_thread_stands_down_for_a_while(clock):
    torch.set_num_threads(2)
    workers = CpuThreadTuner()
    workers.grow_for(FULL_SIZE_WEIGHTS)

    def threads_in_steps(count, seconds_together):
        used = []
        for _ in range(count):
            with workers.working_on(frames=1):
                used.append(torch.get_num_threads())
                clock.now += 0.02 if used[-1] == 1 else seconds_together
        return used

    assert threads_in_steps(20, seconds_together=0.012) == [1] * 3 + [2] * 17
    assert threads_in_steps(5, seconds_together=0.1) == [2, 2, 1, 1, 1]
    clock.now += REST_SECONDS
    assert threads_in_steps(5, seconds_together=0.012) == [2] * 5
