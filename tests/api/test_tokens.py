import re
import time

import pytest

from testbed.sockets import socket_client
from tests.jobs.support import job_client, refusal
from tests.support.live_app import live_app
from tts_server.config.settings import Settings

KEYS = {"acme": {"secret": "sesame"}}
HELLO = "Hello there."


def bearing(key):
    return {"Authorization": f"Bearer {key}"}


async def token_from(http):
    return (await http.post("/v1/tokens", headers=bearing("sesame"))).raise_for_status().json()["token"]


@pytest.mark.parametrize(("body", "ttl"), [("", 300), ("{}", 300), ('{"ttl_seconds": 3600}', 3600)])
async def test_a_token_lasts_as_long_as_asked_and_is_not_cached(tmp_path, body, ttl):
    async with job_client(tmp_path, keys=KEYS, start=False) as client:
        before = time.time()
        reply = await client.post("/v1/tokens", content=body, headers=bearing("sesame"))
    assert reply.json().keys() == {"token", "expires_at"}
    assert before + ttl <= reply.json()["expires_at"] <= time.time() + ttl + 1
    assert reply.headers["cache-control"] == "no-store"


async def test_a_wrong_lifetime_is_named(tmp_path):
    async with job_client(tmp_path, keys=KEYS, start=False) as client:
        for body in ({"ttl_seconds": 0}, {"ttl_seconds": 3601}, {"ttl_seconds": True}, {"ttl_second": 60}):
            reply = await client.post("/v1/tokens", json=body, headers=bearing("sesame"))
            assert (reply.status_code, "ttl_second" in reply.text) == (400, True), body


async def test_an_open_server_makes_no_tokens(tmp_path):
    async with job_client(tmp_path, start=False) as client:
        assert refusal(await client.post("/v1/tokens")) == (409, "tokens_need_keys")


async def test_a_token_speaks_in_every_dialect_and_counts_for_its_key():
    async with live_app(keys=KEYS) as app:
        token = await token_from(app.http)
        for path, body, headers in (
            ("/v1/synthesize", {"text": HELLO}, {"X-Api-Key": token}),
            ("/v1/audio/speech", {"model": "tts-1", "voice": "tara", "input": HELLO}, bearing(token)),
            ("/v1/text-to-speech/tara", {"text": HELLO}, {"xi-api-key": token}),
        ):
            assert (await app.http.post(path, json=body, headers=headers)).status_code == 200, path
        assert app.service.metrics.registry.get_sample_value("tts_key_requests_total", {"key": "acme"}) == 3
        for route in ("stream-input", "multi-stream-input"):
            async with socket_client(app, f"/v1/text-to-speech/tara/{route}") as client:
                await client.send(text=HELLO, flush=True, **{"xi-api-key": token})
                assert (await client.receive())["audio"]


async def speak(client):
    await client.send("speak", text=HELLO)
    event = (await client.until("done", "error")).done
    return event.get("error", event).get("code") or event["reason"]


async def test_a_socket_outlives_neither_its_token_nor_its_key(monkeypatch):
    async with live_app(keys=KEYS) as app, socket_client(app) as client:
        token = await token_from(app.http)
        await client.send("auth", key=token)
        assert await speak(client) == "complete"
        with monkeypatch.context() as later:
            later.setattr(time, "time", lambda now=time.time: now() + 302)
            late = await app.http.post("/v1/synthesize", json={"text": HELLO}, headers=bearing(token))
            assert refusal(late) == (401, "token_expired")
            assert await speak(client) == "token_expired"
        await app.service.keys.reload(lambda: Settings(api_keys=["other"]))
        assert await speak(client) == "invalid_api_key"


@pytest.mark.parametrize(("seconds", "ending"), [(302, "complete"), (302 + 60, "token_expired")])
async def test_the_turn_that_runs_when_a_token_expires_may_finish_and_no_other(monkeypatch, seconds, ending):
    async with live_app(keys=KEYS) as app, socket_client(app) as client:
        await client.send("auth", key=await token_from(app.http))
        await client.send("start", id="running")
        await client.send("speak", id="queued", text=HELLO)
        await client.send("nonsense")
        await client.until("error")  # All before it has been read.
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + seconds)
        await client.send("text", id="running", text=HELLO)
        await client.send("end", id="running")
        endings = [(await client.until("done")).done for _ in range(2)]
    outcomes = [(done["id"], done.get("error", {}).get("code", done["reason"])) for done in endings]
    assert outcomes == [("running", ending), ("queued", "token_expired")]


@pytest.mark.parametrize(
    ("key", "names"),
    [(None, set()), ("a", {"acme"}), ("token", set()), ("plain", set()), ("watch", {"acme", "bolt", "unnamed"})],
)
async def test_a_key_s_usage_is_shown_only_to_itself_and_to_the_metrics_key(key, names):
    keys = {"acme": {"secret": "a"}, "bolt": {"secret": "b"}}
    async with live_app(keys=keys, api_keys=["plain", "other"], metrics_key="watch") as app:
        replies = [
            await app.http.post("/v1/synthesize", json={"text": HELLO}, headers=bearing(secret))
            for secret in ("a", "b", "other", "watch")
        ]
        if key == "token":
            key = (await app.http.post("/v1/tokens", json={}, headers=bearing("a"))).json()["token"]
        page = (await app.http.get("/metrics", headers=bearing(key) if key else {})).text
        assert refusal(await app.http.get("/metrics", headers=bearing("wrong"))) == (401, "invalid_api_key")
    assert [reply.status_code for reply in replies] == [200, 200, 200, 401]
    assert set(re.findall(r'key="(\w+)"', page)) == names
    assert 'tts_utterances_total{reason="complete"} 3.0' in page


async def test_a_token_reaches_neither_jobs_nor_tokens(tmp_path):
    async with job_client(tmp_path, keys=KEYS) as client:
        token = await token_from(client)
        client.headers.update(bearing("sesame"))
        job = await client.submit(HELLO)
        paths = (await client.get("/openapi.json")).json()["paths"]
        closed = [(method, path) for path in paths for method in paths[path] if "/jobs" in path or "/tokens" in path]
        assert len(closed) >= 7
        for method, path in closed:
            reply = await client.request(method, path.replace("/v1/jobs/{id}", job), headers=bearing(token))
            assert refusal(reply) == (403, "token_not_allowed"), (method, path)
        assert (await client.job(job))["status"] == "done"


async def test_the_page_works_under_a_public_name_once_there_are_keys(tmp_path):
    page = {"Origin": "https://tts.example.com", "Host": "tts.example.com"}
    async with job_client(tmp_path) as client:
        assert refusal(await client.get("/v1/voices", headers=page)) == (403, "origin_not_allowed")
        await client.service.keys.reload(lambda: Settings(keys=KEYS))
        assert (await client.get("/v1/voices", headers=page)).status_code == 200
