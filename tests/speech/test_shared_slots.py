"""Turns that hold a slot only while they have something to say, in virtual time."""

import asyncio
import contextlib

import pytest

from testbed.tone import ToneEngine, tone_pcm
from testbed.virtual_time import virtual
from tests.support.service import audio_of, running_service, speak, until
from tts_server.errors import NotReady, Overloaded
from tts_server.speech.options import Options
from tts_server.speech.request import AGENT_SOCKET, LOCAL_STREAM, SOCKET

UNTRIMMED = Options(trim_silence=False)
ONE, TWO = "One is first, and takes a while.", "Two is next, and takes a little longer than that."


class SlowToLetGo(ToneEngine):
    """As with the codec, a cancelled request ends a moment later."""

    async def speak(self, request, feedback):
        try:
            async with contextlib.aclosing(super().speak(request, feedback)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except asyncio.CancelledError:
            await asyncio.sleep(2)
            raise


def turn_of(service, *sentences):
    turn = speak(service, None, UNTRIMMED, AGENT_SOCKET)
    for sentence in sentences:
        turn.push_text(f"{sentence} ")
        turn.flush()
    turn.end_input()
    return asyncio.create_task(audio_of(turn))


@pytest.mark.parametrize("delivery", [SOCKET, AGENT_SOCKET], ids=["native", "agent"])
@virtual
async def test_a_slot_is_held_only_while_there_is_something_to_say(delivery):
    async with running_service(ToneEngine(), calibrate=False, max_streams=1, max_queue=0) as service:
        turn = speak(service, None, UNTRIMMED, delivery)
        audio = asyncio.create_task(audio_of(turn))
        for spoken, sentence in enumerate((ONE, TWO), 1):
            assert await audio_of(speak(service, "Meanwhile.", UNTRIMMED, SOCKET)) == tone_pcm("Meanwhile.")
            turn.push_text(f"{sentence} ")
            turn.flush()
            await until(lambda spoken=spoken: len(turn.output.segments) == spoken and not service.load.listeners)
        turn.end_input()
        assert await audio == tone_pcm(ONE, TWO)
        assert service.metrics.registry.get_sample_value("tts_utterances_total", {"reason": "complete"}) == 3


@virtual
async def test_a_drain_lets_an_open_turn_finish_though_it_holds_no_slot():
    async with running_service(ToneEngine(), drain_timeout=60) as service:
        turn = speak(service, None, UNTRIMMED, SOCKET)
        audio = asyncio.create_task(audio_of(turn))
        await asyncio.sleep(1)
        draining = asyncio.create_task(service.drain())
        await asyncio.sleep(5)
        assert not draining.done()
        turn.push_text(ONE)
        turn.end_input()
        assert await audio == tone_pcm(ONE)
        await asyncio.wait_for(draining, 1)


@virtual
async def test_a_turn_without_a_slot_hears_that_the_service_has_closed():
    async with running_service(ToneEngine()) as service:
        audio = asyncio.create_task(audio_of(speak(service, None, UNTRIMMED, LOCAL_STREAM)))
        await asyncio.sleep(1)
    with pytest.raises(NotReady, match="shutting down"):
        await audio


@virtual
async def test_utterances_that_send_no_text_keep_nobody_out():
    async with (
        running_service(ToneEngine(), max_streams=2, max_queue=0) as service,
        contextlib.AsyncExitStack() as stack,
    ):
        for _ in range(20):
            await stack.enter_async_context(speak(service, None, UNTRIMMED, SOCKET))
        assert await audio_of(speak(service, ONE, UNTRIMMED, SOCKET)) == tone_pcm(ONE)


@virtual
async def test_an_utterance_that_has_begun_is_not_turned_away_by_a_full_queue():
    async with running_service(ToneEngine(cost=0.5), max_streams=1, max_queue=0) as service:
        turn = speak(service, None, UNTRIMMED, SOCKET)
        audio = asyncio.create_task(audio_of(turn))
        turn.push_text(f"{ONE} T")
        await asyncio.sleep(3)
        other = asyncio.create_task(audio_of(speak(service, TWO, UNTRIMMED, SOCKET)))
        await asyncio.sleep(0.1)
        turn.push_text(TWO[1:])
        turn.end_input()
        assert [await other, await audio] == [tone_pcm(TWO), tone_pcm(ONE, TWO)]


@virtual
async def test_a_segment_that_was_begun_before_its_turn_gave_way_is_heard_once():
    # This engine carries one listener, and can begin the next segment beside the one that plays.
    async with running_service(SlowToLetGo(cost=0.82, cost_per_stream=0.08)) as service:
        older = turn_of(service, ONE, TWO)
        await asyncio.sleep(0.2)
        assert await turn_of(service, "Yes?") == tone_pcm("Yes?")
        assert await older == tone_pcm(ONE, TWO)
        assert [request.text for request in service.engine.requests].count(TWO) == 2


@virtual
async def test_a_drain_waits_for_a_turn_that_gave_way_with_its_audio_buffered():
    async with running_service(ToneEngine(cost=0.05), max_streams=1, max_lead=4) as service:
        older = turn_of(service, TWO, ONE)
        await asyncio.sleep(0.6)
        await turn_of(service, "Yes?")
        await service.drain()
        assert older.done() and older.result() == tone_pcm(TWO, ONE)


@virtual
async def test_a_pause_needs_a_slot_too():
    async with (
        running_service(ToneEngine(), max_streams=1, queue_timeout=2) as service,
        speak(service, ONE, UNTRIMMED, SOCKET),
    ):
        waiting = speak(service, "[pause 1s] Hello.", UNTRIMMED, AGENT_SOCKET)
        with pytest.raises(Overloaded):
            await audio_of(waiting)
        assert waiting.output.duration == 0


@pytest.mark.parametrize("text", ["😀", '<break time="0s"/>'])
@virtual
async def test_text_that_gives_no_samples_gives_a_tenth_of_a_second_of_silence(text):
    async with running_service(ToneEngine()) as service:
        assert await turn_of(service, text) == bytes(4800)
