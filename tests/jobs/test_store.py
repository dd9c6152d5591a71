"""version_N/ was left by a server of format version N. Each must open for ever, so never make one again.

In version_1/, one job is done. The other has two of its three segments finished, and a torn piece of the third
in speech.pcm.

version_1_killed/ was left by a `kill -9` of the first release, commit f478ff0, with the database's log unmerged. It has
a job that is done, one that has spoken two of its three segments, one that has not been split, and a cancelled one.

In version_4/, one job was redone once and is paused in a second redo. The other has spoken one of its two segments.

version_4_killed/ was left by a `kill -9` of the release 5a5884f, and version_5_killed/ by one of 63758ff. In each, an
EPUB with a cover is done after one redo, and a text was done and is in the middle of a redo.
"""

import asyncio
import hashlib
import os
import subprocess
import sys
from contextlib import closing

import pytest

from testbed.tone import tone_pcm
from tests.jobs.support import (
    DONE,
    FOR_EVER,
    UNFINISHED,
    change_database,
    copy_of,
    job_client,
    job_files,
    refusal,
    said_by,
)
from tests.support.hearing import pcm_of
from tests.support.service import until
from tts_server.jobs.migrations import FORMAT_VERSION
from tts_server.jobs.store import JobStore

KILLED_DONE, KILLED_HALFWAY = "/v1/jobs/a1664acbd38aec85791c306090821127", "/v1/jobs/c488c84312988b79095203e61dc13327"
SPOKEN_BEFORE = tone_pcm("One.") + bytes(33_600) + tone_pcm("It is two dollars.") + bytes(4_800)
LAST_PART = "The last part takes long."
# The upgrade of the nth folder's database ends as `kill -9` would end it, as its nth statement begins.
KILLED_IN_THE_DATABASE = """
import itertools, os, pathlib, sqlite3, sys
from tts_server.jobs.database import connect

def traced(*arguments, open=sqlite3.connect, **keywords):
    connection, statements = open(*arguments, **keywords), itertools.count()
    connection.set_trace_callback(lambda _: next(statements) == step and os._exit(9))
    return connection

sqlite3.connect = traced
for step, folder in enumerate(sys.argv[1:]):
    if not os.fork():
        connect(pathlib.Path(folder, "jobs/jobs.sqlite"))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""
# The upgrade of the nth folder ends as `kill -9` would end it, just after its nth change to the disk.
KILLED_IN_THE_UPGRADE = """
import itertools, os, pathlib, sys
from tts_server.jobs.migrations import cut_into_recordings
from tts_server.jobs.store import JobStore
from tts_server.utils.work import WorkContext

def count_changes(frame, event, function):
    if event == "c_return" and function.__name__ in ("writelines", "replace", "truncate", "unlink"):
        if not isinstance(function.__self__, str) and next(changes) == step:
            os._exit(9)

for step, folder in enumerate(sys.argv[1:]):
    if not os.fork():
        changes, store = itertools.count(), JobStore(pathlib.Path(folder), 1e9)
        job = store.unfinished()[0]
        sys.setprofile(count_changes)
        cut_into_recordings(store.folder(job.id), store.book(job, WorkContext()), store.old_times(job))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


async def test_format_version_4_opens_and_resumes(tmp_path):
    redone, halfway = "/v1/jobs/02a63921b1483b3028f60358be2c18aa", "/v1/jobs/ae9e0cdf1475755631377bd03b76e672"
    async with job_client(copy_of("version_4", tmp_path), job_ttl_hours=FOR_EVER) as client:

        async def words():
            return [word["text"] for word in (await client.get(f"{redone}/words")).json()["words"]]

        assert await client.audio(halfway) == tone_pcm("Hi.") + bytes(4_800) + tone_pcm("Ho.")
        assert ((await client.get(redone)).json()["status"], await words()) == ("paused", ["A", "B", "2"])
        await client.post(f"{redone}/resume")
        assert [chapter["title"] for chapter in (await client.job(redone))["chapters"]] == ["A", "B"]
        assert (await words(), said_by(client)) == (["A", "B", "Ho"], ["Ho.", "Ho."])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["version_4_killed", "version_5_killed"])
async def test_what_a_killed_server_left_opens_whole_and_can_be_exported_and_redone(tmp_path, name):
    data_dir = copy_of(name, tmp_path)
    mp3 = next(data_dir.glob("jobs/*/1/audio")).read_bytes()
    async with job_client(data_dir, list_jobs=True) as client:
        halfway, done = (f"/v1/jobs/{job['id']}" for job in (await client.get("/v1/jobs")).json()["jobs"])
        assert ((await client.job(halfway))["error"], await client.audio(done)) == (None, mp3)
        job = await client.export(done, format="pcm", title="Neap")
        assert ([each["title"] for each in job["chapters"]], job["author"]) == (["Neap", "Ebb"], "Ann")
        assert await client.audio(done) == tone_pcm("Oh.") + bytes(96_000) + tone_pcm("Ho.")
        assert ((await client.get(f"{done}/cover")).content[-9:], said_by(client)) == (b"a picture", ["Never."])


