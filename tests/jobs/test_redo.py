"""Mend, don't remake."""

import asyncio

import pytest

from testbed.tone import ToneEngine, tone_pcm
from tests.jobs.support import HaltingEngine, book, job_client, job_files, refusal, said_by
from tests.support.beeps import BeepEngine, beeps_in
from tests.support.hearing import decode, pcm_of
from tests.support.service import until

pytestmark = pytest.mark.slow

TEXT = "# Ebb\n\nAnn paid $4.\n\nYes.\n\n# Flow\n\nYes.\n\nNobody saw **Ann** again, or Anna."
# Each takes about 2.7 s, so a segment of 7 s holds two.
SENTENCES = [
    f"Sentence {letter} is of a middling kind, {name}."
    for letter, name in zip("BCDEFG", ["Ann", *["Tom"] * 5], strict=True)
]


async def finished(client, text, **options):
    await client.job(path := await client.submit(text, **options))
    said_by(client)
    return path


async def results(client, path):
    return [
        (await client.get(f"{path}/{route}")).raise_for_status().content for route in ("audio", "captions", "words")
    ]


async def test_new_text_is_all_that_is_spoken_and_the_results_are_those_of_the_edited_book(client):
    path = await finished(client, TEXT, timestamps=True, speed=1.5)
    job = await client.redo(path, segments=[1], text="Ann paid a lot more: $40.")
    assert said_by(client) == ["Ann paid a lot more: forty dollars."]

    anew = await finished(client, TEXT.replace("Ann paid $4.", "Ann paid a lot more: $40."), timestamps=True, speed=1.5)
    assert await results(client, path) == await results(client, anew)
    rows = await client.segments(anew)
    rows[1]["kept_takes"] = 2
    assert await client.segments(path) == rows
    assert job["chapters"] == (await client.job(anew))["chapters"]


async def test_a_pronunciation_speaks_only_the_segments_that_it_changes_and_stays(client):
    path = await finished(client, TEXT)
    await client.redo(path, pronunciations={"ann": "On"})
    assert said_by(client) == ["On paid four dollars.", "Nobody saw On again, or Anna."]
    await client.redo(path, segments=[2], text="Yes, Ann.")
    assert said_by(client) == ["Yes, On."]
    assert "Ann paid $4." in (await client.get(f"{path}/captions")).text


async def test_a_redo_without_text_is_a_new_take_of_that_one_place_each_time(client):
    path = await finished(client, TEXT, seed=5)
    seeds = {5}
    for _ in range(2):
        await client.redo(path, segments=[2])
        seeds.add(client.service.engine.requests[-1].sampling.seed)
        assert said_by(client) == ["Yes."]
    assert len(seeds) == 3


async def test_a_new_take_clears_a_doubt_and_leaves_the_other_takes(tmp_path):
    words = "one two three four five six seven eight nine ten eleven twelve."
    async with job_client(tmp_path, BeepEngine(streams=1, faults=[None, 2, 2])) as client:
        path = await finished(client, f"Hello there.\n\nOh {words}\n\nAh {words}", takes=1)
        doubts = [(each["index"], each["doubt"]) for each in await client.segments(path, doubtful=True)]
        assert doubts == [(1, "too_short"), (2, "too_short")]
        job = await client.redo(path, segments=[1])
        assert [each["index"] for each in await client.segments(path, doubtful=True)] == [2]
        audio = await client.get(f"{path}/audio")
        beeps = beeps_in(pcm_of(audio.content))
        assert (len(beeps), job["doubtful_count"], audio.headers["x-doubtful-segments"]) == (2 + 13 + 2, 1, "1")
        assert job["doubtful"][0]["start_ms"] / 1000 == pytest.approx(beeps[-2][0], abs=0.05)


@pytest.mark.parametrize(
    ("redo", "expected"),
    [
        ({"segments": [0], "text": "Short."}, ["Short."]),
        ({"segments": [0], "text": ""}, []),
        ({"segments": [0, 1], "text": "Both."}, ["Both."]),
        ({"segments": [1], "text": " ".join(SENTENCES[:3])}, [" ".join(SENTENCES[:2]), SENTENCES[2]]),
        (
            {"pronunciations": {"Ann": "Annabelle Marguerite of the Northern Harbour"}},
            [SENTENCES[0].replace("Ann", "Annabelle Marguerite of the Northern Harbour"), SENTENCES[1]],
        ),
    ],
)
async def test_an_edit_moves_no_other_boundary_of_its_paragraph(client, redo, expected):
    client.service.engine.segment_seconds = 7
    path = await finished(client, " ".join(SENTENCES))
    assert len(await client.segments(path)) == 3
    await client.redo(path, **redo)
    assert said_by(client) == expected
    assert (await client.segments(path))[-1]["text"] == " ".join(SENTENCES[4:])


