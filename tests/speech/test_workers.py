"""A crowd's encoders and estimates in a child process, against the same work in this one."""

import asyncio
import os
import signal
import time
from dataclasses import replace
from unittest import mock

import pytest

from tests.support.beeps import BeepEngine
from tests.support.service import audio_of, running_service
from tts_server.audio.encode import StreamEncoder
from tts_server.audio.formats import PLAIN_PCM, Encoding
from tts_server.errors import Overloaded, TTSError
from tts_server.speech.options import Options
from tts_server.speech.request import HTTP_STREAM, LOCAL_STREAM, UtteranceRequest
from tts_server.speech.workers import WorkerPool
from tts_server.utils.worker_process import MAX_PATIENT_CALLS, WorkerProcess

TEXT = "One two three four."
MP3 = UtteranceRequest(Options(timestamps=True, trim_silence=False), HTTP_STREAM, Encoding("mp3", 44_100))


async def crowded(service):
    """Make every stream a crowd, and return the child once it has started."""
    service.workers = WorkerPool(cores=2, crowd_streams=1)
    await audio_of(service.speak(MP3, TEXT))
    (child,) = service.workers.processes
    await child.call(os.getpid)
    return child


async def test_calls_are_answered_in_order_and_a_failure_costs_only_its_own():
    child = WorkerProcess()
    try:
        await child.call(signal.raise_signal, signal.SIGTERM)  # It works on through a drain.
        calls = [child.call(int, "1"), child.call(int, "x"), child.call(int, "3"), child.call(len, bytes(10**6))]
        calls[2].cancel()
        first, failure, _, last = await asyncio.gather(*calls, return_exceptions=True)
    finally:
        await child.close()
    assert (first[0], last[0]) == (1, 10**6)
    assert isinstance(failure, ChildProcessError)
    assert "ValueError" in str(failure)
    with pytest.raises(ChildProcessError, match="has ended"):
        await child.call(int, "1")


async def test_an_urgent_call_overtakes_all_but_a_few_patient_ones():
    child = WorkerProcess()
    try:
        patient = asyncio.gather(*(child.call_patiently(time.monotonic_ns) for _ in range(20)))
        await asyncio.sleep(0)
        urgent, _ = await child.call(time.monotonic_ns)
        assert sum(made_at < urgent for made_at, _ in await patient) == MAX_PATIENT_CALLS
    finally:
        await child.close()


async def test_a_light_load_and_a_python_program_start_no_child():
    async with running_service(BeepEngine(), calibrate=False) as service:
        await audio_of(service.speak(MP3, TEXT))
        assert not service.workers.processes
        service.workers = WorkerPool(cores=2, crowd_streams=1)
        await audio_of(service.speak(replace(MP3, delivery=LOCAL_STREAM), TEXT))
        assert not service.workers.processes


@pytest.mark.slow
async def test_a_child_gives_the_same_audio_and_times_and_its_loss_ends_only_what_it_encodes():
    async with running_service(BeepEngine(cost=0.1), calibrate=False, cache_mb=0) as service:
        alone = await audio_of(here := service.speak(MP3, TEXT))
        child = await crowded(service)
        with mock.patch.object(child, "call", wraps=child.call) as call:
            assert await audio_of(there := service.speak(MP3, TEXT)) == alone
        assert {"estimate_times", "_encode_in_child"} <= {each.args[0].__name__ for each in call.call_args_list}
        assert there.output.words() == here.output.words()

        timed_pcm = replace(MP3, encoding=PLAIN_PCM)
        async with service.speak(MP3, TEXT) as encoded, service.speak(timed_pcm, TEXT) as plain:
            await anext(encoded), await anext(plain), await anext(plain)
            with pytest.raises(ChildProcessError):
                await child.call(os._exit, 1)
            with pytest.raises(TTSError, match="could not be encoded"):
                [_ async for _ in encoded]
            [_ async for _ in plain]
        assert plain.reason == "complete"
        assert await audio_of(service.speak(MP3, TEXT)) == alone
        assert [process.is_alive for process in service.workers.processes] == [True]


async def test_a_caller_who_waits_for_a_slot_gets_an_encoder_only_with_it():
    def streamed():
        utterance = service.speak(MP3)
        utterance.push_text(TEXT)
        utterance.end_input()
        return utterance

    async with running_service(BeepEngine(), max_streams=1, max_queue=2, queue_timeout=0.2, cache_mb=0) as service:
        alone = await audio_of(streamed())
        with mock.patch("tts_server.speech.workers.StreamEncoder", side_effect=StreamEncoder) as opened:
            async with service.speak(MP3, TEXT):  # It has the one slot, and is not read.
                with pytest.raises(Overloaded):
                    await audio_of(streamed())
                patient = asyncio.create_task(audio_of(streamed()))
                await asyncio.sleep(0.02)
                assert not opened.called
            assert await patient == alone
