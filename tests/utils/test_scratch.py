import errno
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import pytest

from tests.support.live_app import live_app
from tts_server.utils import scratch
from tts_server.utils.files import atomic_path

WRITER = """
import sys
from pathlib import Path
from tts_server.utils.files import atomic_path
from tts_server.utils.scratch import own_folder
(own_folder() / "speech").write_text("audio")
with atomic_path(Path(sys.argv[1])) as partial:
    partial.write_text("new")
    print(flush=True)
    input()
"""


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@contextmanager
def writing(path):
    with subprocess.Popen([sys.executable, "-c", WRITER, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        yield child


@pytest.mark.slow
def test_a_sweep_takes_what_the_killed_left_and_spares_the_living(temporary, tmp_path):
    (tmp_path / "dead.wav").write_text("old")
    with writing(tmp_path / "living.wav") as living:
        with writing(tmp_path / "dead.wav") as dead:
            dead.kill()
        assert (len(list(temporary.iterdir())), len(list(tmp_path.glob(".*.part")))) == (2, 2)
        scratch.sweep()
        assert len(list(temporary.glob("*/speech"))) == len(list(temporary.iterdir())) == 1
        assert [part.name.split(".")[1] for part in tmp_path.glob(".*.part")] == ["living"]
        living.communicate(b"\n")
    assert {file.name: file.read_text() for file in tmp_path.glob("*.*")} == {"dead.wav": "old", "living.wav": "new"}
    assert not list(temporary.iterdir())


def test_a_sweep_spares_what_is_not_surely_ours(temporary, tmp_path, monkeypatch):
    (precious := tmp_path / "precious").mkdir(0o700)
    (precious / "book").touch()
    (temporary / "tts-scratch-linklink").symlink_to(precious)
    (shared := temporary / "tts-scratch-writable").mkdir()
    shared.chmod(0o777)
    scratch.note_stray(precious / "book", shared)
    scratch.sweep()
    (temporary / "tts-scratch-stranger").mkdir(0o700)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    scratch.sweep()
    assert (len(list(temporary.iterdir())), (precious / "book").exists()) == (3, True)


def test_the_folder_is_held_against_its_own_process_and_made_again_if_taken(temporary):
    folder = scratch.own_folder()
    scratch.sweep()
    assert list(temporary.iterdir()) == [folder] == [scratch.own_folder()]
    shutil.rmtree(folder)
    assert scratch.own_folder().is_dir()


def test_a_file_is_written_without_a_temporary_disk(temporary, tmp_path):
    temporary.rmdir()
    with atomic_path(tmp_path / "a.wav") as partial:
        partial.write_text("audio")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["audio"]


@pytest.mark.parametrize("failing", ["tempfile.mkdtemp", "os.fsync"])
async def test_a_full_disk_is_refused_without_a_path(temporary, monkeypatch, failing):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(temporary))

    async with live_app() as app:
        with monkeypatch.context() as patch:
            patch.setattr(failing, full)
            reply = await app.http.post("/v1/synthesize", json={"text": "Hello."})
        message = reply.json()["error"]["message"]
        assert (reply.status_code, "No space left" in message, "/" in message) == (507, True, False)
        assert (await app.http.post("/v1/synthesize", json={"text": "Hello."})).status_code == 200
    assert list(temporary.rglob("*")) == [scratch.own_folder()]
