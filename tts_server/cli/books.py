"""`tts-server books`: the list of `say`'s kept work, and its removal."""

import argparse
import sys
import time
from contextlib import suppress
from pathlib import Path

from tts_server.books.kept_work import KeptBook, kept_books, work_folder
from tts_server.config.settings import Settings
from tts_server.errors import InvalidInput


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--remove",
        nargs="+",
        default=[],
        metavar="BOOK",
        help="Delete the work of these books, each named by its id or its output's path. The outputs stay.",
    )


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    books = kept_books(settings)
    if arguments.remove:
        # All are looked up first, so that a mistake in one name removes nothing.
        for book in dict.fromkeys([_find(name, books, settings) for name in arguments.remove]):
            size, purpose = book.size, book.purpose
            book.remove()
            print(f"Removed {book.id}, {_megabytes(size)}: {purpose}")
    else:
        _list(books, settings.data_dir / "books")
    return 0


def _find(name: str, books: list[KeptBook], settings: Settings) -> KeptBook:
    found = [book for book in books if name in (book.id, book.folder.name)]
    found = found or [book for book in books if book.folder == work_folder(settings, Path(name))]
    if not found:
        raise InvalidInput(f"No work is kept for {name!r}. Give an id or an output that `tts-server books` lists.")
    if len(found) > 1:
        raise InvalidInput(f"Several books have the id {name}. Give {' or '.join(each.folder.name for each in found)}.")
    return found[0]


def _list(books: list[KeptBook], folder: Path) -> None:
    """Standard output has one line for each book, the last used first, and nothing else."""
    rows: list[tuple[float, str, int, str]] = []
    for book in books:
        with suppress(FileNotFoundError):  # Another command has just removed it.
            rows.append((book.used_at, book.id, book.size, book.purpose))
    for used_at, name, size, purpose in sorted(rows, reverse=True):
        day = time.strftime("%Y-%m-%d", time.localtime(used_at))
        print(f"{name}  {_megabytes(size):>11}  {day}  {purpose}".rstrip(), flush=True)
    if rows:
        total = _megabytes(sum(size for _, _, size, _ in rows))
        print(f"{total} in {folder}. To delete a book's work, add --remove ID", file=sys.stderr)
    else:
        print(f"No work is kept in {folder}.", file=sys.stderr)


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
