"""A service that lives for as long as one command."""

import asyncio
import contextlib
import signal
from collections.abc import AsyncIterator

from tts_server.config.settings import Settings
from tts_server.speech.service import Service


@contextlib.asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Service]:
    """Yields the service once it is ready. Like Ctrl-C, SIGTERM cancels the task, so that it tidies up."""
    service = Service(settings, calibrate=False)
    service.engine.trust_callers()
    with contextlib.suppress(NotImplementedError):
        if task := asyncio.current_task():
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    service.start()
    async with contextlib.aclosing(service):
        await service.wait_until_ready()
        yield service
