"""The reloading of a replica's settings. A replica gets no signal of its own, so it watches its config file."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from tts_server.config.settings import Settings
from tts_server.speech.reload import reload_settings
from tts_server.speech.service import Service

WATCH_PERIOD = 1.0


class ConfigWatch:
    """A watcher that reloads the settings when the config file changes.

    Make it before the settings are first read, so that no change is missed.
    """

    def __init__(self, config: str | None, load: Callable[[], Settings], period: float = WATCH_PERIOD) -> None:
        self._config = config
        self._load = load
        self._period = period
        self._loaded = self._content()

    async def run(self, service: Service) -> None:
        seen = self._loaded
        while self._config:
            await asyncio.sleep(self._period)
            before, seen = seen, await asyncio.to_thread(self._content)
            if seen == before != self._loaded:  # A file that is still changing may be half written.
                self._loaded = seen
                await reload_settings(service, self._load)

    def _content(self) -> bytes | None:
        try:
            return Path(self._config).read_bytes() if self._config else None
        except OSError:  # The reload says why.
            return None
