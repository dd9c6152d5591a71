"""vLLM's files in /dev/shm, whose place cannot be chosen, and which stay there when all its processes are killed."""

import os
from contextlib import suppress
from pathlib import Path

from tts_server.utils.scratch import note_stray

SHARED = Path("/dev/shm")
# Python's shared memory and semaphores. Their names are random, so no later process has the same.
_PATTERNS = ("psm_*", "sem.mp-*")


def note_shared_memory(group: int, scratch: Path) -> None:
    """Have what the process group now maps removed with `scratch`. Does nothing without Linux's /proc."""
    with suppress(OSError):
        mapped: set[int] = set()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.getpgid(int(process.name)) == group:
                    mapped |= _mapped_inodes(process)
                    # Intel's OpenMP only marks that it is loaded. The name will be another process's, so it goes now.
                    (SHARED / f"__KMP_REGISTERED_LIB_{process.name}_{os.getuid()}").unlink()
        noted = {link.readlink() for link in scratch.glob("*.stray")}
        for file in {file for pattern in _PATTERNS for file in SHARED.glob(pattern)} - noted:
            with suppress(OSError):
                if file.stat().st_ino in mapped:
                    note_stray(file, scratch)


def _mapped_inodes(process: Path) -> set[int]:
    """A semaphore is mapped under a name that it no longer has, so only its inode tells."""
    lines = (process / "maps").read_text(errors="replace").splitlines()
    return {int(line.split()[4]) for line in lines if f" {SHARED}/" in line}
