"""A call in a child: its limits, and that the child ends with whoever waits for it."""

import asyncio
import os
import signal
import subprocess
import sys
import time

import pytest

from testbed.server import eventually
from tests.documents.support import LIMITS, call, children_of, state_and_parent
from tests.support.service import until
from tts_server.documents import read_document
from tts_server.documents.child import MAX_RESULT_BYTES, LimitReached
from tts_server.errors import InvalidInput

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces every limit.")

MIB = 2**20
A_CLIENT = """
import asyncio, functools, time
from tts_server.documents import child, forkserver, upload
limits = forkserver.ResourceLimits(5, 2**27)
asyncio.run(child.call_in_child(functools.partial(time.sleep, 60), limits, upload.prepare_for_texts))
"""


def has_ended(process):
    return state_and_parent(process)[0] in ("gone", "Z")


async def test_each_call_has_a_new_process_that_gives_way_to_the_server():
    assert len({os.getpid(), await call(os.getpid), await call(os.getpid)}) == 3
    assert await call(os.nice, 0) == min(os.nice(0) + 10, 19)


@pytest.mark.parametrize("can_fork", [True, False])
async def test_a_refusal_arrives_whole(can_fork, monkeypatch):
    if not can_fork:
        monkeypatch.delattr(os, "fork")
    with pytest.raises(InvalidInput, match=r"'a\.png' is an image") as refused:
        await call(read_document, b"\x89PNG", "a.png")
    assert refused.value.code == "unsupported_file"


async def test_native_code_is_stopped_at_the_limit_on_cpu_time():
    with pytest.raises(LimitReached, match=r"0\.05 s of CPU time"):
        await call(sum, range(10**15), limits=LIMITS._replace(cpu_seconds=0.05))


@pytest.mark.parametrize(
    "code",
    ["len(bytes(2**32))", "len(bytes(110 * 2**20))", "bytes(110 * 2**20)[2**40]", "__import__('os').abort()"],
    ids=["refused", "passed-and-freed", "passed-and-failed", "aborted"],
)
async def test_nothing_counts_that_passed_the_limit_on_memory(code):
    assert await call(eval, "len(bytes(90 * 2**20))") == 90 * MIB
    with pytest.raises(LimitReached, match="100 MiB of memory"):
        await call(eval, code)


async def test_a_result_is_bounded():
    with pytest.raises(LimitReached, match="32 MiB for its result"):
        await call(bytes, MAX_RESULT_BYTES + 1)


async def test_a_cancel_kills_the_child():
    fork_server = await call(os.getppid)
    waiting = asyncio.create_task(call(time.sleep, 60))
    await until(lambda: children_of(fork_server))
    waiting.cancel()
    await until(lambda: not children_of(fork_server))


async def test_a_dead_fork_server_is_replaced():
    os.kill(fork_server := await call(os.getppid), signal.SIGKILL)
    await until(lambda: has_ended(fork_server))
    assert await call(os.getppid) != fork_server


@pytest.mark.slow
def test_nothing_outlives_a_killed_client():
    with subprocess.Popen([sys.executable, "-c", A_CLIENT]) as client:
        try:
            [fork_server] = eventually(lambda: children_of(client.pid))
            [child] = eventually(lambda: children_of(fork_server))
        finally:
            client.kill()
    eventually(lambda: has_ended(child) and has_ended(fork_server))
