"""Documents as jobs: their chapters, segments and names."""

import hashlib
import io
from urllib.parse import unquote

import av
import pytest

from testbed.books import epub_files, zipped
from testbed.tone import ToneEngine, tone_pcm
from tests.documents.support import words_in
from tests.jobs.support import HaltingEngine, book, job_client, job_files, refusal, said_by
from tests.support.hearing import pcm_of

TEXT = "Preface.\n\n# Ebb\n\nOut.\n\n# Flow\n\nIn."
BODIES = {
    "t.xhtml": "<p>Low Water</p>",
    "a.xhtml": '<p>Out.</p><aside epub:type="footnote">Far out.</aside>',
    "b.xhtml": "<p>In.</p>",
}
NAMES = '<dc:title>../Ebbe: "Flut"\n für/alle</dc:title><dc:creator>Ann Marsh</dc:creator>'
EPUB = {"file": ("book.epub", zipped(epub_files(BODIES, {"a.xhtml": "Ebb", "b.xhtml": "Flow"}, metadata=NAMES)))}


def name_of(download):
    return unquote(download.headers["content-disposition"].removeprefix("attachment; filename*=utf-8''"))


def pause(seconds):
    return bytes(round(48_000 * seconds))


@pytest.mark.slow
async def test_an_epub_becomes_an_audiobook_with_its_tags_chapters_and_name(client):
    path = (await client.post("/v1/jobs", files=EPUB, data={"format": "m4b"})).headers["location"]
    job, audio = await client.job(path), await client.get(f"{path}/audio")
    assert (job["title"], job["author"], job["left_out"]) == ('../Ebbe: "Flut" für/alle', "Ann Marsh", {"notes": 2})
    assert said_by(client) == ["Low Water.", "Out.", "In."]
    assert name_of(audio) == "Ebbe Flut für alle.m4b"
    assert name_of(await client.get(f"{path}/captions")) == "Ebbe Flut für alle.srt"
    with av.open(io.BytesIO(audio.content)) as file:
        assert (file.metadata["title"], file.metadata["artist"]) == (job["title"], "Ann Marsh")
        marks = [(each["metadata"]["title"], 1000 * each["start"] * each["time_base"]) for each in file.chapters()]
    assert [title for title, _ in marks] == [job["title"], "Ebb", "Flow"]
    assert marks == [(each["title"], pytest.approx(each["start_ms"], abs=2)) for each in job["chapters"]]

    chapter = await client.get(f"{path}/chapters/2/audio")
    with av.open(io.BytesIO(chapter.content)) as file:
        assert (name_of(chapter), file.metadata["title"], file.metadata["track"]) == ("03 Flow.m4b", "Flow", "3/3")


@pytest.mark.parametrize(
    ("sent", "stem"),
    [
        ("tides.v2.md", "tides.v2"),
        ("../shelf/tides.txt", "tides"),
        ("shelf\\tides.txt", "tides"),
        ("nul.txt", None),
        (None, None),
    ],
)
async def test_downloads_without_a_title_are_named_after_the_file_and_never_show_the_id(client, sent, stem):
    body = {"files": {"file": (sent, b"Out.")}} if sent else {"json": {"text": "Out."}}
    path = (await client.post("/v1/jobs", **body)).headers["location"]
    job = await client.job(path)
    stem = stem or f"speech-{hashlib.sha256(job['id'].encode()).hexdigest()[:12]}"
    endings = {
        "audio": "wav",
        "captions": "srt",
        "chapters": "zip",
        "text": "md",
        "pronunciations": "pronunciations.json",
    }
    for route, ending in endings.items():
        download = await client.get(f"{path}/{route}")
        assert download.headers["content-disposition"] == f'attachment; filename="{stem}.{ending}"'


