"""Start, stop, overload and faults. What concerns the process is tested on a real one."""

import asyncio
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from websockets.exceptions import InvalidStatus

from testbed.server import command, eventually, running_server
from testbed.sockets import socket_client, stream_client
from testbed.tone import ToneEngine, tone_pcm
from tests.api.doors import SOCKETS
from tests.support.live_app import live_app
from tests.support.service import until

pytestmark = pytest.mark.slow

HELLO = {"text": "Hello."}
SENTENCE = "This sentence takes about four seconds to say out loud."


def test_nothing_is_announced_or_spoken_until_warm_up_is_over():
    with running_server(tone={"load_seconds": 3, "cost": 0.6, "streams": 1}, ready=False) as server:
        eventually(lambda: server.status("/health") == 200, timeout=60)
        refusal = server.http.post("/v1/synthesize", json=HELLO)
        assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "2")
        with pytest.raises(InvalidStatus, match="503"), stream_client(server):
            pass
        stages = []
        while log := server.log:
            probe = server.http.get("/ready")
            if probe.status_code == 200:
                break
            assert "ready" not in log
            assert str(server.port) not in log
            stages.append(probe.json()["error"]["stage"])
            time.sleep(0.05)
        assert list(dict.fromkeys(stages)) == ["downloading", "loading", "warming up"]
        assert f"ready: {server.url}" in server.log
        assert "beyond loopback" not in server.log


def test_a_failed_load_exits_with_its_cause():
    with running_server(tone={"load_fails": True}, ready=False) as server:
        assert server.process.wait(60) == 1
        assert server.log.endswith("tts-server: error: The weights are damaged. Download them again.\n")
        assert "Traceback" not in server.log


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = subprocess.run(**command("serve", tone={}, port=taken.getsockname()[1]), capture_output=True, text=True)
    assert (run.returncode, "Change host or port" in run.stderr) == (1, True)


def test_a_server_beyond_loopback_warns_before_it_loads_and_exits_cleanly_on_sigterm_meanwhile():
    with running_server(tone={"load_seconds": 600}, host="0.0.0.0", ready=False) as server:
        eventually(lambda: server.status("/health") == 200, timeout=60)
        assert "beyond loopback without api_keys" in server.log
        server.process.terminate()
        assert server.process.wait(10) == 0


def farewell(client):
    (error,), close_code = client.until_closed()
    return error["code"], close_code


def test_sigterm_refuses_new_callers_and_serves_open_connections_until_they_close():
    with (
        running_server(tone={"cost": 0.3}, drain_timeout=600) as server,
        httpx.Client(base_url=server.url) as kept_alive,
        ThreadPoolExecutor() as pool,
    ):
        with stream_client(server) as idle:
            body = {"text": SENTENCE, "format": "pcm"}
            file = pool.submit(httpx.post, f"{server.url}/v1/synthesize", json=body, timeout=60)
            eventually(lambda: server.metric("tts_active_streams") == 1)
            kept_alive.get("/health")
            server.process.terminate()
            eventually(lambda: server.status("/ready") == 503)
            last, refused = (kept_alive.post("/v1/synthesize", json=HELLO) for _ in range(2))
            assert (last.status_code, last.headers["connection"]) == (200, "close")
            assert refused.json()["error"]["code"] == "shutting_down"
            with pytest.raises(InvalidStatus, match="503"), stream_client(server):
                pass
            assert file.result().content == tone_pcm(SENTENCE)
            assert idle.speak(SENTENCE).audio == tone_pcm(SENTENCE)
        assert server.process.wait(20) == 0


def test_ctrl_c_waits_for_running_speech_but_not_for_idle_sockets():
    with (
        running_server(tone={"cost": 0.1}, drain_timeout=600) as server,
        stream_client(server) as idle,
        stream_client(server) as busy,
    ):
        busy.send("speak", text=SENTENCE)
        busy.until("started")
        server.process.send_signal(signal.SIGINT)
        assert busy.until("done").done["reason"] == "complete"
        assert farewell(idle) == farewell(busy) == ("shutting_down", 1012)
        assert server.process.wait(20) == 0


