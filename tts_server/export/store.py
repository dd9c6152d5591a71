"""The folder where a book's encoded parts wait for its next build. What is missing or damaged is made again."""

import hashlib
import json
import zlib
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tts_server.audio.loudness import LoudnessTarget
from tts_server.export.layout import PieceLayout
from tts_server.export.mastering import Levels, Measurement

# Raise it when the same pieces would give other parts, or these files change their form.
VERSION = 1
_CHECKSUM_BYTES = 4


class BuildRecord(NamedTuple):
    """What one build decided, and the next should stick to."""

    layout: PieceLayout | None = None
    levels: Levels | None = None


class EncodedPart(NamedTuple):
    """A run of the codec's frames. Its file has their sizes, and then their bytes."""

    path: Path
    frames: int
    size: int
    """The bytes in its frames."""

    def frame_sizes(self) -> NDArray[np.uint16]:
        return np.fromfile(self.path, "<u2", self.frames, offset=_CHECKSUM_BYTES)

    def data(self) -> memoryview:
        return memoryview(self.path.read_bytes())[-self.size :]


class PartStore:
    """`recipe` stands for all that was asked for. Nothing that was kept under another is used."""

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
        """A line of JSON, and then the measures' powers."""
        measures = build.levels.measures if build.levels else {}
        rows = [(key, each.loudness, each.energy, len(each.powers)) for key, each in measures.items()]
        levels = build.levels and {**vars(build.levels), "measures": rows}
        header = json.dumps({"recipe": self._recipe, "layout": vars(build.layout), "levels": levels})
        powers = b"".join(each.powers.astype("<f4").tobytes() for each in measures.values())
        _write_checked(self._folder / "build", header.encode() + b"\n" + powers)

    def find(self, name: str, frames: int) -> EncodedPart | None:
        content = _read_checked(path := self._path_of(name))
        return EncodedPart(path, frames, len(content) - 2 * frames) if content else None

    def add(self, name: str, frames: list[bytes]) -> EncodedPart:
        sizes = np.array([*map(len, frames)], "<u2")
        _write_checked(path := self._path_of(name), b"".join([sizes.tobytes(), *frames]))
        return EncodedPart(path, len(frames), int(sizes.sum()))

    def drop_unused_parts(self) -> None:
        for path in set(self._folder.glob("*.frames")) - self._in_use:
            path.unlink()

    def _path_of(self, name: str) -> Path:
        digest = hashlib.sha256(f"{self._recipe} {name}".encode()).hexdigest()[:32]
        self._in_use.add(path := self._folder / f"{digest}.frames")
        return path


def _write_checked(path: Path, content: bytes) -> None:
    """The checksum also tells a write that was cut off, so none has to wait for the disk."""
    path.write_bytes(zlib.crc32(content).to_bytes(_CHECKSUM_BYTES) + content)


def _read_checked(path: Path) -> bytes:
    """Empty if the file is missing or damaged."""
    try:
        with path.open("rb") as file:
            checksum, content = int.from_bytes(file.read(_CHECKSUM_BYTES)), file.read()
    except FileNotFoundError:
        return b""
    return content if zlib.crc32(content) == checksum else b""
