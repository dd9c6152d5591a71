"""Checksums of a served file, one for each block, so that a download reads no more than it sends. Blocks."""

import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, Self

from tts_server.books.threads import Throttle
from tts_server.errors import StorageError

BLOCK_BYTES = 2**18
_CRC_BYTES = 4


class ResultDamaged(StorageError):
    def __init__(self) -> None:
        super().__init__("This file of the job is damaged in data_dir. Ask for it again, and it is written anew.")


@dataclass(frozen=True)
class CheckedFile:
    """A result or a chapter file, with what it held when it was written."""

    path: Path
    size: int
    checksums: bytes
    changed_at: int | None
    """The file's ctime in nanoseconds when all of it last matched. A write moves that, but a failing disk does not."""

    @classmethod
    def read(cls, path: Path, throttle: Throttle) -> Self:
        """The file as it is now."""
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            checksums = b"".join(map(_crc, throttle.over(iter(partial(file.read, BLOCK_BYTES), b""))))
        return cls(path, status.st_size, checksums, status.st_ctime_ns)

    def looks_untouched(self) -> bool:
        """A quick check, which reads one block."""
        try:
            with self.path.open("rb") as file:
                status = os.fstat(file.fileno())
                next(self.blocks(file, 0, self.size), None)
        except (FileNotFoundError, ResultDamaged):
            return False
        return (status.st_size, status.st_ctime_ns) == (self.size, self.changed_at)

    def blocks(self, file: BinaryIO, start: int, stop: int) -> Iterator[bytes]:
        """The bytes from `start` to `stop`. Raises ResultDamaged in place of a block that does not match."""
        for index in range(start // BLOCK_BYTES, -(-stop // BLOCK_BYTES)):
            offset = file.seek(index * BLOCK_BYTES)
            block = file.read(BLOCK_BYTES)
            if _crc(block) != self.checksums[index * _CRC_BYTES : (index + 1) * _CRC_BYTES]:
                raise ResultDamaged
            yield block[max(0, start - offset) : stop - offset]


def _crc(block: bytes) -> bytes:
    return zlib.crc32(block).to_bytes(_CRC_BYTES)
