"""How long kept work lasts, `tts-server books`, and the upgrade of what an earlier release kept.

format_1/ was left by commit 5a5884f, on the tone engine, for STORY with CONFIG and OPTIONS. format_2/ was
left in the same way by commit 63758ff. Never make them again.
"""

import json
import os
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from testbed.tone import ToneEngine
from tests.jobs.support import FOR_EVER, copy_of, job_client, said_by
from tests.support.hearing import pcm_of
from tts_server.books import kept_work
from tts_server.cli import main
from tts_server.config.settings import Settings
from tts_server.utils.scratch import locked

DAY = 86_400
STORY = "# Up\n\nGo.\n\n# On\n\nSo $2.\n"
CONFIG = 'profile = "mine"\n\n[profiles.mine]\ntemperature = 0.5\nvoices = { ann = { language = "en" } }\n'
OPTIONS = ("--file", "story.md", "-o", "story.wav", "--config", "tts.toml", "--speed", "2", "--seed", "7")
FORMAT_1 = Path(__file__).parent / "format_1"


def folder_of(desk, output):
    return kept_work.work_folder(Settings(data_dir=desk.books.parent), Path(output))


def make(desk, output, *arguments):
    desk.say("--file", "book.epub", "-o", output, *arguments)
    return folder_of(desk, output)


@pytest.fixture
def move_clock(monkeypatch):
    """Sets the time of day that kept work sees to so many days from now."""

    def move(days):
        clock = SimpleNamespace(time=lambda: time.time() + days * DAY, monotonic=time.monotonic, sleep=time.sleep)
        monkeypatch.setattr(kept_work, "time", clock)

    return move


@pytest.fixture
def format_1(desk):
    Path("story.md").write_text(STORY)
    Path("tts.toml").write_text(CONFIG)
    return shutil.copytree(FORMAT_1, folder_of(desk, "story.wav"))


def test_work_is_private_and_by_default_never_expires(desk, move_clock):
    old = make(desk, "a.wav")
    for days in (400, 800):
        move_clock(days)
        make(desk, "b.wav")
    assert (old.exists(), desk.books.stat().st_mode & 0o077) == (True, 0)


def test_with_a_lifetime_unused_work_expires_a_day_after_a_warning(desk, move_clock, caplog):
    unused, in_use = make(desk, "a.wav"), make(desk, "b.wav")
    with locked(in_use):
        for days, is_kept, is_warned_of in ((6, True, False), (8, True, True), (8.9, True, True), (9.1, False, True)):
            move_clock(days)
            make(desk, "c.wav", "--job-ttl-hours", "168")
            assert (unused.exists(), "It expires in 24 hours" in caplog.text) == (is_kept, is_warned_of)
    assert in_use.exists()
    assert f"Deleted the kept work {unused.name[:8]}, for {Path.cwd() / 'a.wav'}" in caplog.text


@pytest.mark.parametrize("between", ["a.wav", "b.wav"], ids=["it is used", "the clock is set right"])
def test_a_jump_of_the_clock_expires_nothing(desk, move_clock, between):
    old = make(desk, "a.wav")
    for days, output in ((400, "b.wav"), (400, "b.wav"), (0, between), (800, "b.wav")):
        move_clock(days)
        make(desk, output, "--job-ttl-hours", "168")
        assert len(list(old.glob("recordings/*"))) == 2


def test_books_lists_the_work_with_its_size_and_purpose(desk, format_1, capsys):
    folder = make(desk, "a.wav")
    (folder / "recordings/more").write_bytes(bytes(2_000_000))  # Beside under 0.05 MB of speech.
    os.utime(format_1, (0, 40.5 * DAY))
    capsys.readouterr()
    assert main(["books"]) == 0
    latest, earlier = (line.split() for line in capsys.readouterr().out.splitlines())
    assert latest[:3] + latest[4:] == [folder.name[:8], "2.0", "MB", str(Path.cwd() / "a.wav"), '"Low', 'Water"']
    assert (earlier[3][:7], " ".join(earlier[4:])) == ("1970-02", '"Up Go. On So $2."')


