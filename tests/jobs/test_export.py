"""Proof it once, and deliver it in any form."""

import base64
import errno
import io
import os
import zipfile

import av
import pytest

from testbed.books import epub_files, zipped
from testbed.tone import tone_pcm
from tests.jobs.support import HaltingEngine, characters_charged, job_client, job_files, refusal, said_by
from tests.jobs.test_books import BODIES, EPUB, name_of, pause
from tests.jobs.test_damage import flip
from tests.jobs.test_limits import MINUTE, set_free_bytes
from tests.support.hearing import pcm_of
from tts_server.api.dialects.native.jobs.bodies import ExportRequest
from tts_server.errors import InvalidInput
from tts_server.export.mastering import Master
from tts_server.export.parts import FrameEncoder
from tts_server.jobs import results
from tts_server.jobs.export import exported_options
from tts_server.speech.options import Options

TEXT = "Preface.\n\n# Ebb\n\nOut.\n\n# Flow\n\nIn."
JPEG, PNG = b"\xff\xd8\xff\xe0 the front?>>", b"\x89PNG\r\n\x1a\n the new front"
SECRET = "the-secret-of-the-shop"


def base64_of(picture):
    return base64.b64encode(picture).decode()


def tags_in(data):
    with av.open(io.BytesIO(data)) as file:
        return {**file.metadata, "chapters": [each["metadata"]["title"] for each in file.chapters()]}


async def downloads(client, path):
    return [(await client.get(f"{path}/{route}")).raise_for_status().content for route in ("audio", "captions")]


