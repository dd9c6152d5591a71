"""The folder that gets a file for each chapter, where our tracks may lie among the user's own files."""

import hashlib
import logging
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tts_server.utils.files import atomic_path, cannot_write

logger = logging.getLogger(__name__)

_DIGESTS = TypeAdapter(dict[str, str])


class TrackFolder:
    """A folder of tracks, in which a file is deleted or overwritten only if it is still as we wrote it.

    Every method blocks, and raises StorageError.
    """

    def __init__(self, folder: Path, record: Path) -> None:
        """`record` is the file that holds the digest of each of our tracks, by its name."""
        self._folder = folder
        self._record = record
        self._digests: dict[str, str] = {}
        with suppress(OSError, ValidationError):
            self._digests = _DIGESTS.validate_json(record.read_bytes())

    @contextmanager
    def replacing(self, path: Path) -> Iterator[None]:
        """Wrap the writing of `path`. A file of the user's that was there stays, under a name that ends in .bak."""
        try:
            backup = _back_up(path) if path.is_file() and not self._is_ours(path) else None
            try:
                yield
            finally:
                if backup and path.exists() and _digest(backup) == _digest(path):
                    backup.unlink()
                elif backup:
                    logger.warning("%s was not as this book last wrote it, so it is kept as %s.", path, backup.name)
            self._digests[path.name] = _digest(path)
        except OSError as error:
            raise cannot_write(path, error) from error
        self._save()

    def remove_outdated(self, current: Collection[Path], extension: str) -> None:
        """Remove our other tracks in this format. Those in another format are another output."""
        try:
            # By inode, since a file system may take two spellings for one name.
            wanted = {path.stat().st_ino for path in current if path.exists()}
            for path in sorted(self._folder.iterdir()):
                if path.suffix != extension or path.name not in self._digests or path.is_symlink():
                    continue
                if path.stat().st_ino not in wanted and self._is_ours(path):
                    path.unlink()
                    del self._digests[path.name]
                    logger.info("Removed %s, which is no longer a track of this book.", path)
        except OSError as error:
            raise cannot_write(self._folder, error) from error
        self._save()

    def _is_ours(self, path: Path) -> bool:
        with suppress(OSError):
            return path.name in self._digests and self._digests[path.name] == _digest(path)
        return False

    def _save(self) -> None:
        with atomic_path(self._record) as partial:
            partial.write_bytes(_DIGESTS.dump_json(self._digests))


def _back_up(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    backup = next(name for name in names if not os.path.lexists(name))
    try:
        os.link(path.resolve(), backup)
    except OSError:  # This file system has no links.
        path.rename(backup)
    return backup


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
