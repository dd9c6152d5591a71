"""The aligner's queue, with a model that waits to be let through. A take's length stands for its shape."""

import queue
import threading

import numpy as np
import pytest

from tts_server.alignment.aligner import Alignment
from tts_server.alignment.aligner.align import UNALIGNED
from tts_server.alignment.aligner.aligner import MAX_WAITING, AlignerThread, AlignmentRequest
from tts_server.alignment.checks import Verdict

DEADLINE = 30


class GatedModel:
    def __init__(self):
        self.batches = queue.SimpleQueue()
        self.go = threading.Event()

    def shape_for(self, samples):
        return 2, len(samples)

    def align_batch(self, takes):
        self.batches.put([take.spoken for take in takes])
        assert self.go.wait(DEADLINE)
        if takes[0].spoken == "fails":
            raise RuntimeError("out of memory")
        return [Alignment(None, Verdict(take.spoken)) for take in takes]


@pytest.fixture
def model():
    return GatedModel()


@pytest.fixture
def busy(model):
    """A thread in the middle of a batch."""
    thread = AlignerThread(lambda: model)
    submit(thread, "first")
    assert model.batches.get(timeout=DEADLINE) == ["first"]
    yield thread
    model.go.set()
    thread.close()


def submit(thread, name, length=1, urgent=False):
    take = AlignmentRequest(name, np.zeros(length, np.float32))
    thread.submit(take, urgent=urgent)
    return take.result


def test_urgent_takes_go_first_and_like_ones_fill_their_batch(busy, model):
    takes = {"a": (1, False), "b": (2, False), "c": (1, False), "d": (1, False), "e": (2, True), "f": (3, True)}
    results = [submit(busy, name, *take) for name, take in takes.items()]
    model.go.set()
    assert [future.result(DEADLINE).verdict.doubt for future in results] == list(takes)
    assert [model.batches.get_nowait() for _ in range(4)] == [["e", "b"], ["f"], ["a", "c"], ["d"]]


def test_a_full_queue_turns_takes_away_until_one_is_withdrawn(busy, model):
    waiting = [submit(busy, "waits") for _ in range(MAX_WAITING)]
    assert submit(busy, "too many").result(0) is UNALIGNED
    assert not submit(busy, "urgent", length=2, urgent=True).done()
    assert all(future.cancel() for future in waiting)
    last = submit(busy, "last")
    model.go.set()
    assert last.result(DEADLINE).verdict.doubt == "last"
    assert [model.batches.get_nowait() for _ in range(2)] == [["urgent"], ["last"]]


def test_a_failure_costs_only_its_batch(busy, model, caplog):
    failing, later = submit(busy, "fails"), submit(busy, "later", length=2)
    model.go.set()
    assert (failing.result(DEADLINE), later.result(DEADLINE).verdict.doubt) == (UNALIGNED, "later")
    assert "out of memory" in caplog.text


def test_closing_answers_all_that_wait(busy, model):
    waiting = submit(busy, "waits")
    waiting.add_done_callback(lambda _: model.go.set())
    busy.close()
    assert waiting.result(0) is submit(busy, "late").result(0) is UNALIGNED
    assert model.batches.empty()
