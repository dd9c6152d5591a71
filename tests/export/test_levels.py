import mutagen.mp3
import numpy as np
import pytest

from tests.support.books import RATE, ebur128, piece_of, rms, silence_at_the_ends, sine, voice
from tests.support.hearing import decode
from tts_server.export import BookWriter
from tts_server.export.pieces import AudioPiece, length_of
from tts_server.speech.options import Options

PAUSE = AudioPiece.silence(RATE // 2)
VOICES = [piece_of(voice(110, 2, 0.9)), PAUSE, piece_of(voice(220, 1.5, 0.15)), PAUSE, piece_of(voice(160, 2, 0.4))]


def delivered(path, pieces, **options):
    options = Options(**options)
    encoding = options.encoding()
    spans = BookWriter(encoding, loudness=options.loudness).write(path, pieces)
    samples = decode(path.read_bytes(), encoding.name, encoding.sample_rate, to_rate=encoding.sample_rate)
    return samples, [
        samples[round(start * encoding.sample_rate) : round(end * encoding.sample_rate)] for start, end in spans
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("format", "sample_rate"),
    [("wav", 24_000), ("flac", 44_100), ("mulaw", 8_000), ("mp3", 24_000), ("m4b", 24_000), ("opus", 48_000)],
)
@pytest.mark.parametrize(("loudness", "lufs"), [("podcast", -16), (-27.5, -27.5)])
def test_the_file_and_each_voice_have_the_level(tmp_path, format, sample_rate, loudness, lufs):
    samples, parts = delivered(tmp_path / "a", VOICES, format=format, sample_rate=sample_rate, loudness=loudness)
    measured, peak = ebur128(samples, sample_rate)
    assert measured == pytest.approx(lufs, abs=0.5)  # EBU R 128's tolerance.
    assert peak <= -1
    assert np.ptp([ebur128(part, sample_rate)[0] for part in parts[::2]]) < 0.5


def test_pauses_do_not_pull_the_file_under_its_level(tmp_path):
    samples, _ = delivered(tmp_path / "a", [piece_of(sine(440, 0.6)), PAUSE] * 6, format="wav", loudness=-20)
    assert ebur128(samples)[0] == pytest.approx(-20, abs=0.1)


@pytest.mark.parametrize("format", ["mp3", "m4a", "opus"])
def test_peaks_stay_under_the_limit_at_a_bitrate_that_lifts_them(tmp_path, format):
    hiss = np.random.default_rng(0).laplace(0, 0.05, RATE) * np.hanning(RATE)
    samples, _ = delivered(tmp_path / "a", [*VOICES[:2], piece_of(hiss)], format=format, bitrate=24, loudness=-12)
    assert ebur128(samples)[1] <= -1


def test_a_breath_is_not_raised_to_the_level_of_speech(tmp_path):
    breath = np.random.default_rng(0).normal(0, 0.001, RATE)
    _, parts = delivered(tmp_path / "a", [*VOICES, piece_of(breath)], format="wav", loudness=-16)
    assert rms(parts[-1]) == pytest.approx(-60, abs=0.2)


@pytest.mark.parametrize("format", ["wav", "mp3", "m4b", "opus"])
@pytest.mark.parametrize(
    "pieces", [[], [PAUSE], [piece_of(np.zeros(RATE))], [piece_of(np.full(1, 0.5)), AudioPiece.silence(0)]]
)
def test_next_to_nothing_makes_a_file(tmp_path, format, pieces):
    encoding = Options(format=format, sample_rate=8_000).encoding()
    assert len(BookWriter(encoding, loudness=-16).write(path := tmp_path / f"a.{format}", pieces)) == len(pieces)
    assert mutagen.File(path).info.length == pytest.approx(sum(each.samples for each in pieces) / RATE, abs=0.13)


def test_each_chapter_meets_acx(tmp_path):
    long_pause = AudioPiece.silence(6 * RATE)
    only_a_title = piece_of(voice(130, 1), "Two")
    pieces = [AudioPiece.silence(2 * RATE, "One"), *VOICES, long_pause, only_a_title, long_pause]
    files = BookWriter(Options(loudness="acx").encoding(), loudness="acx").write_chapters(tmp_path, pieces)
    assert len(files) == 2
    for file in files:
        info = mutagen.mp3.MP3(file.path).info
        assert (info.sample_rate, info.bitrate_mode) == (44_100, mutagen.mp3.BitrateMode.CBR)
        assert info.bitrate == pytest.approx(192_000, rel=0.001)
        samples = decode(file.path.read_bytes(), to_rate=44_100)
        assert -23 <= rms(samples) <= -18
        assert ebur128(samples, 44_100)[1] < -3
        before, after = silence_at_the_ends(samples, 44_100)
        assert 0.5 <= before <= 1 and 1 <= after <= 5
        assert before == pytest.approx(file.spans[0].start, abs=0.05)
        assert len(samples) / 44_100 == pytest.approx(length_of(file.spans, "acx"), abs=0.001)


def test_acx_has_room_tone_wherever_there_is_no_speech(tmp_path):
    with_a_gap = piece_of(np.concatenate([voice(110, 1), np.zeros(RATE), voice(110, 1)]))
    samples, (first, pause, _) = delivered(tmp_path / "a", [with_a_gap, PAUSE, VOICES[2]], loudness="acx")
    tenth = 4_410
    for quiet in samples[: 6 * tenth], first[12 * tenth : 18 * tenth], pause[tenth:-tenth], samples[-13 * tenth :]:
        # ACX refuses a floor over -60 dB, and its checker takes one under -90 dB for digital silence.
        assert all(-80 < rms(quiet[start : start + tenth]) < -66 for start in range(0, len(quiet) - tenth, tenth))


def test_other_targets_keep_their_pauses_silent(tmp_path):
    assert not delivered(tmp_path / "a", VOICES, format="wav", loudness="podcast")[1][1].any()
