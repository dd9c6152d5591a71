"""Settings that change under a running service."""

import asyncio
import logging
import re

import pytest
from websockets.exceptions import InvalidStatus

from testbed.server import ROOT
from testbed.sockets import socket_client
from testbed.tone import ToneEngine
from tests.api.doors import post, said
from tests.jobs.support import job_client
from tests.support.live_app import live_app
from tests.support.service import audio_of, running_service, speak, until
from tts_server.config.settings import Settings, load_settings
from tts_server.speech.options import Options
from tts_server.speech.reload import NEEDS_RESTART, reload_settings
from tts_server.speech.request import SOCKET


async def reload(service, **settings):
    await reload_settings(service, lambda: Settings(**settings))


def test_each_setting_that_an_engine_reads_needs_a_restart_or_is_known_to_be_taken():
    source = "".join(path.read_text() for path in (ROOT / "tts_server/engines").rglob("*.py"))
    read = set(re.findall(r"settings\.(\w+)", source)) & Settings.model_fields.keys()
    assert read - NEEDS_RESTART <= {"max_streams", "stall_timeout", "voice", "aliases", "keys"}
    assert Settings.model_fields.keys() >= NEEDS_RESTART


async def test_new_settings_hold_for_the_next_request_and_the_rest_are_named(caplog):
    caplog.set_level(logging.INFO, "tts_server")
    live = {"pronunciations": {"SQL": "sequel"}, "voice": "leo", "aliases": {"boss": "zoe"}, "max_text_length": 20}
    async with live_app() as app:
        await reload(app.service, **live, cache_mb=1, model="other", engine_api_key="private", port=1)
        for _ in range(2):
            await post(app, "native", "I know SQL.")
        await post(app, "native", "Hello.", voice="boss")
        assert [request.voice.name for request in app.engine.requests] == ["leo", "zoe"]
        assert said(app) == "I know sequel. | Hello."
        assert (await post(app, "native", "Hello. " * 3)).json()["error"]["code"] == "text_too_long"
        assert (app.service.settings.model, app.service.settings.port) == (None, 8000)
    assert "were not taken: model, engine_api_key, port." in caplog.text
    assert "private" not in caplog.text


async def test_the_middleware_and_the_limit_on_sockets_follow_a_reload():
    page = {"Origin": "https://app.example.com"}
    async with live_app() as app, socket_client(app):
        assert (await post(app, "native", "Hello.", headers=page)).status_code == 403
        await reload(app.service, allowed_origins=[page["Origin"]], max_sockets=1)
        reply = await post(app, "native", "Hello.", headers=page)
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (200, page["Origin"])
        with pytest.raises(InvalidStatus, match="429"):
            async with socket_client(app):
                pass


async def test_finished_jobs_follow_a_new_job_ttl_hours(tmp_path):
    async with job_client(tmp_path) as client:
        job = await client.submit("Hello.")
        assert (await client.job(job))["expires_at"] is None
        await reload(client.service, data_dir=tmp_path, job_ttl_hours=1)
        assert (await client.job(job))["expires_at"] is not None


async def test_a_higher_max_streams_admits_a_waiting_turn_and_stops_at_what_the_engine_holds(caplog):
    async with running_service(ToneEngine(streams=2), max_streams=1) as service:
        async with speak(service, "First.", Options(), SOCKET):
            waiting = asyncio.create_task(audio_of(speak(service, "Second.", Options(), SOCKET)))
            await until(lambda: service.load.waiting)
            await reload(service, max_streams=3)
            assert await asyncio.wait_for(waiting, 10)
        assert service.load.max_streams == 2
    assert "max_streams is 3, but" in caplog.text


@pytest.mark.parametrize("change", [{"voice": "nobody"}, {"stall_timeout": 1}, {"tls_cert": "new.pem"}])
async def test_a_setting_may_need_a_restart_for_some_values_or_engines(caplog, change):
    async with running_service(ToneEngine(remote=True), calibrate=False) as service:
        await reload(service, **change)
        assert service.settings == Settings()
    assert f"were not taken: {next(iter(change))}." in caplog.text


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("max_lead = 1", "let anyone in"),
        ("[keys.b", "not valid"),
        ('api_keys = ["b"]\nport = -1', "port"),
        ('api_keys = ["b"]\n[aliases]\nboss = "nobody"', "nobody"),
        (None, "Cannot read"),
    ],
)
async def test_a_bad_reload_changes_nothing(tmp_path, caplog, text, why):
    config = tmp_path / "tts.toml"
    if text is not None:
        config.write_text(text)
    async with running_service(ToneEngine(), calibrate=False, api_keys=["sesame"]) as service:
        await reload_settings(service, lambda: load_settings(config))
        assert service.keys.authenticate("sesame")
        assert service.settings == Settings(api_keys=["sesame"])
    [record] = caplog.records
    assert (record.levelno, why in record.getMessage()) == (logging.ERROR, True)
