"""The parts of a fingerprint: digests of a model's files, and the settings that change its sound.

Kept recordings are named after fingerprints, so a change in how one is made has every kept book spoken again.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from tts_server.errors import ModelUnavailable

_SHA256 = re.compile(r"[0-9a-f]{64}")
_SECRET_NAME = re.compile(r"(.*[_-])?(key|token|secret|password|authorization)", re.IGNORECASE)


def fingerprint_of(*parts: object) -> str:
    """A digest of JSON values. A table's order does not count."""
    return hashlib.sha256(json.dumps(_in_order(parts)).encode()).hexdigest()


def file_digests(files: Iterable[Path]) -> list[str]:
    """The SHA-256 of each file's content. Blocks, for about a second a gigabyte."""
    return [_file_digest(file) for file in files]


def audible_arguments(arguments: Mapping[str, object], inaudible: Collection[str]) -> dict[str, object]:
    """The arguments that may change the sound. An unknown one counts, and a secret never does."""
    return {name: value for name, value in arguments.items() if not (name in inaudible or _SECRET_NAME.fullmatch(name))}


def _file_digest(file: Path) -> str:
    try:
        # The hub's cache names each large file after its SHA-256, so those need not be read.
        if file.is_symlink() and (blob := file.readlink()).parent.name == "blobs" and _SHA256.fullmatch(blob.name):
            return blob.name
        with file.open("rb") as opened:
            return hashlib.file_digest(opened, "sha256").hexdigest()
    except OSError as error:
        raise ModelUnavailable(f"Cannot read {file}: {error.strerror}. Check the model's files.") from None


def _in_order(value: object) -> object:
    """engine_args from Python may hold any object."""
    if isinstance(value, Mapping):
        return {str(name): _in_order(value[name]) for name in sorted(value, key=str)}
    if isinstance(value, set | frozenset):
        return [_in_order(item) for item in sorted(value, key=str)]
    if isinstance(value, list | tuple):
        return [_in_order(item) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)
