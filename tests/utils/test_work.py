"""The context and the thread of a book's long work."""

import asyncio
import itertools
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support.service import until
from tts_server.utils.work import WorkCancelled, WorkContext, WorkerThread


@pytest.mark.parametrize("rest_ratio", [None, lambda: 0.2])
def test_work_and_its_parts_end_at_the_step_after_a_cancel(rest_ratio):
    work = WorkContext(rest_ratio=rest_ratio)
    loops = work.steps(range(3)), work.part(0, 0.5).steps(range(3))
    assert [next(steps) for steps in loops] == [0, 0]
    work.cancel()
    for steps in loops:
        with pytest.raises(WorkCancelled):
            next(steps)


def test_a_part_reports_its_share_of_the_whole():
    shares = []
    work = WorkContext(report=shares.append)
    work.part(0.5, 1).part(0, 0.5).report(0.5)
    assert (shares, work.share) == ([0.625], 0.625)


def test_time_left_goes_by_the_speed_of_this_run_alone(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 100.0)
    monkeypatch.setattr("tts_server.utils.work.time", clock)
    (work := WorkContext()).begin("speaking", 0.5)
    assert work.seconds_left is None
    clock.monotonic = lambda: 130.0
    work.report(0.6)
    assert work.seconds_left == pytest.approx(120)


async def test_a_cancelled_task_stops_its_threads_work_and_waits_for_its_end():
    def work_for_ever():
        try:
            for _ in work.steps(itertools.count()):
                begun.set()
        finally:
            ended.set()

    work, begun, ended = WorkContext(), threading.Event(), threading.Event()
    with closing(WorkerThread("test", work)) as thread:
        task = asyncio.create_task(thread.run(work_for_ever))
        await until(begun.is_set)
        task.cancel()
        await asyncio.wait([task])
    assert (task.cancelled(), ended.is_set()) == (True, True)
