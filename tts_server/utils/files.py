"""Files that appear whole or not at all, and never in the place of an input."""

import os
import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from tts_server.errors import InvalidInput, StorageError
from tts_server.utils.scratch import temporary_file

NamedFile = tuple[str, Path | int | None]
"""What a message calls a file, with its path or its open descriptor. None if there is no such file in this run."""

_ACCESS_LIST = "system.posix_acl_access"


class _OnlyChecking(Exception):
    """Leaves `atomic_path` before it puts a file in place."""


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """An empty file to fill, which becomes `path` if the block succeeds. An OSError becomes a StorageError.

    In the place of an earlier file it gets that one's permissions, and until then only its owner can read it.
    """
    try:
        target = _resolved(path)
        if target.exists() and not target.is_file():
            raise StorageError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        with temporary_file(target.with_name(f".{target.name[:40]}.{secrets.token_hex(8)}.part")) as partial:
            partial.touch(0o600 if target.exists() else 0o666, exist_ok=False)
            yield partial
            with partial.open("rb+") as file:
                _copy_permissions(target, partial)
                os.fsync(file.fileno())
            partial.replace(target)
    except OSError as error:
        raise cannot_write(path, error) from error


def _copy_permissions(earlier: Path, partial: Path) -> None:
    with suppress(OSError):  # There is no earlier file, or this file system has no permissions.
        status = earlier.stat()
        if sys.platform != "win32":
            for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
                with suppress(OSError):
                    os.chown(partial, owner, group)
        if partial.stat().st_gid != status.st_gid:  # The rights of that group must not pass to another.
            partial.chmod(status.st_mode & 0o707)
            return
        if sys.platform == "linux":
            with suppress(OSError):
                os.removexattr(partial, _ACCESS_LIST)  # The folder may have handed one down.
            with suppress(OSError):
                os.setxattr(partial, _ACCESS_LIST, os.getxattr(earlier, _ACCESS_LIST))
        partial.chmod(status.st_mode & 0o777)


def _resolved(path: Path) -> Path:
    try:
        return Path(os.path.realpath(path))
    except ValueError as error:
        raise StorageError(f"Cannot write {str(path)!r}: {error}. Choose another name.") from None


def check_writable(path: Path) -> None:
    """Raise now what writing `path` would raise later."""
    with suppress(_OnlyChecking), atomic_path(path):
        raise _OnlyChecking


def check_distinct(inputs: Iterable[NamedFile], outputs: Iterable[NamedFile]) -> None:
    """Raise InvalidInput if an output is also an input or another output, by whatever name or link."""
    taken = {identity: name for name, file in inputs if (identity := _identity(file))}
    for name, file in outputs:
        if (identity := _identity(file)) is None:
            continue
        if identity in taken:
            place = f" ({file})" if isinstance(file, Path) else ""
            raise InvalidInput(f"Writing {name}{place} would overwrite {taken[identity]}. Give each its own file.")
        taken[identity] = name


def _identity(file: Path | int | None) -> tuple[int, int] | Path | None:
    """None for a terminal or a pipe, where nothing is overwritten."""
    if file is None:
        return None
    try:
        status = file.stat() if isinstance(file, Path) else os.fstat(file)
    except (OSError, ValueError):
        return _resolved(file) if isinstance(file, Path) else None
    return (status.st_dev, status.st_ino) if S_ISREG(status.st_mode) or S_ISDIR(status.st_mode) else None


def cannot_write(path: Path, error: OSError) -> StorageError:
    return StorageError(
        f"Cannot write {path}: {error.strerror or error}. Check that its folder exists, is writable and has room."
    )
