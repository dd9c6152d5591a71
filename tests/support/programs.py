"""Other processes: programs that a machine may lack, and our own command."""

import os
import shutil
import signal
import subprocess

import pytest

from testbed.server import eventually


def find_program(*names, folder=None, notice):
    """On PATH or in `folder`. Without it the test is skipped, except in CI."""
    found = next(filter(None, (shutil.which(name) or shutil.which(name, path=folder) for name in names)), None)
    return found or (pytest.fail if os.environ.get("CI") else pytest.skip)(notice)


def interrupt(command, ending, when):
    """Run the command, send it the signal `ending` once `when()` holds, and return its exit status."""
    with subprocess.Popen(
        **command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        eventually(when, timeout=60)
        process.send_signal(ending)
        errors = process.stderr.read()
        assert b"Traceback" not in errors, errors
    return process.returncode
