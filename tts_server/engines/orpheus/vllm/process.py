"""The vLLM host as the service sees it: a process group of its own, which cannot outlive the service.

In the service's own process, vLLM would import the user's script a second time, write to standard output, change the
environment, hold the interpreter for seconds at a time, and take Ctrl-C before running utterances had finished.
"""

import asyncio
import contextlib
import getpass
import os
import pickle
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Self

from tts_server.engines.machine import search_path
from tts_server.engines.orpheus.vllm.arguments import kernel_variables
from tts_server.engines.orpheus.vllm.messages import Fault, HostChannel, HostFailure, HostMessage, ModelLoaded
from tts_server.errors import InvalidSettings
from tts_server.utils.aio import in_daemon_thread
from tts_server.utils.scratch import note_stray, own_folder, remove_folder, sweep

_HOST = "tts_server.engines.orpheus.vllm.host"
_TIDY_SECONDS = 1.0
_KILL_SECONDS = 10.0
_NOTE_SECONDS = 2.0
_MAX_SOCKET_FOLDER = 35
"""A Unix socket's path has about a hundred characters. We add two folders, and vLLM a UUID."""

_LOG_PREFIX = re.compile(r"^.*?\b(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL) \d\d-\d\d [\d:]+ \[.*?\] ?")
_LOGGED_EXCEPTION = re.compile(r"[\w.]*(?:Error|Exception): (?P<text>\S.*)")
_POINTS_ELSEWHERE = re.compile(r"See (root cause|stack trace)|Engine core initialization failed")
_MAX_LOG_LINE = 1 << 14

SHARED = Path("/dev/shm")
# Python's shared memory and semaphores. Their names are random, so no later process has the same.
_SHARED_PATTERNS = ("psm_*", "sem.mp-*")

_hosts: "weakref.WeakSet[HostProcess]" = weakref.WeakSet()


class HostProcess:
    """The child that runs vLLM, with the channel to it and its log."""

    def __init__(self, channel: HostChannel, child: subprocess.Popen[bytes], scratch: str) -> None:
        assert child.stdout is not None
        self._channel = channel
        self._child = child
        self._scratch = Path(scratch)
        self._log = _HostLog(child.stdout, echo=bool(os.environ.get("VLLM_LOGGING_LEVEL")))
        self._ending: asyncio.Task[None] | None = None
        self._noting = asyncio.create_task(self._keep_noting_shared_memory())
        _hosts.add(self)

    @classmethod
    async def launch(cls, engine_args: Mapping[str, object]) -> Self:
        variables = await in_daemon_thread(partial(kernel_variables, engine_args))
        parent = await in_daemon_thread(_swept_folder_for_sockets)
        ours, theirs = socket.socketpair()
        with theirs:
            channel = await HostChannel.over(ours)
            try:
                scratch = tempfile.mkdtemp(prefix="", dir=own_folder(parent))
                child = _spawn(theirs.fileno(), scratch, _environment(scratch) | variables)
                return cls(channel, child, scratch)
            except OSError as error:
                channel.close()
                raise HostFailure(Fault.ENGINE, f"Its process or temporary folder cannot be made: {error}") from error

    def send(self, message: HostMessage) -> None:
        try:
            self._channel.send(message)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise InvalidSettings(f"engine_args cannot be sent to vLLM: {error}. Use plain values.") from None

    async def receive(self) -> HostMessage:
        """The host's next message. If it has failed, ends what is left of it and raises the Failure."""
        message = await self._channel.receive()
        if isinstance(message, ModelLoaded):
            self._log.cause = None  # vLLM got over whatever it has logged so far.
            self._noting.cancel()
            await self._note_shared_memory()
        if message is not None and not isinstance(message, HostFailure):
            return message
        await self.end()
        if message is None or message.fault is Fault.CORE:
            silent = "Its process ended without a word; the system may have killed it for lack of memory."
            raise HostFailure(Fault.ENGINE, self._log.cause or silent)
        if message.fault is Fault.TUNING:
            message.cause = self._log.cause or message.cause
        raise message

    async def end(self) -> None:
        """Returns when all of the host's processes are gone, and their memory is free."""
        self._ending = self._ending or asyncio.create_task(self._end())
        await asyncio.shield(self._ending)

    async def _note_shared_memory(self) -> None:
        await in_daemon_thread(partial(note_shared_memory, self._child.pid, self._scratch))

    async def _keep_noting_shared_memory(self) -> None:
        """vLLM makes it at some time during a start, which can take minutes."""
        while True:
            await asyncio.sleep(_NOTE_SECONDS)
            await self._note_shared_memory()

    def _detach_after_fork(self) -> None:
        """A copy of the host's standard input would hide the service's death from it."""
        if self._child.stdin and not self._child.stdin.closed:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._child.stdin.fileno(), inheritable=False)

    async def _end(self) -> None:
        self._noting.cancel()
        self._channel.close()
        self._signal_group(signal.SIGUSR1)  # It ends all but the process that tidies up: see host.py.
        try:
            await _until(self._log.ended.is_set, _TIDY_SECONDS)
        finally:
            self._signal_group(signal.SIGKILL)
            assert self._child.stdin is not None
            self._child.stdin.close()
            remove_folder(self._scratch)
        await _until(lambda: self._child.poll() is not None and self._log.ended.is_set(), _KILL_SECONDS)

    def _signal_group(self, number: signal.Signals) -> None:
        # The host has not been waited for yet, so its id cannot be anyone else's.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, number)