@pytest.mark.slow
def test_the_upgrade_of_the_database_survives_a_kill_at_each_of_its_statements(tmp_path):
    folders = [copy_of("version_4_killed", tmp_path / str(step)) for step in range(24)]
    statuses = subprocess.check_output([sys.executable, "-c", KILLED_IN_THE_DATABASE, *folders]).split()
    assert (statuses[:16], statuses[-1]) == ([b"9"] * 16, b"0")
    for data_dir in folders:
        with closing(JobStore(data_dir, None)) as store:
            halfway, done = store.of_owner("", 0, 10)
            assert (halfway.status, halfway.fallback, done.status, done.metadata.has_opening) == (
                "queued",
                0,
                "done",
                True,
            )
            with store.segments(done) as segments:
                assert [row.text for row in segments.page(0, 10, only_flawed=False)] == ["Oh.", "Ho."]


async def test_what_the_first_release_left_opens_whole_and_only_its_finished_job_cannot_be_redone(tmp_path):
    data_dir = copy_of("version_1_killed", tmp_path)
    mp3 = (data_dir / KILLED_DONE.removeprefix("/v1/") / "audio").read_bytes()
    async with job_client(data_dir, job_ttl_hours=FOR_EVER, list_jobs=True) as client:
        assert await client.audio(KILLED_HALFWAY) == SPOKEN_BEFORE + tone_pcm(LAST_PART)
        assert await client.audio("/v1/jobs/e6060ec18923f14cd5bb815e747f93c2") == tone_pcm("Later.")
        assert said_by(client) == [LAST_PART, "Later."]
        jobs = (await client.get("/v1/jobs")).json()["jobs"]
        assert refusal(await client.post(f"/v1/jobs/{jobs[0]['id']}/resume")) == (409, "job_ended")
        statuses = [job["status"] for job in jobs]
        assert (statuses, "speech.pcm" in job_files(data_dir)) == (["cancelled", "done", "done", "done"], False)

        await client.redo(KILLED_HALFWAY, segments=[2], text="End.")
        assert (await client.audio(KILLED_HALFWAY), said_by(client)) == (SPOKEN_BEFORE + tone_pcm("End."), ["End."])
        await client.export(KILLED_HALFWAY, format="flac")
        assert (pcm_of(await client.audio(KILLED_HALFWAY)), said_by(client)) == (SPOKEN_BEFORE + tone_pcm("End."), [])
        for response in (
            await client.post(f"{KILLED_DONE}/redo", json={"segments": [0]}),
            await client.get(f"{KILLED_DONE}/segments"),
            await client.post(f"{KILLED_DONE}/export", json={"format": "flac"}),
        ):
            assert refusal(response) == (409, "old_job_format")
        assert await client.audio(KILLED_DONE) == mp3


@pytest.mark.slow
async def test_the_upgrade_survives_a_kill_after_each_of_its_steps(tmp_path):
    # Each of two recordings is written and renamed, a note of it is removed, and the old file is cut. Then that goes.
    folders = [copy_of("version_1_killed", tmp_path / str(step)) for step in range(12)]
    command = [sys.executable, "-c", KILLED_IN_THE_UPGRADE, *folders]
    statuses = (await asyncio.to_thread(subprocess.check_output, command)).split()
    assert (statuses[:9], statuses[-1]) == ([b"9"] * (2 * 4 + 1), b"0")
    for data_dir in folders:
        async with job_client(data_dir, job_ttl_hours=FOR_EVER) as client:
            assert await client.audio(KILLED_HALFWAY) == SPOKEN_BEFORE + tone_pcm(LAST_PART)
            assert said_by(client)[0] == LAST_PART


async def test_format_version_1_opens_and_resumes(version_1):
    async with job_client(version_1, job_ttl_hours=FOR_EVER) as client:
        assert pcm_of(await client.audio(f"/v1/jobs/{DONE}")) == tone_pcm("Hi.")
        assert (await client.get(f"/v1/jobs/{DONE}/captions")).text == "1\n00:00:00,000 --> 00:00:00,256\nHi.\n\n"

        path, pause = f"/v1/jobs/{UNFINISHED}", bytes(4_800)
        assert await client.audio(path) == tone_pcm("One.") + 2 * pause + tone_pcm("Three.")
        assert client.service.engine.requests[-1].voice.name == "leo"
        assert not any(request.text == "One." for request in client.service.engine.requests)
        assert [segment["text"] for segment in (await client.job(path))["truncated"]] == ["Mute."]
        assert (await client.get(f"{path}/captions")).text == (
            "1\n00:00:00,000 --> 00:00:00,341\nOne.\n\n2\n00:00:00,541 --> 00:00:00,968\n3.\n\n"
        )


