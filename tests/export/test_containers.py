import base64
import io
import resource
import struct
from fractions import Fraction

import av
import mutagen
import mutagen.flac
import numpy as np
import pytest
import soundfile

from tests.support.books import RATE, piece_of, sine
from tests.support.hearing import decode
from tts_server.audio.formats import Encoding
from tts_server.errors import StorageError
from tts_server.export import BookWriter
from tts_server.export.mux import mux
from tts_server.export.parts import EncodedTrack, FrameEncoder
from tts_server.export.pieces import AudioPiece, FileTags, chapters_of, file_name
from tts_server.export.store import PartStore
from tts_server.export.tags import ChapterMark
from tts_server.utils.work import WorkContext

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
    return FileTags(TITLE, AUTHOR, "de-AT", cover, narrator="Stimme Nº 2")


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
    assert file["©wrt"] == ["Stimme Nº 2"]
    assert file["covr"][0].imageformat == kind
    assert file.get("stik") == ([2] if format == "m4b" else None)
    assert [(each.title, each.start) for each in file.chapters] == list(zip(SHOWN, STARTS, strict=True))
    assert data[8:11] == format.upper().encode()
    assert data.index(b"moov") < data.index(b"mdat")
    with av.open(str(path)) as container:
        assert container.streams.audio[0].language == "deu"
        assert container.duration == 2.75 * av.time_base


def silent_track(folder, encoding, parts, frames_in_each, frame_bytes=0):
    """Hours of audio in a moment: the same part again and again, which ends 100 samples before its last frame does."""
    encoder = FrameEncoder(encoding)
    frame = encoder.encode([np.zeros(RATE, np.float32)])[9].ljust(frame_bytes, b"\0")
    part = PartStore(folder, "").add("silence", [frame] * frames_in_each)
    return EncodedTrack(encoder, [part] * parts, parts * frames_in_each * encoder.frame - encoder.delay - 100)


@pytest.mark.parametrize("rate", [22_050, 24_000])
@pytest.mark.parametrize("frame_bytes", [0, 2_000], ids=["many parts to a chunk", "few"])
def test_an_mp4_lists_every_frame_of_its_parts(tmp_path, rate, frame_bytes):
    track = silent_track(tmp_path, Encoding("m4a", rate), 8, 150, frame_bytes)
    with (path := tmp_path / "a").open("w+b") as file:
        mux(file, track, FileTags(), [], WorkContext())
    with av.open(str(path)) as container:
        packets = [packet for packet in container.demux(audio=0) if packet.size]
        assert container.streams.audio[0].duration == track.samples
    assert [packet.pts for packet in packets] == [1024 * number for number in range(-1, 1199)]
    assert {bytes(packet) for packet in packets} == {track.parts[0].data()[: packets[0].size]}
    # Unless it is told that each frame needs the one before it, an Apple player assumes a delay of its own.
    assert struct.pack(">4sIIh", b"roll", 2, 1, -1) in path.read_bytes()
    assert struct.pack(">4sIII", b"roll", 1, 1200, 1) in path.read_bytes()


