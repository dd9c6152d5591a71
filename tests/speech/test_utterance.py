import asyncio

import pytest

from testbed.tone import ToneEngine, tone_pcm
from tests.support.service import audio_of, running_service, speak, until
from tts_server.audio.formats import Encoding
from tts_server.engines.base import ServiceState
from tts_server.errors import EngineError, InvalidInput, TooLarge
from tts_server.speech.options import Options
from tts_server.speech.request import HTTP_FILE, HTTP_STREAM, SOCKET, UtteranceRequest

DEFAULTS = Options()
UNTRIMMED = Options(trim_silence=False)
either_delivery = pytest.mark.parametrize("delivery", [SOCKET, HTTP_FILE], ids=["live", "file"])


@pytest.fixture
async def service():
    async with running_service(ToneEngine()) as service:
        service.engine.requests.clear()
        yield service


def spoken(service):
    return [request.text for request in service.engine.requests]


def seconds_of_silence(seconds):
    return bytes(round(seconds * 24_000) * 2)


@pytest.mark.parametrize("delivery", [HTTP_STREAM, HTTP_FILE], ids=["live", "file"])
async def test_long_text_is_split_and_all_of_it_spoken_in_order(service, delivery):
    text = " ".join(f"word{chr(97 + number % 26)}" for number in range(120))
    utterance = speak(service, text, UNTRIMMED, delivery)
    audio = await audio_of(utterance)
    assert len(utterance.output.segments) > 2
    assert " ".join(segment.text for segment in utterance.output.segments) == text
    assert audio == tone_pcm(*spoken(service))
    assert utterance.reason == "complete"


async def test_joins_keep_a_pause_and_an_asked_pause_is_exact(service):
    utterance = speak(service, None, DEFAULTS, SOCKET)
    utterance.push_text("One. Two.\n\nThree. [pause 1.5s] Four.")
    utterance.end_input()
    one, two, three, four = (tone_pcm(text) for text in ("One.", "Two.", "Three.", "Four."))
    pause = seconds_of_silence
    assert await audio_of(utterance) == one + pause(0.25) + two + pause(0.7) + three + pause(1.5) + four


async def test_speed_changes_speech_and_not_an_asked_pause(service):
    text = "A sentence of some length to speed up."
    utterance = speak(service, f"{text} [pause 1s] {text}", Options(speed=2), SOCKET)
    await audio_of(utterance)
    first, second = utterance.output.segments
    assert first.end == pytest.approx(len(tone_pcm(text)) / 48_000 / 2, rel=0.05)
    assert second.start - first.end == pytest.approx(1)


async def test_pauses_have_limits(service):
    with pytest.raises(InvalidInput, match="10"):
        speak(service, "Wait. [pause 11s]", DEFAULTS, SOCKET)
    with pytest.raises(TooLarge, match="pauses add up"):
        async with speak(service, "[pause 10s]" * 361, DEFAULTS, HTTP_FILE) as utterance:
            async for _ in utterance:
                pass


@either_delivery
async def test_a_runaway_is_cut_at_a_budget_that_follows_its_text_and_the_rest_is_spoken(service, delivery):
    utterance = speak(service, "Runaway.\n\nA runaway with a good deal more to say.\n\nFine.", DEFAULTS, delivery)
    await audio_of(utterance)
    short, long, _ = (segment.end - segment.start for segment in utterance.output.segments)
    assert 3 < short < 6 < long < 12
    assert [segment.truncated for segment in utterance.output.segments] == [True, True, False]
    assert utterance.reason == "truncated"


@either_delivery
async def test_a_segment_that_fails_before_its_audio_is_tried_again_with_another_seed(service, delivery):
    assert await audio_of(speak(service, "Flaky.", Options(seed=7), delivery)) == tone_pcm("Flaky.")
    assert [request.sampling.seed for request in service.engine.requests] == [7, 8]


@either_delivery
async def test_no_audio_gets_one_retry_and_then_an_error(service, delivery):
    utterance = speak(service, "Mute.", DEFAULTS, delivery)
    with pytest.raises(EngineError, match="without any audio"):
        await audio_of(utterance)
    assert (spoken(service), utterance.reason) == (["Mute."] * 2, "error")


@pytest.mark.parametrize(("delivery", "attempts"), [(SOCKET, 1), (HTTP_FILE, 2)])
async def test_audio_that_has_left_is_never_spoken_twice(service, delivery, attempts):
    with pytest.raises(EngineError):
        await audio_of(speak(service, "This is broken.", DEFAULTS, delivery))
    assert len(spoken(service)) == attempts


async def test_leaving_early_aborts_the_engine_request():
    async with running_service(ToneEngine(cost=0.1), calibrate=False) as service:
        async with speak(service, "A sentence that takes a while. " * 6, DEFAULTS, SOCKET) as utterance:
            await anext(utterance)
            assert service.engine.in_flight
        await until(lambda: not service.engine.in_flight, timeout=0.5)
        assert utterance.reason == "cancelled"


async def test_a_reader_that_stops_holds_two_segments_at_most(service):
    async with speak(service, "A sentence for someone who never reads. " * 200, DEFAULTS, HTTP_STREAM) as utterance:
        await anext(utterance)
        await until(lambda: len(spoken(service)) >= 2)
        await asyncio.sleep(0.1)
        assert len(spoken(service)) == 2


