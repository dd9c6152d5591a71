"""The vendors' JavaScript SDKs, which one Node program runs."""

import base64
import json
import os
import subprocess
from pathlib import Path

import pytest

from testbed.server import ROOT, running_server
from testbed.tone import tone_pcm
from tests.clients.conftest import KEY
from tests.support.certificates import make_certificate
from tests.support.programs import find_program

pytestmark = [pytest.mark.slow, pytest.mark.clients]

PACKAGES = ROOT / ".tools" / "javascript"
PROGRAM = Path(__file__).with_name("programs") / "sdks.mjs"
HELLO = "Hi there."
CALLS = [
    "openai",
    "elevenlabs",
    "elevenlabs_timestamps",
    "cartesia",
    "cartesia_events",
    "deepgram",
    "cartesia_browser",
    "deepgram_socket",
]


@pytest.fixture(scope="module")
def results(keyed_server, tmp_path_factory):
    node = find_program("node", notice="Install Node.js and npm, and run scripts/test again.")
    files = make_certificate(tmp_path_factory.mktemp("tls"))
    with running_server(tone={}, api_keys=[KEY], **files) as tls_server:
        addresses = {"SERVER": keyed_server.url, "TLS_SERVER": tls_server.url, "NODE_EXTRA_CA_CERTS": files["tls_cert"]}
        # A program on standard input finds its packages from the working folder.
        run = subprocess.run(
            [node, "--input-type=module"],
            input=PROGRAM.read_text(),
            cwd=PACKAGES,
            env={"PATH": os.environ["PATH"], "KEY": KEY, "TEXT": HELLO, **addresses},
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


@pytest.mark.parametrize("call", CALLS)
def test_the_key_gets_the_speech_and_a_wrong_one_is_refused(results, call):
    assert results["speech"][call] == {"audio": base64.b64encode(tone_pcm(HELLO)).decode()}
    assert "401" in results["refused"][call]["error"]


def test_the_voices_are_listed(results):
    names = ["tara", "leah", "jess", "leo", "dan", "mia", "zac", "zoe"]
    assert (results["voices"], results["voice"]) == ({"elevenlabs": names, "cartesia": names}, "tara")
