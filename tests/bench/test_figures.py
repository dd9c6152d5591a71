"""The player, the verdict on a step, and the search, on made-up timings."""

import math
import statistics

import numpy as np
import pytest

from tts_server.bench.client import Call, CallOutcome, SimulatedPlayer, TargetServer
from tts_server.bench.report import BenchReport, row
from tts_server.bench.steps import MAX_STREAMS, Percentiles, next_count, summarize
from tts_server.bench.workload import Workload
from tts_server.errors import InvalidInput


def chunk(seconds, level=8_000):
    return np.full(round(seconds * 24_000), level, "<i2").tobytes()


def call(outcome=CallOutcome.COMPLETE, code="", **figures):
    usual = {"first_byte": 0.1, "first_audible": 0.2, "audio_seconds": 10.0, "on_time_chunks": 100}
    return Call(outcome, SimulatedPlayer(**{**usual, **figures}), code)


def test_a_chunk_is_on_time_until_the_audio_before_it_runs_out():
    player = SimulatedPlayer()
    for arrival in (0.5, 0.75, 2.5, 3.75, 4.5):
        player.play(chunk(1), arrival)
    assert (player.on_time_chunks, player.late_chunks) == (3, 1)
    assert (player.first_byte, player.audio_seconds, player.gap_seconds) == (0.5, 5, 0.25)


@pytest.mark.parametrize(("second_arrival", "audible"), [(0.125, 0.625), (1.0, 1.25)])
def test_sound_begins_when_the_player_gets_past_the_silence(second_arrival, audible):
    player = SimulatedPlayer()
    player.play(chunk(0.25, level=300), 0.125)
    player.play(chunk(0.25, level=0) + chunk(0.5, level=-32_768), second_arrival)
    assert (player.first_byte, player.first_audible) == (0.125, audible)


def test_percentiles_leave_out_calls_without_sound():
    calls = [call(first_byte=ms / 1000, first_audible=ms / 500) for ms in range(101)]
    step = summarize(1, [*calls, Call(CallOutcome.REFUSED, SimulatedPlayer(), "overloaded")], max_wait=1)
    assert (step.first_byte_ms, step.first_audible_ms) == (Percentiles(50, 95, 99), Percentiles(100, 190, 198))
    assert (step.calls, step.refused, step.errors) == (102, 1, {})


@pytest.mark.parametrize(
    ("other", "failed_on"),
    [
        (call(late_chunks=2, gap_seconds=0.1), []),
        (call(CallOutcome.HUNG_UP), []),
        (call(CallOutcome.TRUNCATED), []),
        (call(late_chunks=3), ["late chunks"]),
        (call(late_chunks=1, gap_seconds=5), ["gaps"]),
        (call(first_audible=1.5), ["waiting"]),
        (call(CallOutcome.REFUSED), ["refusals"]),
        (call(CallOutcome.ERROR, "timeout"), ["errors"]),
    ],
)
def test_what_it_takes_to_hold_a_load(other, failed_on):
    assert summarize(2, [call(), other], max_wait=1).failed_on == failed_on


def test_the_search_comes_within_a_tenth_of_any_capacity_in_ten_steps():
    for capacity in range(MAX_STREAMS + 2):
        held, failed, steps = 0, math.inf, 0
        while count := next_count(held, failed):
            held, failed = (count, failed) if count <= capacity else (held, count)
            steps += 1
        assert capacity / 1.1 <= held <= capacity
        assert steps <= 10


def test_a_load_held_by_luck_above_one_that_failed_does_not_count():
    steps = [summarize(load, [call(late_chunks=9 * (load == 8))], max_wait=1) for load in (16, 4, 8)]
    assert BenchReport("", "streams", 12, 1, 0, steps).verdict() == (
        "Most real-time streams held: 4. At 8 it failed on late chunks."
    )


def test_the_report_never_flatters():
    step = summarize(1, [call(on_time_chunks=9_999, late_chunks=1)], max_wait=1, client_lag=0.2)
    report = BenchReport("", "streams", 12, 1, 0, [step])
    assert "99.9%" in row(step)
    assert report.verdict().endswith("1, the most that was tried.")
    assert "200 ms late" in report.notes()[0]


def test_arrivals_are_a_seeded_poisson_process():
    def timetable(seed):
        return Workload(TargetServer.at("http://127.0.0.1"), duration=200, seed=seed).timetable(rate=10)

    assert timetable(1) == timetable(1) != timetable(2)
    gaps = np.diff([offset for offset, _ in timetable(1)])
    assert (statistics.fmean(gaps), statistics.stdev(gaps)) == pytest.approx((0.1, 0.1), rel=0.1)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://127.0.0.1:8000/", "ws://127.0.0.1:8000/v1/stream"),
        ("https://me:secret@example.com/tts", "wss://example.com/tts/v1/stream"),
        ("ws://[::1]:8000/v1/stream", "ws://[::1]:8000/v1/stream"),
    ],
)
def test_a_url_leads_to_the_socket(url, shown):
    assert str(TargetServer.at(url)) == shown


@pytest.mark.parametrize("url", ["localhost:8000", "ftp://example.com", "http://", "http://example.com:x", "http://["])
def test_a_wrong_url_is_refused(url):
    with pytest.raises(InvalidInput, match="Write it as"):
        TargetServer.at(url)
