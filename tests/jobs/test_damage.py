"""A database that is lost, old or damaged, and files that were cut."""

import asyncio
import os
import shutil

import pytest

from testbed.tone import ToneEngine, tone_pcm
from tests.jobs.support import (
    DONE,
    FOR_EVER,
    UNFINISHED,
    HaltingEngine,
    book,
    change_database,
    copy_of,
    job_client,
    job_files,
    refusal,
    said_by,
)
from tests.support.hearing import pcm_of
from tests.support.service import until
from tts_server.audio.formats import FORMATS
from tts_server.jobs.folder import BLOCK_BYTES

pytestmark = pytest.mark.slow


def contents(data_dir):
    return {(path.parent.name, path.name): path.read_bytes() for path in data_dir.glob("jobs/**/*/*") if path.is_file()}


@pytest.mark.parametrize("mishap", ["emptied", "moved", "no rows", "garbage"])
async def test_jobs_outlast_the_loss_of_their_database_and_come_back_with_it(version_1, caplog, mishap):
    database, before = version_1 / "jobs/jobs.sqlite", contents(version_1)
    saved = database.read_bytes()
    {
        "emptied": lambda: database.write_bytes(b""),
        "moved": database.unlink,
        "no rows": lambda: change_database(version_1, "DELETE FROM jobs"),
        "garbage": lambda: database.write_bytes(saved[:100] + b"?" * (len(saved) - 100)),
    }[mishap]()
    async with job_client(version_1) as client:
        assert (await client.post("/v1/jobs", content="New.")).status_code == (507 if mishap == "garbage" else 202)
    assert len(before) == 6
    assert before.items() <= contents(version_1).items()
    assert ("Jobs cannot run" if mishap == "garbage" else "2 jobs are set aside") in caplog.text

    database.write_bytes(saved)
    async with job_client(version_1, job_ttl_hours=FOR_EVER) as client:
        assert pcm_of(await client.audio(f"/v1/jobs/{DONE}")) == tone_pcm("Hi.")
        assert (await client.audio(f"/v1/jobs/{UNFINISHED}")).endswith(tone_pcm("Three."))


async def test_an_older_database_does_not_cost_the_results_of_a_job_that_it_takes_for_unfinished(version_1):
    database, path = version_1 / "jobs/jobs.sqlite", f"/v1/jobs/{UNFINISHED}"
    older = database.read_bytes()
    async with job_client(version_1) as client:
        audio = await client.audio(path)
    newer = database.read_bytes()
    database.write_bytes(older)
    async with job_client(version_1) as client:
        assert await client.audio(path) == audio
        assert said_by(client) == []
    database.write_bytes(newer)
    async with job_client(version_1) as client:
        assert await client.audio(path) == audio


async def test_results_without_their_work_are_set_aside_when_the_database_takes_them_for_unfinished(version_1):
    change_database(version_1, f"UPDATE jobs SET status = 'queued', ended_at = NULL WHERE id = '{DONE}'")
    async with job_client(version_1) as client:
        assert (await client.job(f"/v1/jobs/{DONE}"))["error"]["code"] == "storage_failed"
    assert (version_1 / "jobs/set-aside" / DONE / "audio").exists()


async def test_a_database_from_before_a_redo_does_not_cost_the_redo(tmp_path):
    database = tmp_path / "jobs/jobs.sqlite"
    async with job_client(tmp_path) as client:
        await client.job(path := await client.submit("Old."))
    older = database.read_bytes()
    async with job_client(tmp_path, limits={"replaced_results_linger": 0}) as client:
        await client.redo(path, segments=[0], text="New.")
        await until(lambda: "audio" not in job_files(tmp_path))
    newer = database.read_bytes()
    database.write_bytes(older)
    async with job_client(tmp_path) as client:
        assert refusal(await client.get(f"{path}/audio")) == (404, "not_found")
    database.write_bytes(newer)
    async with job_client(tmp_path) as client:
        assert pcm_of(await client.audio(path)) == tone_pcm("New.")


@pytest.mark.parametrize("damage", [lambda data: data[:-2], lambda data: data[:-2] + b"??", lambda data: b"?" + data])
async def test_damaged_recordings_are_spoken_again(tmp_path, damage):
    async with job_client(tmp_path) as client:
        await client.job(path := await client.submit(book(4)))
        for recording in tmp_path.glob("jobs/*/recordings/*"):
            recording.write_bytes(damage(recording.read_bytes()))
        assert refusal(await client.get(f"{path}/segments/1/audio")) == (507, "storage_failed")
        assert (await client.redo(path, segments=[0]))["error"] is None
        assert await client.audio(path) == await client.synthesize(book(4))


