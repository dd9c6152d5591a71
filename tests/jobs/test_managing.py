"""List, pause, resume and expire."""

from types import SimpleNamespace

from testbed.tone import ToneEngine, tone_pcm
from tests.jobs.support import HaltingEngine, book, change_database, job_client, refusal, said_by
from tests.support.hearing import pcm_of
from tts_server.jobs import housekeeping


async def listed(client, key="", **query):
    page = (await client.get("/v1/jobs", params=query, headers={"x-api-key": key})).raise_for_status().json()
    return [f"/v1/jobs/{job['id']}" for job in page["jobs"]], page["next_offset"]


async def test_each_key_lists_its_own_jobs_newest_first_in_pages(tmp_path):
    async with job_client(tmp_path, api_keys="one,two,three", list_jobs=True) as client:
        paths = []
        for key in ("one", "two", "one", "one"):
            client.headers["x-api-key"] = key
            await client.job(path := await client.submit("Hi."))
            paths.append(path)
        assert await listed(client, "one", limit=2) == ([paths[3], paths[2]], 2)
        assert await listed(client, "one", limit=2, offset=2) == ([paths[0]], None)
        assert (await listed(client, "two"), await listed(client, "three")) == (([paths[1]], None), ([], None))
    async with job_client(tmp_path, list_jobs=True) as client:
        assert await listed(client) == ([], None)


async def test_without_keys_jobs_are_listed_only_by_a_setting_and_by_default_never_expire(tmp_path):
    async with job_client(tmp_path) as client:
        old, new = [await client.submit("Hi.") for _ in range(2)]
        await client.job(new)
        response = await client.get("/v1/jobs")
        assert (*refusal(response), "--list-jobs" in response.text) == (403, "listing_disabled", True)
    change_database(tmp_path, f"UPDATE jobs SET created_at = 1, ended_at = 2 WHERE id = '{old[-32:]}'")
    async with job_client(tmp_path, list_jobs=True) as client:
        assert await listed(client) == ([new, old], None)
        assert ((await client.job(old))["expires_at"], pcm_of(await client.audio(old))) == (None, tone_pcm("Hi."))
    async with job_client(tmp_path, job_ttl_hours=168) as client:  # As if the clock had jumped while it was stopped.
        await client.job(await client.submit("Hi."))
        assert (await client.job(old))["expires_at"] == 2 + 168 * 3600


def test_a_job_expires_only_when_both_clocks_agree(monkeypatch):
    day, clocks = 86_400, SimpleNamespace(wall=1e9, running=0)
    monkeypatch.setattr(
        housekeeping, "time", SimpleNamespace(time=lambda: clocks.wall, monotonic=lambda: clocks.running)
    )
    ended, week = {"job": clocks.wall}, housekeeping.Expiry(168)

    def due_after(wall, running):
        clocks.wall, clocks.running = clocks.wall + wall, clocks.running + running
        return week.due(ended)

    assert due_after(0, 0) == due_after(365 * day, 1) == due_after(6 * day, 6 * day) == []
    assert due_after(-365 * day, day) == []  # The clock is put right, and shows the sixth day.
    assert due_after(day, day) == ["job"]
    week = housekeeping.Expiry(168)  # A restart cannot tell a long stop from a clock that is wrong.
    assert due_after(0, 0) == due_after(3600, 3600) == []
    assert due_after(5 * 3600, 5 * 3600) == ["job"]


async def test_a_paused_job_frees_the_engine_lets_the_next_run_and_outlasts_a_restart(tmp_path):
    async with job_client(tmp_path, HaltingEngine("two")) as client:
        path, later = await client.submit(book(3)), await client.submit("Later.")
        await client.job(path, lambda job: job["progress"] > 0.5)
        for _ in range(2):
            job = (await client.post(f"{path}/pause")).json()
            assert (job["status"], job["stage"], job["time_left_ms"], job["expires_at"]) == ("paused", None, None, None)
        await client.audio(later)
        for action in ("pause", "resume"):
            assert refusal(await client.post(f"{later}/{action}")) == (409, "job_ended")
    async with job_client(tmp_path) as client:
        await client.audio(await client.submit("Other."))
        assert (await client.get(path)).json()["status"] == "paused"
        await client.post(f"{path}/resume")
        audio = await client.audio(path)
        assert said_by(client) == ["Other.", "Part two begins."]
        assert audio == await client.synthesize(book(3))


async def test_a_running_job_tells_its_stage_and_time_left(tmp_path):
    async with job_client(tmp_path, ToneEngine(cost=0.02, streams=1), list_jobs=True) as client:
        path = await client.submit(book(200))
        await client.job(path, lambda job: job["stage"] == "speaking" and job["progress"] > 0.02)
        (job,) = (await client.get("/v1/jobs")).json()["jobs"]
        # The engine cannot be quicker: 190 segments are left, each of a second or more.
        assert (job["status"], job["time_left_ms"] > 190 * 20 / 2) == ("running", True)
