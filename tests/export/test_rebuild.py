from itertools import pairwise

import numpy as np
import pytest

from tests.support.books import RATE, piece_of, sine, voice
from tests.support.hearing import decode
from tts_server.audio.files import audio_file
from tts_server.audio.formats import Encoding
from tts_server.audio.pcm import from_pcm16
from tts_server.errors import StorageError
from tts_server.export import BookWriter
from tts_server.export.parts import FrameEncoder
from tts_server.export.pieces import AudioPiece, FileTags
from tts_server.utils.work import WorkContext

TAGS = FileTags("A Book")
MP3 = Encoding("mp3")
SENTENCES = [voice(100 + 7 * number, 0.9 + 0.013 * number) for number in range(24)]
NEW = piece_of(voice(333, 1.2345))
ADTS_DELAY = 1024
"""That format cannot tell a player to drop the encoder's first frame."""


@pytest.fixture
def encoded(monkeypatch):
    """Gains an entry for each run of an encoder."""
    runs, encode = [], FrameEncoder.encode
    monkeypatch.setattr(FrameEncoder, "encode", lambda *arguments: runs.append(1) or encode(*arguments))
    return runs


def book(reads=None):
    return [piece_of(samples, reads=reads) for samples in SENTENCES]


def build(folder, pieces, encoding=MP3, **more):
    return BookWriter(encoding, tags=TAGS, parts=folder / "parts", part_seconds=2, **more).write(
        folder / "book", pieces
    )


def heard(path, encoding):
    return decode(path.read_bytes())[ADTS_DELAY * (encoding.name == "aac") :]


def assert_in_place(samples, pieces, spans):
    """A shift of a few samples would undo the likeness of these voices."""
    for piece, (start, end) in zip(pieces, spans, strict=True):
        assert end - start == pytest.approx(piece.samples / RATE, abs=1 / RATE)
        wanted = from_pcm16(piece.read())[:-1]
        assert np.corrcoef(wanted, samples[round(start * RATE) :][: len(wanted)])[0, 1] > 0.97


@pytest.mark.parametrize(
    ("encoding", "frame"),
    [
        (MP3, 576 / RATE),
        pytest.param(Encoding("mp3", 44_100, 192_000), 1152 / 44_100, marks=pytest.mark.slow),
        pytest.param(Encoding("m4b"), 1024 / RATE, marks=pytest.mark.slow),
        pytest.param(Encoding("opus"), 0.02, marks=pytest.mark.slow),
        pytest.param(Encoding("aac"), 1024 / RATE, marks=pytest.mark.slow),
    ],
)
def test_a_new_sentence_moves_the_rest_without_encoding_it_again(tmp_path, encoding, frame, encoded):
    pieces = book(reads := [])
    first = build(tmp_path, pieces, encoding)
    assert first[-1].end == pytest.approx(sum(map(len, SENTENCES)) / RATE, abs=1 / RATE)
    assert len(encoded) >= 10
    reads.clear(), encoded.clear()
    pieces[5] = NEW
    spans = build(tmp_path, pieces, encoding)
    assert len(encoded) <= 4
    assert not {piece.digest for piece in pieces[14:]} & set(reads)
    assert_in_place(samples := heard(tmp_path / "book", encoding), pieces, spans)
    assert len(samples) / RATE == pytest.approx(spans[-1].end, abs=frame)
    gaps = [after.start - before.end for before, after in pairwise(spans)]
    assert 0 <= gaps.pop(5) < frame and not any(gaps)


@pytest.mark.slow
@pytest.mark.parametrize("format", ["mp3", "m4b", "opus"])
def test_the_joins_in_an_unbroken_tone_are_as_clean_as_one_encoders_work(tmp_path, format):
    def worst_error(path):
        samples = decode(path.read_bytes())[2 * RATE : 11 * RATE]
        phase = 2 * np.pi * 313 * np.arange(len(samples)) / RATE
        waves = np.column_stack([np.sin(phase), np.cos(phase)])
        return np.abs(samples - waves @ np.linalg.lstsq(waves, samples)[0]).max()

    tone = piece_of(sine(313, 12))
    build(tmp_path, [tone], Encoding(format))
    with audio_file(tmp_path / "whole", Encoding(format)) as write:
        write(tone.read())
    assert len([*tmp_path.glob("parts/*.frames")]) >= 5
    assert worst_error(tmp_path / "book") < 2 * worst_error(tmp_path / "whole")