async def chapter_files(client, path):
    with zipfile.ZipFile(io.BytesIO((await client.get(f"{path}/chapters")).raise_for_status().content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize(
    ("before", "given", "expected"),
    [
        (("wav", 24_000, None, None), {"loudness": "acx"}, ("wav", 44_100, None, "acx")),
        (("wav", 24_000, None, None), {"format": "mulaw"}, ("mulaw", 8_000, None, None)),
        (("mulaw", 8_000, None, None), {"format": "m4b"}, ("m4b", 24_000, None, None)),
        (("mp3", 44_100, None, "acx"), {"loudness": None}, ("mp3", 24_000, None, None)),
        (("mp3", 48_000, 128, -18.0), {}, ("mp3", 48_000, 128, -18.0)),
        (("mp3", 48_000, 128, -18.0), {"format": "m4b"}, ("m4b", 48_000, 128, -18.0)),
        (("mp3", 48_000, 128, None), {"format": "flac"}, ("flac", 48_000, None, None)),
        (("mp3", 48_000, 128, None), {"loudness": "acx"}, ("mp3", 44_100, None, "acx")),
        (("mp3", 48_000, 256, None), {"loudness": "acx"}, ("mp3", 44_100, 256, "acx")),
        (("mp3", 24_000, None, None), {"bitrate": 320}, ("mp3", 44_100, 320, None)),
        (("wav", 9_000, None, None), {"format": "mp3"}, ("mp3", 24_000, None, None)),
        (("mp3", 48_000, 128, None), dict.fromkeys(("format", "sample_rate")), ("wav", 24_000, None, None)),
        (("mp3", 24_000, None, None), {"format": "wav", "bitrate": 64}, "bitrate"),
        (("mp3", 24_000, None, None), {"loudness": "acx", "sample_rate": 24_000}, "sample_rate"),
    ],
)
def test_a_rate_that_is_left_out_stays_if_the_user_chose_it_and_it_fits(before, given, expected):
    names = "format", "sample_rate", "bitrate", "loudness"
    try:
        options = exported_options(Options(**dict(zip(names, before, strict=True))), given)
    except InvalidInput as error:
        assert error.field == expected
    else:
        assert tuple(getattr(options, name) for name in names) == expected


@pytest.mark.slow
async def test_an_export_speaks_and_costs_nothing_gives_what_a_new_job_would_and_outlasts_a_redo(tmp_path):
    form = {"format": "mp3", "loudness": -18, "title": "Tides", "author": "Ann", "narrator": "Tara"}
    form["cover"] = f"data:image/jpeg;base64,{base64_of(JPEG)}"
    async with job_client(tmp_path, keys={"shop": {"secret": SECRET}}) as client:
        client.headers["x-api-key"] = SECRET
        await client.job(path := await client.submit(TEXT))
        said_by(client)
        charged = await characters_charged(client)
        job = await client.export(path, revision=0, **form)
        assert await characters_charged(client) == charged > 0
        assert (said_by(client), job["revision"], job["bitrate"], job["has_cover"]) == ([], 1, 64, True)
        assert [job[name] for name in ("format", "loudness", "narrator", "voice")] == ["mp3", -18, "Tara", "tara"]
        await client.job(anew := await client.submit(TEXT, **form))
        assert await downloads(client, path) == await downloads(client, anew)

        await client.redo(path, segments=[2], text="Far out.")
        audio = await client.get(f"{path}/audio")
        tags = tags_in(audio.content)
        assert (tags["title"], tags["artist"], tags["composer"]) == ("Tides", "Ann", "Tara")
        assert (tags["chapters"], JPEG in audio.content) == (["Tides", "Ebb", "Flow"], True)
        assert audio.headers["content-disposition"] == 'attachment; filename="Tides.mp3"'


@pytest.mark.slow
async def test_new_tags_encode_nothing_and_null_clears_one(client, tmp_path, monkeypatch):
    files, tags = EPUB | {"cover": ("c.jpg", JPEG)}, {"format": "m4b", "narrator": "Tara", "chapters": "0-2"}
    job = await client.job(path := (await client.post("/v1/jobs", files=files, data=tags)).headers["location"])
    assert (job["file_name"], job["chosen_chapters"], job["chapter_count"]) == ("book.epub", "0-2", 3)
    assert JPEG in await client.audio(path)
    monkeypatch.delattr(FrameEncoder, "encode")
    large = PNG + bytes(600_000)
    await client.export(path, title="Tides", author=None, cover=base64_of(large))
    tags = tags_in(audio := await client.audio(path))
    assert (tags["title"], tags.get("artist"), tags["composer"], tags["chapters"][0]) == (
        "Tides",
        None,
        "Tara",
        "Tides",
    )
    assert (large in audio, (await client.get(f"{path}/cover")).content == large) == (True, True)
    assert job_files(tmp_path, "cover*") == ["cover.1"]
    assert (await client.export(path, cover=None))["has_cover"] is False
    assert (refusal(await client.get(f"{path}/cover")), job_files(tmp_path, "cover*")) == ((404, "not_found"), [])


@pytest.mark.slow
@pytest.mark.parametrize("form", [{"format": "wav"}, {"format": "flac", "loudness": "acx"}])
async def test_new_tags_copy_lossless_audio_and_captions_unless_those_are_damaged(client, tmp_path, monkeypatch, form):
    tags = {"title": "Tides", "cover": base64_of(JPEG)}
    await client.job(anew := await client.submit(TEXT, **form, **tags))
    await client.job(path := await client.submit(TEXT, **form, title="Draft"))
    with monkeypatch.context() as patch:
        patch.delattr(Master, "read")
        patch.delattr(results, "cues_of")
        assert (await client.export(path, **tags))["error"] is None
    assert await downloads(client, path) == await downloads(client, anew)
    await client.export(path, title="Draft")
    for name in ("audio", "captions.srt"):
        flip(tmp_path / path.removeprefix("/v1/") / "2" / name)
    await client.export(path, **tags)
    assert await downloads(client, path) == await downloads(client, anew)


@pytest.mark.slow
async def test_a_job_from_an_epub_is_exported_as_that_book_and_its_chapters_stay_audio(client):
    style = b"p { color: teal }"
    files = epub_files(BODIES, {"a.xhtml": "Ebb"}, items='<item id="s" href="s.css" media-type="text/css"/>')
    sent = await client.post("/v1/jobs", content=zipped(files | {"OEBPS/s.css": style}))
    await client.job(path := sent.headers["location"])
    assert (await client.export(path, format="epub", title="Tides"))["error"] is None
    with zipfile.ZipFile(io.BytesIO(await client.audio(path))) as epub:
        assert (epub.read("OEBPS/s.css"), any(name.endswith(".smil") for name in epub.namelist())) == (style, True)
    assert [*await chapter_files(client, path)] == ["01 Tides.mp3", "02 Ebb.mp3"]


@pytest.mark.slow
async def test_an_export_needs_neither_the_engine_nor_its_voice_and_waits_for_no_speech(tmp_path):
    async with job_client(tmp_path) as client:
        await client.job(path := await client.submit("Hi <laugh> there. [pause 1s] Ho.", voice="leo", volume=0.5))
        before = await downloads(client, path)
    engine = HaltingEngine("Never")
    engine.voices = type(engine.voices)([type(engine.voices.default)("other")])
    async with job_client(tmp_path, engine, start=False) as client:
        assert (await client.export(path, format="flac", loudness="podcast"))["error"] is None
        assert pcm_of(await client.audio(path)) != pcm_of(before[0])
        client.service.start()
        await client.service.wait_until_ready()
        await client.job(await client.submit("Never."), lambda job: job["stage"] == "speaking")
        await client.export(path, format="wav", loudness=None)
        assert (await downloads(client, path), said_by(client), b"laugh" in before[1]) == (before, [], False)


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["cancel", "restart", "full disk"])
async def test_the_old_results_are_served_until_the_new_are_whole(tmp_path, monkeypatch, ending):
    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    limits = {"max_faults": 2} if ending == "full disk" else {"retry_delay": 60}
    async with job_client(tmp_path, limits=limits) as client:
        await client.job(path := await client.submit(TEXT, cover=base64_of(JPEG), format="mp3"))
        before = await downloads(client, path), await chapter_files(client, path)
        with monkeypatch.context() as patch:
            patch.setattr(results, "copy_file", fill_the_disk)  # The captions, once the audio is written.
            await client.post(f"{path}/export", json={"format": "M4B", "cover": base64_of(PNG)})
            await client.job(path, lambda job: job["error"] and (ending != "full disk" or job["status"] == "done"))
            assert (await downloads(client, path), await chapter_files(client, path)) == before
            if ending == "cancel":
                await client.post(f"{path}/cancel")
    async with job_client(tmp_path, start=False) as client:
        if ending != "restart":
            job, cover = await client.job(path), (await client.get(f"{path}/cover")).content
            assert (job["format"], job["can_resume"], cover) == ("mp3", True, JPEG)
            assert await downloads(client, path) == before[0]
            await client.post(f"{path}/resume")
        audio = await client.audio(path)
        assert (audio[4:8], PNG in audio, job_files(tmp_path, "chapters/*")) == (b"ftyp", True, [])


@pytest.mark.slow
async def test_an_export_that_is_wrong_or_has_no_room_is_refused_and_changes_nothing(tmp_path, monkeypatch):
    # As WAV the minute takes 2.9 MB, and twice that at 48 kHz.
    async with job_client(
        tmp_path, HaltingEngine("Never"), keys={"shop": {"secret": SECRET, "max_storage_gb": 0.008}}
    ) as client:
        client.headers["x-api-key"] = SECRET
        before = await client.job(path := await client.submit(f"Hi.{MINUTE}")), sorted(tmp_path.rglob("*"))
        for body, status, words in [
            ({"voice": "leo"}, 400, "An export takes"),
            ({"format": "mp5"}, 400, "format is wrong"),
            ({"loudness": 3}, 400, "podcast or acx"),
            ({"bitrate": 64}, 400, "no choice of bitrate"),
            ({"title": 7}, 400, "title is wrong"),
            ({"title": "A" * 301}, 400, "Cut it"),
            ({"cover": "/home/me/cover.jpg"}, 400, "picture itself"),
            ({"cover": "https://example.com/é.jpg"}, 400, "picture itself"),
            ({"cover": base64_of(b"GIF89a")}, 400, "JPEG and PNG"),
            ({"revision": 1}, 409, "stale_revision"),
            ({"sample_rate": 48_000, "cover": base64_of(JPEG)}, 507, "max_storage_gb"),
        ]:
            response = await client.post(f"{path}/export", json=body)
            assert (response.status_code, words in response.text) == (status, True), response.text
        with monkeypatch.context() as patch:
            set_free_bytes(patch, 2e6)
            for response in (await client.post(f"{path}/export", json={}), await client.get(f"{path}/chapters")):
                assert refusal(response) == (507, "storage_failed")
        assert (await client.job(path), sorted(tmp_path.rglob("*"))) == before
        _, waiting = [await client.submit("Never.") for _ in range(2)]
        assert refusal(await client.post(f"{waiting}/export", json={})) == (409, "not_spoken")
        assert refusal(await client.get(f"{waiting}/chapters")) == (409, "job_not_done")


@pytest.mark.slow
async def test_a_job_whose_first_file_could_not_be_written_goes_on_in_another_form(client, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(FrameEncoder, "encode")
        job = await client.job(path := await client.submit("Hi.", format="m4b", volume=0.5))
    assert (job["status"], job["has_results"], said_by(client)) == ("failed", False, ["Hi."])
    job = await client.export(path, format="wav", loudness=-20)
    assert (job["status"], job["error"], said_by(client)) == ("done", None, [])
    await client.redo(path, segments=[0], text="Ho.")
    await client.export(path, loudness=None)
    assert await client.audio(path) == await client.synthesize("Ho.", volume=0.5)


@pytest.mark.slow
@pytest.mark.parametrize("damage", [flip, os.unlink])
async def test_an_export_never_replaces_a_proofed_take_that_is_damaged(client, tmp_path, damage):
    before = await client.audio(path := await client.submit("Hi."))
    said_by(client)
    damage(next(tmp_path.glob("jobs/*/recordings/*")))
    response = await client.post(f"{path}/export", json={"format": "flac"})
    error = (await client.job(path) if response.is_success else response.json())["error"]
    assert ("Redo any one segment" in error["message"], await client.audio(path), said_by(client)) == (True, before, [])


@pytest.mark.slow
async def test_an_export_during_a_redo_has_the_redo_in_it(tmp_path):
    async with job_client(tmp_path, HaltingEngine("New")) as client:
        await client.job(path := await client.submit("Old."))
        await client.post(f"{path}/redo", json={"segments": [0], "text": "New."})
        await client.job(path, lambda job: job["stage"] == "speaking")
        await client.post(f"{path}/pause")
        assert (await client.post(f"{path}/export", json={"format": "pcm"})).json()["status"] == "paused"
        client.service.engine.word = None
        await client.post(f"{path}/resume")
        assert await client.audio(path) == tone_pcm("New.")


@pytest.mark.parametrize(
    "written", [base64_of(JPEG).rstrip("="), base64.urlsafe_b64encode(JPEG).decode(), base64.encodebytes(JPEG).decode()]
)
def test_a_cover_may_be_in_any_usual_base64(written):
    assert ExportRequest(cover=written).export.tags.cover == JPEG


@pytest.mark.slow
async def test_a_form_s_cover_must_be_a_picture_unless_none_was_chosen(client):
    for fields, words in [
        ({"files": EPUB | {"cover": ("c.jpg", b"")}}, "is empty"),
        ({"files": EPUB, "data": {"cover": "cover.jpg"}}, "cover=@"),
        ({"files": [("file", b"One."), ("file", b"Two.")]}, "one file"),
    ]:
        response = await client.post("/v1/jobs", **fields)
        assert (response.status_code, words in response.text) == (400, True)


@pytest.mark.slow
async def test_the_zip_has_a_tagged_file_for_each_chapter_and_follows_redos_and_exports(client, tmp_path):
    await client.job(path := await client.submit(TEXT, format="pcm", title="Ebbe & Flut"))
    assert name_of(await client.get(f"{path}/chapters")) == "Ebbe & Flut.zip"
    await client.redo(path, segments=[0], text="")
    await client.redo(path, segments=[3], text="Back.")
    assert await chapter_files(client, path) == {
        "02 Ebb.pcm": tone_pcm("Ebb.") + pause(0.7) + tone_pcm("Out.") + pause(2),
        "03 Flow.pcm": tone_pcm("Flow.") + pause(0.7) + tone_pcm("Back."),
    }
    await client.export(path, format="mp3", loudness="acx", author="Ann")
    files = await chapter_files(client, path)
    tags = tags_in(files["03 Flow.mp3"])
    assert [tags[name] for name in ("title", "album", "artist", "track")] == ["Flow", "Ebbe & Flut", "Ann", "3/3"]
    assert files["03 Flow.mp3"] == (await client.get(f"{path}/chapters/2/audio")).content

    await client.job(path := await client.submit("Hi.", format="pcm"))
    assert await chapter_files(client, path) == {"01 Chapter.pcm": tone_pcm("Hi.")}
