"""What one job may cost, and what one owner may take from another."""

import asyncio
import shutil
from contextlib import closing
from types import SimpleNamespace

import pytest

from testbed.tone import ToneEngine
from tests.jobs.support import NOTHING_IS_MEASURED, HaltingEngine, book, job_client, job_files, refusal
from tests.support.service import until
from tts_server.audio.cover import Cover
from tts_server.documents import Chapter, Document
from tts_server.jobs import store
from tts_server.speech.options import Options

pytestmark = pytest.mark.slow

MINUTE = "[pause 10s]" * 6


def set_free_bytes(monkeypatch, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))


async def test_a_job_that_would_be_too_long_is_refused_in_the_reply(tmp_path):
    async with job_client(tmp_path) as client:
        for body, code in [
            ({"text": "$777777777777777 " * 5880, "speed": 0.25}, "audio_too_long"),
            ({"text": "[pause 10s]" * 3700}, "too_large"),
        ]:
            assert refusal(await client.post("/v1/jobs", json=body)) == (413, code)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("hours", "code"), [(0.01, "audio_too_long"), (1, "storage_failed")])
async def test_a_text_too_long_to_measure_at_once_fails_before_any_audio(tmp_path, monkeypatch, hours, code):
    set_free_bytes(monkeypatch, 2e6)
    async with job_client(tmp_path, limits=NOTHING_IS_MEASURED, max_job_hours=hours) as client:
        job = await client.job(await client.submit(f"Hello.{MINUTE}"))
        assert (job["error"]["code"], job["audio_ms"], "recordings" in job_files(tmp_path)) == (code, 0, False)
        if code == "storage_failed":
            assert refusal(await client.post(f"/v1/jobs/{job['id']}/resume")) == (507, code)
        assert not any(request.text == "Hello." for request in client.service.engine.requests)


async def test_a_job_that_outlasts_its_estimate_fails_at_the_limit(tmp_path):
    async with job_client(tmp_path, max_job_hours=20 / 3600) as client:
        job = await client.job(await client.submit("A runaway.\n\n" * 8))
        assert (job["error"]["code"], "audio" in job_files(tmp_path)) == ("audio_too_long", False)


async def test_the_disk_must_hold_the_recordings_the_result_and_the_other_jobs(tmp_path, monkeypatch):
    # A minute counts 2.9 MB as recordings or a WAV at 24 kHz, twice that at 48 kHz, and 1 MB as MP3 with its parts.
    set_free_bytes(monkeypatch, 8e6)
    text = f"Hi.{MINUTE}"
    async with job_client(tmp_path) as client:
        client.service.engine.cost = 100
        refused = await client.post("/v1/jobs", json={"text": text, "sample_rate": 48_000})
        assert (*refusal(refused), str(tmp_path) in refused.text) == (507, "storage_failed", False)
        first = await client.submit(text, format="mp3")
        assert refusal(await client.post("/v1/jobs", content=text)) == (507, "storage_failed")
        second = await client.submit(text, format="mp3")
        for path in (first, second):
            await client.delete(path)
        await client.submit(text)


async def test_a_keys_quota_counts_what_its_jobs_hold_and_still_need_and_no_other_keys(tmp_path):
    # A minute of pause is 2.9 MB as a WAV, and as much again is set aside for recordings until the job is done.
    keys = {"shop": {"secret": "the-secret-of-the-shop", "max_storage_gb": 0.008}}
    text, full = f"Hi.{MINUTE}", (507, "storage_quota_exceeded")
    async with job_client(tmp_path, keys=keys, api_keys="other") as client:
        client.headers["x-api-key"] = "other"
        await client.job(await client.submit(text))
        client.headers["x-api-key"] = keys["shop"]["secret"]
        client.service.engine.cost = 100
        first = await client.submit(text)
        assert refusal(await client.post("/v1/jobs", content=text)) == full
        await client.post(f"{first}/cancel")
        client.service.engine.cost = 0
        await client.job(second := await client.submit(text))
        for refused in (await client.post("/v1/jobs", content=text), await client.post(f"{first}/resume")):
            assert (*refusal(refused), "max_storage_gb allows 8.0 MB" in refused.text) == (*full, True)
        assert (await client.get(first)).json()["status"] == "cancelled"
        await client.delete(second)
        await client.post(f"{first}/resume")
        assert await client.audio(first)


async def test_each_chapter_file_needs_room_for_the_cover_and_only_so_many_are_kept(tmp_path, monkeypatch):
    picture, text = Cover(b"\xff\xd8\xff" + bytes(300_000), "image/jpeg"), "One.\n\nTwo.\n\nSix."
    document = Document(text, "Title", cover=picture, chapters=tuple(Chapter(f"C{n}", 6 * n) for n in range(3)))
    with closing(store.JobStore(tmp_path, None)) as jobs:
        path = f"/v1/jobs/{jobs.add('', document, Options(voice='leo', format='mp3'), 2).id}"
    async with job_client(tmp_path, limits={"max_cover_bytes": 500_000}) as client:
        await client.job(path)
        with monkeypatch.context() as patch:
            set_free_bytes(patch, 200_000)
            assert refusal(await client.get(f"{path}/chapters/0/audio")) == (507, "storage_failed")
        for index in range(3):
            assert picture.data in (await client.get(f"{path}/chapters/{index}/audio")).content
        assert sorted(file.name[0] for file in tmp_path.glob("jobs/*/chapters/*")) == ["1", "2"]


