"""A segment that looks wrong is made again while nobody has heard it."""

import asyncio
import logging

import pytest

from testbed.tone import ToneEngine
from testbed.virtual_time import virtual
from tests.support.beeps import BeepEngine, beeps_in
from tests.support.service import audio_of, running_service, speak
from tts_server.errors import EngineError
from tts_server.speech.options import Options
from tts_server.speech.request import HTTP_FILE, SOCKET

TEXT = "One two three four five six seven eight nine ten eleven twelve."
WHOLE = None
FAILURE = EngineError("A passing fault.")


async def outcome(engine, delivery=HTTP_FILE, **options):
    """The words that were said, the segment's takes and doubt, and the seeds that were tried."""
    async with running_service(engine, calibrate=False) as service:
        audio = await audio_of(utterance := speak(service, TEXT, Options(seed=7, **options), delivery))
    (segment,) = utterance.output.segments
    assert utterance.reason == "complete"
    return len(beeps_in(audio)), segment.takes, segment.doubt, [each.sampling.seed for each in engine.requests]


@pytest.mark.parametrize(
    ("faults", "takes", "expected"),
    [
        ([WHOLE], 3, (12, 1, None, [7])),
        ([2, WHOLE], 3, (12, 2, None, [7, 8])),
        ([1, 3, 2], 3, (3, 3, "too_short", [7, 8, 9])),
        ([2], 1, (2, 1, "too_short", [7])),
        ([FAILURE, WHOLE], 1, (12, 1, None, [7, 8])),
        ([2, FAILURE, WHOLE], 3, (12, 2, None, [7, 8, 9])),
        ([2, FAILURE, FAILURE], 3, (2, 2, "too_short", [7, 8, 9])),
    ],
)
async def test_a_file_keeps_the_best_of_its_takes(faults, takes, expected):
    assert await outcome(BeepEngine(faults=faults), takes=takes) == expected


async def test_an_engine_that_cannot_go_wrong_is_not_checked():
    assert await outcome(BeepEngine(verbatim=True, faults=[2])) == (2, 1, None, [7])


@virtual
async def test_a_segment_that_is_playing_is_only_reported():
    assert await outcome(BeepEngine(cost=0.5, faults=[2]), SOCKET) == (2, 1, "too_short", [7])


@virtual
async def test_a_stream_s_segment_that_has_not_been_sent_is_made_again():
    async with (
        running_service(BeepEngine(cost=0.1, faults=[WHOLE, 2]), calibrate=False) as service,
        speak(service, f"Hello there.\n\n{TEXT}", Options(), SOCKET) as utterance,
    ):
        async for _ in utterance:
            await asyncio.sleep(0.5)
    assert [(segment.takes, segment.doubt) for segment in utterance.output.segments] == [(1, None), (2, None)]


async def test_a_runaway_is_made_again_and_stays_truncated_if_it_always_is():
    engine = ToneEngine()
    engine.verbatim = False
    async with running_service(engine, calibrate=False) as service:
        await audio_of(utterance := speak(service, "A runaway.", Options(), HTTP_FILE))
    (segment,) = utterance.output.segments
    assert (utterance.reason, segment.truncated, segment.takes) == ("truncated", True, 3)
    assert segment.doubt


@virtual
async def test_takes_outlast_being_stopped_for_a_listener():
    engine = BeepEngine(cost=0.5, faults=[2, WHOLE], streams=1)
    async with running_service(engine, calibrate=False) as service:
        file = asyncio.create_task(audio_of(speak(service, TEXT, Options(seed=7), HTTP_FILE)))
        await asyncio.sleep(1)
        await audio_of(speak(service, "Hello there.", Options(seed=1), SOCKET))
        assert len(beeps_in(await file)) == 12
    assert [request.sampling.seed for request in engine.requests] == [7, 8, 1, 8]


async def test_doubts_reach_the_metrics_and_the_log_without_their_text(caplog):
    caplog.set_level(logging.INFO, "tts_server")
    async with running_service(BeepEngine(faults=[1, 2, 3]), calibrate=False) as service:
        await audio_of(speak(service, TEXT, Options(), HTTP_FILE))
        value_of = service.metrics.registry.get_sample_value
        assert (value_of("tts_retakes_total"), value_of("tts_doubtful_segments_total")) == (2, 1)
    assert caplog.text.count("has doubt too_short (too_short ") == 3
    assert "eleven" not in caplog.text