def _detach_hosts_after_fork() -> None:
    for host in _hosts:
        host._detach_after_fork()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_detach_hosts_after_fork)


def _spawn(descriptor: int, scratch: str, environment: dict[str, str]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", _HOST, str(descriptor), scratch],
        stdin=subprocess.PIPE,  # Never written to: its end tells the host that this process is gone.
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[descriptor],
        env=environment,
        start_new_session=True,
    )


def _environment(scratch: str) -> dict[str, str]:
    defaults = {
        "VLLM_RPC_BASE_PATH": scratch,
        "TORCHINDUCTOR_CACHE_DIR": _compiler_cache(),
        # Its processes meet on this machine. Without this, it looks for the address that faces the internet.
        "VLLM_HOST_IP": "127.0.0.1",
        # This only keeps the CPU build from putting its one worker in a third process, as a GPU never does.
        "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
        # Threads that spin while they wait would take the cores that the codec and the sockets need.
        "OMP_WAIT_POLICY": "PASSIVE",
    }
    fixed = {
        "PATH": search_path(),
        "TMPDIR": scratch,
        # The plan numbers the cards as nvidia-smi does, and so does vLLM when it asks about one.
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        "VLLM_LOGGING_LEVEL": os.environ.get("VLLM_LOGGING_LEVEL") or "WARNING",
        "VLLM_LOGGING_COLOR": "0",
        "VLLM_NO_USAGE_STATS": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        # A forked core would hold the host's socket open, and hide the host's death.
        "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
        "PYTHONUNBUFFERED": "1",
        "PYTHONPATH": os.pathsep.join(os.fspath(folder) or "." for folder in sys.path),
    }
    return defaults | dict(os.environ) | fixed


def _swept_folder_for_sockets() -> str:
    with contextlib.suppress(OSError):
        if len(os.fsencode(tempfile.gettempdir())) <= _MAX_SOCKET_FOLDER:
            return tempfile.gettempdir()  # The engine's start has swept it.
    sweep("/tmp")
    return "/tmp"


def _compiler_cache() -> str:
    """Where torch keeps compiled kernels by default. They must outlast the scratch folder."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = f"uid_{os.getuid()}"
    return str(Path(tempfile.gettempdir(), f"torchinductor_{user}"))


async def _until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.01)


class _HostLog:
    """The host's output, read on a thread of its own and searched for the cause of a failure."""

    def __init__(self, pipe: IO[bytes], *, echo: bool) -> None:
        self.cause: str | None = None
        """The last exception that says something."""
        self.ended = threading.Event()
        """Set when every process that could write has exited."""
        threading.Thread(target=self._read, args=(pipe, echo), name="tts-vllm-log", daemon=True).start()

    def _read(self, pipe: IO[bytes], echo: bool) -> None:
        with pipe:
            while line := pipe.readline(_MAX_LOG_LINE).decode(errors="replace"):
                self.cause = exception_in(line) or self.cause
                if echo:
                    with contextlib.suppress(Exception):  # vLLM would block if this thread ended.
                        sys.stderr.write(line)
        self.ended.set()


def exception_in(line: str) -> str | None:
    """The text of the exception that a line of vLLM's log reports, if it says something."""
    if prefix := _LOG_PREFIX.match(line):
        if prefix["level"] not in ("ERROR", "CRITICAL"):
            return None
        line = line[prefix.end() :]
    exception = _LOGGED_EXCEPTION.match(line)
    return exception["text"].strip() if exception and not _POINTS_ELSEWHERE.search(line) else None


def note_shared_memory(group: int, scratch: Path) -> None:
    """Have the files in /dev/shm that the process group now maps removed with `scratch`.

    Their place cannot be chosen, and they stay when vLLM's processes are killed. Does nothing without Linux's /proc.
    """
    with suppress(OSError):
        mapped: set[int] = set()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.getpgid(int(process.name)) == group:
                    mapped |= _mapped_inodes(process)
                    # Intel's OpenMP only marks that it is loaded. The name will be another process's, so it goes now.
                    (SHARED / f"__KMP_REGISTERED_LIB_{process.name}_{os.getuid()}").unlink()
        noted = {link.readlink() for link in scratch.glob("*.stray")}
        for file in {file for pattern in _SHARED_PATTERNS for file in SHARED.glob(pattern)} - noted:
            with suppress(OSError):
                if file.stat().st_ino in mapped:
                    note_stray(file, scratch)


def _mapped_inodes(process: Path) -> set[int]:
    """A semaphore is mapped under a name that it no longer has, so only its inode tells."""
    lines = (process / "maps").read_text(errors="replace").splitlines()
    return {int(line.split()[4]) for line in lines if f" {SHARED}/" in line}
