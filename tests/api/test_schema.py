import json
import re
import subprocess
import sys

import jsonschema_rs
import pytest

from testbed.server import eventually, running_server
from tests.support.live_app import live_app

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]

TEXT = {"text": "Hi there."}
DIALOGUE = {"inputs": [{**TEXT, "voice_id": "leo"}]}


@pytest.fixture(scope="module")
def description(tone_server):
    return tone_server.http.get("/openapi.json").json()


def operations_in(description):
    return [(path, method, each) for path, methods in description["paths"].items() for method, each in methods.items()]


def assert_fits(description, schema, value):
    """Stricter than the description: the value may have no field that it leaves out."""
    closed = {
        name: {**each, "additionalProperties": False} for name, each in description["components"]["schemas"].items()
    }
    jsonschema_rs.validate({**schema, "components": {"schemas": closed}}, value)


def assert_described(description, reply):
    path, method = reply.request.url.path, reply.request.method.lower()
    operation = next(
        each
        for template, its_method, each in operations_in(description)
        if its_method == method and re.fullmatch(re.sub(r"\{\w+}", "[^/]+", template), path)
    )
    assert reply.is_success, reply.text
    content = operation["responses"][str(reply.status_code)]["content"]
    assert_fits(description, content[reply.headers["content-type"]]["schema"], reply.json())


def test_every_operation_has_a_plain_name_of_its_own_and_every_reply_a_schema(description):
    names = [operation["operationId"] for *_, operation in operations_in(description)]
    assert len(set(names)) == len(names) and {"synthesize", "create_job", "stream_dialogue"} <= set(names)
    for path, _, operation in operations_in(description):
        assert re.fullmatch("[a-z]+(_[a-z]+)*", operation["operationId"])
        for status, reply in operation["responses"].items():
            assert status != "422" and (reply.get("content") or status in ("204", "206", "416")), (path, status)
            assert all(media.get("schema") for media in reply.get("content", {}).values()), (path, status)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/synthesize", {**TEXT, "timestamps": True}),
        ("/v1/text-to-speech/leo/with-timestamps", TEXT),
        ("/v1/text-to-dialogue/with-timestamps", DIALOGUE),
    ],
)
def test_replies_that_are_written_in_pieces_fit_their_schema(tone_server, description, path, body):
    assert_described(description, tone_server.http.post(path, json=body))


def test_each_line_of_a_stream_fits_the_schema_that_its_description_names(tone_server, description):
    reply = tone_server.http.post("/v1/text-to-dialogue/stream/with-timestamps", json=DIALOGUE)
    assert "finish_reason" in reply.text
    for line in reply.iter_lines():
        assert_fits(description, {"$ref": "#/components/schemas/AlignedAudio"}, json.loads(line))


def test_a_jobs_replies_fit_their_schemas(tone_server, description):
    created = tone_server.http.post("/v1/jobs", json={**TEXT, "timestamps": True})
    job = created.headers["location"]
    eventually(lambda: tone_server.http.get(job).json()["has_results"], timeout=60, interval=0.1)
    for reply in (
        created,
        *map(tone_server.http.get, (job, f"{job}/words", f"{job}/segments", f"{job}/segments/0/takes")),
    ):
        assert_described(description, reply)
    tone_server.http.delete(job)


async def test_just_the_operations_that_are_described_as_open_need_no_key(description):
    async with live_app(api_keys=["secret"]) as app:
        for path, method, operation in operations_in(description):
            reply = await app.http.request(method, re.sub(r"\{\w+}", "0", path))
            assert (reply.status_code != 401) == ({} in operation["security"]), path


@pytest.mark.slow
def test_generated_requests_get_the_replies_that_the_schema_promises(tmp_path):
    with running_server(tone={}, max_text_length=500) as server:
        arguments = [f"--checks={','.join(CHECKS)}", "--seed=1", "--max-examples=25", "--phases=coverage,fuzzing"]
        run = subprocess.run(
            [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *arguments],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout + run.stderr
        assert server.metric("tts_utterances_total", reason="complete") > 0
        assert "Traceback" not in server.log