async def test_a_redo_needs_room_and_characters_or_changes_nothing(tmp_path, monkeypatch):
    keys = {"shop": {"secret": "the-secret-of-the-shop", "characters_per_minute": 200}}
    async with job_client(tmp_path, keys=keys, max_job_hours=0.02) as client:
        client.headers["x-api-key"] = keys["shop"]["secret"]
        before = await client.job(path := await client.submit(f"Hi.{MINUTE}"))
        files = job_files(tmp_path)

        async def refused(text):
            return refusal(await client.post(f"{path}/redo", json={"segments": [0], "text": text}))

        assert await refused(f"Ho.{MINUTE}") == (413, "audio_too_long")
        assert await refused("Ho" + "-" * 190 + ".") == (429, "rate_limited")
        with monkeypatch.context() as patch:
            set_free_bytes(patch, 2e6)
            assert await refused("Ho.") == (507, "storage_failed")
        assert (await client.job(path), job_files(tmp_path)) == (before, files)
        await client.redo(path, segments=[0], text="Ho.")
        assert 'tts_key_characters_total{key="shop"} 72.0' in (await client.get("/metrics")).text


async def test_a_redo_needs_a_place_in_the_queue_or_changes_nothing(tmp_path):
    keys = {"shop": {"secret": "the-secret-of-the-shop"}}
    async with job_client(tmp_path, HaltingEngine("Never"), limits={"max_unfinished_jobs": 1}, keys=keys) as client:
        client.headers["x-api-key"] = keys["shop"]["secret"]
        before = await client.job(path := await client.submit("Hi."))
        await client.job(await client.submit("Never."), lambda job: job["stage"] == "speaking")
        files = job_files(tmp_path)
        refused = await client.post(f"{path}/redo", json={"segments": [0], "text": "Ho."})
        assert refusal(refused) == (429, "too_many_jobs")
        assert (await client.job(path), job_files(tmp_path)) == (before, files)
        assert 'tts_key_characters_total{key="shop"} 9.0' in (await client.get("/metrics")).text


async def test_a_job_counts_against_its_keys_characters_unless_it_is_refused(tmp_path):
    keys = {"shop": {"secret": "the-secret-of-the-shop", "characters_per_minute": 100}}
    async with job_client(tmp_path, keys=keys, max_job_hours=0.01) as client:
        client.headers["x-api-key"] = keys["shop"]["secret"]
        assert refusal(await client.post("/v1/jobs", content=MINUTE)) == (413, "audio_too_long")
        await client.job(await client.submit("Hi. " * 20))
        assert refusal(await client.post("/v1/jobs", content="Hi. " * 20)) == (429, "rate_limited")
        metrics = (await client.get("/metrics")).text
        assert 'tts_key_requests_total{key="shop"} 1.0' in metrics
        assert 'tts_key_characters_total{key="shop"} 80.0' in metrics


@pytest.mark.parametrize(("respelling", "status"), [("Ho", 202), ("Hello there", 429)])
async def test_what_pronunciations_add_to_a_job_counts_against_its_key(tmp_path, respelling, status):
    shop = {"secret": "the-secret-of-the-shop", "characters_per_minute": 100, "pronunciations": {"Hi": respelling}}
    async with job_client(tmp_path, keys={"shop": shop}) as client:
        client.headers["x-api-key"] = shop["secret"]
        await client.job(await client.submit("Hi. " * 10))
        assert (await client.post("/v1/jobs", content="Hi. " * 10)).status_code == status


async def test_owners_take_turns_and_nothing_is_said_twice(tmp_path):
    async with job_client(
        tmp_path, ToneEngine(cost=0.02, streams=2), limits={"time_slice": 0}, api_keys="one,two"
    ) as client:
        client.headers["x-api-key"] = "one"
        long, later = await client.submit(book(30)), await client.submit("Later.")
        await client.job(long, lambda job: job["progress"] > 0)
        client.headers["x-api-key"] = "two"
        assert await client.audio(await client.submit("Short."))
        client.headers["x-api-key"] = "one"
        await client.job(later)
        said = [request.text for request in client.service.engine.requests]
        parts = [text for text in said if text.startswith("Part")]
        assert len(parts) == len(set(parts)) == 30
        assert said.index("Short.") < said.index(parts[-1]) < said.index("Later.")
        client.service.engine.cost = 0
        assert await client.audio(long) == await client.synthesize(book(30))


async def start_dripping(client, size, go_on, key="one"):
    sent = []

    async def body():
        yield b"Hi." + b" " * size
        sent.append(size)
        await go_on.wait()

    upload = asyncio.create_task(client.post("/v1/jobs", content=body(), headers={"x-api-key": key}))
    await until(lambda: sent or upload.done())
    return upload


async def test_dripping_uploads_keep_no_job_waiting_on_an_open_server(tmp_path):
    go_on = asyncio.Event()
    async with job_client(tmp_path) as client:
        dripping = [await start_dripping(client, 1, go_on) for _ in range(20)]
        assert await client.audio(await client.submit("Hello."))
        assert not any(upload.done() for upload in dripping)
        go_on.set()
        assert {response.status_code for response in await asyncio.gather(*dripping)} == {202}


async def test_when_uploads_fill_their_memory_the_owner_with_the_most_loses_one(tmp_path):
    go_on = asyncio.Event()
    async with job_client(tmp_path, limits={"max_upload_bytes": 10_000}, api_keys="one,two") as client:
        modest = await start_dripping(client, 3_000, go_on, "two")
        oldest, *others = [await start_dripping(client, 2_000, go_on) for _ in range(4)]
        assert refusal(await oldest) == (429, "overloaded")
        go_on.set()
        assert {response.status_code for response in await asyncio.gather(modest, *others)} == {202}
