"""Error codes with their statuses, bodies and headers. Each is provoked for real."""

import asyncio
import json
import sqlite3
from contextlib import closing
from unittest import mock

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from tests.jobs.support import DONE, FOR_EVER, copy_of, job_client
from tests.support.live_app import live_app
from tests.support.sockets import next_of_type
from tests.surface.http import header_lines
from tests.surface.lines import TOO_LONG, field_lines

SPEECH_ROUTES = {"native": "/v1/synthesize", "openai": "/v1/audio/speech", "elevenlabs": "/v1/text-to-speech/tara"}
MAX_UNFINISHED_JOBS = 100


def bad_request_surface(server):
    http = server.http
    for dialect, route in SPEECH_ROUTES.items():
        for response in (
            http.post(route, content="{"),
            http.post(route, json={}),
            http.post(route, json=_saying(dialect, "")),
            http.post(route, json=_saying(dialect, TOO_LONG)),
            http.post(route, json=_saying(dialect, "Mute.")),
            http.post(route, json=_saying(dialect, "<spell>A")),
            http.post(route.replace("tara", "x"), json={**_saying(dialect), "voice": "x"}),
            http.post(route, content=" " * 100_000),
            http.post(route, headers={"Authorization": "Bearer wrong"}),
            http.post(route, headers={"Origin": "https://example.com"}),
            http.post(f"{route}/nowhere"),
            http.put(route),
        ):
            yield from _refusal(dialect, response)
    elevenlabs = http.post(SPEECH_ROUTES["elevenlabs"], params={"output_format": "x"}, json={"text": "Hi."})
    yield from _refusal("elevenlabs", elevenlabs)
    yield from _refusal("native", http.post("/v1/synthesize", json={"text": "It is broken."}))
    yield from _refusal("native", http.post("/v1/jobs", content=b"%PDF-1.7\n\x00\x01\x02"))


async def server_state_surface(folder):
    """The errors that need a server in a certain state."""
    observers = [_impatient_server(), _full_server(), _stopping_server(), _lost_engine("Die now.")]
    observers += [_lost_engine("Freeze now.", stall_timeout=0.2), _job_states(folder), _job_stores(folder)]
    observers += [_limited_keys(), _tokens()]
    return {line for observer in observers for line in await observer}


def _saying(dialect, text="Hi."):
    return {"input" if dialect == "openai" else "text": text}


def _refusal(dialect, response):
    body = response.json()
    code = body["detail"]["status"] if dialect == "elevenlabs" else body["error"]["code"]
    return {
        f"error {dialect} {response.status_code} {code}",
        *field_lines(f"error {dialect} body", body),
        *([f"error openai {response.status_code} type {body['error']['type']}"] if dialect == "openai" else []),
        *header_lines(f"error {dialect}", response),
    }


async def _refusals(http, text="Hi."):
    lines = set()
    for dialect, route in SPEECH_ROUTES.items():
        lines |= _refusal(dialect, await http.post(route, json=_saying(dialect, text)))
    return lines


async def _impatient_server():
    async with live_app(client_timeout=0.1) as app:
        reader, writer = await asyncio.open_connection(app.http.base_url.host, app.http.base_url.port)
        with closing(writer):
            writer.write(b"POST /v1/synthesize HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: 9\r\n\r\n{")
            head, _, body = (await reader.read()).decode().partition("\r\n\r\n")
        async with connect(f"{app.ws_url}/v1/stream") as client:
            await client.send(json.dumps({"type": "start"}))
            done = await next_of_type(client, "done")
    return {
        f"error native {head.split()[1]} {json.loads(body)['error']['code']}",
        f"error native socket {done['error']['code']}",
    }


async def _full_server():
    async with live_app(max_streams=1, max_queue=0, max_sockets=1) as app, connect(f"{app.ws_url}/v1/stream") as client:
        await client.send(json.dumps({"type": "speak", "text": "[pause 10s]" * 9}))
        await next_of_type(client, "started")
        lines = await _refusals(app.http) | _refusal("native", await app.http.get("/v1/jobs/any"))
        await client.send(json.dumps({"type": "cancel"}))
        await next_of_type(client, "cancelled")
        with pytest.raises(InvalidStatus) as refused:
            await connect(f"{app.ws_url}/v1/stream")
    response = refused.value.response
    return {*lines, f"error native {response.status_code} {json.loads(response.body)['error']['code']}"}