async def test_a_damaged_segments_row_is_reported_and_names_no_file(tmp_path):
    async with job_client(tmp_path) as client:
        await client.job(path := await client.submit("# One\n\nHi.\n\n# Two\n\nHo."))
    change_database(tmp_path, "UPDATE segments SET key = '../text.txt', chapter = 'x'")
    async with job_client(tmp_path) as client:
        assert (await client.job(path))["error"]["code"] == "storage_failed"
        for route in ("segments", "segments/0/audio"):
            assert refusal(await client.get(f"{path}/{route}")) == (507, "storage_failed")
        assert "text.txt" in job_files(tmp_path)
        assert (await client.delete(path)).status_code == 204


@pytest.mark.parametrize(
    "damage",
    [
        "options = '{'",
        "options = '{}'",
        "options = CAST(x'ff' AS TEXT)",
        """options = '{"voice": "leo", "format": "mp3", "sample_rate": 9000}'""",
        "status = 'qeued'",
        "status = 'done'",
        "ended_at = 5, created_at = 1",
        "owner = x'00'",
        "characters = 0",
        "created_at = 9e999",
        "segments = -1",
        "samples = 'many'",
        "text_end = x'ff'",
    ],
)
async def test_a_damaged_row_is_reported_alone_and_can_be_deleted(version_1, caplog, damage):
    change_database(version_1, f"UPDATE jobs SET {damage} WHERE id = '{UNFINISHED}'")
    path, folder = f"/v1/jobs/{UNFINISHED}", version_1 / "jobs" / UNFINISHED
    async with job_client(version_1) as client:
        assert pcm_of(await client.audio(await client.submit("Next."))) == tone_pcm("Next.")
        job = await client.job(path)
        assert (job["status"], job["error"]["code"]) == ("failed", "storage_failed")
        assert refusal(await client.get(f"{path}/audio")) == (409, "job_not_done")
        assert (folder / "text.txt").exists()
        assert (await client.delete(path)).status_code == 204
        assert (refusal(await client.get(path)), folder.exists()) == ((404, "not_found"), False)
    assert caplog.text.count("is damaged") == 1


async def test_a_damaged_id_names_no_folder_to_delete(version_1):
    change_database(version_1, f"UPDATE jobs SET id = '..', created_at = 1, ended_at = 2 WHERE id = '{DONE}'")
    async with job_client(version_1) as client:
        assert await client.audio(f"/v1/jobs/{UNFINISHED}")
    assert (version_1 / "jobs/set-aside" / DONE / "audio").exists()


def flip(path, place=-1):
    with path.open("rb+") as file:
        file.seek(place, os.SEEK_END)
        byte = file.read(1)[0]
        file.seek(place, os.SEEK_END)
        file.write(bytes([byte ^ 1]))


async def test_a_damaged_result_is_written_again_without_speaking_also_during_a_redo(tmp_path):
    routes = {"audio": "audio", "captions": "captions.srt", "words": "words.json", "chapters/1/audio": "chapters/1.*"}
    async with job_client(tmp_path, HaltingEngine("Never")) as client:
        await client.job(path := await client.submit(f"# One\n\nHi.\n\n# Two\n\n{book(4)}", timestamps=True))
        whole = {route: (await client.get(f"{path}/{route}")).raise_for_status().content for route in routes}
        assert len(whole["audio"]) > BLOCK_BYTES
        said_by(client)
        for damage in (flip, lambda file: os.truncate(file, 20), os.unlink):
            for route, name in routes.items():
                damage(next(tmp_path.glob(f"jobs/*/{name}")))
                assert (await client.get(f"{path}/{route}")).content == whole[route]
        assert said_by(client) == []
        await client.post(f"{path}/redo", json={"segments": [0], "text": "Never, and longer."})
        flip(next(tmp_path.glob("jobs/*/words.json")))
        assert (await client.get(f"{path}/words")).content == whole["words"]


