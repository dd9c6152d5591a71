import pytest

from tests.jobs.support import job_client

pytestmark = pytest.mark.slow

PLAY = "ANN: Is Tashtego late?\n\nTOM: Not yet.\n\nANN: Then we wait.\n\nTOM: We do.\n\nANN: Good.\n"


async def test_a_preview_has_the_speakers_the_rare_names_and_the_problems(client):
    preview = (await client.post("/v1/jobs/preview", json={"text": PLAY, "cast": {"Ann": "leah", "Tim": "leo"}})).json()
    speakers = [(each["name"].upper(), each["speeches"], each["voice"]) for each in preview["speakers"]]
    assert speakers == [("ANN", 3, "leah"), ("TOM", 2, None)]
    assert preview["rare_names"] == [{"name": "Tashtego", "count": 1}]
    assert [each["code"] for each in preview["problems"]] == ["unmatched_cast"]


async def test_a_preview_tells_why_the_job_would_be_refused(client):
    body = {"text": "Ночью шёл дождь, и к утру река поднялась."}
    (problem,) = (await client.post("/v1/jobs/preview", json=body)).json()["problems"]
    refusal = (await client.post("/v1/jobs", json=body)).json()["error"]
    assert problem == {"code": "unreadable_script", "message": refusal["message"]}


async def test_what_a_reply_cannot_wait_for_is_guessed(tmp_path):
    # Spelled out, the number has over five times its characters. Only the first chapter is split, and learns that.
    chapter = "It is 777777. " * 100
    text = f"# One\n\n{chapter}\n\n# Two\n\n{chapter}"
    limits = {"always_measured": len(text) // 2, "measuring_cpu_seconds": 0}
    async with job_client(tmp_path, limits=limits) as client:
        preview = (await client.post("/v1/jobs/preview", json={"text": text})).json()
    first, second = (each["audio_ms"] for each in preview["chapters"])
    assert second == pytest.approx(1000 * len(chapter) / 14, rel=0.02)
    assert first > 2 * second and preview["audio_ms"] == pytest.approx(first + second, abs=1)
