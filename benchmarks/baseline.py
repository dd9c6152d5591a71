"""The other version of `tts_server` that a benchmark measures in the same run."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def checked_out(commit, folder):
    """The root of a commit's `tts_server`, unpacked into `folder`. A checkout's path may stand for the commit."""
    if Path(commit, "tts_server").is_dir():
        return Path(commit).resolve()
    folder.mkdir()
    archive = subprocess.run(["git", "archive", commit, "tts_server"], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder
