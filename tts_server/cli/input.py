"""The text of a command: an argument, a file, or standard input."""

import argparse
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal, TextIO

from tts_server.cli.report import omission_lines, printable
from tts_server.documents import Document, Skipped, document_of_text, read_document
from tts_server.errors import InvalidInput
from tts_server.library.paths import read_bytes
from tts_server.utils.files import NamedFile


def add_input(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Add the flags that choose the text, and return the group of flags for books."""
    parser.usage = "%(prog)s [flags] [text]"
    source = parser.add_mutually_exclusive_group()
    source.add_argument("text", nargs="?", help="The text. Without it or --file, standard input is read.")
    source.add_argument("-f", "--file", type=Path, help="An EPUB, DOCX, PDF, HTML, Markdown, subtitle or text file.")
    books = parser.add_argument_group("books")
    books.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="KINDS",
        help=f"Also read what a narrator leaves out: any of {', '.join(Skipped)}, with commas between them, or all.",
    )
    books.add_argument(
        "--chapters", metavar="NUMBERS", help="Read only these chapters, such as 1-3,5. 0 is the text before the first."
    )
    books.add_argument(
        "--encoding", metavar="NAME", help="A text file's encoding, such as windows-1250, where the guess is wrong."
    )
    return books


def input_document(
    arguments: argparse.Namespace, markup: bool, *, omissions: Literal["none", "short", "full"] = "short"
) -> Document:
    """Read the text, and say on standard error what was left out."""
    keep, chapters = arguments.keep, arguments.chapters
    if arguments.text not in (None, "-"):
        document = document_of_text(arguments.text, keep=keep, chapters=chapters)
    else:
        document = read_document(
            *_bytes_and_name(arguments.file),
            keep=keep,
            chapters=chapters,
            encoding=arguments.encoding,
            markup=markup,
            is_manuscript=arguments.file is not None or _is_file(sys.stdin),
        )
    if document.encoding and not arguments.encoding:
        print(f"Read as {document.encoding}. If the text is garbled, name another with --encoding.", file=sys.stderr)
    for line in omission_lines(document, is_full=omissions == "full") if omissions != "none" else ():
        print(printable(line), file=sys.stderr)
    return document


def input_file(arguments: argparse.Namespace) -> NamedFile:
    """The file that `input_document` reads, also where the shell has made it standard input."""
    if arguments.text not in (None, "-"):
        return "the text", None
    return "the text", descriptor_of(sys.stdin) if arguments.file in (None, Path("-")) else arguments.file


def descriptor_of(stream: TextIO | None) -> int | None:
    with suppress(OSError, ValueError):  # It is closed, or no file of the system's.
        return stream.fileno() if stream else None
    return None


def read_file(path: Path) -> str:
    return read_document(read_bytes(path), str(path), markup=False).text


def _is_file(stream: TextIO | None) -> bool:
    """A pipe may carry a chat model's reply, but `< book.md` is a manuscript."""
    descriptor = descriptor_of(stream)
    return descriptor is not None and stat.S_ISREG(os.fstat(descriptor).st_mode)


def _bytes_and_name(path: Path | None) -> tuple[bytes, str]:
    if path is not None and path != Path("-"):
        return read_bytes(path), str(path)
    if sys.stdin is None or sys.stdin.isatty():
        raise InvalidInput("There is no text. Give it as an argument, with --file, or through a pipe.")
    return sys.stdin.buffer.read(), "standard input"