@pytest.mark.slow
async def test_a_preview_keeps_nothing_and_its_numbers_choose_chapters(client, tmp_path):
    preview = (await client.post("/v1/jobs/preview", files=EPUB)).json()
    assert [(each["number"], each["title"]) for each in preview["chapters"][1:]] == [(1, "Ebb"), (2, "Flow")]
    assert sum(each["characters"] for each in preview["chapters"]) == preview["characters"]
    assert (preview["author"], preview["left_out"], job_files(tmp_path)) == ("Ann Marsh", {"notes": 2}, [])

    path = (await client.post("/v1/jobs?keep=notes", files=EPUB, data={"chapters": "1"})).headers["location"]
    job = await client.job(path)
    assert (said_by(client), job["left_out"], len(job["chapters"])) == (["Out.", "Far out."], {}, 1)


@pytest.mark.parametrize(("choice", "words"), [({"chapters": "3"}, "no chapter 3"), ({"keep": ["nots"]}, "'nots'")])
async def test_a_wrong_choice_is_refused(client, choice, words):
    for route in ("/v1/jobs", "/v1/jobs/preview"):
        response = await client.post(route, json={"text": TEXT, **choice})
        assert (response.status_code, words in response.text) == (400, True)


async def test_headings_are_chapters_with_a_long_pause_before_each(client):
    job = await client.job(path := await client.submit(TEXT, voice="leo"))
    ebb, flow = (tone_pcm(title) + pause(0.7) + tone_pcm(body) for title, body in (("Ebb.", "Out."), ("Flow.", "In.")))
    audio = pcm_of(await client.audio(path))
    assert audio == tone_pcm("Preface.") + pause(2) + ebb + pause(2) + flow
    assert [(each["title"], each["first_segment"]) for each in job["chapters"]] == [("", 0), ("Ebb", 1), ("Flow", 3)]
    assert job["chapters"][2]["start_ms"] == round((len(audio) - len(flow)) / 48)
    assert job["chapters"][2]["end_ms"] == job["audio_ms"]

    segments = await client.segments(path)
    assert [(each["chapter"], each["voice"]) for each in segments] == [(index, "leo") for index in (0, 1, 1, 2, 2)]
    assert all(each["text"] == TEXT[each["text_start"] : each["text_end"]] for each in segments)
    assert pcm_of((await client.get(f"{path}/chapters/1/audio")).content) == ebb + pause(2)
    for route in ("chapters/3/audio", "segments/5/audio"):
        assert refusal(await client.get(f"{path}/{route}")) == (404, "not_found")


async def test_a_chapter_can_be_heard_before_the_next_is_spoken_and_follows_a_redo(tmp_path):
    async with job_client(tmp_path, HaltingEngine("In")) as client:
        path = await client.submit(TEXT, format="pcm")
        job = await client.job(path, lambda job: job["chapters"][1]["end_ms"])
        assert job["chapters"][2]["end_ms"] is None
        assert refusal(await client.get(f"{path}/chapters/2/audio")) == (409, "not_spoken")
        part = await client.get(f"{path}/chapters/0/audio", headers={"range": "bytes=10-19"})
        assert (part.status_code, part.content) == (206, tone_pcm("Preface.")[10:20])
        await client.post(f"{path}/redo", json={"segments": [0], "text": "Foreword."})
        await client.job(path, lambda job: job["chapters"][0]["end_ms"])
        assert (await client.get(f"{path}/chapters/0/audio")).content == tone_pcm("Foreword.") + pause(2)
        assert len(list(tmp_path.glob("jobs/*/chapters/*"))) == 1


async def test_segments_come_in_pages(client):
    await client.job(path := await client.submit(book(5)))
    pages, offset = [], 0
    while offset is not None:
        page = (await client.get(f"{path}/segments", params={"offset": offset, "limit": 2})).json()
        pages.append([each["index"] for each in page["segments"]])
        offset = page["next_offset"]
    assert pages == [[0, 1], [2, 3], [4]]
    for query in ("limit=0", "limit=1001", "offset=-1", f"offset={10**30}"):
        assert refusal(await client.get(f"{path}/segments?{query}")) == (400, "invalid_request")