async def test_a_half_spoken_job_of_version_1_keeps_its_audio_through_a_cancel_and_a_restart(version_1):
    path = f"/v1/jobs/{UNFINISHED}"
    async with job_client(version_1, start=False) as client:
        assert (await client.post(f"{path}/cancel")).json()["status"] == "cancelled"
    async with job_client(version_1) as client:
        await client.post(f"{path}/resume")
        assert await client.audio(path) == tone_pcm("One.") + bytes(9_600) + tone_pcm("Three.")
        assert said_by(client) == ["Three."]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "code", "words"),
    [
        (FORMAT_VERSION + 1, "newer_job_format", "Upgrade tts-server"),
        (2, "storage_failed", "never released"),
        (3, "storage_failed", "never released"),
    ],
)
async def test_a_newer_or_unreleased_format_is_refused_and_left_alone(version_1, version, code, words):
    change_database(version_1, f"PRAGMA user_version = {version}")
    before = {path: path.read_bytes() for path in version_1.rglob("*") if path.is_file()}
    async with job_client(version_1) as client:
        for response in (await client.get(f"/v1/jobs/{DONE}"), await client.post("/v1/jobs", content="Hi.")):
            assert refusal(response) == (507, code)
            assert f"format version {version}" in response.text
            assert words in response.text
    assert {path: path.read_bytes() for path in version_1.rglob("*") if path.is_file()} == before


async def test_audio_that_an_old_job_has_lost_is_spoken_again(version_1):
    os.truncate(version_1 / "jobs" / UNFINISHED / "speech.pcm", 10)
    async with job_client(version_1, job_ttl_hours=FOR_EVER) as client:
        assert await client.audio(f"/v1/jobs/{UNFINISHED}") == tone_pcm("One.") + bytes(9_600) + tone_pcm("Three.")


@pytest.mark.parametrize("lines", [0.2, 1])
async def test_a_job_with_a_damaged_script_fails_and_no_other(version_1, lines):
    script = version_1 / "jobs" / UNFINISHED / "script.jsonl"
    os.truncate(script, int(lines * (script.read_bytes().index(b"\n") + 1)))
    async with job_client(version_1, job_ttl_hours=FOR_EVER) as client:
        assert (await client.job(f"/v1/jobs/{UNFINISHED}"))["error"]["code"] == "storage_failed"
        assert await client.audio(f"/v1/jobs/{DONE}")


async def test_what_a_killed_server_left_half_made_is_removed(version_1):
    for name in (f"{'0' * 32}.new/text.txt", f"{DONE}/speech.pcm", f"{UNFINISHED}/.audio.1234.part", "notes/mine.txt"):
        (version_1 / "jobs" / name).parent.mkdir(exist_ok=True)
        (version_1 / "jobs" / name).touch()
    kept = ["audio", "captions.srt", "captions.vtt", "mine.txt", "script.jsonl", "speech.pcm", "text.txt"]
    async with job_client(version_1, start=False, job_ttl_hours=FOR_EVER):
        await until(lambda: job_files(version_1) == kept)


async def test_only_jobs_that_have_ended_expire_and_the_log_says_so(version_1, caplog):
    caplog.set_level("INFO", "tts_server")
    async with job_client(version_1, start=False, job_ttl_hours=1e-9) as client:
        await until(lambda: f"Job {hashlib.sha256(DONE.encode()).hexdigest()[:12]} has expired" in caplog.text)
        assert refusal(await client.get(f"/v1/jobs/{DONE}")) == (404, "not_found")
        assert not (version_1 / "jobs" / DONE).exists()
        assert (await client.get(f"/v1/jobs/{UNFINISHED}")).json()["expires_at"] is None


async def test_nothing_is_made_on_disk_until_a_job_is(tmp_path):
    async with job_client(tmp_path / "data") as client:
        assert refusal(await client.delete(f"/v1/jobs/{DONE}")) == (404, "not_found")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("obstacle", ["data", "data/jobs/jobs.sqlite"])
async def test_with_an_unusable_data_dir_speech_is_served_and_jobs_are_refused(tmp_path, obstacle):
    (tmp_path / obstacle).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / obstacle).write_text("This file is in the way.")
    async with job_client(tmp_path / "data") as client:
        response = await client.post("/v1/jobs", content="Hi.")
        assert (*refusal(response), "data_dir" in response.text) == (507, "storage_failed", True)
        assert pcm_of(await client.synthesize("Hi.")) == tone_pcm("Hi.")
        (tmp_path / obstacle).unlink()
        assert await client.audio(await client.submit("Hi."))
