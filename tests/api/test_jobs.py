import json
import shutil

import pytest

from testbed.tone import ToneEngine
from tests.jobs.support import JobClient, book, job_client, job_files, refusal
from tests.support.hearing import decode, pcm_of
from tests.support.service import running_service
from tts_server.api.app import create_app
from tts_server.jobs import MAX_JOB_LENGTH, uploads

TEXT = "# Café\n\nIt’s **$4**. [pause 300ms] Fine."
FORM = {"content-type": "application/x-www-form-urlencoded"}
ROUTES = [("GET", ""), ("DELETE", ""), ("POST", "/cancel"), ("GET", "/audio"), ("GET", "/captions")]
ROUTES += [("POST", f"/{action}") for action in ("pause", "resume", "redo", "export")]
ROUTES += [("GET", tail) for tail in ("/segments", "/segments/0/audio", "/chapters/0/audio")]
ROUTES += [("GET", tail) for tail in ("/segments/0/takes", "/chapters", "/cover", "/text", "/pronunciations")]


@pytest.fixture
async def client(tmp_path):
    async with job_client(tmp_path) as client:
        yield client


@pytest.fixture
async def slow_client(tmp_path):
    """No job ends within a test."""
    async with job_client(tmp_path) as client:
        client.service.engine.cost = 100
        yield client


async def test_a_job_ends_in_the_audio_of_the_same_text_spoken_at_once(client, tmp_path):
    response = await client.post("/v1/jobs", json={"text": TEXT, "voice": "LEO", "speed": 1.5})
    queued, path = response.json(), response.headers["location"]
    assert (response.status_code, queued["status"], queued["progress"]) == (202, "queued", 0)
    assert path == f"/v1/jobs/{queued['id']}"

    job = await client.job(path)
    audio = await client.get(f"{path}/audio")
    assert client.service.engine.requests[-1].voice.name == "leo"
    assert audio.content == await client.synthesize(TEXT, voice="leo", speed=1.5)
    assert (audio.headers["content-type"], audio.headers["x-finish-reason"]) == ("audio/wav", "complete")
    assert (job["status"], job["progress"], job["truncated"], job["error"]) == ("done", 1, [], None)
    assert job["audio_ms"] == round(len(pcm_of(audio.content)) / 48)
    assert (job["expires_at"], job["revision"], job["can_resume"]) == (None, 0, False)
    assert job_files(tmp_path) == ["audio", "captions.srt", "captions.vtt", "recordings", "script.jsonl", "text.txt"]


@pytest.mark.slow
async def test_every_way_of_sending_a_text_says_the_same(client):
    as_json, query = json.dumps({"text": TEXT, "format": "pcm"}), {"format": "pcm"}
    expected = await client.synthesize(TEXT, format="pcm")
    for request in [
        {"content": as_json, "headers": FORM},
        {"content": as_json.encode("utf-16")},
        {"json": {"text": TEXT}, "params": query},
        {"content": TEXT.encode("utf-8-sig"), "headers": FORM, "params": query},
        {"content": TEXT.replace("\n", "\r\n").encode("cp1252"), "params": query},
        {"files": {"file": ("book.md", TEXT.encode("utf-16"))}, "data": {"format": "pcm", "speed": "1"}},
    ]:
        response = await client.post("/v1/jobs", **request)
        assert await client.audio(response.headers["location"]) == expected, request


@pytest.mark.slow
async def test_what_would_fail_is_refused_at_once_and_leaves_nothing(client, tmp_path):
    across_windows = "x" * (uploads.WINDOW - 4) + "[pause 11s]"
    multipart = {"content-type": "multipart/form-data; boundary=x"}
    for request, status, words in [
        ({"json": {"text": "Hi.", "voice": "nobody"}}, 400, "Unknown voice"),
        ({"json": {"text": "Hi.", "speed": 9}}, 400, "speed"),
        ({"json": {"text": "Hi.", "format": "mp3", "sample_rate": 9000}}, 400, "sample_rate"),
        ({"json": {"input": "Hi."}}, 400, "text is missing"),
        ({"json": {"text": [[]] * 30_000}}, 400, "more than a text"),
        ({"json": {"text": '"Hi\\" \\' * 30_000, "speed": 9}}, 400, "speed"),
        ({"json": {"text": across_windows}}, 400, "pause of 11 seconds"),
        ({"json": {"text": "a" * (MAX_JOB_LENGTH + 1)}}, 413, "limit is 2000000"),
        ({"json": {"text": " " * 5000}}, 400, "nothing to say"),
        ({"json": {"text": "*** 🙂"}}, 400, "nothing to say"),
        ({"content": b""}, 400, "nothing to say"),
        ({"content": '{"text": "Hi.', "headers": FORM}, 400, "not valid JSON"),
        ({"content": "'{text:Hi.}'", "headers": FORM}, 400, "not valid JSON"),
        ({"data": {"voice": "leo", "text": "Hi."}}, 400, "URL-encoded form"),
        ({"content": "Hi.", "params": {"sped": "2"}}, 400, "Unknown field 'sped'"),
        ({"content": "Hi.", "params": {"speed": "nan"}}, 400, "speed"),
        ({"files": {"file": ("book.pdf", b"%PDF-1.7\n\0")}}, 400, "book.pdf"),
        ({"files": {"document": ("book.md", b"Hi.")}}, 400, "field 'file'"),
        ({"content": b"not a form", "headers": multipart}, 400, "field 'file'"),
    ]:
        response = await client.post("/v1/jobs", **request)
        assert (response.status_code, words in response.json()["error"]["message"]) == (status, True), response.text
    assert not list(tmp_path.iterdir())


