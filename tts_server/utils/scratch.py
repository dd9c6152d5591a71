"""Temporary files that not even `kill -9` leaves behind for long.

Each process keeps them in one private folder, on which it holds a lock. The system frees the lock however the process
ends, so the next one can tell which folders to sweep. A file that must lie elsewhere has a link to it in the folder.
"""

import atexit
import os
import secrets
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_PREFIX = "tts-scratch-"

_held: dict[str, tuple[Path, int]] = {}
"""For each parent, this process's folder and the descriptor that locks it."""
_making = threading.Lock()


def own_folder(parent: str | None = None) -> Path:
    """This process's folder in `parent`, or among the system's temporary files. Raises OSError."""
    parent = parent or tempfile.gettempdir()
    if sys.platform == "win32":  # It cannot lock a folder, so nothing is swept there.
        return Path(parent)
    with _making:
        while parent not in _held or not _is_open_as(*_held[parent]):
            if parent in _held:  # A cleaner of old files took it, or a sweep did before it was locked.
                os.close(_held.pop(parent)[1])
            folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            with suppress(FileNotFoundError):
                _held[parent] = folder, _open(folder)
                with suppress(OSError):  # Where there are no locks, no sweep gets one either.
                    fcntl.flock(_held[parent][1], fcntl.LOCK_EX)
        return _held[parent][0]


def note_stray(path: Path, folder: Path) -> Path:
    """Have the file `path` removed with `folder`, which is or lies in `own_folder`. Returns the link that says so."""
    link = folder / f"{secrets.token_hex(8)}.stray"
    link.symlink_to(path.absolute())
    return link


@contextmanager
def temporary_file(path: Path) -> Iterator[Path]:
    """Whatever is at `path` is removed after the block, or by a sweep if this process is killed."""
    owner, link = os.getpid(), None
    with suppress(OSError):  # A full temporary disk must not keep a file from another disk.
        link = note_stray(path, own_folder())
    try:
        yield path
    finally:
        if os.getpid() == owner:
            for file in filter(None, (path, link)):
                with suppress(OSError):
                    file.unlink()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder against other runs. Raises BlockingIOError if one has it. Windows cannot lock a folder."""
    if sys.platform == "win32":
        yield
        return
    descriptor = _open(folder)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def remove(path: Path) -> None:
    """A file, or a folder with all that it holds. Raises OSError."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


def remove_folder(folder: Path) -> None:
    """Remove it, and the stray files that are noted in it."""
    with suppress(OSError):
        for link in folder.rglob("*.stray"):
            with suppress(OSError):
                if (stray := link.readlink()).lstat().st_uid == os.geteuid():
                    stray.unlink()
    shutil.rmtree(folder, ignore_errors=True)


def sweep(parent: str | None = None) -> None:
    """Remove what this user's dead processes have left. Blocks, and never fails."""
    with suppress(OSError):
        for folder in Path(parent or tempfile.gettempdir()).glob(_PREFIX + "?" * 8):
            with suppress(OSError):
                _remove_if_abandoned(folder)


def _remove_if_abandoned(folder: Path) -> None:
    descriptor = _open(folder)
    try:
        status = os.fstat(descriptor)
        if status.st_uid == os.geteuid() and not status.st_mode & 0o077:  # Else others could have put links in it.
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            remove_folder(folder)
    finally:
        os.close(descriptor)


def _open(folder: Path) -> int:
    return os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)


def _is_open_as(folder: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(folder.lstat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False


@atexit.register
def _remove_own_folders() -> None:
    for folder, descriptor in list(_held.values()):
        if _is_open_as(folder, descriptor):
            remove_folder(folder)


def _leave_the_folders_to_the_parent() -> None:
    global _making
    _making = threading.Lock()
    while _held:
        os.close(_held.popitem()[1][1])


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_leave_the_folders_to_the_parent)
