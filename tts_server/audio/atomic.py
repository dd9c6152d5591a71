"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tts_server.errors import StorageError
from tts_server.scratch import temporary_file


class _OnlyChecking(Exception):
    """Leaves `atomic_path` before it puts a file in place."""


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """An empty file to fill, which becomes `path` if the block succeeds. An OSError becomes a StorageError."""
    try:
        target = _resolved(path)
        if target.exists() and not target.is_file():
            raise StorageError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        with temporary_file(target.with_name(f".{target.name[:40]}.{secrets.token_hex(8)}.part")) as partial:
            partial.touch(exist_ok=False)
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(target)
    except OSError as error:
        raise cannot_write(path, error) from error


def _resolved(path: Path) -> Path:
    try:
        return Path(os.path.realpath(path))
    except ValueError as error:
        raise StorageError(f"Cannot write {str(path)!r}: {error}. Choose another name.") from None


def check_writable(path: Path) -> None:
    """Raise now what writing `path` would raise later."""
    with suppress(_OnlyChecking), atomic_path(path):
        raise _OnlyChecking


def cannot_write(path: Path, error: OSError) -> StorageError:
    return StorageError(
        f"Cannot write {path}: {error.strerror or error}. Check that its folder exists, is writable and has room."
    )
