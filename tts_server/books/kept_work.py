"""The folders where `say` and Python keep books' work between runs: one for each output. Everything here blocks.

    book.json        The folder's format, and what the work is for
    script.jsonl     The last run's script
    boundaries.json  Where each chapter that was ever read was split
    takes.json       The takes of the places that were redone, which are chosen, and how to undo that
    takes/           WAV files of the takes that were listed since the last run
    recordings/      Every segment that was ever spoken for this output
    parts/           Encoded audio, for the next build
    tracks.json      The chapters' files that were written
    expiring         Dates the warning that the work is about to expire

The folder's own time of change is the time of its last use.
"""

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pydantic import BaseModel, ValidationError

from tts_server.books.migrations import upgrade_folder
from tts_server.books.script import KEY_BYTES, digest_of, lines_of, read_script
from tts_server.config.settings import Settings
from tts_server.errors import InvalidInput, StorageError
from tts_server.utils.files import atomic_path
from tts_server.utils.scratch import locked, own_folder

logger = logging.getLogger(__name__)

FORMAT_VERSION = 3
LOCK_WAIT = 3.0
NOTICE_HOURS = 24.0
"""The longest that overdue work stays after the warning. A clock that has jumped can be set right meanwhile."""
ID_LENGTH = 8
READ_ALONG_EXTENSION = ".read-along.epub"
"""It counts as one extension, since book.epub is often the very file that book.m4b was made from."""


class _Versioned(BaseModel):
    """The part of book.json that every format has. Format 1 had no such file."""

    format: int = 1


class _Label(_Versioned):
    """The contents of book.json."""

    output: str | None = None
    title: str | None = None


@dataclass(frozen=True)
class KeptBook:
    """The kept work for one output, as `tts-server books` lists it."""

    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name[:ID_LENGTH]

    @property
    def size(self) -> int:
        total = 0
        for parent, _, names in os.walk(self.folder):
            for name in names:
                with suppress(OSError):  # A run may be at work in it.
                    total += Path(parent, name).lstat().st_size
        return total

    @property
    def used_at(self) -> float:
        return self.folder.stat().st_mtime

    @property
    def purpose(self) -> str:
        """Its output, and its title or else its first words, as one printable line."""
        label = _Label()
        with suppress(OSError, ValidationError):
            label = _Label.model_validate_json((self.folder / "book.json").read_bytes())
        title = label.title
        if not title:
            with suppress(OSError):
                lines = islice(lines_of(read_script(self.folder / "script.jsonl")), 5)
                title = " ".join(line.segment.text for line in lines)
        words = filter(None, [label.output, title and f'"{" ".join(title.split())[:60]}"'])
        return "".join(letter if letter.isprintable() else "?" for letter in "  ".join(words))

    def remove(self) -> None:
        try:
            with locked(self.folder):
                shutil.rmtree(self.folder)
        except BlockingIOError:
            raise StorageError(f"Cannot remove {self.id}: a run is using it. Stop that, or wait for its end.") from None
        except OSError as error:
            raise StorageError(f"Cannot remove {self.folder}: {error.strerror or error}. Check its owner.") from error


def work_folder(settings: Settings, output: Path) -> Path:
    """The folder is named after the output without its extension, so another format needs nothing spoken again."""
    stem = output.name.removesuffix(READ_ALONG_EXTENSION) if output.name.endswith(READ_ALONG_EXTENSION) else output.stem
    return settings.data_dir / "books" / digest_of(os.fsencode(output.parent.resolve() / stem))


def kept_books(settings: Settings) -> list[KeptBook]:
    folders = (settings.data_dir / "books").glob("[0-9a-f]" * 2 * KEY_BYTES)
    return [KeptBook(folder) for folder in folders if folder.is_dir()]


def check_format(folder: Path) -> None:
    """Raises StorageError for work that a later release has kept."""
    if (version := _format_of(folder)) > FORMAT_VERSION:
        raise StorageError(
            f"The work in {folder} has format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade tts-server, or name another output."
        )


def nothing_kept_for(output: Path) -> InvalidInput:
    return InvalidInput(
        f"No work is kept for {output}. Name the output of an earlier run: `tts-server books` lists them."
    )


@contextmanager
def kept_work(settings: Settings, output: Path, title: str | None, *, is_needed: bool = False) -> Iterator[Path]:
    """Lock the output's folder for this run. If that fails, the book is still made, in a temporary folder.

    Where the work `is_needed`, as by a book that has redos, that raises StorageError instead.
    """
    folder = work_folder(settings, output)
    check_format(folder)
    if settings.job_ttl_hours is not None:
        for book in kept_books(settings):
            if book.folder != folder:
                with suppress(OSError), locked(book.folder):
                    _expire_if_due(book, settings.job_ttl_hours)
    with ExitStack() as stack:
        try:
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(exist_ok=True)
            _lock(folder, stack)
            if _format_of(folder) == 1:
                upgrade_folder(folder)
            _write_label(folder, output, title)
            (folder / "expiring").unlink(missing_ok=True)
            stack.callback(_mark_as_used, folder)
        except (OSError, StorageError) as error:
            cause = "another run is using it" if isinstance(error, BlockingIOError) else "it cannot be written"
            if is_needed:
                raise StorageError(
                    f"The book's takes are kept in {folder}, but {cause}. Run again once it is free and writable."
                ) from error
            logger.warning("This run cannot be resumed: its work belongs in %s, but %s.", folder, cause)
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=own_folder())))
        yield folder


def _format_of(folder: Path) -> int:
    """A damaged book.json counts as format 1, whose upgrade does no harm to a later one."""
    with suppress(OSError, ValidationError):
        return _Versioned.model_validate_json((folder / "book.json").read_bytes()).format
    return 1


def _write_label(folder: Path, output: Path, title: str | None) -> None:
    # Neither a file's name nor a document's title need be valid Unicode.
    shown = str(output.parent.resolve() / output.name).encode(errors="replace").decode()
    label = _Label(format=FORMAT_VERSION, output=shown, title=title and title[:200].encode(errors="replace").decode())
    with atomic_path(folder / "book.json") as partial:
        partial.write_text(label.model_dump_json(), encoding="utf-8")


def _lock(folder: Path, stack: ExitStack) -> None:
    """Wait a moment for the lock, which a run that has just been cancelled may still hold."""
    deadline = time.monotonic() + LOCK_WAIT
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return stack.enter_context(locked(folder))
        time.sleep(0.02)
    return stack.enter_context(locked(folder))


def _expire_if_due(book: KeptBook, lifetime_hours: float) -> None:
    """One run warns and a later one deletes, since one look at the clock cannot tell old work from a jump."""
    now, used_at, warning = time.time(), book.used_at, book.folder / "expiring"
    notice_hours = min(lifetime_hours, NOTICE_HOURS)
    if now - used_at <= 3600 * lifetime_hours:
        warning.unlink(missing_ok=True)
    elif not warning.exists():
        warning.touch()
        os.utime(warning, (now, now))
        message = "The kept work %s, for %s, has gone unused for job_ttl_hours. It expires in %g hours unless used."
        logger.warning(message, book.id, book.purpose, notice_hours)
    elif now - warning.stat().st_mtime >= 3600 * notice_hours:
        purpose = book.purpose
        shutil.rmtree(book.folder)
        logger.warning("Deleted the kept work %s, for %s: it went unused for job_ttl_hours.", book.id, purpose)
        return
    os.utime(book.folder, (used_at, used_at))  # Touching the warning must not count as a use.


def _mark_as_used(folder: Path) -> None:
    with suppress(OSError):
        os.utime(folder)
