"""What `say` and Python do to the files that are already there."""

import os
import sys
from pathlib import Path

import mutagen
import pytest

from testbed.tone import tone_pcm
from tests.support.hearing import pcm_of
from tts_server import Synthesizer, TTSError
from tts_server.audio.files import audio_file
from tts_server.audio.formats import Encoding
from tts_server.cli import main
from tts_server.utils.files import atomic_path

pytestmark = pytest.mark.usefixtures("desk")


def write_tracks(desk, titles, *arguments, output="story.wav", opening=""):
    """Returns the names in the folder."""
    Path("story.md").write_text(opening + "".join(f"# {title}\n\nOf {title}.\n\n" for title in titles.split()))
    desk.say("--file", "story.md", "-o", output, "--per-chapter", *arguments)
    return sorted(path.name for path in Path("story").iterdir())


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def mode_of(path):
    return Path(path).stat().st_mode & 0o777


@pytest.fixture
def usual_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


@pytest.mark.parametrize(("opening", "number", "count"), [("", 2, 3), ("A word before.\n\n", 3, 4)])
def test_a_chapter_keeps_its_number_whatever_is_chosen(desk, opening, number, count):
    same = {"output": "story.mp3", "opening": opening}
    assert write_tracks(desk, "Red Tan Sky", "--chapters", "2", **same) == [name := f"0{number} Tan.mp3"]
    assert mutagen.File(f"story/{name}", easy=True)["tracknumber"] == [f"{number}/{count}"]
    whole = write_tracks(desk, "Red Tan Sky", **same)
    assert (len(whole), whole[number - 1]) == (count, name)
    assert write_tracks(desk, "Red Tan Sky", "--chapters", "3", **same) == whole


def test_our_tracks_go_when_the_book_no_longer_has_them(desk):
    write_tracks(desk, "Red Tan Sky")
    assert write_tracks(desk, "Red Sky") == ["01 Red.wav", "02 Sky.wav"]
    assert write_tracks(desk, "Red Fog Sky", "--chapters", "3") == ["01 Red.wav", "03 Sky.wav"]
    assert write_tracks(desk, "Ash Oak", output="story.flac") == [
        "01 Ash.flac",
        "01 Red.wav",
        "02 Oak.flac",
        "03 Sky.wav",
    ]


def test_no_file_is_lost_that_the_user_made_or_changed(desk):
    write_tracks(desk, "Red Tan Sky")
    own = {"01 Red.wav": b"mastered", "03 Sky.wav": b"trimmed", "02 Fog.wav": b"sung", "04 Song.wav": b"bought"}
    for name, content in own.items():
        Path("story", name).write_bytes(content)
    names = write_tracks(desk, "Red Fog")
    assert names == ["01 Red.wav", "01 Red.wav.1.bak", "02 Fog.wav", "02 Fog.wav.1.bak", "03 Sky.wav", "04 Song.wav"]
    assert {*own.values()} <= {*files().values()}
    assert pcm_of("story/02 Fog.wav").endswith(tone_pcm("Of Fog."))
    assert main(["books", "--remove", "story.wav"]) == 0  # The same bytes need no backup, whoever wrote them.
    assert write_tracks(desk, "Red Fog") == names


@pytest.mark.parametrize(
    ("arguments", "victim"),
    [
        ("--file a.srt --captions a.srt", "the text"),
        ("--file a.srt --captions story/../a.srt -o -", "the text"),
        ("--file a.srt -o soft.wav", "the text"),
        ("--file soft.wav -o hard.wav", "the text"),
        ("--captions a.srt", "the text"),
        ("--file a.srt --per-chapter -o story.wav", "the text"),
        ("Hi. --config tts.toml -o tts.toml --format wav", "the config file"),
        ("Hi. --model a.srt -o soft.wav", "the model"),
        ("Hi. -o new.srt --format wav --captions new.srt", "the audio"),
        ("Hi. -o new.wav --captions dangling.srt", "the audio"),
        ("Hi. -o new.srt.wav --per-chapter --captions new.srt", "the tracks' folder"),
        ("Hi. -o printed.srt --format wav --timestamps", "the audio"),
        ("Hi. -o - --captions printed.srt", "standard output"),
    ],
)
def test_no_output_may_be_an_input_or_another_output(desk, capsys, monkeypatch, arguments, victim):
    Path("a.srt").write_text("Hello.")
    Path("tts.toml").write_text("port = 1")
    Path("story").mkdir()
    Path("hard.wav").hardlink_to("a.srt")
    for link, target in {"soft.wav": "a.srt", "dangling.srt": "new.wav", "story/01 Chapter.wav": "../a.srt"}.items():
        Path(link).symlink_to(target)
    with Path("a.srt").open() as given, Path("printed.srt").open("w") as printed, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", given)
        patch.setattr(sys, "stdout", printed)
        before = files()
        assert main(["say", *arguments.split()]) == 1
    assert f"would overwrite {victim}." in capsys.readouterr().err
    assert (files(), hasattr(desk, "engine")) == (before, False)


def test_nor_in_python_or_in_bench(desk, capsys):
    Path("tts.toml").write_text("port = 1")
    before = files()
    with Synthesizer(config="tts.toml") as tts:
        with pytest.raises(TTSError, match="would overwrite the document"):
            tts.save_book("book.epub", Path.cwd() / "book.epub", format="wav")
        with pytest.raises(TTSError, match="would overwrite the config file"):
            tts.save("Hi.", "tts.toml", format="wav")
    assert main(["bench", "--url", "http://127.0.0.1:0", "--file", "tts.toml", "--json", "tts.toml"]) == 1
    assert ("would overwrite the texts" in capsys.readouterr().err, files(), desk.said()) == (True, before, [])


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode(desk, usual_umask, mode):
    arguments = "--file", "book.epub", "-o", "a.m4b", "--captions", "a.srt"
    desk.say(*arguments)
    for name in ("a.m4b", "a.srt"):
        assert mode_of(name) == 0o644
        Path(name).chmod(mode)
    desk.say(*arguments)
    assert mode_of("a.m4b") == mode_of("a.srt") == mode


def test_no_temporary_file_is_more_open_than_its_target(usual_umask):
    Path("a.wav").touch(0o600)
    with audio_file(Path("a.wav"), Encoding("wav")) as write:
        for _ in range(2):
            write(bytes(16))
            assert [mode_of(path) for path in Path().glob(".a.wav.*")] == [0o600]


def test_the_rights_of_a_files_group_do_not_pass_to_another(monkeypatch):
    def refuse(*_):
        raise PermissionError

    groups = [os.getegid() + 1] if os.geteuid() == 0 else [*{*os.getgroups()} - {os.getegid()}]
    if not groups:
        pytest.skip("needs a second group")
    (path := Path("a.txt")).touch()
    os.chown(path, -1, groups[0])
    path.chmod(0o640)
    with atomic_path(path):
        pass
    assert (path.stat().st_gid, mode_of(path)) == (groups[0], 0o640)
    monkeypatch.setattr(os, "chown", refuse)
    with atomic_path(path):
        pass
    assert mode_of(path) == 0o600
