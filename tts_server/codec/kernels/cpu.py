"""The kernels for this very CPU, compiled at each start with the machine's C compiler.

That takes less time than loading torch does, so nothing is kept on disk, where it could go stale or reach another CPU.
"""

import ctypes
import functools
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import torch

from tts_server.codec.kernels.base import SOURCE, NoCompiler, Tiling
from tts_server.utils import scratch

TILING = Tiling(band=64, run=128)
COMPILE_SECONDS = 10.0

# Freestanding, or a loop that copies a band becomes a call to memcpy.
_OPTIONS = ["-O3", "-ffreestanding", "-shared", "-fPIC"]
_VECTOR_OPTIONS = {"AVX2": ["-march=native"], "AVX512": ["-march=native", "-mprefer-vector-width=512"]}


class CpuProgram:
    """A shared library, whose kernels use as many threads as torch does."""

    def __init__(self, library: Path, tiling: Tiling) -> None:
        self.tiling = tiling
        self._library = ctypes.CDLL(str(library))

    def launch(self, kernel: str, call: ctypes.Array[ctypes.c_int64], tasks: int) -> None:
        getattr(self._library, kernel)(call, torch.get_num_threads())


@functools.cache
def compile_program(tiling: Tiling) -> CpuProgram:
    vectors = _VECTOR_OPTIONS.get(torch.backends.cpu.get_cpu_capability(), [])
    command = [*_find_compiler(), *_OPTIONS, *vectors, *tiling.as_options(), str(SOURCE)]
    with tempfile.TemporaryDirectory(dir=scratch.own_folder()) as folder:
        library = Path(folder, "kernels.so")
        # clang often comes without OpenMP. The kernels then run on one thread.
        if _complaint_of([*command, "-fopenmp"], library) and (complaint := _complaint_of(command, library)):
            raise RuntimeError(f"{command[0]} could not compile them: {complaint}")
        return CpuProgram(library, tiling)


def _find_compiler() -> list[str]:
    """gcc comes first, since it shares torch's OpenMP threads."""
    if named := shlex.split(os.environ.get("CC", "")):
        if not shutil.which(named[0]):
            raise NoCompiler(f"CC names the C compiler {named[0]}, which does not exist")
        return named
    if found := shutil.which("gcc") or shutil.which("clang") or shutil.which("cc"):
        return [found]
    raise NoCompiler("there is no C compiler (gcc, clang or cc) on PATH")


def _complaint_of(command: list[str], library: Path) -> str | None:
    """Run the compiler. None means that it succeeded."""
    try:
        result = subprocess.run(
            [*command, "-o", library],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | {"TMPDIR": str(library.parent)},
            timeout=COMPILE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"{command[0]} did not finish in {COMPILE_SECONDS:g} s") from None
    if result.returncode == 0:
        return None
    return result.stderr.decode(errors="replace").strip() or f"it ended with status {result.returncode}"