async def test_a_job_that_has_not_run_has_no_segments(tmp_path):
    async with job_client(tmp_path, HaltingEngine("Hi")) as client:
        _, waiting = [await client.submit("Hi.") for _ in range(2)]
        assert refusal(await client.get(f"{waiting}/segments")) == (409, "not_spoken")
        await client.post(f"{waiting}/cancel")
        assert refusal(await client.post(f"{waiting}/redo", json={"segments": [0]})) == (409, "not_spoken")


async def test_the_text_of_too_many_chapters_counts_to_the_last(tmp_path):
    async with job_client(tmp_path, limits={"max_chapters": 1}) as client:
        job = await client.job(await client.submit(TEXT))
    assert ([each["title"] for each in job["chapters"]], job["segment_count"]) == (["", "Ebb"], 5)


async def test_a_cast_outlasts_a_restart_and_a_redo_and_is_waited_for(tmp_path):
    text = 'Hi. <voice name="leo">Ho. [pause 1s] <prosody rate="200%">Ha.</prosody></voice>'
    async with job_client(tmp_path, HaltingEngine("Ho")) as client:
        await client.job(path := await client.submit(text), lambda job: job["progress"])
    engine = ToneEngine()
    engine.voices = type(engine.voices)([engine.voices.default])
    async with job_client(tmp_path, engine) as client:
        assert "the voice 'leo'" in (await client.get(path)).json()["error"]["message"]
    async with job_client(tmp_path) as client:
        assert await client.audio(path) == await client.synthesize(text)
        await client.redo(path, segments=[2], text="Hu.")
        assert [each["voice"] for each in await client.segments(path)] == ["tara", "leo", "leo"]
        assert await client.audio(path) == await client.synthesize(text.replace("Ha.", "Hu."))


async def test_the_report_and_the_manuscript_s_rules_outlast_a_restart_and_a_redo(tmp_path):
    file = {"file": ("a.md", "*Smiles.* Déjà vu.\n\n<!-- Cut this? -->\n\nOut.".encode("mac-roman"))}
    report = [{"kind": "comments", "place": "line 3", "words": 2, "text": "Cut this?"}], "macintosh"
    async with job_client(tmp_path) as client:
        preview = (await client.post("/v1/jobs/preview?encoding=macintosh", files=file)).json()
        path = (await client.post("/v1/jobs", files=file, data={"encoding": "macintosh"})).headers["location"]
        await client.job(path)
        assert said_by(client) == ["Smiles. Déjà vu.", "Out."]
    async with job_client(tmp_path) as client:
        job = await client.redo(path, segments=[1], text="*Sighs.* Gone.")
        assert said_by(client) == ["Sighs. Gone."]
        assert "Smiles." in (await client.get(f"{path}/captions")).text
    assert (preview["omissions"], preview["encoding"]) == (job["omissions"], job["encoding"]) == report


async def test_a_book_s_language_counts_and_a_script_that_the_voice_cannot_read_is_refused(client):
    def book_in(language, text):
        files = epub_files({"a.xhtml": f"<p>{text}</p>"}, metadata=f"<dc:language>{language}</dc:language>")
        return {"file": zipped(files)}

    refused = await client.post("/v1/jobs", files=book_in("ru", "Вода ушла, и лодки лежали на боку."))
    assert refusal(refused) == (400, "unreadable_script")
    await client.job((await client.post("/v1/jobs", files=book_in("de", "Es kamen 12 Boote."))).headers["location"])
    assert said_by(client) == ["Es kamen zwölf Boote."]


@pytest.mark.parametrize(
    ("file", "expected"),
    [(EPUB["file"], ["Low Water.", "Out.", "In."]), (("a.txt", b"Wait [pause 99s] here."), ["Wait pause 99s here."])],
    ids=["epub", "text"],
)
async def test_without_markup_only_the_file_s_own_characters_are_said(client, file, expected):
    sent = await client.post("/v1/jobs?markup=none&normalize_text=false", files={"file": file})
    await client.job(sent.headers["location"])
    assert [*map(words_in, said_by(client))] == [*map(words_in, expected)]
