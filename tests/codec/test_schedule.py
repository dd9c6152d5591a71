import math

import pytest

from tts_server.codec.schedule import (
    BUSY_STREAMS,
    HOLD_SECONDS,
    ROUND_SECONDS,
    SAFETY_SECONDS,
    DecodeState,
    DecodeStep,
    FrameCost,
    StepPlanner,
    plan,
)

CPU = {"capacity": 8, "frame_cost": 0.01}
GPU = {"capacity": 64, "frame_cost": 0.00005}


def stream(frames, deadline, ended=False):
    made = DecodeState(row=0, seed=0, deadline=deadline)
    made.add([[0] * 7] * frames, now=0)
    if ended:
        made.end(now=0)
    return made


def test_with_no_frames_there_is_nothing_to_wake_for():
    assert plan([stream(0, 0), stream(0, 0, ended=True)], 0, **CPU) == math.inf


def test_one_urgent_frame_goes_at_once():
    urgent = stream(1, 0.1)
    assert plan([stream(2, 9), urgent], 0, **CPU) == DecodeStep([urgent], 1)


def test_a_stream_that_is_ahead_waits_until_there_is_just_time_for_all_that_waits():
    ahead, file = stream(2, 0.6), stream(5, math.inf)
    wake = plan([ahead, file], 0, **CPU)
    assert wake == pytest.approx(0.6 - SAFETY_SECONDS - 7 * 0.01)
    assert plan([ahead, file], wake, **CPU) == DecodeStep([ahead], 2)


def test_a_file_waits_for_a_large_step_its_end_or_a_short_while():
    few, many, ended = stream(5, math.inf), stream(9, math.inf), stream(1, math.inf, ended=True)
    assert plan([few], 0, **CPU) == HOLD_SECONDS
    assert plan([few], HOLD_SECONDS, **CPU) == DecodeStep([few], 4)
    assert plan([many], 0, **CPU) == DecodeStep([many], 8)
    assert plan([ended], 0, **CPU) == DecodeStep([ended], 4)


def test_a_file_takes_short_steps_beside_a_listener_who_is_near_an_underrun():
    file, between_frames = stream(8, math.inf), stream(0, 0.05)
    assert plan([file, between_frames], 0, **CPU) == DecodeStep([file], 2)
    assert plan([file, between_frames], 1, **CPU) == DecodeStep([file], 1)
    assert plan([file, between_frames], 1, **GPU) == DecodeStep([file], 8)


def test_the_most_urgent_go_first_in_steps_that_serve_as_many_as_fit():
    streams = [stream(8, -index) for index in range(10)]
    assert plan(streams, 0, **CPU) == DecodeStep(streams[:1:-1], 1)
    assert plan(streams, 0, **GPU) == DecodeStep(streams[::-1], 4)


def test_a_file_joins_an_urgent_step_only_where_that_costs_next_to_nothing():
    file, urgent = stream(8, math.inf), stream(4, 0)
    assert plan([file, urgent], 0, **CPU) == DecodeStep([urgent], 4)
    assert plan([file, urgent], 0, **GPU) == DecodeStep([urgent, file], 4)


def test_a_stream_that_can_fill_a_larger_step_is_not_cut_into_small_chunks():
    file, urgent = stream(8, math.inf), stream(1, 0)
    assert plan([file, urgent], 0, **GPU) == DecodeStep([urgent], 1)


def test_files_take_turns():
    first, second = stream(24, math.inf), stream(24, math.inf)
    first.take(8, now=1)
    assert plan([first, second], 1, **CPU) == DecodeStep([second], 8)


def test_a_stream_that_has_ended_waits_for_others_to_share_its_step():
    ended, soon_due = stream(1, math.inf, ended=True), stream(4, 0.6)
    assert plan([ended, soon_due], 0, **GPU, gather=0.2) == 0.2
    assert plan([ended, soon_due], 0.2, **GPU, gather=0.2) == DecodeStep([soon_due, ended], 4)


def test_gathering_leaves_a_listener_half_of_its_margin_and_never_holds_up_a_first_sound():
    near, first = stream(2, 0.2), stream(1, 0)
    assert plan([near], 0, **GPU, gather=0.2) == pytest.approx(0.2 - SAFETY_SECONDS / 2, abs=0.001)
    assert plan([near, first], 0, **GPU, gather=0.2) == DecodeStep([first], 1)


@pytest.mark.parametrize(("on_card", "others", "share"), [(True, BUSY_STREAMS, 1), (True, 49, 1 / 4), (False, 300, 0)])
def test_a_card_rests_between_rounds_by_its_load(on_card, others, share):
    planner, one, two = StepPlanner(64, on_card=on_card), stream(1, 0), stream(2, 0)
    streams = [one, two, *(stream(0, 9) for _ in range(others - 1))]
    for each, now in (one, 0), (two, 0.001):  # A round runs all that is due.
        assert planner.next_step(streams, now) == DecodeStep([each], each.backlog)
        each.take(each.backlog, now)
    assert planner.next_step(streams, 0.002) == math.inf

    one.add([[0] * 7], now=0.003)
    if share:
        assert planner.due_after_change(one, 1) == planner.next_step(streams, 0.003) == share * ROUND_SECONDS
    assert planner.next_step(streams, max(0.003, share * ROUND_SECONDS)) == DecodeStep([one], 1)


def test_small_steps_count_in_the_cost_only_for_their_frames():
    """A step takes 1 ms whatever its size, as on a GPU. So 65 frames take 2 ms."""
    cost = FrameCost()
    for frames in [1, 64] * 50:
        cost.record(0.001, frames)
    assert cost.seconds == pytest.approx(0.002 / 65, rel=0.1)


def test_the_cost_follows_a_machine_that_slows_down():
    cost = FrameCost()
    for seconds in [0.01] * 100 + [0.04] * 30:
        cost.record(seconds, 2)
    assert cost.seconds == pytest.approx(0.02, rel=0.05)
