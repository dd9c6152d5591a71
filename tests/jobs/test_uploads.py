"""Uploads that are costly to read, or slow to arrive."""

import asyncio
import json
import os
import sys
import threading
from types import SimpleNamespace

import pytest

from testbed.books import swelling_pdf, tiny_paragraph_epub, unclosed_html
from testbed.tone import ToneEngine
from testbed.virtual_time import virtual
from tests.documents.support import call, children_of
from tests.jobs.support import job_client, refusal
from tests.support.live_app import serving
from tests.support.service import running_service, until
from tts_server.api.app import create_app
from tts_server.api.dialects.native.jobs import running_jobs
from tts_server.api.dialects.native.jobs.bodies import MAX_JSON_BYTES_IN_PROCESS
from tts_server.api.errors import RequestTimeout
from tts_server.api.middleware import RequestLimits
from tts_server.api.transport.http import ConnectionLimiter
from tts_server.books import length
from tts_server.config.settings import Settings
from tts_server.documents.forkserver import ResourceLimits
from tts_server.documents.upload import DocumentBounds, DocumentUpload
from tts_server.errors import InvalidInput, TooLarge
from tts_server.jobs import uploads
from tts_server.jobs.uploads import MAX_BRIEF_BYTES, UploadReader

BOUNDS = DocumentBounds(characters=2_000_000, chapters=10)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces every limit.")


async def test_a_large_file_is_read_or_refused_like_a_small_one():
    text, reader = "The café charges €4 for a cup of tea.\r\n" * (MAX_BRIEF_BYTES // 30), UploadReader()
    document = await reader.read("owner", DocumentUpload(text.encode("cp1252"), "book.txt"), BOUNDS)
    assert document.text == text.replace("\r", "")
    with pytest.raises(InvalidInput, match=r"book\.pdf' is a damaged PDF") as refused:
        await reader.read("owner", DocumentUpload(b"%PDF-1.7" + bytes(MAX_BRIEF_BYTES), "book.pdf"), BOUNDS)
    assert refused.value.code == "unsupported_file"


@pytest.mark.slow
async def test_large_json_is_decoded_in_a_child_and_answered_like_small(client, monkeypatch):
    text = "Café. " * (MAX_JSON_BYTES_IN_PROCESS // 10)
    body = json.dumps({"text": text}).encode()
    with monkeypatch.context() as patch:
        patch.delattr(json, "detect_encoding")
        whole, cut = [await client.post("/v1/jobs/preview", content=each) for each in (body, body[:-1])]
    assert whole.json()["characters"] == len(text)
    assert refusal(cut) == (400, "invalid_json")


@pytest.mark.slow
async def test_a_text_that_is_slow_to_measure_keeps_no_other_key_waiting(tmp_path, monkeypatch):
    def guess_seconds(characters, options):
        if options.speed == 2:
            begun.set()
            assert go_on.wait(20)
        return 0

    monkeypatch.setattr(length, "guess_seconds", guess_seconds)
    begun, go_on = threading.Event(), threading.Event()
    async with job_client(tmp_path, api_keys="one,two") as client:

        def send(key, speed):
            return client.post("/v1/jobs", json={"text": "Hi.", "speed": speed}, headers={"x-api-key": key})

        slow = asyncio.create_task(send("one", 2))
        await until(begun.is_set)
        assert (await send("two", 1)).status_code == 202
        go_on.set()
        assert (await slow).status_code == 202


@pytest.mark.slow
@on_linux
async def test_a_page_that_swells_is_refused_with_its_cause_and_its_fix(client):
    response = await client.post("/v1/jobs", files={"file": ("page.html", unclosed_html())})
    assert refusal(response) == (413, "too_large")
    assert "'page.html' takes more than the limit of" in response.text
    assert "MiB of memory to read. Split it into smaller documents" in response.text
    assert await client.audio(await client.submit("Hello."))


@pytest.mark.slow
@on_linux
@pytest.mark.parametrize(("build", "count"), [(tiny_paragraph_epub, 1_000_000), (swelling_pdf, 700_000)])
async def test_a_packed_file_that_swells_is_refused(build, count):
    reader = UploadReader(lambda size: ResourceLimits(cpu_seconds=30, memory=2**20))
    with pytest.raises(TooLarge, match="limit of 1 MiB of memory"):
        await reader.read("owner", DocumentUpload(build(count)), BOUNDS)


@on_linux
async def test_the_reading_stops_when_its_caller_leaves(tmp_path):
    fork_server = await call(os.getppid)
    body = b"Contents\n" + b"a\n" * 1_500_000  # Many seconds of work, in little memory.
    async with (
        running_service(ToneEngine(), calibrate=False, data_dir=tmp_path) as service,
        running_jobs(app := create_app(service)),
        serving(app, ConnectionLimiter(10)) as port,
    ):
        _, connection = await asyncio.open_connection("127.0.0.1", port)
        head = f"POST /v1/jobs HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.write(head.encode() + body)
        await until(lambda: children_of(fork_server), 20)
        connection.close()
        await until(lambda: not children_of(fork_server))


@virtual
async def test_owners_take_turns_at_long_reads_and_small_ones_pass_them(monkeypatch):
    async def read_for_a_while(read, limits, prepare):
        upload = read.func.__self__
        await asyncio.sleep(10 if len(upload.content) > MAX_BRIEF_BYTES else 1)
        ended[upload.name] = round(loop.time() - began_at)

    monkeypatch.setattr(uploads, "call_in_child", read_for_a_while)
    loop, reader, ended = asyncio.get_running_loop(), UploadReader(), {}
    began_at, large = loop.time(), "a" * (MAX_BRIEF_BYTES + 1)
    sent = {"a1": large, "a2": large, "a3": large, "b1": large, "c1": large, "d1": large, "e1": "Hi."}
    await asyncio.gather(*(reader.read(name[0], DocumentUpload(text, name), BOUNDS) for name, text in sent.items()))
    assert ended == {"e1": 1, "a1": 10, "b1": 10, "c1": 20, "d1": 20, "a2": 30, "a3": 40}


async def seconds_until_refused(pieces):
    """None if all of a body arrives. Each of its `pieces` is a wait and a size."""
    loop, waiting = asyncio.get_running_loop(), list(reversed(pieces))

    async def receive():
        wait, size = waiting.pop()
        await asyncio.sleep(wait)
        return {"type": "http.request", "body": bytes(size), "more_body": bool(waiting)}

    async def read_all(scope, receive, send):
        while (await receive())["more_body"]:
            pass

    scope = {"type": "http", "path": "/v1/jobs", "query_string": b"", "headers": []}
    began_at = loop.time()
    try:
        await RequestLimits(read_all, SimpleNamespace(settings=Settings(client_timeout=30))).handle(
            scope, receive, None
        )
    except RequestTimeout:
        return round(loop.time() - began_at)
    return None


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([(20, 1)] * 9, 30),
        ([(0, 10**7), *[(20, 1)] * 9], 30),
        ([(1, 490)] * 999, 58),  # After 57 s it is 29.07 s behind, and the rest runs out before the next piece.
        ([(1, 1_000)] * 999, None),
        ([*[(1, 4_000)] * 10, (29, 4_000)] * 20, None),
    ],
    ids=["drips", "drips-after-a-burst", "half-the-rate", "the-slowest-rate", "dial-up-with-dropouts"],
)
@virtual
async def test_a_body_must_keep_up_with_a_kilobyte_a_second(pieces, expected):
    assert await seconds_until_refused(pieces) == expected
