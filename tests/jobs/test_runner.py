import errno
import hashlib
import sqlite3
from types import SimpleNamespace

import pytest

from testbed.tone import ToneEngine, tone_pcm
from tests.jobs.support import NOTHING_IS_MEASURED, HaltingEngine, book, job_client, said_by
from tests.support.hearing import pcm_of
from tts_server import logs
from tts_server.books.recordings import Recordings
from tts_server.errors import EngineError
from tts_server.jobs import runner
from tts_server.jobs.store import JobStore

pytestmark = pytest.mark.slow


async def test_after_a_drain_and_other_settings_a_job_says_only_the_rest_of_what_it_had_planned(tmp_path):
    text = book(5)
    async with job_client(tmp_path / "reference") as client:
        expected = await client.synthesize(text)
    async with job_client(tmp_path, HaltingEngine("three")) as client:
        path = await client.submit(text)
        await client.job(path, lambda job: job["progress"] > 0.5)
        await client.service.drain()
        await client.job(path, lambda job: job["status"] == "queued")
    async with job_client(tmp_path, pronunciations={"Part": "Chapter"}, voice="leo") as client:
        assert await client.audio(path) == expected
        said = [(request.voice.name, request.text) for request in client.service.engine.requests[-2:]]
        assert said == [("tara", "Part three begins."), ("tara", "Part four begins.")]
        assert not any("Part two" in request.text for request in client.service.engine.requests)


async def test_a_job_goes_on_when_a_remote_engine_is_back(tmp_path):
    async with job_client(tmp_path, HaltingEngine("two", remote=True)) as client:
        assert await client.audio(await client.submit(book(4))) == await client.synthesize(book(4))
        assert client.service.engine.word is None


@pytest.mark.parametrize("fault", ["broken", "die"])
async def test_a_segment_that_always_fails_stops_its_job_alone_which_can_be_mended(tmp_path, fault):
    limits = {"max_faults": 2, "max_engine_losses": 2, "faults_before_postponing": 1}
    async with job_client(tmp_path, ToneEngine(remote=True, streams=1), limits=limits) as client:
        path = await client.submit(f"Yes.\n\nIt will be {fault} here.\n\nThe rest.")
        job = await client.job(path)
        assert (job["status"], job["error"]["code"], job["can_resume"]) == ("failed", "engine_error", True)
        assert "2 times in a row, last on the segment with index 1" in job["error"]["message"]
        await client.service.wait_for("ready")
        assert await client.audio(await client.submit("Fine."))
    async with job_client(tmp_path) as client:
        assert pcm_of((await client.get(f"{path}/segments/0/audio")).content) == tone_pcm("Yes.")
        await client.redo(path, segments=[1], text="Mended.")
        assert {"Mended."} <= set(said_by(client)) <= {"Mended.", "The rest."}
        assert await client.audio(path) == await client.synthesize("Yes.\n\nMended.\n\nThe rest.")


async def test_the_segments_after_one_that_always_fails_are_spoken(tmp_path):
    async with job_client(tmp_path, limits={"max_faults": 2, "faults_before_postponing": 1}) as client:
        await client.job(path := await client.submit("Yes.\n\nIt is broken.\n\nThe rest."))
        assert [each["end_ms"] is not None for each in await client.segments(path)] == [True, False, True]


def fail_after_one_recording(monkeypatch, error):
    """The second recording meets `error` for as long as the returned list is not empty."""
    add, lasting = Recordings.add, [error]

    def add_or_fail(self, line, timed, pcm):
        if lasting and "one" in line.segment.spoken:
            raise error
        return add(self, line, timed, pcm)

    monkeypatch.setattr(Recordings, "add", add_or_fail)
    return lasting


@pytest.mark.parametrize(
    ("error", "code", "waits"),
    [
        (EngineError("The server answered 503."), "engine_error", [1, 2, 4, 8, 16, 32, 60]),
        (OSError(errno.ENOSPC, "No space left on device"), "storage_failed", [1, 2, 4, 8, 16, 32, 60]),
        (OSError(errno.EMFILE, "Too many open files"), "storage_failed", [1, 2, 4, 8, 16, 32, 60]),
        (OSError(errno.EACCES, "Permission denied"), "storage_failed", []),
        (ZeroDivisionError(), "internal_error", []),
    ],
)
async def test_any_fault_keeps_the_work_and_one_that_may_pass_is_waited_for(tmp_path, monkeypatch, error, code, waits):
    async def sleep(seconds):
        waited.append(seconds)
        shown.add(((job := (await client.get(path)).json())["status"], job["error"]["code"]))

    lasting, waited, shown = fail_after_one_recording(monkeypatch, error), [], set()
    monkeypatch.setattr(runner, "asyncio", SimpleNamespace(sleep=sleep))
    async with job_client(tmp_path, limits={"retry_delay": 1}) as client:
        job = await client.job(path := await client.submit(book(2)))
        assert (job["status"], job["error"]["code"], waited) == ("failed", code, waits)
        assert shown == {("running", code) for _ in waits}
        lasting.clear()
        said_by(client)
        assert (await client.post(f"{path}/resume")).json()["error"] is None
        audio = await client.audio(path)
        assert (said_by(client), audio) == (["Part one begins."], await client.synthesize(book(2)))


