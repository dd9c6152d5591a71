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
from typing import Self

from tts_server.engines.orpheus.embedded.log import Log
from tts_server.engines.orpheus.embedded.messages import Channel, Failure, Fault, Message
from tts_server.errors import InvalidSettings

_HOST = "tts_server.engines.orpheus.embedded.host"
_ORDERLY_EXIT_SECONDS = 1.0
_KILL_SECONDS = 10.0
_LONGEST_SOCKET_FOLDER = 50
"""A Unix socket's path has about a hundred characters, and vLLM adds a UUID."""


class HostProcess:
    def __init__(self, channel: Channel, child: subprocess.Popen[bytes], scratch: str) -> None:
        assert child.stdout is not None
        self._channel = channel
        self._child = child
        self._scratch = scratch
        self._log = Log(child.stdout, echo=bool(os.environ.get("VLLM_LOGGING_LEVEL")))
        self._ending: asyncio.Task[None] | None = None

    @classmethod
    async def launch(cls) -> Self:
        ours, theirs = socket.socketpair()
        with theirs:
            channel = await Channel.over(ours)
            short_enough = len(tempfile.gettempdir()) <= _LONGEST_SOCKET_FOLDER
            scratch = tempfile.mkdtemp(prefix="tts-", dir=None if short_enough else "/tmp")
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", _HOST, str(theirs.fileno()), scratch],
                stdin=subprocess.PIPE,  # Never written to: its end tells the host that this process is gone.
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                env=_environment(scratch),
                start_new_session=True,
            )
        return cls(channel, child, scratch)

    def send(self, message: Message) -> None:
        try:
            self._channel.send(message)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise InvalidSettings(f"engine_args cannot be sent to vLLM: {error}. Use plain values.") from None

    async def receive(self) -> Message:
        """The host's next message. If it has failed, ends what is left of it and raises the Failure."""
        message = await self._channel.receive()
        if message is not None and not isinstance(message, Failure):
            self._log.cause = None  # vLLM got over whatever it has logged so far.
            return message
        await self.end()
        if message is None or message.fault is Fault.CORE:
            silent = "Its process ended without a word; the system may have killed it for lack of memory."
            raise Failure(Fault.ENGINE, self._log.cause or silent)
        raise message

    async def end(self) -> None:
        """Returns when all of the host's processes are gone, and their memory is free."""
        self._ending = self._ending or asyncio.create_task(self._end())
        await asyncio.shield(self._ending)

    async def _end(self) -> None:
        self._channel.close()
        try:
            # Given a moment, vLLM removes the shared memory that its workers use.
            await self._until_gone(_ORDERLY_EXIT_SECONDS)
        finally:
            # The host has not been waited for yet, so its id cannot be anyone else's.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
            assert self._child.stdin is not None
            self._child.stdin.close()
            shutil.rmtree(self._scratch, ignore_errors=True)
        await self._until_gone(_KILL_SECONDS)
        with contextlib.suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(self._child.wait, _KILL_SECONDS)

    async def _until_gone(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self._log.ended.is_set() and time.monotonic() < deadline:
            await asyncio.sleep(0.01)


def _environment(scratch: str) -> dict[str, str]:
    defaults = {
        "VLLM_RPC_BASE_PATH": scratch,
        # The plan numbers the cards as nvidia-smi does.
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        # This only keeps the CPU build from putting its one worker in a third process, as a GPU never does.
        "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    }
    fixed = {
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
