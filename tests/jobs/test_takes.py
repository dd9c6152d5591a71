"""Compare takes, put one back, and undo."""

import pytest

from testbed.tone import tone_pcm
from tests.jobs.support import HaltingEngine, characters_charged, job_client, job_files, refusal, said_by
from tests.jobs.test_books import EPUB, name_of
from tests.jobs.test_export import SECRET, downloads, tags_in
from tests.support.hearing import pcm_of

pytestmark = pytest.mark.slow

TEXT = "# Eb\n\nJob lost his job.\n\nYes.\n\n# Flow\n\nAnd **Job** wept, déjà."


async def takes_of(client, path, index):
    return [tuple(take.values()) for take in (await client.get(f"{path}/segments/{index}/takes")).json()["takes"]]


async def test_every_take_can_be_heard_and_put_back_for_nothing_and_without_the_engine(tmp_path):
    keys = {"shop": {"secret": SECRET}}
    async with job_client(tmp_path, keys=keys) as client:
        client.headers["x-api-key"] = SECRET
        await client.job(path := await client.submit(TEXT))
        first = await downloads(client, path)
        await client.redo(path, segments=[2], text="No, never.")
        await client.redo(path, segments=[2], voice="LEO", speed=2)
        rows = [(row["voice"], row["speed"], row["kept_takes"]) for row in await client.segments(path)]
        assert rows[1:4] == [("tara", 1, 1), ("leo", 2, 3), ("tara", 1, 1)]
    async with job_client(tmp_path, keys=keys, start=False) as client:
        client.headers["x-api-key"] = SECRET
        assert await takes_of(client, path, 2) == [
            (0, "Yes.", None, "tara", 1, False),
            (1, "No, never.", None, "tara", 1, False),
            (2, "No, never.", None, "leo", 2, True),
        ]
        assert pcm_of((await client.get(f"{path}/segments/2/audio?take=1")).content) == tone_pcm("No, never.")
        for route in ("2/audio?take=3", "5/takes", "5/audio?take=0"):
            assert refusal(await client.get(f"{path}/segments/{route}")) == (404, "not_found")
        await client.redo(path, segments=[2], take=0)
        assert (await downloads(client, path), await characters_charged(client)) == (first, 0)
        assert [take[-1] for take in await takes_of(client, path, 2)] == [True, False, False]


async def test_redos_are_undone_one_by_one_in_the_exported_form(client):
    job = await client.job(path := await client.submit(TEXT))
    assert job["can_undo"] is False
    states = [await client.segments(path)]
    said_by(client)
    for redo in (
        {"pronunciations": {"Job": "Jobe"}},
        {"segments": [2], "text": ""},
        {"segments": [0], "text": "# Ebb"},
    ):
        job = await client.redo(path, **redo)
        states.append(await client.segments(path))
    assert said_by(client) == ["Jobe lost his job.", "And Jobe wept, déjà.", "Ebb."]
    await client.export(path, format="mp3", title="Tides")
    assert (
        tags_in(await client.audio(path))["chapters"] == [each["title"] for each in job["chapters"]] == ["Ebb", "Flow"]
    )

    for state in states[-2::-1]:
        assert job["can_undo"]
        job = await client.redo(path, undo=True)
        assert [row | {"kept_takes": 0} for row in await client.segments(path)] == [
            row | {"kept_takes": 0} for row in state
        ]
    tags = tags_in(await client.audio(path))
    assert (job["can_undo"], tags["title"], tags["chapters"], said_by(client)) == (False, "Tides", ["Eb", "Flow"], [])


async def test_a_redo_can_be_undone_before_it_is_spoken_and_a_cancelled_one_is_no_step(tmp_path):
    async with job_client(tmp_path, HaltingEngine("Never")) as client:
        before = await client.audio(path := await client.submit("Old."))
        await client.post(f"{path}/redo", json={"segments": [0], "text": "Never."})
        assert (await client.post(f"{path}/cancel")).json()["can_undo"] is False
        await client.post(f"{path}/resume")
        await client.redo(path, undo=True)
        assert await client.audio(path) == before
        assert refusal(await client.get(f"{path}/segments/0/audio?take=1")) == (409, "not_spoken")


async def test_a_redo_speaks_only_in_its_key_s_voices_and_a_refused_one_leaves_no_record(tmp_path):
    async with job_client(tmp_path, keys={"shop": {"secret": SECRET}}) as client:
        client.headers["x-api-key"] = SECRET
        await client.job(path := await client.submit("Hi.\n\nHo."))
        await client.redo(path, segments=[0], voice="leo")
    async with job_client(tmp_path, keys={"shop": {"secret": SECRET, "voices": ["tara"]}}) as client:
        client.headers["x-api-key"] = SECRET
        for redo in ({"segments": [1], "voice": "leo"}, {"segments": [0]}):
            assert refusal(await client.post(f"{path}/redo", json=redo)) == (400, "unknown_voice")
        assert len(job_files(tmp_path, "history/*")) == 1
        await client.redo(path, undo=True)
        assert ([row["voice"] for row in await client.segments(path)], said_by(client)) == (["tara", "tara"], [])


async def test_the_saved_text_and_pronunciations_make_the_same_book_again(tmp_path):
    async with job_client(tmp_path) as client:
        await client.job(path := (await client.post("/v1/jobs", files=EPUB)).headers["location"])
        await client.redo(path, segments=[1], text="Job went out.", voice="leo")
        job, audio = await client.redo(path, pronunciations={"Job": "Jobe"}), await client.audio(path)
    async with job_client(tmp_path, start=False) as client:
        text, table = await client.get(f"{path}/text"), await client.get(f"{path}/pronunciations")
        assert (name_of(text), table.json()["=Job"]) == ("Ebbe Flut für alle.md", "Jobe")
    async with job_client(tmp_path) as client:
        sent = await client.post("/v1/jobs", content=text.content, params={"pronunciations": table.text})
        again = await client.job(anew := sent.headers["location"])
        assert [again[name] for name in ("title", "chapters")] == [job["title"], job["chapters"]]
        assert await client.audio(anew) == audio
        assert [row["voice"] for row in await client.segments(anew)] == ["tara", "leo", "tara"]


async def test_a_name_that_a_job_begins_with_leaves_the_everyday_word_alone(client):
    await client.job(await client.submit("Job lost his job.", pronunciations={"Job": "Jobe"}))
    assert said_by(client) == ["Jobe lost his job."]


async def test_a_search_keeps_the_segments_with_those_words_and_comes_in_pages(client):
    await client.job(path := await client.submit(TEXT))
    for words, expected in [
        ("job", [1, 4]),
        ("his job yes", [1, 2]),
        ("JOB wept deja", [4]),
        ("jo", []),
        ("100%", []),
        (" ", [0, 1, 2, 3, 4]),
    ]:
        assert [row["index"] for row in await client.segments(path, search=words)] == expected
    page = (await client.get(f"{path}/segments?search=job&limit=1")).json()
    rest = await client.segments(path, search="job", offset=page["next_offset"])
    assert (page["segments"], rest) == tuple([row] for row in (await client.segments(path))[1::3])
    assert await client.segments(path, search="job", doubtful=True) == []
    assert refusal(await client.get(f"{path}/segments?search=...")) == (400, "invalid_request")
