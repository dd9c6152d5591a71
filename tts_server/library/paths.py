"""The checking and reading of the paths that Python callers and commands pass."""

import os
from pathlib import Path

from tts_server.config.settings import Settings
from tts_server.errors import InvalidInput, TTSError
from tts_server.utils.files import NamedFile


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


def read_cover(path: object) -> bytes | None:
    """The picture in a file, for `OwnTags`. An empty name removes the document's cover, and None keeps it."""
    if path is None or path == "":
        return None if path is None else b""
    if not (picture := read_bytes(path)):
        raise InvalidInput(f"The cover {path} is an empty file. Name a JPEG or PNG picture.", field="cover")
    return picture


def settings_files(settings: Settings, config: Path | None) -> list[NamedFile]:
    """The files that the settings come from or name, which no output may overwrite."""
    models = filter(None, (settings.model, *(settings.voices or ())))
    files = map(Path, filter(os.path.isfile, map(os.path.expanduser, models)))
    return [
        ("the config file", config and config.absolute()),
        *(("the model", file.absolute()) for file in files),
        *(("a voice's recording", file) for file in settings.recordings),
    ]
