"""A child process that calls functions for an event loop, and so takes their work out of the reach of its GIL.

The calls of one turn of the loop go to the child as one batch. It makes them in order, and answers in batches too.
"""

import asyncio
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, TypeVarTuple

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

# The first answers of a long batch leave after this many seconds of work.
ANSWER_INTERVAL = 0.008
# Only so many calls that can wait are with the child at once, so an urgent one finds a short queue.
MAX_PATIENT_CALLS = 4
_LENGTH_BYTES = 4


def timed(function: Callable[[*Arguments], Result], *arguments: *Arguments) -> tuple[Result, float]:
    """A call's result, and the CPU seconds that it took."""
    began = time.thread_time()
    return function(*arguments), time.thread_time() - began


class WorkerProcess:
    """The child as the event loop sees it. It takes calls at once, and answers them when it has started."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            # Its own session keeps Ctrl-C from it, since work goes on during a drain. It ends when its socket does.
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,
            )
        self._loop = asyncio.get_running_loop()
        self._unsent: list[object] = []
        self._unanswered: deque[asyncio.Future[Any]] = deque()
        self._patient_calls = asyncio.Semaphore(MAX_PATIENT_CALLS)
        self._writer: asyncio.StreamWriter | None = None
        self._reading = asyncio.create_task(self._read(ours))
        self.is_alive = True
        self.has_answered = False

    def call(
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> asyncio.Future[tuple[Result, float]]:
        """As `timed`, for a function at a module's top level. Fails with ChildProcessError, whatever went wrong."""
        self._unanswered.append(answer := self._loop.create_future())
        if not self.is_alive:
            self._fail_unanswered()
            return answer
        if not self._unsent:
            self._loop.call_soon(self._send)
        self._unsent.append((function, arguments))
        return answer

    async def call_patiently(
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> tuple[Result, float]:
        """As `call`, for work that later calls may overtake."""
        async with self._patient_calls:
            return await self.call(function, *arguments)

    async def close(self) -> None:
        self._child.kill()
        await self._reading

    def _send(self) -> None:
        if self._writer and self._unsent and not self._writer.is_closing():
            self._writer.write(pickle.dumps(self._unsent, pickle.HIGHEST_PROTOCOL))
            self._unsent.clear()

    async def _read(self, ours: socket.socket) -> None:
        try:
            reader, self._writer = await asyncio.open_connection(sock=ours, limit=2**20)
            self._send()
            with suppress(asyncio.IncompleteReadError, OSError):
                while True:
                    length = int.from_bytes(await reader.readexactly(_LENGTH_BYTES))
                    self.has_answered = True
                    for outcome in pickle.loads(await reader.readexactly(length)):
                        self._answer(outcome)
        finally:
            self.is_alive = False
            (self._writer or ours).close()
            self._fail_unanswered()
            self._child.kill()
            self._child.wait()

    def _fail_unanswered(self) -> None:
        while self._unanswered:
            self._answer(ChildProcessError("A worker process has ended."))

    def _answer(self, outcome: object) -> None:
        if (answer := self._unanswered.popleft()).cancelled():
            return
        if isinstance(outcome, Exception):
            answer.set_exception(outcome)
        else:
            answer.set_result(outcome)


def _serve(connection: socket.socket) -> None:
    calls = connection.makefile("rb")
    outcomes: list[object] = []
    while True:
        batch, answer_at = pickle.load(calls), time.monotonic() + ANSWER_INTERVAL
        for count, (function, arguments) in enumerate(batch, 1):
            try:
                outcomes.append(timed(function, *arguments))
            except Exception as error:  # A library's own errors may not survive pickling.
                outcomes.append(ChildProcessError(f"{type(error).__name__}: {error}"))
            if count == len(batch) or time.monotonic() > answer_at:
                answers = pickle.dumps(outcomes)
                connection.sendall(len(answers).to_bytes(_LENGTH_BYTES) + answers)
                outcomes, answer_at = [], time.monotonic() + ANSWER_INTERVAL


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd may send it to every process, and a drain follows.
    if sys.platform == "linux":  # On a shared core, each batch of calls would otherwise interrupt the loop's turn.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        _serve(socket.socket(fileno=sys.stdin.fileno()))
