"""The nested boxes that an MP4 file is made of (ISO 14496-12)."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Late:
    """Bytes that are made only as they are written."""

    size: int
    chunks: Iterable[bytes]

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.chunks)


class Box:
    def __init__(self, name: str, *content: "bytes | Late | Box") -> None:
        self._name = name.encode("latin-1")
        self._content = content

    def __len__(self) -> int:
        return 8 + sum(map(len, self._content))

    def __iter__(self) -> Iterator[bytes]:
        yield struct.pack(">I4s", len(self), self._name)
        for each in self._content:
            yield from [each] if isinstance(each, bytes) else each


def full_box(name: str, *content: bytes | Late | Box, version: int = 0, flags: int = 0) -> Box:
    return Box(name, struct.pack(">I", version << 24 | flags), *content)


def table(name: str, row_format: str, rows: Sequence[Sequence[int]], *, version: int = 0) -> Box:
    packed = b"".join(struct.pack(f">{row_format}", *row) for row in rows)
    return full_box(name, struct.pack(">I", len(rows)), packed, version=version)
