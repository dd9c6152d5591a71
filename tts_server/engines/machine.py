"""The checks of a machine for vLLM's GPU build. Each returns what it found, or raises Unfit.

scripts/setup runs this file before anything is installed, so it imports only the standard library.
"""

import ctypes
import functools
import importlib.metadata
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path

WHEEL_CUDA = 13
"""The CUDA that pip's vLLM and torch are built for."""
MIN_DRIVER = {12: 525, 13: 580}
MIN_NVCC = (12, 9)
"""The oldest toolkit that FlashInfer supports."""
# Low estimates, so that no install is refused that would fit.
MIN_INSTALL_BYTES = 6 * 10**9
MIN_WHEEL_BYTES = 25 * 10**8
# FlashInfer's sampler and products include these, and NVIDIA packages them apart from nvcc.
_TRIAL_KERNEL = """
#include <cublasLt.h>
#include <curand.h>
__global__ void trial() {}
"""


class Unfit(Exception):
    """The error of a machine that lacks something. The message names the cause and the fix."""


def ask_cards(*fields: str) -> list[list[str]]:
    """These fields of each card, or nothing if nvidia-smi cannot tell. It takes none of a card's memory."""
    listing = _output_of("nvidia-smi", f"--query-gpu={','.join(fields)}", "--format=csv,noheader,nounits")
    return [row for line in listing.splitlines() if len(row := line.split(", ")) == len(fields)]


def driver_version() -> str | None:
    return next((version for (version,) in ask_cards("driver_version") if re.fullmatch(r"\d+[\d.]*", version)), None)


def torch_cuda() -> int | None:
    """The CUDA of the torch that is installed, or that pip would install. None if it is built for something else."""
    try:
        source = importlib.metadata.distribution("torch").locate_file("torch/version.py").read_text()
    except (importlib.metadata.PackageNotFoundError, OSError):
        return WHEEL_CUDA
    stated = re.search(r"^cuda\b.*= ['\"](\d+)\.", source, re.MULTILINE)
    return int(stated[1]) if stated else None


def search_path() -> str:
    """vLLM's PATH. It has the environment's own programs, such as ninja, even if that was never activated."""
    return os.pathsep.join([os.environ.get("PATH") or os.defpath, sysconfig.get_path("scripts")])


def check_driver() -> str:
    version, cuda = driver_version(), torch_cuda()
    if version is None:
        return "not known, since nvidia-smi does not tell"
    if cuda not in MIN_DRIVER or int(version.partition(".")[0]) >= MIN_DRIVER[cuda]:
        return version
    asked_of_vllm = os.environ.get("VLLM_ENABLE_CUDA_COMPATIBILITY", "").strip().lower() in ("1", "true")
    if asked_of_vllm or _library_cuda() >= cuda:
        return f"{version}, with a forward-compatibility package"
    raise Unfit(
        f"The NVIDIA driver is {version}, and vLLM's CUDA {cuda} needs {MIN_DRIVER[cuda]} or later. Update the driver. "
        "On a data-centre card, NVIDIA's cuda-compat package on LD_LIBRARY_PATH will do instead."
    )


def check_compiler() -> str:
    compiler = _compiler()
    if compiler and _can_include(compiler, "stdlib.h"):
        return compiler
    if _triton_is_built():
        return "not needed, since Triton's cache is filled"
    if compiler is None:
        cause = "There is no gcc or clang on PATH"
    elif "CC" in os.environ:
        cause = f"CC is {compiler!r}, which cannot compile C"
    else:
        cause = f"{compiler} cannot compile C with the standard headers"
    raise Unfit(
        f"{cause}, and vLLM compiles kernels as it starts. "
        "Install a compiler (apt install build-essential, or dnf install gcc), or set CC to one."
    )


def check_headers() -> str:
    header, compiler = Path(sysconfig.get_path("include"), "Python.h"), _compiler()
    if header.is_file():
        return str(header)
    if compiler and _can_include(compiler, header.name):
        return "on the compiler's own path"
    if _triton_is_built():
        return "not needed, since Triton's cache is filled"
    python = f"python{sysconfig.get_python_version()}"
    raise Unfit(
        f"{header} is missing, and vLLM compiles kernels against it as it starts. "
        f"Install Python's headers (apt install {python}-dev, or dnf install {python}-devel)."
    )


