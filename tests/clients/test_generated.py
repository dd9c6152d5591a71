"""A client that openapi-python-client generates from the OpenAPI description, with its default settings."""

import importlib
import io
import json
import subprocess
import sys

import pytest

from testbed.server import ROOT, eventually
from testbed.tone import tone_pcm
from tests.clients.conftest import KEY

pytestmark = [pytest.mark.slow, pytest.mark.clients]

GENERATOR = ROOT / ".tools" / "generator" / "bin"
HELLO = "Hi there."


@pytest.fixture(scope="module")
def generated(keyed_server, tmp_path_factory):
    """A function that imports one of the client's modules. Any warning of the generator's is a failure."""
    folder = tmp_path_factory.mktemp("generated")
    source = ["--url", f"{keyed_server.url}/openapi.json"]
    command = [GENERATOR / "openapi-python-client", "generate", *source, "--meta=none", "--fail-on-warning"]
    run = subprocess.run(command, cwd=folder, env={"PATH": str(GENERATOR)}, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    sys.path.append(str(folder))
    yield lambda name: importlib.import_module(f"tts_server_client.{name}")
    sys.path.remove(str(folder))


@pytest.fixture(scope="module")
def models(generated):
    return generated("models")


@pytest.fixture(scope="module")
def call(generated, keyed_server):
    def call(operation, *arguments, key=KEY, **fields):
        with generated("client").AuthenticatedClient(keyed_server.url, key, verify_ssl=False) as client:
            return generated(f"api.{operation}").sync(*arguments, client=client, **fields)

    return call


def test_a_request_holds_only_what_its_maker_set(generated, models):
    body = models.SpeechRequest(text=HELLO)
    assert body.to_dict() == {"text": HELLO}
    request = generated("api.default.create_job")._get_kwargs(body=models.CreateJobJsonBody(text=HELLO))
    assert (request["params"], request["json"]) == ({}, {"text": HELLO})


def test_it_gets_audio_times_and_errors(call, models):
    def synthesize(key=KEY, **options):
        body = models.SpeechRequest(text=HELLO, format_=models.SpeechRequestFormatType0.PCM, **options)
        return call("default.synthesize", key=key, body=body)

    assert synthesize().payload.read() == tone_pcm(HELLO)
    timed = models.TimedSpeech.from_dict(json.load(synthesize(timestamps=True).payload))
    assert [word.text for word in timed.words] == ["Hi", "there"]
    assert synthesize(voice="nobody").error.code == "unknown_voice"
    assert synthesize(key="wrong").error.code == "invalid_api_key"
    assert call("default.list_voices").voices[0].name == "tara"


def test_it_speaks_a_vendors_dialect(call, models):
    body = models.ElevenLabsSpeechRequest(text=HELLO)
    assert "".join(call("eleven_labs.convert_speech_with_timestamps", "leo", body=body).alignment.characters) == HELLO


def test_it_runs_a_job_from_a_file(call, generated, models):
    file = generated("types").File(io.BytesIO(HELLO.encode()), "book.txt")
    job = call("default.create_job", body=models.CreateJobFilesBody(file=file, timestamps=True))
    eventually(lambda: call("default.get_job", job.id).has_results, timeout=60, interval=0.2)
    assert [word.text for word in call("default.get_job_words", job.id).words] == ["Hi", "there"]
    assert HELLO in call("default.get_job_captions", job.id)
    assert call("default.get_job_audio", job.id).payload.read()
