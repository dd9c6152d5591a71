"""The files of one job. Their names and contents are part of the stored format."""

import contextlib
import os
import re
import shutil
from collections.abc import Generator
from pathlib import Path
from typing import Literal

from tts_server.alignment.captions import CaptionFormat
from tts_server.errors import StorageError

ResultKind = Literal["audio", "words"] | CaptionFormat

BYTES_PER_SAMPLE = 2
BLOCK_BYTES = 2**16
JOB_ID = re.compile(r"[0-9a-f]{32}")
ARRIVING = ".new"
"""Ends the name of a folder whose job has not been accepted yet."""
SET_ASIDE = "set-aside"


class Folder:
    """One job's files: its text, its script, the speech so far and the results."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.text = path / "text.txt"
        self.script = path / "script.jsonl"
        self.speech = path / "speech.pcm"
        self.audio = path / "audio"
        self.captions: dict[CaptionFormat, Path] = {"srt": path / "captions.srt", "vtt": path / "captions.vtt"}
        self.words = path / "words.json"
        """Only of a job with `timestamps`."""
        self.results: dict[str, Path] = {"audio": self.audio, "words": self.words}
        self.results.update(self.captions.items())

    def create(self, text: bytes) -> None:
        self._path.mkdir()
        _append(self.text, text)
        self.speech.touch()
        self.sync()

    def exists(self) -> bool:
        return self._path.exists()

    def move_to(self, other: "Folder") -> None:
        other._path.parent.mkdir(exist_ok=True)
        self._path.rename(other._path)
        _sync_names(other._path.parent)

    def sync(self) -> None:
        _sync_names(self._path)

    def rewind_speech(self, samples: int) -> None:
        """Drop what was written after the last checkpoint."""
        if self.speech.stat().st_size < samples * BYTES_PER_SAMPLE:
            raise work_lost("audio")
        os.truncate(self.speech, samples * BYTES_PER_SAMPLE)

    def append_speech(self, pcm: bytes) -> None:
        _append(self.speech, pcm)

    def speech_blocks(self) -> Generator[bytes, None, None]:
        with self.speech.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                yield block

    def keep_only_work(self) -> None:
        self._keep_only(self.text, self.script, self.speech)

    def keep_only_results(self) -> None:
        self._keep_only(*self.results.values())

    def remove(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self._path)

    def _keep_only(self, *wanted: Path) -> None:
        # What cannot be removed now costs only room, and goes with the job.
        with contextlib.suppress(OSError):
            for path in set(self._path.iterdir()) - set(wanted):
                path.unlink()


def work_lost(what: str) -> StorageError:
    return StorageError(f"Some of the job's stored {what} has been lost from data_dir. Send the job again.")


def _append(path: Path, data: bytes) -> None:
    with path.open("ab") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _sync_names(folder: Path) -> None:
    """Make a folder's entries outlast a power cut, on the systems that can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