def check_room(folder: Path, size: int, what: str, fix: str) -> str:
    """Check that the disk of `folder`, which need not exist yet, has `size` bytes free."""
    existing = next(place for place in (folder.absolute(), *folder.absolute().parents) if os.path.exists(place))  # noqa: PTH110
    free = shutil.disk_usage(existing).free
    found = f"{what} needs at least {size / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB free"
    if free < size:
        raise Unfit(f"The disk is too full: {found}. Free some space, or {fix}.")
    return found


def has_built_flashinfer_kernels() -> bool:
    return importlib.util.find_spec("flashinfer_jit_cache") is not None


def has_flashinfer_kernels() -> bool:
    """Whether FlashInfer's kernels are installed or can be built. vLLM picks some of them without asking."""
    if has_built_flashinfer_kernels():
        return True
    # Found as FlashInfer finds it.
    on_path = shutil.which("nvcc", path=search_path())
    named = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    home = Path(named or (Path(on_path).parent.parent if on_path else "/usr/local/cuda"))
    stated = re.search(r"release (\d+)\.(\d+)", _output_of(str(home / "bin/nvcc"), "--version"))
    release = (int(stated[1]), int(stated[2])) if stated else (0, 0)
    # The kernels of another major release would need a runtime library that torch does not bring.
    if release < MIN_NVCC or release[0] != torch_cuda() or not shutil.which("ninja", path=search_path()):
        return False
    return _can_build_kernel(home, os.environ.get("CC"), os.environ.get("CXX", "c++"))


CHECKS: dict[str, Callable[[], str]] = {
    "driver": check_driver,
    "C compiler": check_compiler,
    "Python headers": check_headers,
}


def _compiler() -> str | None:
    """Found as Triton finds it."""
    found = shutil.which("gcc", path=search_path()) or shutil.which("clang", path=search_path())
    return os.environ.get("CC", found)


def _can_include(compiler: str, header: str) -> bool:
    return _succeeds(compiler, "-E", "-x", "c", "-", given=f"#include <{header}>\n")


@functools.cache
def _can_build_kernel(toolkit: Path, host_compiler: str | None, linker: str) -> bool:
    """Compiles and links as FlashInfer does. A toolkit may lack headers or libraries, or refuse a newer gcc."""
    with tempfile.TemporaryDirectory() as folder:
        source, compiled, linked = (f"{folder}/trial.{ending}" for ending in ("cu", "o", "so"))
        Path(source).write_text(_TRIAL_KERNEL)
        flags = ["--compiler-options=-fPIC", *(["-ccbin", host_compiler] if host_compiler else [])]
        libraries = [f"-L{toolkit}/lib64", f"-L{toolkit}/lib64/stubs", "-lcudart", "-lcuda", "-lcublas", "-lcublasLt"]
        return _succeeds(f"{toolkit}/bin/nvcc", *flags, "-c", source, "-o", compiled) and _succeeds(
            linker, compiled, "-shared", *libraries, "-o", linked
        )


def _succeeds(program: str, *arguments: str, given: str = "") -> bool:
    command = [shutil.which(program, path=search_path()) or program, *arguments]
    try:
        return not subprocess.run(
            command, input=given.encode(), capture_output=True, timeout=60, check=False
        ).returncode
    except (OSError, subprocess.SubprocessError):
        return False


def _triton_is_built() -> bool:
    home = os.environ.get("TRITON_HOME") or os.path.expanduser("~")  # noqa: PTH111  # Path.home() can raise.
    return any(Path(os.environ.get("TRITON_CACHE_DIR") or f"{home}/.triton/cache").glob("*/cuda_utils*.so"))


def _library_cuda() -> int:
    """The CUDA of the driver library that programs would load, which can be newer than the kernel's driver."""
    version = ctypes.c_int(0)
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except (OSError, AttributeError):
        return 0
    return version.value // 1000


def _output_of(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def problems_before_install() -> list[str]:
    checks = list(CHECKS.values())
    if not importlib.util.find_spec("vllm"):
        checks += [
            lambda: check_room(Path(sys.prefix), MIN_INSTALL_BYTES, "vLLM", "move the checkout to a larger disk"),
            lambda: check_room(Path(tempfile.gettempdir()), MIN_WHEEL_BYTES, "pip", "set TMPDIR to a larger disk"),
        ]
    problems = []
    for check in checks:
        try:
            check()
        except Unfit as problem:
            problems.append(str(problem))
    return problems


if __name__ == "__main__":
    sys.exit("\n".join(problems_before_install()) or None)
