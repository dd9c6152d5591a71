"""The order of the calls to a network. They run one at a time, since ONNX Runtime spreads each over all cores."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

Urgency = Callable[[], tuple[float, int]]
"""A call's slack as `Feedback` tells it, and the number of its request."""

# A listener's next segment reaches the engine within this many seconds of the last one's end.
_HAND_OVER_SECONDS = 0.01
_CALLS_REMEMBERED = 16
# A turn starts with a short segment, so the next call may be this many times as long as any before it.
_CALL_GROWTH = 2


@dataclass(eq=False)
class _QueuedCall:
    urgency: Urgency
    since: float
    granted: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def is_listener(self) -> bool:
        return math.isfinite(self.urgency()[0])


class CallQueue:
    """A lock that goes to the most urgent call. A listener does not even wait for a file that holds it.

    No sound comes until a call ends, so a turn that begins at the wrong moment leaves a gap in one that is being heard.
    It therefore waits, for up to `max_wait` seconds, until those have enough to play.
    """

    def __init__(self, max_wait: float) -> None:
        self._max_wait = max_wait
        self._calls: list[_QueuedCall] = []
        self._durations: deque[float] = deque([0.0], _CALLS_REMEMBERED)

    @asynccontextmanager
    async def hold(self, urgency: Urgency) -> AsyncIterator[None]:
        call = _QueuedCall(urgency, time.monotonic())
        self._calls.append(call)
        self._pass_on()
        try:
            await call.granted.wait()
            began = time.monotonic()
            yield
            self._durations.append(time.monotonic() - began)
        finally:
            self._calls.remove(call)
            # Deferred, so that the next call for the same caller can compete.
            asyncio.get_running_loop().call_later(_HAND_OVER_SECONDS * call.is_listener, self._pass_on)

    def _pass_on(self) -> None:
        running = [call for call in self._calls if call.granted.is_set()]
        if self._calls and not any(call.is_listener for call in running):
            safe_slack = _CALL_GROWTH * max(self._durations) * sum(call.is_listener for call in self._calls)
            first = min(self._calls, key=lambda call: self._precedence(call, safe_slack))
            if first.is_listener or not running:
                first.granted.set()

    def _precedence(self, call: _QueuedCall, safe_slack: float) -> tuple[float, int]:
        """A new turn ranks as a listener with `safe_slack`, which just outlasts a long call for each listener."""
        slack, number = call.urgency()
        is_new_turn = slack <= 0 and time.monotonic() - call.since < self._max_wait
        return safe_slack if is_new_turn else slack, number
