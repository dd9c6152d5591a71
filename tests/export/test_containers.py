import base64
import io

import av
import mutagen
import mutagen.flac
import numpy as np
import pytest
import soundfile

from tests.support.books import RATE, piece_of, sine
from tests.support.hearing import decode
from tts_server.audio.formats import Encoding
from tts_server.export import BookWriter, WorkContext, mp4
from tts_server.export.pieces import AudioPiece, FileTags, chapters_of, file_name

TITLE, AUTHOR = "Größe <b>&</b> 本 = 😀; #1", "Ÿves \\ O'Hara"
TITLES = ["Ein Anfang", "第二章\nCHAPTER009=😀", ""]
SHOWN = ["Ein Anfang", "第二章 CHAPTER009=😀", "3"]
BOOK = [
    piece_of(sine(300, 1), TITLES[0]),
    AudioPiece.silence(RATE // 2, TITLES[1]),
    piece_of(sine(400, 0.75)),
    piece_of(sine(500, 0.5), TITLES[2]),
]
STARTS = [0, 1, 2.25]


def picture(codec):
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.time_base = 16, 16, 1
    encoder.pix_fmt = "rgb24" if codec == "png" else "yuvj420p"
    frame = av.VideoFrame.from_ndarray(np.full((16, 16, 3), 255, np.uint8))
    return bytes([*encoder.encode(frame), *encoder.encode(None)][0])


def tags_with(cover):
    return FileTags(TITLE, AUTHOR, "de-AT", cover)


def chapters_by_ffmpeg(path):
    with av.open(str(path)) as file:
        return [(each["metadata"]["title"], float(each["start"] * each["time_base"])) for each in file.chapters()]


@pytest.mark.parametrize("format", ["m4a", "m4b", "mp3", "opus", "flac"])
def test_ffmpeg_finds_the_chapters(tmp_path, format):
    spans = BookWriter(Encoding(format), tags=tags_with(picture("png"))).write(tmp_path / "a", BOOK)
    assert chapters_by_ffmpeg(tmp_path / "a") == list(zip(SHOWN, STARTS, strict=True))
    assert spans == [(0, 1), (1, 1.5), (1.5, 2.25), (2.25, 2.75)]


@pytest.mark.parametrize(("format", "codec", "kind"), [("m4a", "png", 14), ("m4b", "mjpeg", 13)])
def test_mp4(tmp_path, format, codec, kind):
    BookWriter(Encoding(format), tags=tags_with(picture(codec))).write(path := tmp_path / "a", BOOK)
    file, data = mutagen.File(path), path.read_bytes()
    assert (file["©nam"], file["©ART"], file["covr"]) == ([TITLE], [AUTHOR], [picture(codec)])
    assert file["covr"][0].imageformat == kind
    assert file.get("stik") == ([2] if format == "m4b" else None)
    assert [(each.title, each.start) for each in file.chapters] == list(zip(SHOWN, STARTS, strict=True))
    assert data[8:11] == format.upper().encode()
    assert data.index(b"moov") < data.index(b"mdat")
    with av.open(str(path)) as container:
        assert container.streams.audio[0].language == "deu"
        assert container.duration == 2.75 * av.time_base


def test_an_mp4_too_long_for_32_bits(tmp_path, monkeypatch):
    BookWriter(Encoding("m4b")).write(narrow := tmp_path / "a", BOOK)
    monkeypatch.setattr(mp4, "MAX_NARROW", 1000)
    BookWriter(Encoding("m4b")).write(wide := tmp_path / "b", BOOK)
    assert b"co64" in wide.read_bytes()
    assert np.array_equal(decode(wide.read_bytes()), decode(narrow.read_bytes()))
    assert chapters_by_ffmpeg(wide) == list(zip(SHOWN, STARTS, strict=True))
    assert mutagen.File(wide).info.length == mutagen.File(narrow).info.length


def test_mp3(tmp_path):
    BookWriter(Encoding("mp3"), tags=tags_with(picture("mjpeg"))).write(tmp_path / "a", BOOK)
    tags = mutagen.File(tmp_path / "a").tags
    assert [tags[name].text for name in ("TIT2", "TPE1", "TLAN")] == [[TITLE], [AUTHOR], ["deu"]]
    assert (tags["APIC:"].data, tags["APIC:"].mime, tags["APIC:"].type) == (picture("mjpeg"), "image/jpeg", 3)
    (contents,) = tags.getall("CTOC")
    chapters = [tags[f"CHAP:{id}"] for id in contents.child_element_ids]
    assert [each.sub_frames["TIT2"].text[0] for each in chapters] == SHOWN
    assert [(each.start_time, each.end_time) for each in chapters] == [(0, 1000), (1000, 2250), (2250, 2750)]


@pytest.mark.parametrize(("rate", "bit_rate"), [(8_000, 8_000), (24_000, 8_000), (22_050, 64_000), (48_000, 320_000)])
def test_libsndfile_finds_the_exact_length_of_an_mp3(tmp_path, rate, bit_rate):
    BookWriter(Encoding("mp3", rate, bit_rate)).write(tmp_path / "a.mp3", BOOK)
    assert len(soundfile.read(tmp_path / "a.mp3")[0]) == round(2.75 * rate)


def test_opus(tmp_path):
    BookWriter(Encoding("opus", 44_100), tags=tags_with(picture("png"))).write(tmp_path / "a", BOOK)
    file = mutagen.File(tmp_path / "a")
    assert (file["title"], file["artist"], file["language"], file.info.length) == ([TITLE], [AUTHOR], ["de-AT"], 2.75)
    cover = mutagen.flac.Picture(base64.b64decode(file["metadata_block_picture"][0]))
    assert (cover.data, cover.mime, cover.type) == (picture("png"), "image/png", 3)


@pytest.mark.parametrize("format", ["m4b", "mp3"])
def test_more_chapters_than_a_byte_counts(tmp_path, format):
    titles = [f"Psalm {number}" for number in range(600)]
    BookWriter(Encoding(format)).write(tmp_path / "a", [AudioPiece.silence(RATE // 100, title) for title in titles])
    assert chapters_by_ffmpeg(tmp_path / "a") == [(title, number / 100) for number, title in enumerate(titles)]
    if format == "mp3":
        tags = mutagen.File(tmp_path / "a").tags
        (top,) = (table for table in tags.getall("CTOC") if table.flags & mutagen.id3.CTOCFlags.TOP_LEVEL)
        listed = [id for table in top.child_element_ids for id in tags[f"CTOC:{table}"].child_element_ids]
        assert [tags[f"CHAP:{id}"].sub_frames["TIT2"].text[0] for id in listed] == titles


@pytest.mark.parametrize("format", ["m4b", "mp3", "opus"])
def test_bad_tags_do_not_cost_the_book(tmp_path, format, caplog):
    pieces = [AudioPiece.silence(0, "Empty"), piece_of(sine(300, 0.5), "é" * 70_000)]
    BookWriter(Encoding(format), tags=FileTags("a\0b\ud800c", language="?", cover=b"GIF89a")).write(
        tmp_path / "a", pieces
    )
    assert chapters_by_ffmpeg(tmp_path / "a") == [("é" * 1000, 0)]
    assert mutagen.File(tmp_path / "a", easy=True)["title"] == ["a b c"]
    assert "only JPEG and PNG" in caplog.text


@pytest.mark.parametrize("format", ["m4a", "mp3", "flac"])
def test_a_file_for_each_chapter(tmp_path, format):
    shares = []
    writer = BookWriter(Encoding(format), tags=FileTags("A/B", AUTHOR), work=WorkContext(report=shares.append))
    files = writer.write_chapters(tmp_path / "book", BOOK)
    names = ["01 Ein Anfang", "02 第二章 CHAPTER009=😀", "03 A B"]
    assert (
        sorted(tmp_path.glob("book/*"))
        == [each.path for each in files]
        == [tmp_path / f"book/{name}.{format}" for name in names]
    )
    assert (files[1].pieces, files[1].spans) == (range(1, 3), [(0, 0.5), (0.5, 1.25)])
    second = mutagen.File(io.BytesIO(files[1].path.read_bytes()), easy=True)
    assert (second["title"], second["album"], second["artist"]) == ([SHOWN[1]], ["A/B"], [AUTHOR])
    assert second["tracknumber"] == ["2" if format == "flac" else "2/3"]
    assert shares == sorted(shares) and 0 < shares[len(shares) // 2] < shares[-1] == 1


def test_what_comes_before_the_first_chapter():
    assert chapters_of([AudioPiece.silence(9), *BOOK[:1]]) == [(TITLES[0], range(2))]
    assert chapters_of(BOOK[2:]) == [("", range(1)), (TITLES[2], range(1, 2))]


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("../a\\b: c?", "a b c"),
        ("..", "book"),
        ("NUL", "book"),
        (None, "book"),
        ("本" * 99, "本" * 40),
        ("a\r\nb.", "a b"),
    ],
)
def test_a_title_as_the_name_of_a_file(title, name):
    assert file_name(title, "book") == name
