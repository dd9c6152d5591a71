"""A service on an event loop and a thread of its own, so that any thread and any loop can use it."""

import asyncio
import atexit
import contextlib
import logging
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, InvalidStateError
from functools import partial
from typing import Any, TypeVar

from tts_server.errors import NotReady
from tts_server.speech.service import Service
from tts_server.utils.forks import free_locks_in_children

logger = logging.getLogger(__name__)

Value = TypeVar("Value")

CLOSE_TIMEOUT = 30.0


class LoopThread:
    """The thread that runs a service's event loop, and takes work for it from any other thread.

    However the loop ends, all work that it has not finished fails with a TTSError, so no caller waits for ever.
    """

    def __init__(self, service: Service) -> None:
        free_locks_in_children()
        self._service = service
        self._process = os.getpid()
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._lock = threading.RLock()
        self._closed = False
        self._crash: BaseException | None = None
        self._pending: set[Future[Any]] = set()
        self._thread = threading.Thread(target=self._run, name="tts-service", daemon=True)
        self._thread.start()
        atexit.register(self.close)
        self.loaded = self.submit(self._load())

    @property
    def service(self) -> Service:
        self.check_process()
        if self._crash:
            raise self._closed_error()
        return self._service

    @property
    def is_inherited(self) -> bool:
        """Whether this process is a fork. It then has no such thread, and the engine and files are the parent's."""
        return os.getpid() != self._process

    def check_process(self) -> None:
        if self.is_inherited:
            raise NotReady(
                "This synthesizer was made before a fork, and works only in the parent. Make a new one in the child.",
                code="forked",
            )

    async def until_loaded(self) -> None:
        """Wait for the engine, on any loop. A cancel does not stop the loading."""
        self.check_process()
        await asyncio.shield(asyncio.wrap_future(self.loaded))

    def submit(self, work: Coroutine[Any, Any, Value]) -> Future[Value]:
        if self.is_inherited:
            work.close()
            self.check_process()
        with self._lock:
            if self._closed:
                work.close()
                raise self._closed_error()
            future: Future[Value] = Future()
            self._pending.add(future)
            self._loop.call_soon_threadsafe(self._start, work, future)
            return future

    def call(self, callback: Callable[[], object]) -> None:
        """Run `callback` on the loop soon, unless the loop is gone."""
        if not self.is_inherited:
            with contextlib.suppress(RuntimeError):
                self._loop.call_soon_threadsafe(callback)

    def close(self) -> None:
        if self.is_inherited:
            return
        with self._lock:
            self._closed = True
        atexit.unregister(self.close)
        self.call(self._closing.set)
        if threading.current_thread() is not self._thread:
            self._thread.join(CLOSE_TIMEOUT)

    async def _load(self) -> None:
        self._service.start()
        try:
            await self._service.wait_until_ready()
        finally:
            # Exit handlers run last to first, and ours must come before those that the engine has just added.
            atexit.unregister(self.close)
            if not self._closed:
                atexit.register(self.close)

    def _start(self, work: Coroutine[Any, Any, Value], future: Future[Value]) -> None:
        task = self._loop.create_task(work)
        task.add_done_callback(partial(self._finish, future))
        future.add_done_callback(lambda done: self.call(task.cancel) if done.cancelled() else None)

    def _finish(self, future: Future[Value], task: asyncio.Task[Value]) -> None:
        self._pending.discard(future)
        # To a caller who did not cancel, a CancelledError would look like the cancel of their own task.
        error = self._closed_error() if task.cancelled() else task.exception()
        with contextlib.suppress(InvalidStateError):  # The caller has cancelled it, or it has been failed.
            if error:
                future.set_exception(error)
            else:
                future.set_result(task.result())

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            try:
                runner.run(self._closing.wait())
            except BaseException as error:  # Such as a library's sys.exit(), which asyncio lets through.
                logger.exception("The synthesizer's event loop has ended.")
                self._crash = error
                self._closing.set()
                self._fail_pending()
            try:
                runner.run(self._shut_down())
            finally:
                self._fail_pending()

    async def _shut_down(self) -> None:
        await self._service.aclose()
        # Callers' requests have just been failed. Let them learn why before the loop cancels what is left.
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others, timeout=1)

    def _fail_pending(self) -> None:
        with self._lock:
            self._closed = True
        while self._pending:
            with contextlib.suppress(InvalidStateError):
                self._pending.pop().set_exception(self._closed_error())

    def _closed_error(self) -> NotReady:
        cause = f", since its event loop ended with {self._crash!r}" if self._crash else ""
        return NotReady(f"This synthesizer is closed{cause}. Make a new one.", code="closed")