@pytest.mark.parametrize("door", SOCKETS)
async def test_every_dialect_begins_a_turn_during_a_drain_and_is_closed_at_its_end(door):
    route, first, message_for, last, endings = SOCKETS[door]
    async with live_app() as app, socket_client(app, route) as client, socket_client(app, route) as idle:
        draining = asyncio.create_task(app.service.drain())
        await until(lambda: app.service.state == "draining")
        await client.send_all([first, message_for(SENTENCE), *last])
        await client.until(*endings)
        assert (app.metric("tts_utterances_total", reason="complete"), draining.done()) == (1, False)
        await app.service.drain(timeout=0)
        assert (await idle.until_closed())[1] == 1012
        await draining


def test_work_past_the_drain_deadline_ends_as_an_error():
    with running_server(tone={"cost": 0.5}, drain_timeout=0.2) as server, stream_client(server) as client:
        client.send("speak", text=f"{SENTENCE} " * 20)
        client.until("audio")
        server.process.terminate()
        assert client.until("done").done["error"]["code"] == "shutting_down"
        assert farewell(client) == ("shutting_down", 1012)
        assert server.process.wait(10) == 0


def test_a_socket_outlives_the_engine_and_the_process_exits_only_if_that_keeps_dying():
    with running_server(tone={"streams": 1}) as server, stream_client(server) as client:
        for _ in range(6):
            assert client.speak(SENTENCE).audio == tone_pcm(SENTENCE)
            assert client.speak("Now it will die.").done["error"]["code"] == "engine_unavailable"
        assert client.until_closed()[1] == 1012
        assert server.process.wait(10) == 1
        assert "Traceback" not in server.log


async def test_past_the_queue_callers_are_refused_and_a_queued_one_may_leave():
    async with live_app(max_streams=1, max_queue=1) as app, socket_client(app) as speaking:
        await speaking.send("speak", text="[pause 10s]" * 9)
        await speaking.until("started")
        async with socket_client(app) as queued, socket_client(app) as refused:
            await queued.send("speak", **HELLO)
            await until(lambda: app.metric("tts_queue_depth") == 1)
            error = (await refused.speak("Hello.")).done["error"]
            assert (error["code"], error["retry_after_ms"]) == ("overloaded", 1000)
            refusal = await app.http.post("/v1/synthesize", json=HELLO)
            assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "1")
        await until(lambda: app.metric("tts_queue_depth") == 0, timeout=1)
        await speaking.send("cancel")
        assert (await app.http.post("/v1/synthesize", json=HELLO)).status_code == 200
        assert app.metric("tts_refused_total") == 2


def test_a_client_that_stops_reading_costs_little_slows_nobody_and_is_dropped():
    with running_server(tone={}, client_timeout=1, max_lead=10_000) as server:
        process = psutil.Process(server.process.pid)
        server.http.get("/metrics")
        descriptors = process.num_fds()
        with stream_client(server, max_queue=1) as stuck:
            stuck.send("speak", text=f"{SENTENCE} " * 1500)
            with stream_client(server) as other:
                assert other.speak(SENTENCE).audio == tone_pcm(SENTENCE)
            eventually(lambda: server.metric("tts_utterances_total", reason="cancelled") == 1)
            assert server.metric("tts_audio_seconds_total") < 60
            eventually(lambda: process.num_fds() <= descriptors)
        assert "Traceback" not in server.log


async def test_chunks_from_an_engine_slower_than_playback_count_as_late():
    async with live_app(ToneEngine(cost=1.5, streams=1), calibrate=True) as app, socket_client(app) as client:
        await client.speak("Far too slow for anyone.")
        assert 0 < app.metric("tts_late_chunks_total") < app.metric("tts_chunks_total")
        assert app.metric("tts_first_audio_seconds_count") == 1