async def test_a_job_goes_on_by_itself_when_a_fault_has_passed(tmp_path, monkeypatch):
    lasting = fail_after_one_recording(monkeypatch, OSError(errno.ENOSPC, "No space left on device"))
    async with job_client(tmp_path, limits={"max_faults": 100}) as client:
        job = await client.job(path := await client.submit(book(2)), lambda job: job["error"])
        assert "No space left" in job["error"]["message"]
        lasting.clear()
        assert ((await client.job(path))["error"], await client.audio(path)) == (None, await client.synthesize(book(2)))


async def test_a_failure_that_the_database_could_not_take_does_not_undo_a_resume(tmp_path, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    lasting = fail_after_one_recording(monkeypatch, ZeroDivisionError())
    monkeypatch.setattr(JobStore, "stop", full)
    async with job_client(tmp_path) as client:
        path = await client.submit(book(2))
        assert (await client.job(path))["status"] == "failed"
        lasting.clear()
        await client.post(f"{path}/resume")
        assert await client.audio(path)


async def test_a_cancelled_job_outlasts_a_restart_and_says_only_the_rest(tmp_path):
    async with job_client(tmp_path, HaltingEngine("two")) as client:
        await client.job(path := await client.submit(book(3)), lambda job: job["progress"] > 0.5)
        assert (await client.post(f"{path}/cancel")).json()["status"] == "cancelled"
    async with job_client(tmp_path) as client:
        await client.post(f"{path}/resume")
        audio = await client.audio(path)
        assert (said_by(client), audio) == (["Part two begins."], await client.synthesize(book(3)))


@pytest.mark.parametrize("formatter", [logs.TextLines, logs.JsonLines])
async def test_no_log_line_or_metric_holds_a_jobs_id(tmp_path, monkeypatch, caplog, formatter):
    def fail(self, *_):
        raise ValueError(f"Something is wrong with {self._folder}.")

    caplog.set_level("DEBUG", "tts_server")
    caplog.handler.setFormatter(formatter())
    async with job_client(tmp_path) as client:
        with monkeypatch.context() as patch:
            patch.setattr(Recordings, "add", fail)
            job = await client.job(path := await client.submit("A flaky one."))
        await client.post(f"{path}/resume")
        await client.job(path)
        await client.get(f"{path}/words")
        written = caplog.text + (await client.get("/metrics")).text
    label = hashlib.sha256(job["id"].encode()).hexdigest()[:12]
    assert job["id"] not in written
    # A trace's request id is the one in the utterance's line.
    for expected in (f"Job {label} is queued", f"jobs/<{label}>/recordings", f"job-{label}: complete"):
        assert expected in written


async def test_a_segment_without_audio_is_named_and_the_rest_is_spoken(tmp_path):
    async with job_client(tmp_path) as client:
        path = await client.submit("One.[pause 1s]A mute one.[pause 1s]Two.[pause 1s]")
        second = bytes(48_000)
        assert pcm_of(await client.audio(path)) == tone_pcm("One.") + 2 * second + tone_pcm("Two.") + second
        named = {"text": "A mute one.", "text_start": 14, "text_end": 25, "start_ms": 1341, "end_ms": 1341}
        assert (await client.job(path))["truncated"] == [named]
        assert "mute" not in (await client.get(f"{path}/captions")).text


@pytest.mark.parametrize(
    ("text", "code"), [("All mute.", "no_audio"), ("🙂" * 2001, "empty_text"), ("[pause 9s]" * 3, "too_large")]
)
async def test_a_text_that_turns_out_unspeakable_fails(tmp_path, text, code):
    async with job_client(tmp_path, limits={"max_total_pause": 20, **NOTHING_IS_MEASURED}) as client:
        job = await client.job(await client.submit(text))
        assert (job["status"], job["error"]["code"]) == ("failed", code)


@pytest.mark.parametrize("options", [{"voice": "leo"}, {"cast": {"Ben": "leo"}}, {"dialogue_voice": "leo"}])
async def test_a_job_waits_for_a_server_with_its_voices_and_lets_others_pass(tmp_path, options):
    async with job_client(tmp_path, HaltingEngine("Hello")) as client:
        path = await client.submit("Hello.", **options)
    engine = ToneEngine()
    engine.voices = type(engine.voices)([engine.voices.default])
    async with job_client(tmp_path, engine) as client:
        await client.audio(await client.submit("Later."))
        job = (await client.get(path)).json()
        assert (job["status"], job["error"]["code"]) == ("queued", "unknown_voice")
    async with job_client(tmp_path) as client:
        assert pcm_of(await client.audio(path)) == tone_pcm("Hello.")
