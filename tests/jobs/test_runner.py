import pytest

from testbed.tone import ToneEngine, tone_pcm
from tests.jobs.support import HaltingEngine, book, job_client, job_files
from tests.support.hearing import pcm_of
from tts_server.books.threads import Stopped, Throttle
from tts_server.jobs import intake, runner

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
async def test_a_segment_that_always_fails_the_engine_fails_its_job_and_no_other(tmp_path, monkeypatch, fault):
    monkeypatch.setattr(runner, "MAX_SETBACKS", 2)
    async with job_client(tmp_path, ToneEngine(remote=True, streams=1)) as client:
        doomed = await client.submit(f"Yes.\n\nIt will be {fault} here.")
        job = await client.job(doomed)
        assert (job["status"], job["error"]["code"], job_files(tmp_path)) == ("failed", "engine_error", [])
        assert "2 times in a row on the text after character 4" in job["error"]["message"]
        await client.service.wait_for("ready")
        assert await client.audio(await client.submit("Fine."))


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
async def test_a_text_that_turns_out_unspeakable_fails(tmp_path, monkeypatch, text, code):
    monkeypatch.setattr(runner, "MAX_TOTAL_PAUSE", 20)
    monkeypatch.setattr(intake, "ALWAYS_MEASURED", 0)
    monkeypatch.setattr(intake, "MEASURING_CPU_SECONDS", 0)
    async with job_client(tmp_path) as client:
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


def test_paced_work_ends_at_the_step_after_a_stop():
    throttle = Throttle(lambda: False)
    steps = throttle.over(range(3))
    assert next(steps) == 0
    throttle.stop()
    with pytest.raises(Stopped):
        next(steps)
