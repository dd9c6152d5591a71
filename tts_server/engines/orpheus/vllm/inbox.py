"""Where one request's tokens wait for their reader."""

from tts_server.engines.naps import nap_seconds
from tts_server.engines.orpheus.source import Slack
from tts_server.engines.orpheus.vllm.messages import Ended, Tokens
from tts_server.snac import SLOTS
from tts_server.utils.aio import Notifier

# As many frames as one step of the codec takes, so there is nothing to gain by waiting for more.
WAKING_TOKENS = 8 * SLOTS


class Inbox:
    """The request's max_tokens bounds it. While the listener has audio in hand, the reader naps."""

    def __init__(self, slack: Slack) -> None:
        self._slack = slack
        self._ids: list[int] = []
        self._wakes_at = 1
        self._is_closed = False
        self._changed = Notifier()
        self.ending: Ended | None = None
        """It stays None if the engine is lost."""

    def put(self, reply: Tokens | Ended) -> None:
        if isinstance(reply, Ended):
            self.ending = reply
            self.close()
            return
        self._ids += reply.ids
        if len(self._ids) >= self._wakes_at:
            self._changed.notify()

    def close(self) -> None:
        self._is_closed = True
        self._changed.notify()

    async def take(self) -> list[int]:
        """All the ids that have gathered, and none once it is closed and empty."""
        if nap := nap_seconds(self._slack()):
            self._wakes_at = WAKING_TOKENS
            await self._changed.until(self._has_enough, nap)
            self._wakes_at = 1
        await self._changed.until(self._has_enough)
        ids, self._ids = self._ids, []
        return ids

    def _has_enough(self) -> bool:
        return self._is_closed or len(self._ids) >= self._wakes_at
