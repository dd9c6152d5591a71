"""Where `say` and Python keep a book's work between runs."""

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tts_server.audio.atomic import check_writable
from tts_server.books.script import KEY_BYTES, digest_of
from tts_server.errors import StorageError
from tts_server.scratch import locked, own_folder, remove
from tts_server.settings import Settings

logger = logging.getLogger(__name__)

LOCK_WAIT = 3.0


def work_folder(settings: Settings, output: Path) -> Path:
    """One for each output's name less its extension, so that another format needs nothing spoken again."""
    return settings.data_dir / "books" / digest_of(os.fsencode(output.parent.resolve() / output.stem))


@contextmanager
def kept_work(settings: Settings, output: Path, *, fresh: bool) -> Iterator[Path]:
    """The folder, for this process alone. If it cannot be had, the book is still made, in a temporary one. Blocks."""
    folder = work_folder(settings, output)
    with ExitStack() as stack:
        try:
            _remove_expired(folder, 3600 * settings.job_ttl_hours)
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(exist_ok=True)
            _lock(folder, stack)
            if fresh:
                for path in folder.iterdir():
                    remove(path)
            check_writable(folder / "probe")
            stack.callback(_mark_as_used, folder)
        except (OSError, StorageError) as error:
            cause = "another run is using it" if isinstance(error, BlockingIOError) else "it cannot be written"
            logger.warning("This run cannot be resumed: its work belongs in %s, but %s.", folder, cause)
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=own_folder())))
        yield folder


def _lock(folder: Path, stack: ExitStack) -> None:
    """A run that has just been cancelled may still be letting go of it."""
    deadline = time.monotonic() + LOCK_WAIT
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return stack.enter_context(locked(folder))
        time.sleep(0.02)
    return stack.enter_context(locked(folder))


def _remove_expired(wanted: Path, lifetime: float) -> None:
    for folder in wanted.parent.glob("[0-9a-f]" * 2 * KEY_BYTES):
        with suppress(OSError):
            if folder != wanted and time.time() - folder.stat().st_mtime > lifetime:
                with locked(folder):
                    shutil.rmtree(folder)


def _mark_as_used(folder: Path) -> None:
    with suppress(OSError):
        os.utime(folder)