async def test_settings_that_have_changed_since_touch_no_other_segment(tmp_path):
    async with job_client(tmp_path) as client:
        path = await finished(client, book(3), timestamps=True)
    async with job_client(tmp_path, pronunciations={"Part": "Chapter"}, model="another/model") as client:
        await client.redo(path, segments=[0], text="Part none.")
        assert said_by(client) == ["Chapter none."]
        words = (await client.get(f"{path}/words")).json()["words"]
        assert [word["text_start"] for word in words[2:5]] == [12, 17, 19]


async def test_the_old_results_are_served_until_the_new_are_whole_also_across_a_restart(tmp_path):
    async with job_client(tmp_path, HaltingEngine("New")) as client:
        path = await finished(client, "Old. [pause 1s] Same.", timestamps=True)
        before = await results(client, path)
        await client.post(f"{path}/redo", json={"segments": [0], "text": "New."})
        job = await client.job(path, lambda job: job["stage"] == "speaking")
        assert (job["has_results"], job["expires_at"], await results(client, path)) == (True, None, before)
        assert refusal(await client.get(f"{path}/segments/0/audio")) == (409, "not_spoken")
    async with job_client(tmp_path, start=False) as client:
        assert await results(client, path) == before
        assert refusal(await client.post(f"{path}/redo", json={"segments": [0]})) == (503, "not_ready")
    async with job_client(tmp_path, limits={"replaced_results_linger": 0}) as client:
        assert pcm_of(await client.audio(path)) == tone_pcm("New.") + bytes(48_000) + tone_pcm("Same.")
        await until(lambda: len(job_files(tmp_path, "**/audio")) == 1)
        assert len(list(tmp_path.glob("jobs/*/recordings/*"))) == 3


@pytest.mark.parametrize("ending", ["cancel", "fail"])
async def test_a_redo_that_does_not_finish_leaves_the_job_as_it_was(tmp_path, ending):
    async with job_client(tmp_path, HaltingEngine("Never"), limits={"max_faults": 1}) as client:
        path = await finished(client, TEXT, timestamps=True)
        await client.redo(path, segments=[2], text="No.")
        before = await results(client, path), await client.segments(path)
        recordings = set(job_files(tmp_path, "recordings/*"))
        for index, text in ((0, "Never"), (1, "Ann paid."), (0, "Never" if ending == "cancel" else "It is broken")):
            body = {"segments": [index], "text": text, "pronunciations": {"Ann": "On"}}
            assert (await client.post(f"{path}/redo", json=body)).status_code == 202
        if ending == "cancel":
            await client.post(f"{path}/cancel")
        job = await client.job(path)
        assert (job["status"], job["error"] and job["error"]["code"]) == ("done", {"fail": "engine_error"}.get(ending))
        assert (await results(client, path), await client.segments(path)) == before
        assert recordings <= set(job_files(tmp_path, "recordings/*"))
        said_by(client)
        assert (await client.redo(path, segments=[2], text="Ann."))["error"] is None
        assert said_by(client) == ["Ann."]


async def test_a_redo_that_was_stopped_keeps_its_work_and_can_be_resumed(tmp_path):
    async with job_client(tmp_path, HaltingEngine("Never")) as client:
        path = await finished(client, "Old.\n\nSame.")
        await client.post(f"{path}/redo", json={"segments": [0], "text": "New.\n\nNever."})
        await until(lambda: len(list(tmp_path.glob("jobs/*/recordings/[0-9a-f]*"))) == 3)
        job = (await client.post(f"{path}/cancel")).json()
        assert (job["status"], job["revision"], job["can_resume"]) == ("done", 0, True)
    async with job_client(tmp_path) as client:
        assert await client.audio(path) == await client.synthesize("Old.\n\nSame.")
        said_by(client)
        await client.post(f"{path}/resume")
        job = await client.job(path)
        assert (job["revision"], job["can_resume"], said_by(client)) == (1, False, ["Never."])
        assert await client.audio(path) == await client.synthesize("New.\n\nNever.\n\nSame.")


