import logging
import re
import time

import pytest

from testbed.sockets import refused_handshake, socket_client
from tests.api.doors import ROUTES, SOCKETS, post, said, stream
from tests.jobs.support import job_client, refusal
from tests.support.live_app import live_app
from tts_server.config.settings import Settings

KEYS = {"acme": {"secret": "sesame"}}
HELLO = "Hello there."


def bearing(key):
    return {"Authorization": f"Bearer {key}"}


async def token_from(http, **limits):
    return (await http.post("/v1/tokens", json=limits, headers=bearing("sesame"))).raise_for_status().json()["token"]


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
        app.service.keys.update(Settings(api_keys=["other"]))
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


@pytest.mark.slow
async def test_a_token_reaches_no_job(tmp_path):
    async with job_client(tmp_path, keys=KEYS) as client:
        token = await token_from(client)
        client.headers.update(bearing("sesame"))
        job = await client.submit(HELLO)
        paths = (await client.get("/openapi.json")).json()["paths"]
        closed = [(method, path) for path in paths for method in paths[path] if "/jobs" in path]
        assert len(closed) >= 6
        for method, path in closed:
            reply = await client.request(method, path.replace("/v1/jobs/{id}", job), headers=bearing(token))
            assert refusal(reply) == (403, "token_not_allowed"), (method, path)
        assert (await client.job(job))["status"] == "done"


async def test_the_page_works_under_a_public_name_once_there_are_keys(tmp_path):
    page = {"Origin": "https://tts.example.com", "Host": "tts.example.com"}
    async with job_client(tmp_path) as client:
        assert refusal(await client.get("/v1/voices", headers=page)) == (403, "origin_not_allowed")
        client.service.keys.update(Settings(keys=KEYS))
        assert (await client.get("/v1/voices", headers=page)).status_code == 200


@pytest.mark.slow
async def test_a_budget_holds_across_every_door_and_a_reload():
    async with live_app(keys=KEYS) as app:
        budget = len(HELLO) * (len(ROUTES) + len(SOCKETS)) + 3
        token, twin = [bearing(await token_from(app.http, max_characters=budget)) for _ in range(2)]
        for door in ROUTES:
            assert (await post(app, door, HELLO, headers=token)).status_code == 200, door
        app.service.use_settings(Settings(keys=KEYS))
        for door in SOCKETS:
            assert (await stream(app, door, HELLO, headers=token)).audio, door
        said(app)
        for door in ROUTES:
            reply = await post(app, door, HELLO, headers=token)
            assert (reply.status_code, "token_budget_exceeded" in reply.text) == (403, True), door
        for route, first, message_for, *_ in SOCKETS.values():
            async with socket_client(app, route, additional_headers=token) as client:
                await client.send(**first)
                await client.send(**message_for(HELLO))
                while "token_budget_exceeded" not in str(await client.receive()):
                    pass
        assert said(app) == ""
        assert (await post(app, "native", HELLO, headers=twin)).status_code == 200


async def test_a_budget_is_spent_to_its_last_character_and_only_on_speech():
    async with live_app(keys={"acme": {"secret": "sesame", "characters_per_minute": 600}}) as app:
        token = bearing(await token_from(app.http, max_characters=30))

        async def outcome(text, **fields):
            reply = await post(app, "native", text, headers=token, **fields)
            return reply.status_code if reply.is_success else reply.json()["error"]["code"]

        assert await outcome("Hi.", voice="nobody") == "unknown_voice"
        assert await outcome('<break time="soon"/>Hi.') == "invalid_markup"
        assert await outcome("a" * 31) == "token_budget_exceeded"
        assert await outcome("Hi, Al.", pronunciations={"Al": "Albert"}) == 200  # 7 and 4 more.
        app.service.quota.charge_more(acme := app.service.keys.authenticate("sesame"), 6_000)
        assert await outcome(HELLO) == "rate_limited"
        app.service.quota.refund(acme, 6_000)
        assert await outcome("a" * 20) == "token_budget_exceeded"
        assert await outcome("Hi, Al. " * 2, pronunciations={"Al": "Albertina"}) == "token_budget_exceeded"
        assert [await outcome(text) for text in ("Nineteen are left..", "A")] == [200, "token_budget_exceeded"]


@pytest.mark.parametrize("limit", [0, -1, 1.5, "9", 10**12])
async def test_a_wrong_budget_is_named(tmp_path, limit):
    async with job_client(tmp_path, keys=KEYS, start=False) as client:
        reply = await client.post("/v1/tokens", json={"max_characters": limit}, headers=bearing("sesame"))
    assert (reply.status_code, "max_characters" in reply.text) == (400, True)


