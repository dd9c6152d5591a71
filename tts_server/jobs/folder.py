"""The files of one job, and their checksums. Everything here blocks.

The files' names and contents are part of the stored format.
"""

import contextlib
import os
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, Self

from tts_server.alignment.captions import CaptionFormat
from tts_server.audio.cover import Cover
from tts_server.books.recordings import Recordings
from tts_server.documents import Document
from tts_server.errors import StorageError
from tts_server.jobs.job import Job, JobStatus, Metadata
from tts_server.utils.scratch import remove
from tts_server.utils.work import WorkContext

ResultKind = Literal["audio", "words"] | CaptionFormat

JOB_ID = re.compile(r"[0-9a-f]{32}")
UNWANTED = ".new"
"""The suffix of a folder whose job has not been accepted yet, or is being removed."""
SET_ASIDE = "set-aside"
"""The folder for the jobs that the database does not know."""
BLOCK_BYTES = 2**18
_CRC_BYTES = 4


class Revision:
    """The files of one wording of a job: its text, script and results.

    The first revision lies in the job's own folder, and that of each redo or export in a folder named by its number.
    """

    def __init__(self, job_folder: Path, number: int) -> None:
        self._number = number
        self.path = path = job_folder / str(number) if number else job_folder
        self.text = path / "text.txt"
        self.script = path / "script.jsonl"
        self.audio = path / "audio"
        self.captions: dict[CaptionFormat, Path] = {"srt": path / "captions.srt", "vtt": path / "captions.vtt"}
        self.words = path / "words.json"
        """Only of a job with `timestamps`."""
        self.results: dict[str, Path] = {"audio": self.audio, "words": self.words}
        self.results.update(self.captions.items())
        self.files = (self.text, self.script, *self.results.values())

    def create(self, text: str) -> None:
        self.path.mkdir(exist_ok=True)
        _write(self.text, text.encode())
        self.sync()

    def copy_wording(self, other: "Revision") -> None:
        self.path.mkdir(exist_ok=True)
        for source, copy in ((other.text, self.text), (other.script, self.script)):
            _write(copy, source.read_bytes())
        self.sync()

    def sync(self) -> None:
        _sync_names(self.path)
        if self._number:
            _sync_names(self.path.parent)

    def remove(self) -> None:
        _discard([self.path] if self._number else self.files)


class JobFolder:
    """The folder of one job: its revisions, and the recordings, history, covers and encoded audio that they share."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._source = path / "source.epub"
        self._recordings = path / "recordings"
        self.recordings = Recordings(self._recordings)
        self.history = path / "history"
        self.parts = path / "parts"
        self.chapters = path / "chapters"
        self.old_speech = path / "speech.pcm"
        """All the audio so far, in format 1."""

    def revision(self, number: int) -> Revision:
        return Revision(self.path, number)

    @property
    def was_redone(self) -> bool:
        return any(self.path.glob("[0-9]*/text.txt"))

    def create(self, document: Document) -> None:
        self.path.mkdir()
        if document.cover:
            self.add_cover(0, document.cover.data)
        if document.source:
            _write(self._source, document.source)
        self.revision(0).create(document.text)

    def document(self, job: Job, *, with_source: bool = False) -> Document:
        metadata = job.metadata
        text = self.revision(job.revision).text.read_bytes().decode(errors="replace")
        if len(text) != job.characters:
            raise work_lost("text")
        return Document(
            text,
            *(metadata.title, metadata.author, metadata.language, self.cover(metadata)),
            *(metadata.chapters, metadata.left_out, metadata.unchosen),
            is_manuscript=metadata.is_manuscript,
            is_converted=metadata.is_converted,
            narrator=metadata.narrator,
            source=self._source.read_bytes() if with_source and self._source.is_file() else None,
        )

    def cover(self, metadata: Metadata) -> Cover | None:
        """None also if its file is gone, since a book is not worth failing for its picture."""
        path = self._cover_of(metadata.cover_revision)
        return Cover(path.read_bytes(), metadata.cover) if metadata.cover and path.is_file() else None

    def add_cover(self, revision: int, picture: bytes) -> None:
        _write(self._cover_of(revision), picture)

    def drop_replaced_covers(self, job: Job) -> None:
        """A later revision's cover stays, since its draft may be on its way."""
        used = job.metadata.cover_revision if job.metadata.cover else None
        replaced = {self._cover_of(number) for number in range(job.revision + 1) if number != used}
        _discard(replaced.intersection(self.path.glob("cover*")))

    def undo_records(self) -> set[Path]:
        return set(self.history.glob("*"))

    def drop_draft(self, revision: int, earlier_records: set[Path]) -> None:
        self.revision(revision).remove()
        records = self.undo_records() - earlier_records if earlier_records else {self.history}
        _discard({self._cover_of(revision), *records})

    def drop_parts(self) -> None:
        _discard([self.parts])

    def bytes_used(self) -> int:
        return _bytes_under(self.path)

    def bytes_of_parts(self) -> int:
        return _bytes_under(self.parts)

    def sync_recordings(self) -> None:
        _sync_names(self._recordings)

    def sync_history(self) -> None:
        _sync_names(self.history)

    def exists(self) -> bool:
        return self.path.exists()

    def move_to(self, other: "JobFolder") -> None:
        other.path.parent.mkdir(exist_ok=True)
        self.path.rename(other.path)
        _sync_names(other.path.parent)

    def keep_only_what_is_used(self, job: Job) -> None:
        wanted = {self._source, self._recordings, self.history, self.parts, self.chapters, *self.path.glob("cover*")}
        if job.status is not JobStatus.DONE:
            wanted.add(self.old_speech)
        revisions = [self.revision(number) for number in job.revisions]
        wanted.update(path for revision in revisions for path in (revision.path, *revision.files))
        for folder in {self.path, *(revision.path for revision in revisions)}:
            _discard(set(folder.glob("*")) - wanted)

    def remove(self) -> None:
        path = self.path
        with contextlib.suppress(OSError):  # Under another name, it gets no more files from a request that is at work.
            path = path.rename(path.with_suffix(UNWANTED))
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(path)

    def _cover_of(self, revision: int) -> Path:
        return self.path / (f"cover.{revision}" if revision else "cover")


