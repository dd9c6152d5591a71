import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tts_server.scheduling.policy import Priority, SegmentClaim, choose

PLAYING, UP_NEXT, FILE, JOB = Priority


def chosen(*claims, listeners=0, real_time_limit=2, capacity=4, cache=math.inf, can_stretch=False):
    limits = {"real_time_limit": real_time_limit, "capacity": capacity, "cache": cache, "can_stretch": can_stretch}
    return "".join(claim.task for claim in choose(claims, listeners=listeners, **limits))


def test_listeners_come_before_files_and_files_before_jobs():
    claims = SegmentClaim("j", JOB), SegmentClaim("f", FILE), SegmentClaim("n", UP_NEXT, 1), SegmentClaim("p", PLAYING)
    assert chosen(*claims, real_time_limit=4) == "pnfj"
    assert chosen(*claims, real_time_limit=3) == "pnf"


def test_files_fill_the_engine_alone_and_keep_to_the_real_time_limit_beside_a_listener():
    files = [SegmentClaim(name, FILE, position) for position, name in enumerate("abcde")]
    assert chosen(*files) == "abcd"
    assert chosen(*files, SegmentClaim("p", PLAYING), listeners=1) == "pa"


def test_a_listener_keeps_its_place_between_segments():
    files = SegmentClaim("a", FILE), SegmentClaim("b", FILE)
    assert chosen(*files, listeners=1) == "a"
    assert chosen(*files, listeners=2) == ""


def test_a_stream_that_plays_is_not_stopped_when_the_limit_falls():
    playing = [SegmentClaim(name, PLAYING, running=True) for name in "abc"]
    assert chosen(*playing, SegmentClaim("f", FILE, running=True), listeners=3, real_time_limit=1) == "abc"


def test_every_file_gets_one_segment_before_any_gets_two():
    book = [SegmentClaim(name, FILE, position, running=True) for position, name in enumerate("abcd")]
    assert chosen(*book, SegmentClaim("x", FILE)) == "axbc"


def test_callers_alternate_however_many_files_each_has():
    many = [SegmentClaim(name, FILE, running=True, caller="greedy") for name in "abcd"]
    book = [SegmentClaim(name, FILE, position, caller="modest") for position, name in enumerate("xyz")]
    assert chosen(*many, *book) == "axby"


def test_work_that_has_begun_is_kept_over_an_equal_that_has_not():
    assert chosen(SegmentClaim("a", FILE), SegmentClaim("b", FILE, running=True), capacity=1) == "b"
    assert chosen(SegmentClaim("a", FILE), SegmentClaim("b", FILE), capacity=1) == "a"


@pytest.mark.parametrize(
    ("priority", "can_stretch", "expected"), [(UP_NEXT, True, "pa"), (UP_NEXT, False, "p"), (FILE, True, "p")]
)
def test_only_one_next_segment_passes_the_limit(priority, can_stretch, expected):
    claims = SegmentClaim("p", PLAYING), SegmentClaim("a", priority, 1), SegmentClaim("b", priority, 1)
    assert chosen(*claims, listeners=1, real_time_limit=1, can_stretch=can_stretch) == expected


def test_a_small_claim_does_not_pass_a_large_one_that_waits_for_the_cache():
    claims = SegmentClaim("a", FILE, size=6), SegmentClaim("b", FILE, size=6), SegmentClaim("c", FILE, size=1)
    assert [chosen(*claims, cache=cache) for cache in (5, 11, 12, 13)] == ["a", "a", "ab", "abc"]


CLAIMS = st.builds(
    SegmentClaim, st.uuids(), st.sampled_from(Priority), st.integers(0, 3), st.booleans(), st.integers(1, 9)
)


@given(st.lists(CLAIMS, max_size=12), st.integers(0, 4), st.integers(1, 6), st.integers(1, 8), st.integers(9, 40))
def test_no_choice_overfills_the_engine_or_passes_over_a_higher_priority(claims, listeners, limit, capacity, cache):
    picked = choose(
        claims, listeners=listeners, real_time_limit=limit, capacity=capacity, cache=cache, can_stretch=True
    )
    assert len(picked) <= capacity
    assert sum(claim.size for claim in picked) <= cache
    assert all(left.priority >= claim.priority for left in claims if left not in picked for claim in picked)
    assert picked or listeners or not claims
