"""The paths that Python callers pass."""

import os
from pathlib import Path

from tts_server.errors import InvalidInput, TTSError


def as_path(value: object, name: str, refusal: type[TTSError]) -> Path:
    """Takes what `open` takes for a file's name, and raises `refusal` for what no file can be called."""
    if not isinstance(value, str | bytes | os.PathLike):
        raise refusal(f"{name} must be a str or a Path, not {type(value).__name__}.")
    try:
        encoded = os.fsencode(value)
    except (TypeError, UnicodeError) as error:
        raise refusal(f"{name} cannot be a file's name: {error}. Choose another.") from None
    if b"\0" in encoded:
        raise refusal(f"{name} has a NUL character in it, which no file's name can have. Remove it.")
    return Path(os.fsdecode(encoded))


def read_bytes(path: object) -> bytes:
    try:
        return as_path(path, "The file's name", InvalidInput).read_bytes()
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}. Check the path.") from error