def work_lost(what: str) -> StorageError:
    return StorageError(f"Some of the job's stored {what} has been lost from data_dir. Send the job again.")


def recording_damaged() -> StorageError:
    return StorageError(
        "A recording of the job is damaged in data_dir, so its files cannot be written. "
        "Redo any one segment, which also speaks the lost ones again."
    )


class ResultDamaged(StorageError):
    """The error for a served file that no longer matches its checksums."""

    def __init__(self) -> None:
        super().__init__("This file of the job is damaged in data_dir. Ask for it again, and it is written anew.")


@dataclass(frozen=True)
class CheckedFile:
    """A result or a chapter file, with a checksum for each block, so that a download reads no more than it sends."""

    path: Path
    size: int
    checksums: bytes
    changed_at: int | None
    """The file's ctime in nanoseconds when all of it last matched. A write moves that, but a failing disk does not."""

    @classmethod
    def read(cls, path: Path, work: WorkContext) -> Self:
        """Take the checksums of the file as it is now."""
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            checksums = b"".join(map(_crc, work.steps(iter(partial(file.read, BLOCK_BYTES), b""))))
        return cls(path, status.st_size, checksums, status.st_ctime_ns)

    def looks_untouched(self) -> bool:
        """A quick check, which reads one block."""
        try:
            with self.path.open("rb") as file:
                status = os.fstat(file.fileno())
                next(self.blocks(file, 0, self.size), None)
        except (FileNotFoundError, ResultDamaged):
            return False
        return (status.st_size, status.st_ctime_ns) == (self.size, self.changed_at)

    def blocks(self, file: BinaryIO, start: int, stop: int) -> Iterator[bytes]:
        """The bytes from `start` to `stop`. Raises ResultDamaged in place of a block that does not match."""
        for index in range(start // BLOCK_BYTES, -(-stop // BLOCK_BYTES)):
            offset = file.seek(index * BLOCK_BYTES)
            block = file.read(BLOCK_BYTES)
            if _crc(block) != self.checksums[index * _CRC_BYTES : (index + 1) * _CRC_BYTES]:
                raise ResultDamaged
            yield block[max(0, start - offset) : stop - offset]


class WrittenResults(NamedTuple):
    """The results of a job that have just been written, for the store to record."""

    files: list[CheckedFile]
    starts: list[float]
    """Where each segment lies in the audio, in seconds."""
    samples: int


def _crc(block: bytes) -> bytes:
    return zlib.crc32(block).to_bytes(_CRC_BYTES)


def _bytes_under(folder: Path) -> int:
    total = 0
    with contextlib.suppress(FileNotFoundError):
        for path in folder.iterdir():
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                if not path.is_dir():
                    total += status.st_size
                elif path.name == "recordings":
                    total += _bytes_of_recordings(path, status.st_mtime_ns)
                else:
                    total += _bytes_under(path)
    return total


@lru_cache(maxsize=10_000)
def _bytes_of_recordings(folder: Path, modified_at: int) -> int:
    """Cached, since a book has thousands. They are only added and removed, which changes the folder's time."""
    return _bytes_under(folder)


def _write(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _discard(paths: Iterable[Path]) -> None:
    """What cannot be removed now costs only room, and goes with the job."""
    for path in paths:
        with contextlib.suppress(OSError):
            remove(path)


def _sync_names(folder: Path) -> None:
    """Make a folder's entries outlast a power cut, on the systems that can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
