"""Run async code on a clock that jumps to the next timer, so that minutes of load take moments and never vary."""

import asyncio
import functools
import selectors
import time
from unittest import mock


class _SkippingSelector(selectors.DefaultSelector):
    now = 1000.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        self.now += timeout
        return super().select(0)


def run_in_virtual_time(coroutine):
    """Only for code that uses no threads or sockets."""
    selector = _SkippingSelector()
    with (
        mock.patch.object(time, "monotonic", lambda: selector.now),
        asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selector)) as runner,
    ):
        return runner.run(coroutine)


def virtual(test):
    @functools.wraps(test)
    def run(**arguments):
        run_in_virtual_time(test(**arguments))

    return run