async def test_half_a_surrogate_pair_keeps_its_place_in_the_text(client):
    response = await client.post("/v1/jobs", content=json.dumps({"text": "Hi \ud83d.\n\nA mute."}))
    assert (await client.job(response.headers["location"]))["truncated"][0]["text_start"] == 7


@pytest.mark.slow
@pytest.mark.parametrize(("format", "media_type"), [("mp3", "audio/mpeg"), ("opus", "audio/ogg")])
async def test_other_formats(client, format, media_type):
    path = await client.submit("Hello.", format=format)
    job, audio = await client.job(path), await client.get(f"{path}/audio")
    assert audio.headers["content-type"] == media_type
    assert audio.headers["content-disposition"].endswith(f'.{format}"')
    assert len(decode(audio.content)) / 24 == pytest.approx(job["audio_ms"], abs=60)


async def test_captions_have_the_times_of_the_audio(client):
    path = await client.submit("# Title\n\nIt is **$4** & <laugh> up.[pause 2s]End.")
    job = await client.job(path)
    srt, vtt = [await client.get(f"{path}/captions", params=query) for query in ({}, {"format": "vtt"})]
    assert srt.text.startswith("1\n00:00:00,000 --> 00:00:00,427\nTitle\n\n2\n00:00:01,127 --> ")
    assert vtt.headers["content-type"] == "text/vtt; charset=utf-8"
    assert "\nIt is $4 &amp; up.\n" in vtt.text
    assert vtt.text.endswith(f" --> 00:00:{job['audio_ms'] / 1000:06.3f}\nEnd.\n\n")
    assert refusal(await client.get(f"{path}/captions?format=ass")) == (400, "invalid_request")


async def test_a_cancelled_job_stays_visible_and_a_deleted_one_does_not(slow_client, tmp_path):
    client, engine = slow_client, slow_client.service.engine
    running, waiting, last = [await client.submit(book(2)) for _ in range(3)]
    await client.job(running, lambda job: job["status"] == "running" and engine.in_flight)
    assert (await client.get(waiting)).json()["status"] == "queued"
    assert refusal(await client.get(f"{running}/audio")) == (409, "job_not_done")

    for path in (waiting, running, running):
        assert (await client.post(f"{path}/cancel")).json()["status"] == "cancelled"
    assert refusal(await client.get(f"{running}/captions")) == (409, "job_not_done")
    await client.job(last, lambda job: job["status"] == "running" and engine.in_flight)
    for path in (last, running):
        assert (await client.delete(path)).status_code == 204
        assert refusal(await client.get(path)) == (404, "not_found")
    assert (engine.in_flight, job_files(tmp_path)) == ([], ["text.txt"])
    assert (await client.get(waiting)).json()["status"] == "cancelled"


async def test_a_job_that_is_done_cannot_be_cancelled_and_tells_when_its_files_are_gone(client, tmp_path):
    path = await client.submit("Hello.")
    audio = await client.audio(path)
    assert refusal(await client.post(f"{path}/cancel")) == (409, "job_ended")
    assert await client.audio(path) == audio
    shutil.rmtree(tmp_path / path.removeprefix("/v1/"))
    assert refusal(await client.get(f"{path}/audio")) == (404, "not_found")


async def test_each_key_has_a_bounded_number_of_unfinished_jobs(tmp_path):
    async with job_client(tmp_path, limits={"max_unfinished_jobs": 2}, api_keys="one,two") as client:
        client.service.engine.cost = 100
        client.headers["x-api-key"] = "one"
        first, _ = await client.submit("Hi."), await client.submit("Hi.")
        refused = await client.post("/v1/jobs", content="Hi.")
        assert (*refusal(refused), refused.headers["retry-after"]) == (429, "too_many_jobs", "1")
        assert (await client.post("/v1/jobs", content="Hi.", headers={"x-api-key": "two"})).status_code == 202
        await client.post(f"{first}/cancel")
        await client.submit("Hi.")


async def test_before_the_service_is_ready_jobs_can_be_read_but_not_made(tmp_path):
    async with job_client(tmp_path) as client:
        path = await client.submit("Hello.")
        audio = await client.audio(path)
    async with job_client(tmp_path, start=False) as client:
        assert refusal(await client.post("/v1/jobs", content="Hello.")) == (503, "not_ready")
        assert await client.audio(path) == audio


async def test_an_app_without_running_jobs_refuses_every_route():
    async with running_service(ToneEngine(), calibrate=False) as service, JobClient(create_app(service)) as client:
        for method, path in [
            ("POST", ""),
            ("GET", ""),
            ("POST", "/preview"),
            *((method, f"/any{tail}") for method, tail in ROUTES),
        ]:
            response = await client.request(method, f"/v1/jobs{path}")
            assert refusal(response) == (409, "jobs_need_single_server")
            assert "single server, and a cluster does not run them" in response.text