async def _limited_keys():
    keys = {"slow": {"secret": "one", "characters_per_minute": 3}, "narrow": {"secret": "two", "max_streams": 1}}
    async with live_app(keys=keys, max_audio_hours=0.03) as app:
        app.http.headers["X-Api-Key"] = "one"
        await app.http.post("/v1/synthesize", json={"text": "Hi."})
        lines = await _refusals(app.http)
        app.http.headers["X-Api-Key"] = "two"
        lines |= await _refusals(app.http, "[pause 10s]" * 12)
        async with connect(
            f"{app.ws_url}/v1/stream", additional_headers={"X-Api-Key": "two"}, max_queue=None
        ) as client:
            await client.send(json.dumps({"type": "speak", "text": "[pause 10s]" * 9}))
            await next_of_type(client, "started")
            return lines | await _refusals(app.http)


async def _tokens():
    async with live_app() as app:
        refused = [await app.http.post("/v1/tokens", json={})]
    async with live_app(api_keys=["secret"]) as app:
        made = await app.http.post("/v1/tokens", json={"ttl_seconds": 60}, headers={"X-Api-Key": "secret"})
        app.http.headers["X-Api-Key"] = made.json()["token"]
        refused.append(await app.http.post("/v1/tokens", json={}))
        with mock.patch("time.time", return_value=made.json()["expires_at"] + 1):
            lines = await _refusals(app.http)
    lines |= {line for response in refused for line in _refusal("native", response)}
    return lines | field_lines("reply POST /v1/tokens", made.json()) | header_lines("POST /v1/tokens", made)


async def _stopping_server():
    async with live_app() as app:
        await app.service.drain()
        return await _refusals(app.http)


async def _lost_engine(text, **settings):
    async with live_app(**settings) as app:
        return _refusal("native", await app.http.post("/v1/synthesize", json={"text": text}))


async def _job_states(folder):
    async with job_client(folder / "busy") as client:
        done = await client.submit("Hi.")
        await client.job(done)
        client.service.engine.cost = 100
        waiting = [await client.submit("Hi.") for _ in range(MAX_UNFINISHED_JOBS)]
        refused = [await client.post("/v1/jobs", content="Hi."), await client.post(f"{done}/cancel")]
        refused += [await client.get(path) for path in (f"{waiting[0]}/audio", f"{waiting[1]}/segments", "/v1/jobs")]
        refused.append(await client.post(f"{done}/redo", json={"segments": [0], "revision": 1}))
        cancelled = await client.post(f"{waiting[-1]}/cancel")
        async with job_client(folder / "busy") as second:
            refused.append(await second.get(done))
    lines = {line for response in refused for line in _refusal("native", response)}
    return lines | field_lines("reply POST /v1/jobs/{id}/cancel", cancelled.raise_for_status().json())


async def _job_stores(folder):
    (folder / "file").touch()
    (folder / "newer/jobs").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "newer/jobs/jobs.sqlite")) as database:
        database.execute("PRAGMA user_version = 1000")
    lines = set()
    for name in ("file", "newer"):
        async with job_client(folder / name) as client:
            lines |= _refusal("native", await client.post("/v1/jobs", content="Hi."))
    async with job_client(folder / "quota", keys={"small": {"secret": "one", "max_storage_gb": 1e-9}}) as client:
        lines |= _refusal("native", await client.post("/v1/jobs", content="Hi.", headers={"X-Api-Key": "one"}))
    async with job_client(copy_of("version_1", folder / "old"), start=False, job_ttl_hours=FOR_EVER) as client:
        lines |= _refusal("native", await client.get(f"/v1/jobs/{DONE}/segments"))
    async with job_client(folder / "loading", start=False) as client:
        return lines | await _refusals(client)
