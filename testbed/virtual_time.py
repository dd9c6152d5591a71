"""Run async code on a clock that jumps to the next timer, so that minutes of load take moments and never vary."""

import asyncio
import functools
import selectors
import time
from unittest import mock


class _SkippingSelector(selectors.DefaultSelector):
    now = 1000.0
    busy = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        self.now += timeout
        return super().select(0)


def run_in_virtual_time(coroutine):
    """Only for code that uses no threads or sockets."""
    selector = _SkippingSelector()
    with (
        mock.patch.object(time, "monotonic", lambda: selector.now),
        mock.patch.object(time, "thread_time", lambda: selector.busy),
        asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selector)) as runner,
    ):
        return runner.run(coroutine)


def hold_loop(seconds, *, cpu=True):
    """Let time pass with the event loop at work, or without `cpu`, with its core taken by another program."""
    selector = asyncio.get_running_loop()._selector
    selector.now += seconds
    selector.busy += seconds * cpu


def virtual(test):
    @functools.wraps(test)
    def run(**arguments):
        run_in_virtual_time(test(**arguments))

    return run