@pytest.mark.parametrize("second_chapter", [1_000, 50_000_000], ids=["a chapter too", "only the book"])
def test_an_mp4_too_long_for_32_bits(tmp_path, second_chapter):
    track = silent_track(tmp_path, Encoding("m4b"), 110, 20_000)
    assert track.samples > 2**31
    marks = [ChapterMark("One", 0, second_chapter), ChapterMark("Two", second_chapter, 1000 * track.samples // RATE)]
    with (path := tmp_path / "a").open("w+b") as file:
        mux(file, track, FileTags(), marks, WorkContext())
    assert mutagen.File(path).info.length == pytest.approx((track.samples + 1024) / RATE, abs=1e-6)
    with av.open(str(path)) as container:
        (titles,) = container.streams.data
        assert titles.frames == 2
        starts = [(each["metadata"]["title"], each["start"] * each["time_base"]) for each in container.chapters()]
        assert starts == [("One", 0), ("Two", second_chapter / 1000)]
        container.seek(track.samples - RATE, stream=container.streams.audio[0])
        *_, last = container.decode(audio=0)
        assert last.pts == track.samples + 100 - 1024


@pytest.mark.slow
def test_an_mp4_too_large_for_32_bits(tmp_path):
    class WithAHole(io.FileIO):
        """Leaves out the audio that nothing below reads, so that the file takes little of the disk."""

        def write(self, data):
            if not 2**22 < self.tell() < 2**32 - 2**22:
                return super().write(data)
            self.seek(len(data), io.SEEK_CUR)
            return len(data)

    track = silent_track(tmp_path, Encoding("m4b"), 720, 100, 60_000)
    marks = [ChapterMark("One", 0, 1_000), ChapterMark("Two", 1_000, 1000 * track.samples // RATE)]
    with WithAHole(path := tmp_path / "a", "w+") as file:
        mux(file, track, FileTags(), marks, WorkContext())
        file.seek(0)
        assert b"co64" in file.read(2**22)
    assert chapters_by_ffmpeg(path) == [("One", 0), ("Two", 1)]
    with av.open(str(path)) as container:
        container.seek(track.samples - RATE, stream=container.streams.audio[0])
        packets = [packet for packet in container.demux(audio=0) if packet.size]
    assert packets[0].pos > 2**32
    assert {bytes(packet) for packet in packets} == {track.parts[0].data()[:60_000]}
    assert packets[-1].pts == track.samples + 100 - 1024


def test_an_mp3_counts_its_frames_and_not_its_parts(tmp_path):
    track = silent_track(tmp_path, Encoding("mp3"), 3, 100)
    with (path := tmp_path / "a.mp3").open("w+b") as file:
        mux(file, track, FileTags(), [], WorkContext())
    assert mutagen.File(path).info.length == track.samples / RATE
    assert len(soundfile.read(path)[0]) == len(decode(path.read_bytes())) == track.samples
    frame = path.read_bytes()[mutagen.File(path).tags.size :]
    assert struct.unpack_from(">II", frame, frame.index(b"Info") + 8) == (300, len(frame))
    seek_table = frame[frame.index(b"Info") + 16 :][:100]
    assert np.allclose(list(seek_table), np.arange(100) * 2.56, atol=1)
    checked = frame[: frame.index(b"Info") + 156]
    assert crc_16(checked[:-2]) == int.from_bytes(checked[-2:])


def crc_16(data):
    """CRC-16/ARC, as a division of polynomials."""
    bits = int("".join(f"{byte:08b}"[::-1] for byte in data), 2) << 16
    while bits.bit_length() > 16:
        bits ^= 0x18005 << bits.bit_length() - 17
    return int(f"{bits:016b}"[::-1], 2)


def test_mp3(tmp_path):
    BookWriter(Encoding("mp3"), tags=tags_with(picture("mjpeg"))).write(tmp_path / "a", BOOK)
    tags = mutagen.File(tmp_path / "a").tags
    assert [tags[name].text for name in ("TIT2", "TPE1", "TLAN")] == [[TITLE], [AUTHOR], ["deu"]]
    assert tags["TCOM"].text == ["Stimme Nº 2"]
    assert (tags["APIC:"].data, tags["APIC:"].mime, tags["APIC:"].type) == (picture("mjpeg"), "image/jpeg", 3)
    (contents,) = tags.getall("CTOC")
    chapters = [tags[f"CHAP:{id}"] for id in contents.child_element_ids]
    assert [each.sub_frames["TIT2"].text[0] for each in chapters] == SHOWN
    assert [(each.start_time, each.end_time) for each in chapters] == [(0, 1000), (1000, 2250), (2250, 2750)]


@pytest.mark.parametrize(("rate", "bit_rate"), [(8_000, 8_000), (24_000, 8_000), (22_050, 64_000), (48_000, 320_000)])
def test_libsndfile_finds_the_exact_length_of_an_mp3(tmp_path, rate, bit_rate):
    BookWriter(Encoding("mp3", rate, bit_rate)).write(tmp_path / "a.mp3", BOOK)
    assert len(soundfile.read(tmp_path / "a.mp3")[0]) == round(2.75 * rate)


@pytest.mark.parametrize("format", ["opus", "flac"])
def test_vorbis_comments(tmp_path, format):
    BookWriter(Encoding(format, 44_100), tags=tags_with(picture("png"))).write(tmp_path / "a", BOOK)
    file = mutagen.File(tmp_path / "a")
    assert (file["title"], file["artist"], file["language"], file.info.length) == ([TITLE], [AUTHOR], ["de-AT"], 2.75)
    assert file["performer"] == file["composer"] == ["Stimme Nº 2"]
    cover = mutagen.flac.Picture(base64.b64decode(file["metadata_block_picture"][0]))
    assert (cover.data, cover.mime, cover.type) == (picture("png"), "image/png", 3)
    with av.open(str(tmp_path / "a")) as container:
        assert bytes(next(container.demux(video=0))) == picture("png")


@pytest.mark.parametrize("format", ["m4b", "mp3", "opus", "flac"])
@pytest.mark.parametrize("count", [256, 300, 600])
def test_more_chapters_than_a_byte_counts(tmp_path, format, count):
    titles = [f"Psalm {number}" for number in range(count)]
    BookWriter(Encoding(format)).write(tmp_path / "a", [AudioPiece.silence(RATE // 100, title) for title in titles])
    assert chapters_by_ffmpeg(tmp_path / "a") == [(title, number / 100) for number, title in enumerate(titles)]
    if format == "m4b":
        assert mutagen.File(tmp_path / "a").chapters is None  # It reads only Nero's list, which would stop at 255.
    if format == "mp3":
        tags = mutagen.File(tmp_path / "a").tags
        (top,) = (table for table in tags.getall("CTOC") if table.flags & mutagen.id3.CTOCFlags.TOP_LEVEL)
        listed = [id for table in top.child_element_ids for id in tags[f"CTOC:{table}"].child_element_ids]
        assert [tags[f"CHAP:{id}"].sub_frames["TIT2"].text[0] for id in listed] == titles


def test_ffmpeg_alone_loses_an_mp3s_chapters_past_255():
    """When this fails, `nest_mp3_contents` can go."""
    with av.open(file := io.BytesIO(), "w", "mp3") as container:
        stream = container.add_stream("libmp3lame", rate=RATE)
        container.set_chapters([{"id": at, "start": at, "end": at + 1, "time_base": Fraction(1)} for at in range(300)])
        container.start_encoding()
        container.mux(stream.encode(None))
    file.seek(0)
    assert len(mutagen.id3.ID3(file)["CTOC:toc"].child_element_ids) == 300 % 256


@pytest.mark.parametrize("format", ["m4b", "mp3"])
def test_the_most_that_tags_can_hold(tmp_path, format):
    titles, cover = [f"{number:03}" + "本" * 84 for number in range(255)], picture("png") + bytes(2**20)
    tags = FileTags("😀" * 1000, "本" * 1000, "de", cover, "é" * 1000, (70_000, 70_000))
    pieces = [AudioPiece.silence(RATE // 100, title) for title in titles]
    BookWriter(Encoding(format), tags=tags).write(path := tmp_path / "a", pieces)
    assert [title for title, _ in chapters_by_ffmpeg(path)] == titles
    assert mutagen.File(path, easy=True)["title"] == [tags.title]
    assert cover in path.read_bytes()
    if format == "m4b":
        assert [each.title for each in mutagen.File(path).chapters] == titles


@pytest.mark.parametrize("format", ["m4b", "mp3", "opus"])
def test_a_cancel_or_a_full_disk_while_muxing_leaves_no_file(tmp_path, format):
    class Cancelling(WorkContext):
        def steps(self, steps):
            for step in steps:
                if any(path.stat().st_size for path in tmp_path.glob(".a.*")):
                    raise KeyboardInterrupt
                yield step

    def write(**more):
        tags, pieces = tags_with(picture("png") + bytes(2**18)), BOOK * 5
        BookWriter(Encoding(format), None, tags, tmp_path / "parts", part_seconds=2, **more).write(
            tmp_path / "a", pieces
        )

    with pytest.raises(KeyboardInterrupt):
        write(work=Cancelling())
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**18 + 20_000, before[1]))
    try:
        with pytest.raises(StorageError, match="has room"):
            write()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert [path.name for path in tmp_path.iterdir()] == ["parts"]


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
