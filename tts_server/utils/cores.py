"""The number of CPU cores that this process can use."""

import os
import sys
from contextlib import suppress
from pathlib import Path

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def usable_cores(quota_file: Path = CPU_QUOTA) -> int:
    """Those that it may run on, or fewer if its container has a quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # There is no such file, or its quota is "max".
        quota, period = map(int, quota_file.read_text().split())
        return max(1, min(cores, quota // period))
    return cores