async def test_damage_that_no_write_caused_is_never_sent_and_a_range_reads_only_its_blocks(tmp_path):
    async with job_client(tmp_path) as client:
        whole = await client.audio(path := await client.submit("Hi. [pause 5s] Ho. [pause 5s] Ha. [pause 9s] Hu."))
    assert len(whole) > 3 * BLOCK_BYTES
    first, last = BLOCK_BYTES - 3_000, 2 * BLOCK_BYTES + 10
    flip(file := next(tmp_path.glob("jobs/*/audio")))
    change_database(tmp_path, f"UPDATE sizes SET changed_at = {file.stat().st_ctime_ns} WHERE file = 'audio'")
    async with job_client(tmp_path, start=False) as client:
        part = await client.get(f"{path}/audio", headers={"range": f"bytes={first}-{last}"})
        assert (part.status_code, part.content, file.read_bytes() == whole) == (206, whole[first : last + 1], False)
        sent = []

        async def send(message):
            sent.append(message.get("body", b""))

        scope = {"type": "http", "method": "GET", "path": f"{path}/audio", "query_string": b""}
        scope |= {"headers": [(b"host", b"127.0.0.1")], "scheme": "http"}
        await client.app(scope, asyncio.Event().wait, send)
        assert b"".join(sent) == whole[: len(whole) // BLOCK_BYTES * BLOCK_BYTES]
        assert (await client.get(f"{path}/audio", headers={"range": "bytes=0-9,20-29"})).content == whole


async def test_a_result_of_an_older_format_is_guarded_from_its_first_download_on(tmp_path, version_1):
    async with job_client(version_1, start=False) as client:
        await client.audio(path := f"/v1/jobs/{DONE}")
        flip(version_1 / "jobs" / DONE / "audio")
        assert refusal(await client.get(f"{path}/audio")) == (507, "storage_failed")
    data_dir, route = copy_of("version_4", tmp_path / "4"), "/v1/jobs/02a63921b1483b3028f60358be2c18aa/audio"
    whole = (file := next(data_dir.glob("jobs/*/1/audio"))).read_bytes()
    async with job_client(data_dir, start=False) as client:
        assert (await client.get(route)).content == whole
        flip(file)
        assert (await client.get(route)).content == whole


async def test_a_damaged_result_with_a_damaged_recording_comes_back_after_a_redo(client, tmp_path):
    whole = await client.audio(path := await client.submit(book(2)))
    for file in (*tmp_path.glob("jobs/*/audio"), *tmp_path.glob("jobs/*/recordings/*")):
        flip(file)
    refused = await client.get(f"{path}/audio")
    assert (*refusal(refused), "Redo any one segment" in refused.text) == (507, "storage_failed", True)
    await client.redo(path, segments=[0])
    assert await client.audio(path) == whole


@pytest.mark.parametrize("sizes_are_known", [True, False])
async def test_results_that_were_cut_and_cannot_be_written_again_are_not_served(tmp_path, sizes_are_known):
    # Only format version 1 recorded no sizes. It had no MP4, and can only tell whether AAC is empty.
    options = [{"format": name} for name in FORMATS if sizes_are_known or name not in ("aac", "m4a", "m4b")]
    options += [{"format": name, "sample_rate": 11_025} for name in ("wav", "mp3", "opus")]
    async with job_client(tmp_path) as client:
        paths = [await client.submit("The first part is here.\n\nThe second part.", **each) for each in options]
        await client.job(paths[-1])
    change_database(tmp_path, "UPDATE sizes SET checksums = NULL" if sizes_are_known else "DELETE FROM sizes")
    for script in tmp_path.glob("jobs/*/script.jsonl"):
        script.unlink()
    async with job_client(tmp_path, start=False) as client:
        cuts = [(path, "audio", "audio") for path in paths]
        cuts += [(paths[0], "captions", "captions.srt"), (paths[1], "captions?format=vtt", "captions.vtt")]
        for path, route, name in cuts:
            whole = (file := tmp_path / path.removeprefix("/v1/") / name).read_bytes()
            os.truncate(file, len(whole) * 3 // 4 if name == "audio" else whole.rindex(b"\n\n2\n") + 2)
            assert refusal(await client.get(f"{path}/{route}")) == (507, "storage_failed")
            file.write_bytes(whole)
            assert (await client.get(f"{path}/{route}")).content == whole


@pytest.mark.parametrize("name", ["text.txt", "script.jsonl"])
async def test_a_job_whose_text_was_cut_does_not_end_as_done(tmp_path, name):
    async with job_client(tmp_path, ToneEngine()) as client:
        client.service.engine.cost = 100
        started, waiting = [await client.submit("One.\n\nTwo.") for _ in range(2)]
        await client.job(started, lambda _: client.service.engine.in_flight)
    path = waiting if name == "text.txt" else started
    file = tmp_path / path.removeprefix("/v1/") / name
    os.truncate(file, file.read_bytes().index(b"\n") + 1)
    async with job_client(tmp_path) as client:
        assert (await client.job(path))["error"]["code"] == "storage_failed"


async def test_an_error_in_writing_results_shows_no_path(tmp_path):
    async with job_client(tmp_path) as client:
        client.service.engine.cost = 100
        path = await client.submit("Hi.")
    folder = tmp_path / path.removeprefix("/v1/")
    shutil.copytree(folder, folder / "captions.srt")
    async with job_client(tmp_path) as client:
        error = (await client.job(path))["error"]
        assert (error["code"], os.sep in error["message"]) == ("storage_failed", False)
