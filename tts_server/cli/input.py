"""The text of a command: an argument, a file, or standard input."""

import argparse
import sys
from pathlib import Path

from tts_server.documents import decode_document
from tts_server.errors import InvalidInput
from tts_server.library.paths import as_path


def add_input(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("text", nargs="?", help="The text. Without it or --file, standard input is read.")
    source.add_argument("-f", "--file", type=Path, help="A plain text or Markdown file.")


def read_input(arguments: argparse.Namespace) -> str:
    if arguments.text not in (None, "-"):
        return str(arguments.text)
    if arguments.file in (None, Path("-")):
        if sys.stdin is None or sys.stdin.isatty():
            raise InvalidInput("There is no text. Give it as an argument, with --file, or through a pipe.")
        return decode_document(sys.stdin.buffer.read(), "standard input")
    return read_file(arguments.file)


def read_file(path: Path) -> str:
    try:
        return decode_document(as_path(path, "The file's name", InvalidInput).read_bytes(), str(path))
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}. Check the path.") from error