@pytest.mark.slow
async def test_a_sockets_url_may_hold_a_token_but_no_key_and_neither_is_logged(caplog):
    caplog.set_level(logging.INFO)
    forms = ["token=", "access_token=", "api_key=", "single_use_token=", "authorization=Bearer%20"]
    async with live_app(keys=KEYS) as app:
        token = await token_from(app.http)
        for door, form in zip(SOCKETS, forms, strict=True):
            assert (await stream(app, door, HELLO, query=form + token)).audio, door
            route = SOCKETS[door][0].partition("?")[0]
            status, body = await refused_handshake(socket_client(app, f"{route}?{form}sesame"))
            assert (status, "never an API key" in str(body)) == (401, True), door
        foreign = socket_client(app, query={"token": token}, origin="https://elsewhere.example")
        assert (await refused_handshake(foreign))[0] == 403
        assert (await refused_handshake(socket_client(app, query={"token": token[:-1]})))[0] == 401
        assert (await post(app, "native", HELLO, query=f"token={token}")).status_code == 401
    log = " ".join(record.getMessage() for record in caplog.records if record.name != "httpx")
    assert "WebSocket /v1/stream" in log
    assert "tts-token" not in log and "sesame" not in log


async def test_an_open_server_ignores_a_key_in_a_url():
    async with live_app() as app:
        assert (await stream(app, "cartesia", HELLO, query="api_key=unused")).audio


async def test_openais_browser_client_offers_its_token_as_a_subprotocol():
    async with live_app(keys=KEYS) as app:
        offered = ["realtime", f"openai-insecure-api-key.{await token_from(app.http)}", "openai-project.p"]
        async with socket_client(app, "/v1/realtime", subprotocols=offered) as client:
            assert (client.socket.subprotocol, (await client.receive())["type"]) == ("realtime", "session.created")


SINGLE_USE = "/v1/single-use-token/tts_websocket"


@pytest.mark.parametrize(
    ("route", "body", "field", "ttl", "error_field"),
    [
        ("/v1/tokens", {"ttl_seconds": 70}, "token", 70, "error"),
        ("/access-token", {"expires_in": 70, "grants": {"tts": True, "stt": True}}, "token", 70, "error_code"),
        ("/access-token", {"expires_in": None}, "token", 300, "error_code"),
        ("/v1/auth/grant", {"ttl_seconds": 70.0}, "access_token", 70, "err_code"),
        (f"{SINGLE_USE}?max_characters=9", {}, "token", 900, "detail"),
        ("/v1/realtime/client_secrets", {"expires_after": {"seconds": 70}}, "value", 70, "error"),
    ],
)
@pytest.mark.slow
async def test_each_token_route_sets_the_limits_and_needs_the_key_itself(
    tmp_path, route, body, field, ttl, error_field
):
    async with job_client(tmp_path, keys=KEYS, start=False) as client:
        before = time.time()
        replies = [
            await client.post(route, json=body | {"max_characters": 9}, headers=bearing("sesame")) for _ in range(2)
        ]
        token = client.service.keys.authenticate(replies[0].json()[field]).token
        assert (token.max_characters, replies[0].headers["cache-control"]) == (9, "no-store")
        assert before + ttl <= token.expires_at <= time.time() + ttl + 1
        for headers, status in (({}, 401), (bearing(replies[1].json()[field]), 403)):
            refused = await client.post(route, json=body, headers=headers)
            assert (refused.status_code, error_field in refused.json()) == (status, True)


async def test_no_token_is_made_for_anything_but_speech_or_for_over_an_hour(tmp_path):
    async with job_client(tmp_path, keys=KEYS, start=False) as client:
        for route, body in (
            ("/access-token", {"grants": {"stt": True}}),
            ("/access-token", {"expires_in": 3601}),
            ("/v1/auth/grant", {"ttl_seconds": 3601}),
            ("/v1/single-use-token/realtime_scribe", {}),
            ("/v1/realtime/client_secrets", {"session": {"type": "transcription"}}),
            ("/v1/realtime/client_secrets", {"expires_after": {"seconds": 3601}}),
        ):
            assert (await client.post(route, json=body, headers=bearing("sesame"))).status_code == 400, body


async def test_a_single_use_token_opens_one_socket_for_many_turns():
    async with live_app(keys=KEYS) as app:
        query = {"single_use_token": (await app.http.post(SINGLE_USE, headers=bearing("sesame"))).json()["token"]}
        async with socket_client(app, query=query) as client:
            status, body = await refused_handshake(socket_client(app, query=query))
            assert (status, body["error"]["code"]) == (401, "token_expired")
            assert [await speak(client) for _ in range(2)] == ["complete"] * 2
