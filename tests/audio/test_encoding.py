import struct
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from testbed.tone import pitch_of, tone_pcm
from tests.support.hearing import decode, loudest_pitch
from tts_server.audio.encode import StreamEncoder
from tts_server.audio.files import WavWriter, audio_file
from tts_server.audio.formats import FORMATS, PLAIN_PCM, Encoding, format_of_file
from tts_server.errors import InvalidInput, StorageError

TEXT = "The last word is marmalade."
PCM = tone_pcm(TEXT)
CHUNKS = [PCM[start : start + 4096] for start in range(0, len(PCM), 4096)]
# Samples of their own rate that the lossy codecs add at the ends.
PADDING = {"mp3": 2400, "aac": 2100, "opus": 200}

STREAMED = [name for name, format in FORMATS.items() if format.streams]

every_encoding = pytest.mark.parametrize(
    "encoding", [Encoding(name, rate) for name in STREAMED for rate in (8_000, 24_000, 44_100, 48_000)], ids=str
)


def check_audio(data, encoding):
    samples = decode(data, encoding.name, encoding.sample_rate)
    padding = PADDING.get(encoding.name, 0) * 24_000 / encoding.sample_rate
    assert -4 <= len(samples) - len(PCM) // 2 <= padding + 4
    assert loudest_pitch(samples) == pytest.approx(pitch_of(TEXT), abs=2)


@every_encoding
def test_a_stream_decodes_to_the_same_length_and_starts_early(encoding):
    encoder = StreamEncoder(encoding)
    pieces = [encoder.encode(chunk) for chunk in CHUNKS]
    check_audio(b"".join(pieces) + encoder.finish(), encoding)
    assert len(decode(b"".join(pieces[:8]), encoding.name, encoding.sample_rate)) >= 4 * 2048


@every_encoding
def test_a_file_decodes_to_the_same_length(encoding, tmp_path):
    with audio_file(tmp_path / "speech", encoding) as write:
        for chunk in CHUNKS:
            write(chunk)
    check_audio((tmp_path / "speech").read_bytes(), encoding)


def test_plain_pcm_needs_no_encoder(monkeypatch):
    monkeypatch.setitem(sys.modules, "tts_server.audio.ffmpeg", None)
    assert StreamEncoder(PLAIN_PCM).encode(PCM) == PCM


def test_a_finished_wav_has_exact_sizes_and_nothing_after_its_samples(tmp_path):
    with audio_file(tmp_path / "a.wav", Encoding("wav")) as write:
        write(PCM)
    data = (tmp_path / "a.wav").read_bytes()
    assert struct.unpack_from("<I", data, 4) == (len(data) - 8,)
    assert data[36:] == struct.pack("<4sI", b"data", len(PCM)) + PCM


@pytest.mark.parametrize("max_bytes", [0, 20_000, 2_500_000])
def test_a_wav_too_large_for_its_header_becomes_rf64(tmp_path, max_bytes):
    samples = np.random.default_rng(0).integers(-(2**15), 2**15, 1_500_000, "<i2")
    with (path := tmp_path / "a.wav").open("w+b") as file:
        writer = WavWriter(file, 24_000, 24_000, max_bytes)
        for chunk in np.split(samples, 500):
            writer.write(chunk.tobytes())
        writer.finish()
    assert soundfile.info(path).format == "RF64"
    assert np.array_equal(soundfile.read(path, dtype="int16")[0], samples)
    assert struct.unpack_from("<4s4xQ", path.read_bytes(), 12) == (b"ds64", path.stat().st_size - 8)
    assert len(decode(path.read_bytes())) == len(samples)
    assert [path.name for path in tmp_path.iterdir()] == ["a.wav"]


@pytest.mark.parametrize("name", ["wav", "mp3"])
def test_a_failure_keeps_the_old_file_and_leaves_no_other(tmp_path, name):
    (tmp_path / "a").write_bytes(b"old")
    with pytest.raises(ZeroDivisionError), audio_file(tmp_path / "a", Encoding(name)) as write:
        write(PCM)
        raise ZeroDivisionError
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("name", FORMATS)
def test_a_full_disk_is_a_storage_error(tmp_path, name):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(StorageError, match="has room"), audio_file(tmp_path / "a", Encoding(name)) as write:
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000, before[1]))
        try:
            write(PCM * 8)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("target", ["missing/a.wav", "."])
def test_a_path_that_cannot_be_a_file_is_named(tmp_path, target):
    with pytest.raises(StorageError, match="Cannot write"), audio_file(tmp_path / target, PLAIN_PCM):
        pass


def test_the_extension_names_the_format():
    assert [format_of_file(Path(name)) for name in ("a.WAV", "a.ogg", "a.ulaw")] == ["wav", "opus", "mulaw"]
    with pytest.raises(InvalidInput, match=r"\.mp3"):
        format_of_file(Path("a.txt"))
