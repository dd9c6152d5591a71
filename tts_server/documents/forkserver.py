"""A helper process that forks a child for each call, under limits on memory and CPU time. `child.py` is its client.

Starting Python and importing a reader takes most of a second, and a fork a few milliseconds. The server itself cannot
fork, since it has threads and holds a GPU.

A request on standard input is the name of a function to prepare with, and two sockets. The child reads its call
from the first and writes the outcome there. When the client stops writing to the second, the *lifeline*, the child is
killed and its exit code is sent back. The system closes a dead client's sockets, so no child outlives it.
"""

import contextlib
import functools
import gc
import os
import pickle
import pkgutil
import selectors
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import BinaryIO, NamedTuple, NoReturn

from tts_server.errors import TTSError

REQUEST_BYTES = 128
OUT_OF_MEMORY = 3
"""The exit code of a child that passed its limit on memory."""
# A busy core then gives the child a tenth of its time. With less, no book would be read while a job runs.
NICENESS = 10
# Parsers may take a failed allocation for the end of the file, or for damage. So allocations fail only well past the
# limit, and what a child found after it passed the limit does not count.
SPARE_MEMORY = 2**26


class ResourceLimits(NamedTuple):
    """The CPU time and the memory that a child may use."""

    cpu_seconds: float
    memory: int
    """In bytes, beyond what the child starts with."""


def serve() -> None:
    """Answer requests until the client is gone."""
    requests, selector = socket.socket(fileno=0), selectors.DefaultSelector()
    selector.register(requests, selectors.EVENT_READ)
    try:
        while True:
            for key, _ in selector.select():
                if key.data:
                    selector.unregister(key.fd)
                    _end_child(key.data, key.fd)
                    continue
                request, descriptors, _, _ = socket.recv_fds(requests, REQUEST_BYTES, 2)
                if not request:
                    return
                channel, lifeline = descriptors
                _prepare(request.decode().strip())
                if not (child := os.fork()):
                    _child_main(channel, [lifeline, *(each.fd for each in selector.get_map().values())])
                os.close(channel)
                selector.register(lifeline, selectors.EVENT_READ, child)
    finally:
        for key in selector.get_map().values():
            if key.data:
                _end_child(key.data, key.fd)


def answer(calls: BinaryIO, outcomes: BinaryIO) -> None:
    """Make one call, and write its result or its TTSError."""
    limits, call = pickle.load(calls), pickle.load(calls)
    ceiling = _apply(limits)
    try:
        outcome = call()
    except TTSError as error:
        outcome = error
    finally:
        if _peak_memory() > ceiling:
            os._exit(OUT_OF_MEMORY)
    pickle.dump(outcome, outcomes)
    outcomes.flush()


@functools.cache
def _prepare(function: str) -> None:
    pkgutil.resolve_name(function)()
    gc.freeze()  # Or a child's collector would copy every page that it visits.


def _end_child(child: int, lifeline: int) -> None:
    os.kill(child, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with contextlib.suppress(OSError):
        os.write(lifeline, b"%d" % code)
    os.close(lifeline)


def _child_main(channel: int, inherited: list[int]) -> NoReturn:
    code = 1
    try:
        for descriptor in inherited:
            os.close(descriptor)
        os.nice(NICENESS)
        # Not closed here: the client takes the channel's end to mean that the exit code is final.
        answer(open(channel, "rb", closefd=False), open(channel, "wb", closefd=False))  # noqa: SIM115
        code = 0
    except MemoryError:
        code = OUT_OF_MEMORY
    except (EOFError, ConnectionError, pickle.UnpicklingError):
        pass  # The client has left.
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(code)


def _apply(limits: ResourceLimits) -> int:
    """Have the system enforce the limits as far as it can, and return the peak of memory that they allow."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # Unhandled, the signal ends the process even inside a native parser.
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, limits.cpu_seconds)
        if mapped := _peak_memory():
            with contextlib.suppress(ValueError):  # A stricter limit of the operator's stays.
                resource.setrlimit(resource.RLIMIT_AS, (mapped + limits.memory + SPARE_MEMORY,) * 2)
    return _peak_memory() + limits.memory


def _peak_memory() -> int:
    """The most bytes that this process has had mapped. Only Linux tells that, and only Linux enforces a limit."""
    try:
        return 1024 * int(Path("/proc/self/status").read_bytes().partition(b"VmPeak:")[2].split()[0])
    except (OSError, IndexError):
        return 0
