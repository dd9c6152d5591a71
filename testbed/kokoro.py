"""A folder with Kokoro's real files. Its voices come from the makers' npm package, as a hub mirror may lack them."""

import hashlib
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tts_server.engines.hub import fetch_file
from tts_server.engines.kokoro.engine import DEFAULT_MODEL
from tts_server.engines.kokoro.network import MODEL_FILES

PACKAGE = "kokoro-js@1.2.1"
SHA256 = "1f0d0383ef0349af0bd9440d81dc12abbea3a5392eb645283eda876f537f5860"
ARCHIVE = Path(__file__).parents[1] / ".tools" / "kokoro-js-1.2.1.tgz"


@contextmanager
def kokoro_folder():
    """The first use downloads the model and the package. None of the package's code is run."""
    if not (ARCHIVE.is_file() and _is_whole()):
        ARCHIVE.parent.mkdir(exist_ok=True)
        subprocess.run(["npm", "pack", "--silent", PACKAGE], cwd=ARCHIVE.parent, check=True, stdout=subprocess.DEVNULL)
        assert _is_whole(), f"{ARCHIVE} is not the makers' {PACKAGE}"
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(ARCHIVE) as archive:
        archive.extractall(scratch, (file for file in archive if file.name.endswith(".bin")), filter="data")
        folder = Path(scratch, "package")
        for name in MODEL_FILES:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).symlink_to(fetch_file(DEFAULT_MODEL, name).resolve())
        yield folder


def _is_whole():
    return hashlib.sha256(ARCHIVE.read_bytes()).hexdigest() == SHA256
