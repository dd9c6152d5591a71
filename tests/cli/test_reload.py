"""SIGHUP, on a real server process."""

import json
import os
import signal

import pytest

from testbed.server import eventually, running_server
from testbed.sockets import stream_client
from tts_server.cli import build_parser
from tts_server.cli.serve import _read_again
from tts_server.errors import InvalidSettings

SENTENCE = "This sentence takes about four seconds to say out loud."


@pytest.mark.slow
def test_sighup_reloads_settings_from_the_start_on_and_drops_no_call(tmp_path):
    config = tmp_path / "tts.toml"
    config.write_text('[keys.first]\nsecret = "first-secret"')
    tone = {"load_seconds": 1, "cost": 0.3}
    with running_server(tone=tone, ready=False, config=config) as server:

        def reload(text, logged):
            earlier = server.log.count(logged)
            config.write_text(text)
            server.process.send_signal(signal.SIGHUP)
            eventually(lambda: server.log.count(logged) > earlier)

        def status(key):
            return server.http.post("/v1/synthesize", json={"text": "Hi."}, headers={"X-Api-Key": key}).status_code

        eventually(lambda: server.status("/health") == 200, timeout=60)
        reload('[keys.second]\nsecret = "second-secret"', "Reloaded the keys")
        server.wait_until_ready()
        assert (status("first-secret"), status("second-secret")) == (401, 200)

        with stream_client(server, additional_headers={"X-Api-Key": "second-secret"}) as client:
            client.send("speak", text=SENTENCE)
            while not isinstance(client.receive(), bytes):
                pass
            reload(
                'max_text_length = 5\nlog_format = "json"\n[keys.third]\nsecret = "third-secret"', "Reloaded the keys"
            )
            assert client.until("done").done["reason"] == "complete"
        refusal = server.http.post("/v1/synthesize", json={"text": "Hello."}, headers={"X-Api-Key": "third-secret"})
        assert refusal.json()["error"]["code"] == "text_too_long"
        assert json.loads(server.log.splitlines()[-1])["key"] == "third"
        reload("", "Kept the old keys")
        assert (status("second-secret"), status("third-secret")) == (401, 200)
        assert "-secret" not in server.log
        assert "Traceback" not in server.log


def test_a_pipe_is_not_read_again(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InvalidSettings, match="cannot be read twice"):
        _read_again(build_parser().parse_args(["serve", "--config", str(tmp_path / "pipe")]))
