"""The scheduler against an engine whose step time grows with its batch, in virtual time."""

import asyncio
import random
import time
from contextlib import aclosing
from dataclasses import replace

import pytest

from testbed.tone import ToneEngine, tone_pcm
from testbed.virtual_time import virtual
from tests.support.service import audio_of, running_service, speak
from tts_server.errors import Overloaded
from tts_server.speech.options import Options
from tts_server.speech.request import HTTP_FILE, JOB, SOCKET

OPTIONS = Options(trim_silence=False)
SENTENCE = "This sentence takes about four seconds to say out loud."
PARAGRAPHS = [f"Paragraph {letter} takes a few seconds to say out loud." for letter in "abcdefghijklmnopqrst"]


def batching_engine():
    """It keeps up with 12 streams, and holds 64."""
    return ToneEngine(cost=0.4, cost_per_stream=0.05, streams=64)


class CachingEngine(ToneEngine):
    """Each step reads the weights, at a cost of 0.6, and the segments' caches, of which 280 s are as large."""

    def __init__(self):
        super().__init__(cost=0.6, cost_per_stream=0.005, streams=64)
        self._contexts = {}

    async def start(self, report):
        return replace(await super().start(report), weights_seconds=280)

    async def speak(self, request, feedback):
        self._contexts[key := object()] = 0.0
        try:
            async with aclosing(super().speak(request, feedback)) as chunks:
                async for chunk in chunks:
                    self._contexts[key] += len(chunk) / 24_000
                    self.cost = 0.6 * (1 + sum(self._contexts.values()) / 280)
                    yield chunk
        finally:
            del self._contexts[key]


async def listen(service, text, options=OPTIONS):
    """Whether each chunk was on time, or None if the caller was refused."""
    on_time, dry_at = [], None
    try:
        async with speak(service, text, options, SOCKET) as utterance:
            async for event in utterance:
                if isinstance(event, bytes):
                    now = time.monotonic()
                    on_time.append(dry_at is None or now <= dry_at)
                    dry_at = max(now, dry_at or now) + len(event) / 48_000
    except Overloaded:
        assert not on_time
        return None
    return on_time


@virtual
async def test_at_twice_the_load_admitted_streams_are_on_time_and_the_rest_are_refused():
    arrivals = random.Random(0)
    async with running_service(batching_engine(), queue_timeout=1) as service:
        callers = []
        for _ in range(200):
            callers.append(asyncio.create_task(listen(service, SENTENCE)))
            await asyncio.sleep(arrivals.expovariate(2 * 12 / 4))
        outcomes = await asyncio.gather(*callers)
    chunks = [on_time for outcome in outcomes if outcome for on_time in outcome]
    assert sum(chunks) / len(chunks) >= 0.99
    assert 80 <= outcomes.count(None) <= 130


@pytest.mark.parametrize(
    ("cost", "cost_per_stream", "least", "most"),
    [(0.4, 0.05, 7, 9), (0.3, 0.004, 64, 64), (0.85, 0.005, 12, 18), (0, 0.6, 1, 1), (1.5, 0.1, 64, 64)],
    ids=["grows", "ample", "barely real time", "no batching", "hopeless"],
)
@virtual
async def test_the_limit_follows_the_measured_speed(cost, cost_per_stream, least, most):
    async with running_service(ToneEngine(cost, cost_per_stream, streams=64)) as service:
        assert least <= service.load.real_time_limit <= most


@virtual
async def test_calibration_finds_a_limit_of_hundreds():
    # A cost of 0.8 is reached at 400 streams.
    async with running_service(ToneEngine(0.4, 0.001, streams=1000)) as service:
        assert 390 <= service.load.real_time_limit <= 410


@virtual
async def test_a_first_burst_of_long_segments_is_admitted_at_the_speed_that_their_caches_will_leave():
    # Halfway through 14 s, a stream costs 0.005 + 0.6 * 7 / 280, so 10 reach 0.8. With empty caches 40 would.
    long_sentence = "This sentence goes on " + "and on " * 22 + "to its end."
    async with running_service(CachingEngine(), queue_timeout=5) as service:
        assert service.load.real_time_limit in (9, 10)
        outcomes = await asyncio.gather(*(listen(service, long_sentence) for _ in range(30)))
    admitted = [outcome for outcome in outcomes if outcome]
    assert len(admitted) in (9, 10)
    assert all(map(all, admitted))


@virtual
async def test_short_segments_raise_the_limit_again_and_files_do_not():
    # Halfway through 0.85 s, a stream costs 0.005 + 0.6 * 0.43 / 280, so 33 reach 0.8.
    async with running_service(CachingEngine(), max_queue=200) as service:
        await audio_of(speak(service, " [pause 0s] ".join(["Hello there."] * 10), OPTIONS, HTTP_FILE))
        assert service.load.real_time_limit <= 11
        outcomes = await asyncio.gather(*(listen(service, "Hello there.") for _ in range(150)))
        assert all(outcome and all(outcome) for outcome in outcomes)
        assert 28 <= service.load.real_time_limit <= 34


