"""A service on an event loop and a thread of its own, so that any thread and any loop can use it."""

import asyncio
import atexit
import contextlib
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from tts_server.errors import NotReady
from tts_server.speech.service import Service

Value = TypeVar("Value")

CLOSE_TIMEOUT = 30.0


class LoopThread:
    """Runs a service's event loop on a thread, and takes work for it from any other."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._process = os.getpid()
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._lock = threading.RLock()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="tts-service", daemon=True)
        self._thread.start()
        atexit.register(self.close)
        self.loaded = self.submit(self._load())

    @property
    def service(self) -> Service:
        self.check_process()
        return self._service

    @property
    def is_inherited(self) -> bool:
        """A fork copies no threads, and the engine and the files that it sees are still the parent's."""
        return os.getpid() != self._process

    def check_process(self) -> None:
        if self.is_inherited:
            raise NotReady(
                "This synthesizer was made before a fork, and works only in the parent. Make a new one in the child.",
                code="forked",
            )

    async def until_loaded(self) -> None:
        """For any loop. A cancel leaves the loading to go on."""
        self.check_process()
        await asyncio.shield(asyncio.wrap_future(self.loaded))

    def submit(self, work: Coroutine[Any, Any, Value]) -> Future[Value]:
        if self.is_inherited:
            work.close()
            self.check_process()
        with self._lock:
            if self._closed:
                work.close()
                raise NotReady("This synthesizer is closed. Make a new one.", code="closed")
            return asyncio.run_coroutine_threadsafe(work, self._loop)

    def call(self, callback: Callable[[], None]) -> None:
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
        self.service.start()
        try:
            await self.service.wait_until_ready()
        finally:
            # Exit handlers run last to first, and ours must come before those that the engine has just added.
            atexit.unregister(self.close)
            if not self._closed:
                atexit.register(self.close)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        await self._closing.wait()
        await self.service.aclose()
        # Callers' requests have just been failed. Let them learn why before the loop cancels what is left.
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others, timeout=1)
