"""Real vLLM and the stateful decoder behind one server process."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from testbed.miniature.layout import ENDLESS, SENTENCES, VOICES
from testbed.server import eventually, running_server
from testbed.sockets import stream_client
from tests.support.hearing import pcm_of

pytestmark = [pytest.mark.slow, pytest.mark.model, pytest.mark.timeout(3600), pytest.mark.usefixtures("real_vllm")]


@pytest.fixture(scope="module")
def server(weights):
    with running_server(ready=False, queue_timeout=600, stall_timeout=10, **weights.settings) as server:
        server.wait_until_ready(3000 if weights.real else 280)
        yield server


@pytest.fixture
def miniature_only(request):
    if request.config.getoption("--real-weights"):
        pytest.skip("only the miniature is known to behave like this")


def synthesize(server, text, **options):
    reply = server.http.post("/v1/synthesize", json={"text": text, "trim_silence": False, **options})
    return reply.headers["x-finish-reason"], pcm_of(reply.content)


def test_rest_speaks_every_sentence_and_whisper_hears_them(server, weights):
    halves = SENTENCES[:6], SENTENCES[6:]
    reason, pcm = synthesize(server, " [pause 0s] ".join(map(" ".join, halves)), seed=1)
    assert reason == "complete"
    weights.check(pcm, *halves, seed=1)
    weights.check_words(pcm, SENTENCES)


def test_the_words_are_checked_and_every_fast_path_is_on_with_no_setting(server):
    reply = server.http.post("/v1/synthesize", json={"text": SENTENCES[0], "timestamps": True}).json()
    assert {word["source"] for word in reply["words"]} == {"aligner"}
    assert [segment["doubt"] for segment in reply["segments"]] == [None]
    assert not re.search("unchecked| is off:|runs without", server.log)


def test_the_socket_speaks_text_that_is_cut_anywhere(server, weights):
    text = " ".join(SENTENCES[:3])
    with stream_client(server) as client:
        client.send("start", seed=2, trim_silence=False)
        for start in range(0, len(text), 5):
            client.send("text", text=text[start : start + 5])
        client.send("end")
        reply = client.until("done")
    weights.check(reply.audio, *([sentence] for sentence in SENTENCES[:3]), seed=2)


def test_eight_callers_at_once_get_their_own_samples(server, weights):
    def call(number):
        text, options = " ".join(SENTENCES[number : number + 2]), {"voice": VOICES[number], "seed": number}
        if number % 2:
            return synthesize(server, text, **options)[1]
        with stream_client(server) as client:
            return client.speak(text, trim_silence=False, **options).audio

    with ThreadPoolExecutor(8) as pool:
        for number, pcm in enumerate(list(pool.map(call, range(8)))):
            weights.check(pcm, SENTENCES[number : number + 2], seed=number)


def test_leading_silence_is_trimmed_by_default(miniature_only, server, weights):
    whole = synthesize(server, SENTENCES[-1], seed=3)[1]
    with stream_client(server) as client:
        trimmed = client.speak(SENTENCES[-1], seed=3).audio
    # How much closing silence a live stream sends depends on the engine's speed, so the lengths do not tell.
    whole_samples, kept = (np.frombuffer(pcm, "<i2").astype(int) for pcm in (whole, trimmed))
    start = int(np.argmax(np.correlate(whole_samples, kept)))
    assert 0.4 < start / 24_000 < 0.6
    np.testing.assert_allclose(kept, whole_samples[start : start + len(kept)], rtol=0, atol=8)
    weights.check_words(trimmed, SENTENCES[-1:])


def test_a_runaway_is_truncated_and_a_cancelled_one_is_aborted(miniature_only, server, weights):
    reason, pcm = synthesize(server, ENDLESS)
    assert reason == "truncated"
    assert 3 < len(pcm) / 48_000 < 7
    with stream_client(server) as client:
        client.send("speak", text=ENDLESS, trim_silence=False)
        client.until_audio()
        client.send("cancel")
        client.until("cancelled")
        eventually(lambda: server.metric("tts_engine_requests") == 0, timeout=1)
        weights.check(client.speak(SENTENCES[0], seed=4, trim_silence=False).audio, SENTENCES[:1], seed=4)


def test_last_of_all_a_frozen_engine_is_replaced_under_an_open_socket_and_leaves_no_child(server, weights):
    children = psutil.Process(server.process.pid).children(recursive=True)
    assert children
    with stream_client(server, timeout=600) as client:
        client.send("speak", text=" [pause 0s] ".join(SENTENCES))
        client.until_audio()
        for child in children:
            child.suspend()
        assert client.until("done").done["error"]["code"] == "engine_stalled"
        assert (server.status("/health"), server.status("/ready")) == (200, 503)
        weights.check(client.speak(SENTENCES[0], seed=4, trim_silence=False).audio, SENTENCES[:1], seed=4)
    assert server.status("/ready") == 200
    eventually(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))
    assert "Traceback" not in server.log
    assert "train leaves" not in server.log
