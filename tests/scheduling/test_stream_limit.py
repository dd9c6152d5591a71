"""A cost is the seconds that a segment takes for a second of its audio. The limit aims at a cost of 0.8."""

import math
from types import SimpleNamespace

import pytest

from tts_server.scheduling.stream_limit import SpeedModel


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr("time.monotonic", lambda: clock.now)
    return clock


def measured(costs, model=None, seconds=3):
    """A model that has seen each batch size run at its cost, for `seconds` of audio in each row."""
    model = model or SpeedModel()
    for batch, cost in costs.items():
        model.record(batch, cost * seconds * batch, seconds * batch)
    model.refit()
    return model


def test_one_stream_is_allowed_until_there_is_evidence():
    assert SpeedModel().limit == 1
    assert measured({8: 0.1}, seconds=0.1).limit == 1


def test_the_limit_is_where_the_line_reaches_the_target():
    model = measured({2: 0.41, 8: 0.59})
    assert model.cost(20) == pytest.approx(0.35 + 20 * 0.03)
    assert measured({2: 0.42, 8: 0.60}).limit == 14  # 0.36 + 0.03 n is 0.8 at n = 14.7


def test_the_line_is_trusted_to_four_times_the_largest_batch():
    assert measured({1: 0.1, 5: 0.1}).limit == 20


@pytest.mark.parametrize(("cost", "limit"), [(0.25, 3), (0.6, 2), (0.1, 4)])
def test_one_reading_is_taken_for_an_engine_that_does_not_batch_but_one_more_stream_is_tried(cost, limit):
    assert measured({1: cost}).limit == limit


def test_an_engine_that_barely_keeps_up_gets_a_thinner_margin():
    # Halfway from 0.85 to 1 is 0.925, which 0.84 + 0.01 n reaches at n = 8.5.
    assert measured({1: 0.85, 4: 0.88}).limit == 8


def test_no_limit_helps_an_engine_that_is_slower_than_playback():
    assert measured({1: 1.2}).limit == math.inf


def test_a_larger_batch_is_never_expected_to_be_quicker():
    model = measured({1: 0.5, 4: 0.3})
    assert model.cost(100) == model.cost(1) == pytest.approx(0.4)


def test_fresh_readings_outweigh_old_ones(clock):
    model = measured({2: 0.3, 8: 0.4})
    clock.now += 60
    for _ in range(10):
        measured({8: 0.7}, model)
    assert model.cost(8) == pytest.approx(0.7, abs=0.01)


def test_one_bad_moment_is_forgotten_after_half_a_minute(clock):
    model = measured({1: 0.2, 2: 0.2, 3: 2.0})
    assert model.limit <= 2
    clock.now += 31
    assert measured({1: 0.2, 2: 0.2}, model).limit == 8


@pytest.mark.parametrize(("context", "lacking"), [(0, 5), (2, 3), (5, 0), (9, 0)])
def test_a_reading_is_raised_by_the_cache_that_its_segments_lacked_of_half_a_typical_one(context, lacking):
    model = SpeedModel(weights_seconds=500, longest_segment=10)
    for batch, cost in {1: 0.5, 10: 0.6}.items():
        model.record(batch, cost * 3 * batch, 3 * batch, context)
    model.refit()
    assert model.cost(10) == pytest.approx(0.6 + 10 * lacking * 0.5 / 500)
