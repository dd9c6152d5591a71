"""Real speech and the real aligner, through the server."""

import base64
import subprocess
import sys
from contextlib import aclosing
from dataclasses import replace

import pytest

from testbed.server import ROOT
from testbed.sockets import stream_client
from tests.support.hearing import SEED, assert_heard, words_heard
from tests.support.live_app import live_app
from tts_server.config.settings import Settings
from tts_server.engines.piper.engine import PiperEngine

pytestmark = [pytest.mark.slow, pytest.mark.model]

TEXT = "Please call 415-555-0132 if you have any more questions about the delivery."
SKIPPED = " any more questions"


class ForgetfulPiper(PiperEngine):
    """Like Orpheus, it tells no times, and may skip words: here it does so with SEED. It notes the true times."""

    verbatim = False

    def __init__(self):
        super().__init__(Settings(engine="piper"))
        self.requests, self.times = [], []

    async def speak(self, request, feedback):
        text = request.text.replace(SKIPPED, "") if request.sampling.seed == SEED else request.text
        self.times = []
        chunks = super().speak(replace(request, text=text), replace(feedback, on_word_times=self.times.extend))
        async with aclosing(chunks):
            async for chunk in chunks:
                yield chunk


async def test_the_aligner_has_a_skip_made_again_and_times_the_words():
    async with live_app(ForgetfulPiper(), aligner="facebook/wav2vec2-base-960h") as app:
        body = {"text": TEXT, "timestamps": True, "seed": SEED, "trim_silence": False}
        kept = await app.http.post("/v1/synthesize", json={**body, "takes": 1}, timeout=120)
        reply = (await app.http.post("/v1/synthesize", json=body, timeout=120)).json()
    assert (kept.headers["x-doubtful-segments"], kept.json()["segments"][0]["doubt"]) == ("1", "missing_words")
    assert [(segment["takes"], segment["doubt"]) for segment in reply["segments"]] == [(2, None)]
    assert_heard(words_heard(base64.b64decode(reply["audio"]))[-7:], "have any more questions about the delivery")
    assert [(word["text"], word["source"]) for word in reply["words"]] == [(w, "aligner") for w in TEXT[:-1].split()]
    for word, truth in zip(reply["words"][-9:], app.engine.times[-9:], strict=True):
        assert word["start_ms"] / 1000 == pytest.approx(truth.start, abs=0.2)


def test_a_number_that_is_still_playing_has_not_been_heard(piper_server):
    with stream_client(piper_server) as client:
        reply = client.speak(TEXT, id="a", timestamps=True, seed=SEED)
        number = [word for message in reply.of_type("words") for word in message["words"]][2]
        assert (number["text"], number["source"]) == ("415-555-0132", "engine")
        assert_heard(words_heard(reply.audio[48 * number["end_ms"] :], "pcm"), TEXT.partition("0132 ")[2])
        for played_ms, heard in ((number["end_ms"] - 300, "Please call"), (number["end_ms"], TEXT[:24])):
            client.send("cancel", id="a", played_ms=played_ms)
            assert client.receive()["heard_text"] == heard


def test_the_sample_agent_s_history_has_what_its_caller_heard(piper_server, tmp_path):
    command = [sys.executable, ROOT / "samples/agent.py", piper_server.ws_url]
    history = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    said = [line.removeprefix("agent: ") for line in history if line.startswith("agent: ")]
    assert said[0].startswith("Your order has shipped")
    assert "lamps" not in said[0]
    assert_heard(words_heard((tmp_path / "agent.wav").read_bytes()), " ".join(said))
