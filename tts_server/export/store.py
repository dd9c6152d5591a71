"""The folder that keeps a book's encoded parts for its next build. What is missing or damaged is made again."""

import hashlib
import json
import zlib
from collections.abc import Iterator
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tts_server.audio.loudness import LoudnessTarget
from tts_server.export.layout import PieceLayout
from tts_server.export.mastering import Levels, Measurement

# Raise it when the same pieces would give other parts, or these files change their form.
VERSION = 2
_CHECKSUM_BYTES = 4


class BuildRecord(NamedTuple):
    """The layout and levels that one build chose. The next keeps to them, so that it can use the same parts."""

    layout: PieceLayout | None = None
    levels: Levels | None = None


class EncodedPart(NamedTuple):
    """A run of the codec's frames, kept in a file: a checksum, the frames' sizes, and then their bytes."""

    path: Path
    frames: int

    def frame_sizes(self) -> NDArray[np.uint16]:
        return np.fromfile(self.path, "<u2", self.frames, offset=_CHECKSUM_BYTES)

    def data(self) -> bytes:
        """All its frames in a row."""
        with self.path.open("rb", buffering=0) as file:
            file.seek(_CHECKSUM_BYTES + 2 * self.frames)
            return file.readall()

    def frame_batches(self, size: int) -> Iterator[list[bytes]]:
        """Its frames, `size` at a time."""
        data, edges = self.data(), [0, *self.frame_sizes().cumsum().tolist()]
        for first in range(0, self.frames, size):
            yield [data[start:stop] for start, stop in pairwise(edges[first : first + size + 1])]


class PartStore:
    """One book's kept parts, and the record of its last build.

    `recipe` stands for the options of the build. Nothing that was kept under another recipe is used.
    """

    def __init__(self, folder: Path, recipe: str) -> None:
        self._folder = folder
        self._recipe = f"{VERSION} {version('av')} {recipe}"
        self._in_use: set[Path] = set()

    def last_build(self) -> BuildRecord:
        header, _, powers = _read_checked(self._folder / "build").partition(b"\n")
        if not header or (fields := json.loads(header))["recipe"] != self._recipe:
            return BuildRecord()
        if not (levels := fields["levels"]):
            return BuildRecord(PieceLayout(**fields["layout"]))
        measures, left = {}, np.frombuffer(powers, "<f4")
        for key, loudness, energy, hops in levels["measures"]:
            measures[key], left = Measurement(loudness, energy, left[:hops]), left[hops:]
        return BuildRecord(
            PieceLayout(**fields["layout"]),
            Levels(LoudnessTarget(*levels["target"]), measures, levels["speech"], levels["floor"]),
        )

    def remember(self, build: BuildRecord) -> None:
        """Store it as a line of JSON, and then the measurements' powers."""
        measures = build.levels.measures if build.levels else {}
        rows = [(key, each.loudness, each.energy, len(each.powers)) for key, each in measures.items()]
        levels = build.levels and {**vars(build.levels), "measures": rows}
        header = json.dumps({"recipe": self._recipe, "layout": vars(build.layout), "levels": levels})
        powers = b"".join(each.powers.astype("<f4").tobytes() for each in measures.values())
        _write_checked(self._folder / "build", header.encode() + b"\n" + powers)

    def find(self, name: str, frames: int) -> EncodedPart | None:
        path = self._path_of(name)
        return EncodedPart(path, frames) if _read_checked(path) else None

    def add(self, name: str, frames: list[bytes]) -> EncodedPart:
        sizes = np.array([*map(len, frames)], "<u2")
        _write_checked(path := self._path_of(name), b"".join([sizes.tobytes(), *frames]))
        return EncodedPart(path, len(frames))

    def drop_unused_parts(self) -> None:
        for path in set(self._folder.glob("*.frames")) - self._in_use:
            path.unlink()

    def _path_of(self, name: str) -> Path:
        digest = hashlib.sha256(f"{self._recipe} {name}".encode()).hexdigest()[:32]
        self._in_use.add(path := self._folder / f"{digest}.frames")
        return path


def _write_checked(path: Path, content: bytes) -> None:
    """The checksum also reveals a write that was cut off, so there is no need to wait for the disk."""
    path.write_bytes(zlib.crc32(content).to_bytes(_CHECKSUM_BYTES) + content)


def _read_checked(path: Path) -> bytes:
    """Empty if the file is missing or damaged."""
    try:
        with path.open("rb") as file:
            checksum, content = int.from_bytes(file.read(_CHECKSUM_BYTES)), file.read()
    except FileNotFoundError:
        return b""
    return content if zlib.crc32(content) == checksum else b""