async def test_a_socket_stays_near_playback():
    async with running_service(ToneEngine(), max_lead=20) as service:
        utterance = speak(service, "A sentence for someone who reads at once. " * 200, DEFAULTS, SOCKET)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(audio_of(utterance), 0.3)
        assert 20 < utterance.output.duration < 20 + 15


async def test_pauses_are_paced_like_speech():
    async with running_service(ToneEngine(), max_lead=20) as service:
        utterance = speak(service, "[pause 10s]" * 300, DEFAULTS, SOCKET)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(audio_of(utterance), 0.3)
        assert 20 < utterance.output.duration < 20 + 5


@pytest.mark.parametrize("delivery", [SOCKET, HTTP_STREAM, HTTP_FILE], ids=["socket", "stream", "file"])
@pytest.mark.parametrize(
    ("text", "speed", "settings"),
    [
        ("$777777777777777 " * 5880, 0.25, {}),
        ("[pause 10s]" * 37, 1, {"max_audio_hours": 0.1}),
        ("Seventy words take far longer than seven seconds " * 9, 1, {"max_audio_hours": 0.002}),
        ("This is one sentence with no end and it takes more than two seconds", 1, {"max_audio_hours": 2 / 3600}),
    ],
    ids=["numbers", "pauses", "words", "unfinished"],
)
async def test_a_text_that_would_last_too_long_is_refused_before_any_is_spoken(text, speed, settings, delivery):
    async with running_service(ToneEngine(), calibrate=False, **settings) as service:
        service.engine.requests.clear()
        with pytest.raises(TooLarge, match="hours of audio") as refused:
            await speak(service, text, Options(speed=speed), delivery).__aenter__()
        assert (refused.value.code, spoken(service)) == ("audio_too_long", [])


async def test_a_text_that_was_split_ahead_is_spoken_as_any_other():
    text = "One is first. Two is next.\n\n" * 100
    said = []
    for hours in (0.1, 12):
        async with running_service(ToneEngine(), calibrate=False, max_audio_hours=hours) as service:
            utterance = speak(service, text, DEFAULTS, HTTP_FILE)
            await audio_of(utterance)
            said.append(utterance.output.segments)
    assert said[0] == said[1] and len(said[0]) == 100


async def test_streamed_text_has_the_same_limit_on_its_audio():
    async with running_service(ToneEngine(), calibrate=False, max_audio_hours=0.01) as service:
        utterance = speak(service, None, DEFAULTS, HTTP_STREAM)
        for _ in range(100):
            utterance.push_text("This sentence takes a few seconds to say. ")
        with pytest.raises(TooLarge, match=r"0\.01 hours"):
            await audio_of(utterance)
        assert 0 < utterance.output.duration <= 40


async def test_speech_that_outlasts_its_estimate_is_stopped_at_the_limit():
    # Each is expected to take about a second, and runs on for more than three.
    async with running_service(ToneEngine(), calibrate=False, max_audio_hours=20 / 3600) as service:
        utterance = speak(service, "A runaway.\n\n" * 8, DEFAULTS, HTTP_STREAM)
        with pytest.raises(TooLarge, match="hours of audio"):
            await audio_of(utterance)
        assert 20 < utterance.output.duration <= 21


async def test_a_writer_that_goes_quiet_is_heard_out_and_then_told():
    async with running_service(ToneEngine()) as service:
        utterance = speak(service, None, DEFAULTS, SOCKET, text_timeout=0.05)
        utterance.push_text("Left hanging")
        with pytest.raises(InvalidInput, match="No text came"):
            await audio_of(utterance)
        assert [segment.text for segment in utterance.output.segments] == ["Left hanging"]


async def test_an_encoder_is_flushed_before_a_failure_is_told():
    async with running_service(ToneEngine()) as service:
        utterance = service.speak(UtteranceRequest(UNTRIMMED, SOCKET, Encoding("pcm", 8000), text_timeout=0.05))
        utterance.push_text("Left hanging.")
        audio = b""
        with pytest.raises(InvalidInput, match="No text came"):
            async with utterance:
                async for event in utterance:
                    audio += event if isinstance(event, bytes) else b""
        assert len(audio) / 2 == pytest.approx(len(tone_pcm("Left hanging.")) / 2 / 3, abs=1)


async def test_a_stall_is_found_even_if_every_caller_gives_up_first():
    async with running_service(ToneEngine(), stall_timeout=0.2) as service:
        for text in ("Now it will freeze.", "Anyone there?"):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(audio_of(speak(service, text, DEFAULTS, SOCKET)), 0.02)
        assert await service.wait_for(ServiceState.RECONNECTING, timeout=5)


async def test_callers_who_leave_before_any_audio_are_no_stall():
    async with running_service(ToneEngine(cost=0.3), calibrate=False, stall_timeout=0.4) as service:
        async with speak(service, "Gone at once.", DEFAULTS, SOCKET):
            await until(lambda: service.engine.in_flight)
        assert not await service.wait_for(ServiceState.RECONNECTING, timeout=0.6)


async def test_every_stream_gets_its_own_audio(service):
    texts = [f"Caller {letter} is speaking." for letter in "abcdefghijklmnop"]
    audio = await asyncio.gather(*(audio_of(speak(service, text, DEFAULTS, SOCKET)) for text in texts))
    assert audio == [tone_pcm(text) for text in texts]
    assert service.engine.most_in_flight <= 8
