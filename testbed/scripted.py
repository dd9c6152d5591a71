"""A token source that plays given ids in this process, for tests and benchmarks that need no model."""

import asyncio

from tts_server.engines.base import BudgetExhausted
from tts_server.engines.orpheus.source import SourceLimits
from tts_server.errors import EngineUnavailable
from tts_server.snac import SLOTS, TOKENS_PER_SECOND


class ScriptedSource:
    """Replies with `script`: a list of ids, or a function from a GenerationRequest to one.

    The ids come `piece` at a time, at once or at `speed` times real time. As with a model, ending the speech
    takes one more token, so a script that leaves no room for it ends in BudgetExhausted.
    """

    remote = False

    def __init__(self, script, *, piece=SLOTS, speed=None, streams=256, context=2048):
        self._script = script if callable(script) else lambda request: script
        self._piece = piece
        self._speed = speed
        self._limits = SourceLimits(streams, context)
        self._closed = asyncio.Event()
        self.last_request = None
        self.running = 0

    async def prepare(self):
        pass

    async def start(self, report):
        return self._limits

    def fingerprint(self, adapter):
        return f"scripted {adapter}"

    async def generate(self, request, slack=None):
        self.last_request = request
        ids = self._script(request)[: request.max_tokens]
        clock = asyncio.get_running_loop().time
        began = clock()
        self.running += 1
        try:
            for start in range(0, len(ids), self._piece):
                piece = ids[start : start + self._piece]
                # Due times count from the start, so a late wake-up does not delay the pieces after it.
                due = (start + len(piece)) / (TOKENS_PER_SECOND * self._speed) if self._speed else 0
                await asyncio.sleep(began + due - clock())
                yield piece
        finally:
            self.running -= 1
        if len(ids) == request.max_tokens:
            raise BudgetExhausted

    async def watch(self):
        await self._closed.wait()
        raise EngineUnavailable("The scripted source was closed.")

    async def close(self):
        self._closed.set()