async def test_a_redo_for_another_revision_is_refused_and_no_number_means_two_wordings(tmp_path):
    async with job_client(tmp_path, HaltingEngine("Never")) as client:
        path = await finished(client, "One.\n\nTwo.")

        async def send(revision, text):
            return await client.post(f"{path}/redo", json={"segments": [0], "text": text, "revision": revision})

        replies = await asyncio.gather(send(0, "Never."), send(0, "Never ever."))
        assert sorted(reply.status_code for reply in replies) == [202, 409]
        assert (await client.get(f"{path}/segments")).json()["revision"] == 1
        await client.post(f"{path}/cancel")
        assert (await send(0, "First.")).json()["revision"] == 2
        for revision in (0, 1, 3):
            assert refusal(await send(revision, "Wrong.")) == (409, "stale_revision")
        assert await client.audio(path) == await client.synthesize("First.\n\nTwo.")


async def test_a_job_can_be_heard_and_mended_while_it_is_spoken(tmp_path):
    async with job_client(tmp_path, HaltingEngine("two")) as client:
        path = await client.submit(book(3))
        await client.job(path, lambda job: job["progress"] > 0.5)
        assert [each["end_ms"] is None for each in await client.segments(path)] == [False, False, True]
        assert pcm_of((await client.get(f"{path}/segments/1/audio")).content) == tone_pcm("Part one begins.")
        said_by(client)
        await client.post(f"{path}/pause")
        assert (await client.post(f"{path}/redo", json={"segments": [2], "text": "End."})).json()["status"] == "paused"
        await client.post(f"{path}/resume")
        audio = await client.audio(path)
        assert said_by(client) == ["End."]
        assert audio == await client.synthesize(book(2) + "\n\nEnd.")


async def test_redos_that_are_sent_at_once_all_count(client):
    path = await finished(client, book(4))
    bodies = [{"segments": [index], "text": f"New {index}."} for index in range(4)]
    replies = await asyncio.gather(*(client.post(f"{path}/redo", json=body) for body in bodies))
    assert {reply.status_code for reply in replies} == {202}
    assert await client.audio(path) == await client.synthesize("\n\n".join(body["text"] for body in bodies))


async def test_a_redo_that_is_wrong_is_refused_and_changes_nothing(client, tmp_path):
    path = await finished(client, TEXT)
    before = await client.job(path), sorted(tmp_path.rglob("*"))
    for body, words in [
        ({}, "give segments, pronunciations or undo"),
        ({"segment": [1]}, "A redo takes segments"),
        ({"segments": [-1]}, "greater than or equal to 0"),
        ({"segments": [6]}, "no segment 6: there are 6"),
        ({"segments": [0, 2], "text": "Hi."}, "in a row"),
        ({"text": "Hi.", "pronunciations": {"a": "b"}}, "Name those in segments"),
        ({"segments": [2, 3], "text": "Hi."}, "two chapters"),
        ({"segments": [1], "text": "[pause 11s]"}, "pause of 11 seconds"),
        ({"undo": True}, "no redo to undo"),
        ({"undo": True, "segments": [1]}, "by itself"),
        ({"segments": [1], "take": 1}, "only take 0"),
        ({"segments": [1], "voice": "nobody"}, "Unknown voice"),
        ({"segments": [1], "speed": 9}, "speed is wrong"),
        ({"pronunciations": {"An": "On"}}, "change no segment"),
    ]:
        response = await client.post(f"{path}/redo", json=body)
        assert (response.status_code, words in response.json()["error"]["message"]) == (400, True), response.text
    assert (await client.job(path), sorted(tmp_path.rglob("*"))) == before
    lone = await finished(client, "Hi.")
    assert refusal(await client.post(f"{lone}/redo", json={"segments": [0], "text": " "})) == (400, "empty_text")


async def test_after_a_redo_the_segments_lie_in_a_compressed_file_where_the_list_says(tmp_path):
    async with job_client(tmp_path, ToneEngine()) as client:
        path = await finished(client, book(40), format="m4b")
        job = await client.redo(path, segments=[3], text="This one is now much longer.")
        samples = decode(await client.audio(path))
        heard = beeps_in((samples * 32_767).astype("<i2").tobytes())
        listed = [(each["start_ms"] / 1000, each["end_ms"] / 1000) for each in await client.segments(path)]
        assert heard == [pytest.approx(span, abs=0.01) for span in listed]
        assert len(samples) / 24 == pytest.approx(job["audio_ms"], abs=50)
