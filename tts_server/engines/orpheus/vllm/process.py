"""The vLLM host as the service sees it: a process group of its own, which cannot outlive the service.

In the service's own process, vLLM would import the user's script a second time, write to standard output, change the
environment, hold the interpreter for seconds at a time, and take Ctrl-C before running utterances had finished.
"""

import asyncio
import contextlib
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Self

from tts_server.engines.machine import has_flashinfer_kernels, search_path
from tts_server.engines.orpheus.vllm.log import Log
from tts_server.engines.orpheus.vllm.messages import Channel, Failure, Fault, Loaded, Message
from tts_server.engines.threads import in_daemon_thread
from tts_server.errors import InvalidSettings

_HOST = "tts_server.engines.orpheus.vllm.host"
_TIDY_SECONDS = 1.0
_KILL_SECONDS = 10.0
_MAX_SOCKET_FOLDER = 50
"""A Unix socket's path has about a hundred characters, and vLLM adds a UUID."""


class HostProcess:
    """The child that runs vLLM, with the channel to it and its log."""

    def __init__(self, channel: Channel, child: subprocess.Popen[bytes], scratch: str) -> None:
        assert child.stdout is not None
        self._channel = channel
        self._child = child
        self._scratch = scratch
        self._log = Log(child.stdout, echo=bool(os.environ.get("VLLM_LOGGING_LEVEL")))
        self._ending: asyncio.Task[None] | None = None

    @classmethod
    async def launch(cls) -> Self:
        flashinfer = await in_daemon_thread(has_flashinfer_kernels)
        ours, theirs = socket.socketpair()
        with theirs:
            channel = await Channel.over(ours)
            try:
                short_enough = len(tempfile.gettempdir()) <= _MAX_SOCKET_FOLDER
                scratch = tempfile.mkdtemp(prefix="tts-", dir=None if short_enough else "/tmp")
                child = _spawn(theirs.fileno(), scratch, _environment(scratch, flashinfer=flashinfer))
                return cls(channel, child, scratch)
            except OSError as error:
                channel.close()
                raise Failure(Fault.ENGINE, f"Its process or temporary folder cannot be made: {error}") from error

    def send(self, message: Message) -> None:
        try:
            self._channel.send(message)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise InvalidSettings(f"engine_args cannot be sent to vLLM: {error}. Use plain values.") from None

    async def receive(self) -> Message:
        """The host's next message. If it has failed, ends what is left of it and raises the Failure."""
        message = await self._channel.receive()
        if isinstance(message, Loaded):
            self._log.cause = None  # vLLM got over whatever it has logged so far.
        if message is not None and not isinstance(message, Failure):
            return message
        await self.end()
        if message is None or message.fault is Fault.CORE:
            silent = "Its process ended without a word; the system may have killed it for lack of memory."
            raise Failure(Fault.ENGINE, self._log.cause or silent)
        if message.fault is Fault.TUNING:
            message.cause = self._log.cause or message.cause
        raise message

    async def end(self) -> None:
        """Returns when all of the host's processes are gone, and their memory is free."""
        self._ending = self._ending or asyncio.create_task(self._end())
        await asyncio.shield(self._ending)

    async def _end(self) -> None:
        self._channel.close()
        self._signal_group(signal.SIGUSR1)  # It ends all but the process that tidies up: see host.py.
        try:
            await _until(self._log.ended.is_set, _TIDY_SECONDS)
        finally:
            self._signal_group(signal.SIGKILL)
            assert self._child.stdin is not None
            self._child.stdin.close()
            shutil.rmtree(self._scratch, ignore_errors=True)
        await _until(lambda: self._child.poll() is not None and self._log.ended.is_set(), _KILL_SECONDS)

    def _signal_group(self, number: signal.Signals) -> None:
        # The host has not been waited for yet, so its id cannot be anyone else's.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, number)


async def _until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.01)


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


def _environment(scratch: str, *, flashinfer: bool) -> dict[str, str]:
    defaults = {
        "VLLM_RPC_BASE_PATH": scratch,
        # Its processes meet on this machine. Without this, it looks for the address that faces the internet.
        "VLLM_HOST_IP": "127.0.0.1",
        # This only keeps the CPU build from putting its one worker in a third process, as a GPU never does.
        "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
        # Threads that spin while they wait would take the cores that the codec and the sockets need.
        "OMP_WAIT_POLICY": "PASSIVE",
    }
    if not flashinfer:  # vLLM would pick its sampler all the same, and die while building it.
        defaults["VLLM_USE_FLASHINFER_SAMPLER"] = "0"
    fixed = {
        "PATH": search_path(),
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
