"""The queue, with a listener that waits to be let through. A take's length stands for its shape."""

import queue
import threading

import numpy as np
import pytest

from tts_server.alignment.aligner import Alignment
from tts_server.alignment.aligner.align import UNALIGNED
from tts_server.alignment.aligner.aligner import MAX_WAITING, AlignerThread, AlignmentRequest
from tts_server.alignment.checks import Verdict

DEADLINE = 30


class Listener:
    def __init__(self):
        self.batches = queue.SimpleQueue()
        self.go = threading.Event()

    def shape_for(self, samples):
        return 2, len(samples)

    def hear(self, takes):
        self.batches.put([take.spoken for take in takes])
        assert self.go.wait(DEADLINE)
        if takes[0].spoken == "fails":
            raise RuntimeError("out of memory")
        return [Alignment(None, Verdict(take.spoken)) for take in takes]


@pytest.fixture
def listener():
    return Listener()


@pytest.fixture
def busy(listener):
    """A worker in the middle of a batch."""
    worker = AlignerThread(lambda: listener)
    submit(worker, "first")
    assert listener.batches.get(timeout=DEADLINE) == ["first"]
    yield worker
    listener.go.set()
    worker.close()


def submit(worker, name, length=1, urgent=False):
    take = AlignmentRequest(name, np.zeros(length, np.float32))
    worker.submit(take, urgent=urgent)
    return take.hearing


def test_urgent_takes_go_first_and_like_ones_fill_their_batch(busy, listener):
    takes = {"a": (1, False), "b": (2, False), "c": (1, False), "d": (1, False), "e": (2, True), "f": (3, True)}
    hearings = [submit(busy, name, *take) for name, take in takes.items()]
    listener.go.set()
    assert [hearing.result(DEADLINE).verdict.doubt for hearing in hearings] == list(takes)
    assert [listener.batches.get_nowait() for _ in range(4)] == [["e", "b"], ["f"], ["a", "c"], ["d"]]


def test_a_full_queue_turns_takes_away_until_one_is_withdrawn(busy, listener):
    waiting = [submit(busy, "waits") for _ in range(MAX_WAITING)]
    assert submit(busy, "too many").result(0) is UNALIGNED
    assert not submit(busy, "urgent", length=2, urgent=True).done()
    assert all(hearing.cancel() for hearing in waiting)
    last = submit(busy, "last")
    listener.go.set()
    assert last.result(DEADLINE).verdict.doubt == "last"
    assert [listener.batches.get_nowait() for _ in range(2)] == [["urgent"], ["last"]]


def test_a_failure_costs_only_its_batch(busy, listener, caplog):
    failing, later = submit(busy, "fails"), submit(busy, "later", length=2)
    listener.go.set()
    assert (failing.result(DEADLINE), later.result(DEADLINE).verdict.doubt) == (UNALIGNED, "later")
    assert "out of memory" in caplog.text


def test_closing_answers_all_that_wait(busy, listener):
    waiting = submit(busy, "waits")
    waiting.add_done_callback(lambda _: listener.go.set())
    busy.close()
    assert waiting.result(0) is submit(busy, "late").result(0) is UNALIGNED
    assert listener.batches.empty()
