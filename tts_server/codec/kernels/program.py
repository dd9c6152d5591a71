"""kernels.c in its compiled form, whatever the device."""

import ctypes
from pathlib import Path
from typing import NamedTuple, Protocol

SOURCE = Path(__file__).with_name("kernels.c")


class Tiling(NamedTuple):
    """How much of a signal one task takes."""

    band: int
    """Channels. It must divide those of every signal."""
    run: int
    """Places in time."""

    def as_options(self) -> list[str]:
        return [f"-DBAND={self.band}", f"-DRUN={self.run}"]


class Program(Protocol):
    """Holds the kernels, and runs them in order with torch's operations."""

    tiling: Tiling

    def launch(self, kernel: str, call: ctypes.Array[ctypes.c_int64], tasks: int) -> None: ...


class NoCompiler(Exception):
    """The machine has nothing to compile the kernels with, which is no fault."""
