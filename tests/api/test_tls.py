"""HTTPS and WSS, with clients that check the certificate."""

import shutil
import signal
import socket
import ssl
from pathlib import Path

import httpx
import pytest

from testbed.server import eventually, running_server
from testbed.sockets import stream_client
from testbed.tone import ToneEngine, tone_pcm
from tests.support.certificates import make_certificate
from tts_server.api.server import serve
from tts_server.config.settings import load_settings
from tts_server.errors import InvalidSettings

HELLO = "Hello there."


async def test_a_certificate_that_cannot_be_used_stops_the_start_with_the_cause(tmp_path):
    good, other = make_certificate(tmp_path), make_certificate(tmp_path, "other")
    for settings, cause in (
        (good | {"tls_cert": tmp_path / "missing.pem"}, "that tls_cert names: No such file"),
        (good | {"tls_key": tmp_path}, "that tls_key names: Is a directory"),
        (good | {"tls_key": other["tls_key"]}, "KEY_VALUES_MISMATCH"),
        (good | {"tls_key": None}, "tls_key to the PEM private key"),
        (good | {"tls_cert": None}, "Set tls_cert too"),
        (make_certificate(tmp_path, "locked", passphrase="sesame"), "is encrypted"),
    ):
        with pytest.raises(InvalidSettings, match=cause):
            await serve(load_settings(port=0, data_dir=tmp_path, **settings), ToneEngine())


@pytest.mark.slow
def test_a_server_speaks_tls_and_takes_a_renewed_certificate_with_its_sockets_open(tmp_path):
    files, renewed = make_certificate(tmp_path), make_certificate(tmp_path, "renewed")
    old, new = [ssl.create_default_context(cafile=each["tls_cert"]) for each in (files, renewed)]
    with running_server(tone={}, **files) as server, stream_client(server, ssl=old) as call:
        eventually(lambda: f"ready: https://127.0.0.1:{server.port} " in server.log)
        with pytest.raises(httpx.TransportError):
            httpx.get(f"http://127.0.0.1:{server.port}/ready", trust_env=False)
        plain = socket.create_connection(("127.0.0.1", server.port), timeout=20)
        with old.wrap_socket(plain, server_hostname="127.0.0.1") as client:
            client.sendall(b"GET /ready HTTP/1.0\r\n\r\n")
            assert b" 200 " in client.recv(100)

        shutil.copy(renewed["tls_cert"], files["tls_cert"])
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: "Kept the old certificate" in server.log)
        assert httpx.get(f"{server.url}/ready", verify=old, trust_env=False).is_success

        Path(renewed["tls_key"]).replace(files["tls_key"])
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: server.log.count("Reloaded") == 2)
        assert httpx.get(f"{server.url}/ready", verify=new, trust_env=False).is_success
        assert call.speak(HELLO, trim_silence=False).audio == tone_pcm(HELLO)
        assert "Traceback" not in server.log
