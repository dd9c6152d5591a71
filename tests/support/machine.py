"""Stand-ins for a GPU machine's programs and packages."""

import sys

NVIDIA_SMI = """
import sys
fields = sys.argv[1].removeprefix("--query-gpu=").split(",")
print(*map(CARD.get, fields), sep=", ")
"""
ANY_COMPILER = "exit 0"


def stand_in(path, script, interpreter="/bin/sh"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{interpreter}\n{script}\n")
    path.chmod(0o755)
    return path


def nvidia_smi(folder, driver="580.65.06", name="NVIDIA GeForce RTX 4090", capability=8.9):
    card = {"index": 0, "uuid": "GPU-aa", "name": name, "memory.total": 24_564, "memory.free": 24_000}
    card |= {"compute_cap": capability, "mig.mode.current": "[N/A]", "driver_version": driver}
    stand_in(folder / "nvidia-smi", f"CARD = {card}{NVIDIA_SMI}", f"{sys.executable} -S")


def toolkit(folder, release="13.0", *, whole=True):
    """One that is not whole tells its release, and compiles nothing."""
    version = f"echo 'Cuda compilation tools, release {release}, V{release}.88'"
    stand_in(folder / "nvcc", version if whole else f'[ "$1" = --version ] && {version}')
    stand_in(folder / "c++", ANY_COMPILER)


def gpu_wheels(folder, cuda="13.0"):
    """With `folder` first on sys.path, the GPU builds of vLLM and torch seem to be installed."""
    for name, version in (("vllm", "0.32.0"), ("torch", "2.13.0")):
        (folder / f"{name}-{version}.dist-info").mkdir(parents=True, exist_ok=True)
        (folder / f"{name}-{version}.dist-info/METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (folder / "torch").mkdir(exist_ok=True)
    (folder / "torch/version.py").write_text(f"debug = False\ncuda: Optional[str] = {cuda!r}\n")


def bare_gpu_machine(folder, monkeypatch):
    """A good card, its driver and the GPU builds, and no other program. Returns the one folder on PATH."""
    nvidia_smi(folder / "bin")
    gpu_wheels(folder / "site")
    monkeypatch.syspath_prepend(folder / "site")
    for name in ("CC", "CXX", "CUDA_PATH", "CUDA_VISIBLE_DEVICES", "VLLM_ENABLE_CUDA_COMPATIBILITY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(folder / "bin"))
    monkeypatch.setenv("CUDA_HOME", str(folder))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(folder / "triton"))
    return folder / "bin"