@pytest.mark.slow
def test_edits_in_several_places_and_one_after_another(tmp_path, encoded):
    build(tmp_path, pieces := book())
    all_parts = len(encoded)
    for edited in ([NEW, *pieces[:15], *pieces[16:]], [*pieces[:15], *pieces[16:], NEW], pieces):
        encoded.clear()
        spans = build(tmp_path, edited)
        assert len(encoded) < 0.7 * all_parts
        assert_in_place(heard(tmp_path / "book", MP3), edited, spans)
        assert spans[-1].end == pytest.approx(sum(piece.samples for piece in edited) / RATE, abs=3 * 576 / RATE)
        kept = sum(path.stat().st_size for path in tmp_path.glob("parts/*.frames"))
        assert kept < 1.05 * (tmp_path / "book").stat().st_size


@pytest.mark.slow
def test_a_levelled_book_measures_and_encodes_only_what_is_new(tmp_path, encoded):
    build(tmp_path, pieces := book(reads := []), loudness=-23)
    reads.clear(), encoded.clear()
    build(tmp_path, [*pieces[:5], NEW, *pieces[6:]], loudness=-23)
    assert len(encoded) <= 4
    assert not {piece.digest for piece in pieces[14:]} & set(reads)


def test_parts_that_are_damaged_or_for_other_options_are_not_used(tmp_path):
    build(tmp_path, pieces := book()[:8])
    whole = (tmp_path / "book").read_bytes()
    flipped, cut, gone, *_ = tmp_path.glob("parts/*.frames")
    flipped.write_bytes(flipped.read_bytes()[:-9] + b"different")
    cut.write_bytes(cut.read_bytes()[:2])
    gone.unlink()
    (tmp_path / "parts/build").write_text("{")
    build(tmp_path, pieces)
    assert (tmp_path / "book").read_bytes() == whole
    build(tmp_path, pieces, Encoding("mp3", bit_rate=32_000))
    assert (tmp_path / "book").stat().st_size == pytest.approx(len(whole) / 2, rel=0.02)


def test_a_build_that_is_stopped_keeps_the_old_file_and_goes_on_later(tmp_path, encoded):
    class UntilTheThirdPart(WorkContext):
        def steps(self, steps):
            for step in steps:
                if len(encoded) == 3:
                    raise KeyboardInterrupt
                yield step

    (tmp_path / "book").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        build(tmp_path, pieces := book()[:8], work=UntilTheThirdPart())
    assert {path.name for path in tmp_path.iterdir()} == {"book", "parts"}
    assert (tmp_path / "book").read_bytes() == b"old"
    encoded.clear()
    build(tmp_path, pieces)
    assert len(encoded) == len([*tmp_path.glob("parts/*.frames")]) - 2


@pytest.mark.parametrize(
    "encoding", [Encoding("wav", 44_100), Encoding("flac"), Encoding("mulaw", 8_000), MP3], ids=str
)
def test_a_plain_book_is_the_file_that_plain_saving_gives(tmp_path, encoding):
    first, second = book()[:2]
    writer = BookWriter(encoding, tags=FileTags(language="en"), parts=tmp_path / "p")
    writer.write(tmp_path / "a", [first, AudioPiece.silence(9_999), second])
    with audio_file(tmp_path / "b", encoding) as write:
        write(first.read() + bytes(2 * 9_999) + second.read())
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_speech_that_was_cut_and_a_folder_that_is_gone(tmp_path):
    with pytest.raises(StorageError, match="has been cut"):
        build(tmp_path, [AudioPiece(100, "cut", lambda: bytes(10))])
    with pytest.raises(StorageError, match="Cannot write"):
        BookWriter(Encoding("m4b"), parts=tmp_path / "gone/parts").write(tmp_path / "book", [NEW])
    assert [path.name for path in tmp_path.iterdir()] == ["parts"]
