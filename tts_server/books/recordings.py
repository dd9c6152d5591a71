"""The spoken segments of one book, a file for each key. Every method blocks."""

import contextlib
from collections.abc import Container
from pathlib import Path

from pydantic import BaseModel, NonNegativeInt

from tts_server.audio.pcm import BYTES_PER_SAMPLE
from tts_server.books.script import Line, digest_of
from tts_server.books.word_times import times_as_said
from tts_server.errors import StorageError
from tts_server.timing import TimedSegment, TimingSource, WordTime
from tts_server.utils.files import atomic_path

MAX_HEADER_BYTES = 2**20


class Recording(BaseModel, frozen=True):
    """What is known of the take that was kept. It is the first line of its file, and the PCM follows."""

    samples: NonNegativeInt
    digest: str
    """Of the PCM."""
    takes: NonNegativeInt
    doubt: str | None
    truncated: bool
    source: TimingSource
    times: list[WordTime]


class RecordingLost(StorageError):
    def __init__(self) -> None:
        super().__init__("A segment's stored audio is damaged or gone. Check the disk that holds data_dir.")


class Recordings:
    """A file that is cut or damaged counts as missing, so its segment is spoken again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, line: Line, timed: TimedSegment, pcm: bytes) -> Recording:
        recording = Recording(
            samples=len(pcm) // BYTES_PER_SAMPLE,
            digest=digest_of(pcm),
            takes=timed.segment.takes,
            doubt=timed.segment.doubt,
            truncated=timed.segment.truncated,
            source=timed.words[0].source if timed.words else "estimate",
            times=times_as_said(line.segment, timed),
        )
        self._folder.mkdir(exist_ok=True)
        with atomic_path(self._folder / line.key) as partial, partial.open("wb") as file:
            file.writelines([recording.model_dump_json().encode(), b"\n", pcm])
        return recording

    def find(self, key: str) -> Recording | None:
        with contextlib.suppress(FileNotFoundError, ValueError), (self._folder / key).open("rb") as file:
            header = file.readline(MAX_HEADER_BYTES)
            recording = Recording.model_validate_json(header)
            if file.seek(0, 2) == len(header) + recording.samples * BYTES_PER_SAMPLE:
                return recording
        return None

    def pcm(self, key: str) -> bytes:
        """Raises RecordingLost, and then it is missing."""
        with contextlib.suppress(FileNotFoundError, ValueError):
            header, _, pcm = (self._folder / key).read_bytes().partition(b"\n")
            if digest_of(pcm) == Recording.model_validate_json(header).digest:
                return pcm
            self.drop(key)
        raise RecordingLost

    def rename(self, key: str, new_key: str) -> None:
        """Does nothing if there is no such recording, or if one has the new key."""
        if (self._folder / key).exists() and not self.find(new_key):
            (self._folder / key).replace(self._folder / new_key)

    def drop(self, key: str) -> None:
        (self._folder / key).unlink(missing_ok=True)

    def keep_only(self, keys: Container[str]) -> None:
        # What cannot be removed now costs only room, and goes with the book.
        with contextlib.suppress(OSError):
            for path in self._folder.iterdir():
                if path.name not in keys:
                    path.unlink()
