"""deploy/nginx.conf on the real nginx, with only its two addresses changed."""

import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from testbed.server import ROOT, Server, eventually, free_port, running_server
from testbed.sockets import stream_client
from testbed.tone import tone_pcm
from tests.api.doors import SOCKETS, with_query
from tests.clients.conftest import program as client_program
from tests.support.hearing import decode, words
from tests.support.programs import find_program
from tests.support.tones import assert_says

pytestmark = pytest.mark.slow

SENTENCE = "This sentence has come all the way through a proxy."
MAIN_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log log;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    include site.conf;
}
"""


@pytest.fixture(scope="module")
def program():
    notice = "nginx is not installed; on Debian, apt-get install nginx-light"
    return find_program("nginx", folder="/usr/sbin", notice=notice)


@pytest.fixture(scope="module")
def server(program, tone_server):
    return tone_server


@pytest.fixture(scope="module")
def nginx(program, server):
    with running_nginx(program, f"server 127.0.0.1:{server.port};") as nginx:
        yield nginx


@contextmanager
def running_nginx(program, upstream):
    port = free_port()
    site = (ROOT / "deploy/nginx.conf").read_text()
    for shipped, ours in (("listen 8080;", f"listen 127.0.0.1:{port};"), ("server 127.0.0.1:8000;", upstream)):
        assert site.count(shipped) == 1
        site = site.replace(shipped, ours)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "site.conf").write_text(site)
        Path(folder, "nginx.conf").write_text(MAIN_CONFIG)
        with Path(folder, "log").open("a") as log:
            process = subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], stderr=log)
        nginx = Server(process, port, Path(folder, "log"))
        try:
            nginx.wait_until_ready(timeout=10)
            yield nginx
        finally:
            nginx.http.close()
            process.kill()
            process.wait()


def test_the_servers_own_page_can_use_a_socket(nginx):
    with stream_client(nginx, origin=nginx.url) as client:
        assert client.speak(SENTENCE, trim_silence=False).audio == tone_pcm(SENTENCE)


def test_another_page_is_refused(nginx):
    reply = nginx.http.post("/v1/synthesize", json={"text": SENTENCE}, headers={"Origin": "http://127.0.0.1:1"})
    assert reply.json()["error"]["code"] == "origin_not_allowed"


def test_a_stream_follows_its_reader_and_ends_with_it(nginx, server):
    """With buffering, nginx would take all of this hour of audio at once."""
    body = {"model": "tts-1", "voice": "tara", "response_format": "pcm", "input": f"{SENTENCE} " * 1000}
    cancelled = server.metric("tts_utterances_total", reason="cancelled")
    with nginx.http.stream("POST", "/v1/audio/speech", json=body) as reply:
        chunks = reply.iter_raw()
        assert (reply.status_code, bool(next(chunks))) == (200, True)

        def has_paused():
            before = server.metric("tts_audio_seconds_total")
            time.sleep(0.5)
            return server.metric("tts_audio_seconds_total") == before

        eventually(has_paused)
        assert server.metric("tts_active_streams") == 1
    eventually(lambda: server.metric("tts_utterances_total", reason="cancelled") == cancelled + 1)


def test_a_book_sized_body_reaches_the_server(nginx):
    """nginx's own limit would be one megabyte."""
    reply = nginx.http.post("/v1/jobs", content=b" " * 2**21, headers={"Content-Type": "application/json"})
    assert (reply.status_code, reply.headers["content-type"]) == (400, "application/json")


def test_minutes_of_speech_reach_the_encoder(nginx):
    assert nginx.http.post("/v1/encode?format=pcm", content=bytes(2**22)).content == bytes(2**22)


def test_a_jobs_id_stays_out_of_the_access_log(nginx):
    job = "0123456789abcdef" * 2
    assert nginx.http.get(f"/v1/jobs/{job}/audio").json()["error"]["code"] == "not_found"
    nginx.http.get("/v1/voices")
    eventually(lambda: "/v1/voices" in nginx.log)
    assert job not in nginx.log


def test_a_token_in_a_sockets_url_stays_out_of_the_log(nginx):
    for route in [*(route for route, *_ in SOCKETS.values()), "/v1/realtime"]:
        with stream_client(nginx, with_query(route, "access_token=tts-token.1")):
            pass
    nginx.http.get("/v2/voices")
    eventually(lambda: "/v2/voices" in nginx.log)
    assert "tts-token" not in nginx.log


def test_metrics_stay_inside(nginx, server):
    assert (nginx.status("/metrics"), server.status("/metrics")) == (404, 200)


@pytest.mark.clients
def test_no_turn_of_a_pipecat_call_is_lost_in_a_roll_from_one_server_to_another(program):
    dialects = ["elevenlabs", "cartesia", "deepgram", "openai"]
    texts = [f"This is the {number} turn of a call." for number in ("first", "second", "third", "fourth")]
    tone = {"cost": 0.05, "tells_words": True}

    def spoken(server):
        return server.metric("tts_utterances_total", reason="complete")

    with (
        running_server(tone=tone, drain_timeout=600) as old,
        running_server(tone=tone) as new,
        # As a backup, the new server gets only what the old one refuses.
        running_nginx(
            program, f"server 127.0.0.1:{old.port} max_fails=0; server 127.0.0.1:{new.port} backup;"
        ) as nginx,
        ThreadPoolExecutor() as pool,
        client_program("pipecat_agent") as pipecat,
    ):
        pipecat("converse", "elevenlabs", new.url, ("Warm up.", None))  # A first turn stops to load things.
        calls = pool.submit(
            pipecat, "converse_side_by_side", nginx.url, "key", dialects, *((text, None) for text in texts)
        )
        eventually(lambda: spoken(old) >= len(dialects), timeout=60)
        old.process.terminate()
        eventually(lambda: old.status("/ready") == 503)
        with stream_client(nginx) as newcomer:
            assert newcomer.speak(SENTENCE, trim_silence=False).audio == tone_pcm(SENTENCE)
            for turns in calls.result().values():
                for turn, text in zip(turns, texts, strict=True):
                    assert (turn["errors"], words(turn["said"])) == ([], words(text))
                    assert_says(decode(turn["audio"], "pcm"), text)
            assert old.process.wait(20) == 0
        # The three sockets stayed where they were, and the HTTP caller moved.
        assert old.log.count(": complete") > 3 * len(texts)
        assert old.log.partition("Stage: draining")[2].count(": complete") >= 3
        assert spoken(new) > 2
