"""The ways to install, each from a copy of the checkout and run outside it."""

import os
import shutil
import subprocess

import pytest
import soundfile

from testbed.server import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.install, pytest.mark.model, pytest.mark.timeout(900)]


def run(*command, cwd):
    # Most modules are never imported here, so compiling them all would only cost time.
    environment = {**os.environ, "TTS_ENGINE": "piper", "PIP_COMPILE": "false"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A fresh repository of the working tree, after the README's set-up command."""
    folder = tmp_path_factory.mktemp("checkout")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=Copy", cwd=folder)
    run("scripts/setup", cwd=folder)
    return folder


def test_setup_speaks_without_torch(checkout):
    samples, rate = soundfile.read(checkout / "hello.wav")
    assert (rate, len(samples) > 2 * rate, samples.std() > 0.02) == (24_000, True, True)
    assert "torch" not in run(checkout / ".venv/bin/pip", "freeze", cwd=checkout)
    assert "fit in memory" in run(checkout / ".venv/bin/tts-server", "plan", "--gpu-memory", "24", cwd=checkout)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_speaks_outside_the_checkout(checkout, tmp_path, source):
    programs = checkout / ".venv/bin"
    run(programs / "pip", "uninstall", "--yes", "tts-server", cwd=tmp_path)
    if source == "wheel":
        run(programs / "pip", "wheel", "--no-deps", checkout, cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+{checkout.as_uri()}"
    run(programs / "pip", "install", package, cwd=tmp_path)
    run(programs / "tts-server", "say", "It costs $4.", "-o", "speech.wav", cwd=tmp_path)
    assert soundfile.info(tmp_path / "speech.wav").duration > 0.8
    assert list(checkout.glob(".venv/lib/*/site-packages/tts_server/api/web/**/index.html"))
    (packages,) = checkout.glob(".venv/lib/*/site-packages")
    files = run("git", "ls-files", "tts_server", cwd=checkout).splitlines()
    assert [name for name in files if not (packages / name).is_file()] == []
