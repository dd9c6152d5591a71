import os
import subprocess
import sys
from pathlib import Path

import pytest

from tts_server.engines.orpheus.vllm.process import SHARED, note_shared_memory
from tts_server.utils.scratch import remove_folder

HOLDER = """
import multiprocessing.shared_memory as shared, multiprocessing
memory, lock = shared.SharedMemory(create=True, size=8), multiprocessing.get_context("spawn").Lock()
print(memory.name, "sem." + lock._semlock.name[1:], flush=True)
input()
"""


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_only_the_groups_own_shared_memory_goes_with_its_folder(tmp_path):
    def holder():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-c", HOLDER], text=True, start_new_session=True, **pipes)

    with holder() as host, holder() as stranger:
        ours, theirs = ([SHARED / name for name in child.stdout.readline().split()] for child in (host, stranger))
        note_shared_memory(host.pid, tmp_path)
        os.killpg(host.pid, 9)
        assert [file.exists() for file in ours] == [True, True]
        remove_folder(tmp_path)
        assert [file.exists() for file in ours + theirs] == [False, False, True, True]
        stranger.communicate("\n")
