"""An engine that is lost and started again, in virtual time."""

import asyncio

import pytest

from testbed.tone import ToneEngine, tone_pcm
from testbed.virtual_time import virtual
from tests.support.service import audio_of, running_service, speak
from tts_server.engines.base import ServiceState
from tts_server.errors import EngineUnavailable, NotReady
from tts_server.speech.options import Options
from tts_server.speech.request import JOB, SOCKET

UNTRIMMED = Options(trim_silence=False)


def say(service, text, delivery=SOCKET):
    return asyncio.create_task(audio_of(speak(service, text, UNTRIMMED, delivery)))


async def kill_engine(service):
    with pytest.raises(EngineUnavailable):
        await say(service, "Now it will die.")


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize(("fault", "code"), [("die", "engine_unavailable"), ("freeze", "engine_stalled")])
@virtual
async def test_only_the_turn_that_was_speaking_is_lost(remote, fault, code):
    engine = ToneEngine(remote=remote, load_seconds=5)
    async with running_service(engine, calibrate=False, stall_timeout=2, max_streams=1) as service:
        speaking, queued = say(service, f"Now it will {fault}."), say(service, "Queued.")
        heard = asyncio.create_task(audio_of(idle := speak(service, None, UNTRIMMED, SOCKET)))
        with pytest.raises(EngineUnavailable) as raised:
            await speaking
        assert raised.value.code == code
        for refused in (service.check_ready, lambda: say(service, "A job.", JOB)):
            with pytest.raises(NotReady, match="reconnecting"):
                refused()
        later = say(service, "Asked meanwhile.")
        idle.push_text("Open before.")
        idle.end_input()
        texts = "Queued.", "Asked meanwhile.", "Open before."
        assert [await queued, await later, await heard] == [*map(tone_pcm, texts)]
        assert service.state is ServiceState.READY


@virtual
async def test_a_turn_that_cannot_wait_for_the_engine_is_not_told_that_the_server_is_full():
    async with running_service(ToneEngine(load_seconds=60, streams=1), queue_timeout=5, max_queue=0) as service:
        await kill_engine(service)
        waiting, placeless = say(service, "Waits."), say(service, "Has no place.")
        await asyncio.sleep(4)
        assert (waiting.done(), placeless.done()) == (False, True)
        outcomes = await asyncio.gather(waiting, placeless, return_exceptions=True)
        assert [outcome.code for outcome in outcomes] == ["engine_unavailable"] * 2
        assert service.metrics.registry.get_sample_value("tts_refused_total") == 0


@pytest.mark.parametrize(("remote", "state"), [(False, "failed"), (True, "reconnecting")])
@virtual
async def test_only_an_embedded_engine_that_will_not_start_is_given_up_on(remote, state):
    async with running_service(engine := ToneEngine(remote=remote), calibrate=False) as service:
        engine._load_fails = True
        await kill_engine(service)
        await asyncio.sleep(100)
        assert (service.state, service.failure and service.failure.code) == (
            state,
            None if remote else "model_unavailable",
        )


@pytest.mark.parametrize(("seconds_between", "state"), [(1, "failed"), (61, "ready")])
@virtual
async def test_an_engine_is_given_up_on_if_it_never_lasts(seconds_between, state):
    async with running_service(ToneEngine(), calibrate=False) as service:
        for _ in range(6):
            await service.wait_until_ready()
            await asyncio.sleep(seconds_between)
            await kill_engine(service)
        await asyncio.sleep(2)
        assert service.state == state


@virtual
async def test_a_call_outlives_an_engine_that_dies_during_a_drain():
    async with running_service(ToneEngine(load_seconds=2), calibrate=False) as service:
        with service.call():
            draining = asyncio.create_task(service.drain())
            await kill_engine(service)
            assert await say(service, "Still here.") == tone_pcm("Still here.")
            assert (service.state, draining.done()) == (ServiceState.DRAINING, False)
        await asyncio.wait_for(draining, 1)
