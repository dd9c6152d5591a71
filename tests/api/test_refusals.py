"""The log line and the count of each refusal."""

import logging

from testbed.sockets import refused_handshake, socket_client
from tests.api.doors import ROUTES, post, stream
from tests.support.live_app import live_app

KEYS = {"acme": {"secret": "sesame", "characters_per_minute": 1}}
ACME = {"X-Api-Key": "sesame"}
PRIVATE = "Private words. "


def refusals(app):
    samples = (sample for family in app.service.metrics.registry.collect() for sample in family.samples)
    return {tuple(each.labels.values()): each.value for each in samples if each.name == "tts_key_refusals_total"}


async def test_each_door_reports_a_refusal_once_with_its_key_route_and_code(caplog):
    caplog.set_level(logging.INFO, "tts_server")
    async with live_app(keys=KEYS) as app:
        assert (await post(app, "native", "Hello.", headers=ACME)).status_code == 200
        for door in ROUTES:
            await post(app, door, PRIVATE, headers=ACME)
        for door in ("native", "elevenlabs-multi", "cartesia", "deepgram"):
            await stream(app, door, PRIVATE, headers=ACME)
        assert refusals(app) == {
            ("acme", route, "rate_limited"): 2 if route == "/v1/speak" else 1
            for route in (
                *("/v1/synthesize", "/v1/audio/speech", "/v1/text-to-speech/{voice_id}/stream", "/tts/bytes"),
                *("/v1/speak", "/v1/stream", "/v1/text-to-speech/{voice_id}/multi-stream-input", "/tts/websocket"),
            )
        }
        assert app.metric("tts_refused_total") == 0
    lines = [record.fields for record in caplog.records if "refused" in record.getMessage()]
    assert [(line["key"], line["error"]) for line in lines] == [("acme", "rate_limited")] * 9
    assert "Private" not in caplog.text and "sesame" not in caplog.text


async def test_no_path_key_or_message_of_a_clients_becomes_a_label(caplog):
    caplog.set_level(logging.INFO, "tts_server")
    async with live_app(keys=KEYS) as app:
        for number in range(2):
            wrong = {"X-Api-Key": f"private-{number}"}
            await app.http.get(f"/v1/jobs/private-{number}", headers=wrong)
            await app.http.get(f"/private-{number}", headers=wrong)
            await refused_handshake(socket_client(app, additional_headers=wrong))
        async with socket_client(app) as client:
            await client.send("auth", key="private")
            await client.until_closed()
        async with socket_client(app, additional_headers=ACME) as client:
            await client.send("private")
            await client.until("error")
            await client.speak("Hello.", voice="private")
        await app.http.get("/private", headers=ACME)
        assert refusals(app) == {
            ("-", "/v1/jobs/{id}", "invalid_api_key"): 2,
            ("-", "other", "invalid_api_key"): 2,
            ("-", "/v1/stream", "invalid_api_key"): 3,
            ("acme", "/v1/stream", "unknown_type"): 1,
            ("acme", "/v1/stream", "unknown_voice"): 1,
            ("acme", "other", "not_found"): 1,
        }
        assert "tts_key_refusals_total{" not in (await app.http.get("/metrics")).text
    assert "private" not in caplog.text


async def test_a_lack_of_capacity_and_a_failure_are_logged_but_counted_apart(caplog):
    caplog.set_level(logging.INFO, "tts_server")
    async with live_app(max_streams=1, max_queue=0) as app, socket_client(app) as speaking:
        await post(app, "native", "Mute.")
        await speaking.send("speak", text="[pause 10s]" * 9)
        await speaking.until("started")
        await post(app, "openai", "Hello.")
        await stream(app, "cartesia", "Hello.")
        assert (refusals(app), app.metric("tts_refused_total")) == ({}, 2)
    for line in ("failed (no_audio) on /v1/synthesize", "refused (overloaded) on /tts/websocket, key anonymous"):
        assert line in caplog.text
