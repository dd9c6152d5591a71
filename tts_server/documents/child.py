"""The client of `forkserver.py`: a call in a child process, with limits on its memory, CPU time and result."""

import asyncio
import atexit
import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

from tts_server.documents import forkserver
from tts_server.documents.archive import MIB
from tts_server.documents.forkserver import ResourceLimits
from tts_server.errors import TTSError

Value = TypeVar("Value")

MAX_RESULT_BYTES = 2**25
_CHUNK_BYTES = 2**18


class LimitReached(Exception):
    """The error for a child that was stopped at a limit. The message says which, as in "5 s of CPU time"."""


class _ForkServer:
    """The process that runs `forkserver.serve`. It starts at the first call, and again if it has died."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def fork(self, prepare: Callable[[], None], channel: socket.socket, lifeline: socket.socket) -> None:
        request = f"{prepare.__module__}:{prepare.__name__}".encode().ljust(forkserver.REQUEST_BYTES)
        with self._lock:
            if self._running is None or self._running[0].poll() is not None:
                self.close()
                self._running = self._start()
            socket.send_fds(self._running[1], [request], [channel.fileno(), lifeline.fileno()])

    def close(self) -> None:
        if self._running:
            (process, requests), self._running = self._running, None
            requests.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)

    def _start(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        ours, theirs = socket.socketpair()
        with theirs:
            # Its own group keeps Ctrl-C away. Its own session would void `nice`, which Linux weighs within each.
            process = subprocess.Popen(
                _command("serve()"), stdin=theirs.fileno(), stdout=subprocess.DEVNULL, process_group=0
            )
        ours.setblocking(False)
        return process, ours


_FORK_SERVER = _ForkServer()
atexit.register(_FORK_SERVER.close)


def limits_for(size: int) -> ResourceLimits:
    """What a file of `size` bytes may take. A Word file is the costliest real kind, at 19 s and 430 MiB for 1 MB."""
    return ResourceLimits(min(5 + 50 * size / MIB, 60), min(256 * MIB + 1024 * size, 1024 * MIB))


async def call_in_child(call: Callable[[], Value], limits: ResourceLimits, prepare: Callable[[], None]) -> Value:
    """What `call` returns, or its TTSError. A cancel kills the child.

    `prepare` is a module's function that loads what `call` needs. It runs once, and later children inherit its work.
    Raises LimitReached, or OSError if no child could be had.
    """
    request = pickle.dumps(limits) + pickle.dumps(call)
    code, result = await (_fork(request, prepare) if hasattr(os, "fork") else _spawn(request))
    if code == 1:
        raise RuntimeError("A child process failed. Its traceback is on standard error.")
    if code < 0 and code == -signal.SIGPROF:
        raise LimitReached(f"{limits.cpu_seconds:.2g} s of CPU time")
    # Native code that is refused memory aborts, and the system kills a process to free some.
    if code:
        raise LimitReached(f"{limits.memory // 2**20:,} MiB of memory")
    outcome: Value | TTSError = pickle.loads(result)
    if isinstance(outcome, TTSError):
        raise outcome
    return outcome


async def _fork(request: bytes, prepare: Callable[[], None]) -> tuple[int, bytes]:
    loop = asyncio.get_running_loop()
    with contextlib.ExitStack() as sockets:
        channel, their_channel = map(sockets.enter_context, socket.socketpair())
        lifeline, their_lifeline = map(sockets.enter_context, socket.socketpair())
        with their_channel, their_lifeline:
            _FORK_SERVER.fork(prepare, their_channel, their_lifeline)
        channel.setblocking(False)
        lifeline.setblocking(False)
        await loop.sock_sendall(channel, request)
        result = await _read_to_end(channel)
        lifeline.shutdown(socket.SHUT_WR)
        if not (code := await _read_to_end(lifeline)):
            raise ChildProcessError("the process that starts its readers has died")
        return int(code), result


async def _read_to_end(source: socket.socket) -> bytes:
    received = bytearray()
    while chunk := await asyncio.get_running_loop().sock_recv(source, _CHUNK_BYTES):
        received += chunk
        if len(received) > MAX_RESULT_BYTES:
            raise LimitReached(f"{MAX_RESULT_BYTES // 2**20} MiB for its result")
    return bytes(received)


async def _spawn(request: bytes) -> tuple[int, bytes]:
    """For Windows, which has no fork and enforces none of the limits. A cancel still kills the child."""
    command = _command("answer(sys.stdin.buffer, sys.stdout.buffer)")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        try:
            result, _ = await asyncio.to_thread(child.communicate, request)
        finally:
            child.kill()
    return child.returncode, result


def _command(call: str) -> list[str]:
    return [sys.executable, "-P", "-c", f"import sys, {forkserver.__name__} as forkserver; forkserver.{call}"]