@pytest.mark.slow
@virtual
async def test_streams_are_admitted_by_the_cache_that_their_segments_can_use():
    # It holds two of the longest segments. "Hello there." takes under a second to say, so its budget is under 6 s.
    async with running_service(ToneEngine(cost=0.5, streams=64, cache_seconds=120), max_queue=200) as service:
        assert service.load.real_time_limit == 2
        service.engine.most_in_flight = 0
        outcomes = await asyncio.gather(*(listen(service, "Hello there.") for _ in range(200)))
        assert all(outcome and all(outcome) for outcome in outcomes)
        assert service.engine.most_in_flight >= 18
        assert service.engine.most_budgeted <= 120


@virtual
async def test_a_file_keeps_within_the_cache_and_leaves_it_to_a_listener():
    async with running_service(ToneEngine(cost=0.5, streams=64, cache_seconds=60), calibrate=False) as service:
        file = asyncio.create_task(audio_of(speak(service, " [pause 0s] ".join(PARAGRAPHS), OPTIONS, HTTP_FILE)))
        await asyncio.sleep(0.5)
        assert len(service.engine.in_flight) > 1
        assert all(await listen(service, SENTENCE))
        assert await file == tone_pcm(*PARAGRAPHS)
        assert service.engine.most_budgeted <= 60


@pytest.mark.slow
@virtual
async def test_the_limit_falls_when_the_engine_slows_and_rises_again():
    async def load_for(seconds):
        async def caller():
            while time.monotonic() < end:
                await listen(service, SENTENCE)

        end = time.monotonic() + seconds
        await asyncio.gather(*(caller() for _ in range(10)))
        return service.load.real_time_limit

    async with running_service(batching_engine()) as service:
        service.engine.cost_per_stream = 0.12
        assert await load_for(15) <= 4
        service.engine.cost_per_stream = 0.05
        assert await load_for(45) >= 7


@pytest.mark.parametrize("speed", [1.1, 1.3, 2])
@virtual
async def test_the_next_segment_starts_in_time(speed):
    engine = ToneEngine(cost=1 / speed, first_chunk_delay=0.9)
    async with running_service(engine) as service:
        assert all(await listen(service, " [pause 0s] ".join(PARAGRAPHS[:4])))


@pytest.mark.parametrize(("cost", "cost_per_stream", "most_in_flight"), [(0.82, 0.08, 2), (0, 0.9, 1)])
@virtual
async def test_a_next_segment_passes_the_limit_only_on_an_engine_that_can_bear_it(
    cost, cost_per_stream, most_in_flight
):
    async with running_service(ToneEngine(cost, cost_per_stream)) as service:
        assert service.load.real_time_limit == 1
        service.engine.most_in_flight = 0
        assert all(await listen(service, " [pause 0s] ".join(PARAGRAPHS[:3])))
        assert service.engine.most_in_flight == most_in_flight


@virtual
async def test_a_file_runs_side_by_side_and_is_joined_in_order():
    async with running_service(batching_engine(), calibrate=False) as service:
        audio = await audio_of(speak(service, " [pause 0s] ".join(PARAGRAPHS), OPTIONS, HTTP_FILE))
        assert audio == tone_pcm(*PARAGRAPHS)
        assert service.engine.most_in_flight == len(PARAGRAPHS)


@pytest.mark.parametrize("delivery", [HTTP_FILE, JOB], ids=["file", "job"])
@virtual
async def test_a_file_gives_way_to_live_streams_and_loses_nothing(delivery):
    async with running_service(batching_engine()) as service:
        file = asyncio.create_task(audio_of(speak(service, " [pause 0s] ".join(PARAGRAPHS), OPTIONS, delivery)))
        await asyncio.sleep(1)
        assert len(service.engine.in_flight) > 12
        listeners = asyncio.gather(*(listen(service, SENTENCE) for _ in range(4)))
        await asyncio.sleep(1)
        assert 4 < len(service.engine.in_flight) <= 9
        assert all(all(chunks) for chunks in await listeners)
        assert await file == tone_pcm(*PARAGRAPHS)


@virtual
async def test_a_short_file_does_not_wait_for_a_long_one():
    async with running_service(ToneEngine(cost=0.5, streams=4)) as service:
        book = asyncio.create_task(audio_of(speak(service, "\n\n".join(PARAGRAPHS), OPTIONS, HTTP_FILE)))
        await asyncio.sleep(0.1)
        asked_at = time.monotonic()
        await audio_of(speak(service, "Short.", OPTIONS, HTTP_FILE))
        assert time.monotonic() - asked_at < 0.5
        await book
        assert service.engine.most_in_flight == 4


@virtual
async def test_some_speak_some_wait_and_the_rest_are_refused_at_once():
    async def timed():
        asked_at = time.monotonic()
        return await listen(service, SENTENCE) is not None, round(time.monotonic() - asked_at)

    async with running_service(ToneEngine(cost=0.5), max_streams=2, max_queue=3, queue_timeout=3) as service:
        outcomes = await asyncio.gather(*(timed() for _ in range(7)))
    assert outcomes == [(True, 2), (True, 2), (True, 4), (True, 4), (False, 3), (False, 0), (False, 0)]


@virtual
async def test_a_file_that_live_streams_crowd_out_is_told_so():
    async with running_service(ToneEngine(cost=0.5), max_streams=1, queue_timeout=2) as service:
        file = asyncio.create_task(audio_of(speak(service, SENTENCE, OPTIONS, HTTP_FILE)))
        await asyncio.sleep(0.1)
        assert all(await listen(service, " ".join([SENTENCE] * 3)))
        with pytest.raises(Overloaded, match="no room"):
            await file