def test_books_removes_only_what_is_named_and_not_in_use(desk, capsys):
    folders = first, second, third = [make(desk, f"{name}.wav") for name in "abc"]
    assert main(["books", "--remove", "a.wav", "d.wav"]) == 1
    with locked(third):
        assert main(["books", "--remove", "c.wav"]) == 1
    assert all(folder.exists() for folder in folders)
    told = capsys.readouterr().err
    assert "No work is kept for 'd.wav'" in told and "a run is using it" in told

    assert main(["books", "--remove", "a.wav", first.name[:8], second.name[:8]]) == 0
    assert ([*desk.books.iterdir()], Path("a.wav").exists()) == ([third], True)


def test_a_book_of_format_1_is_reused_with_nothing_spoken(desk, format_1):
    assert desk.say(*OPTIONS) == desk.say(*OPTIONS) == []
    recorded = [path.read_bytes().partition(b"\n")[2] for path in FORMAT_1.glob("recordings/*")]
    assert len(recorded) == 4
    assert all(pcm in pcm_of("story.wav") for pcm in recorded)


def test_format_1_waits_for_the_run_that_it_fits_and_then_belongs_to_that_model(desk, format_1):
    assert len(desk.say(*OPTIONS, "--voice", "leo", "--seed", "8")) == 4
    assert desk.say(*OPTIONS, "--chapters", "1") == []
    desk.make_engine = lambda: ToneEngine(model="trained again")
    assert len(desk.say(*OPTIONS)) == 4
    desk.make_engine = ToneEngine
    assert desk.say(*OPTIONS) == []


@pytest.mark.slow
@pytest.mark.parametrize("earlier", ["format_1", "format_2"])
@pytest.mark.parametrize("stop_at", ["script-1.jsonl", "book.json", "boundaries.json", "takes.json", "script.jsonl"])
def test_an_upgrade_that_is_stopped_at_any_file_loses_no_speech(desk, format_1, monkeypatch, earlier, stop_at):
    """Each file appears by one rename, so a kill leaves the folder as it is before one of those."""
    shutil.rmtree(format_1)
    shutil.copytree(FORMAT_1.with_name(earlier), format_1)
    left, rename = Path("left"), Path.replace

    def copy_first(source, target):
        if target.name == stop_at and not left.exists():
            shutil.copytree(format_1, left)
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_first)
        assert desk.say(*OPTIONS) == []
    if (earlier, stop_at) != ("format_2", "script-1.jsonl"):
        shutil.rmtree(format_1)
        left.rename(format_1)
    whole = pcm_of("story.wav")
    assert desk.say(*OPTIONS, "--redo", "go") == ["Go."]
    assert (desk.say(*OPTIONS, "--undo"), pcm_of("story.wav")) == ([], whole)
    assert json.loads((format_1 / "book.json").read_text())["format"] == 3


def test_a_later_format_is_refused_and_a_damaged_label_costs_nothing(desk, capsys):
    label = make(desk, "a.wav") / "book.json"
    label.write_text("{")
    assert desk.say("--file", "book.epub", "-o", "a.wav") == []
    label.write_text(later := '{"format": 4, "output": ["a.wav"]}')
    assert main(["say", "--file", "book.epub", "-o", "a.wav"]) == 1
    assert (label.read_text(), "has format 4" in capsys.readouterr().err) == (later, True)


async def test_a_job_with_the_earlier_keys_resumes_and_a_redo_speaks_only_what_changed(tmp_path):
    halfway = "/v1/jobs/ae9e0cdf1475755631377bd03b76e672"
    async with job_client(copy_of("version_4", tmp_path), job_ttl_hours=FOR_EVER) as client:
        await client.audio(halfway)
        assert said_by(client) == ["Ho."]
        redone = await client.post(f"{halfway}/redo", json={"segments": [1], "text": "Ha."})
        assert redone.status_code == 202
        await client.audio(halfway)
        assert said_by(client) == ["Ha."]
