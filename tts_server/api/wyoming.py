from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tts_server.speech.service import Service


@asynccontextmanager
async def listening(service: Service) -> AsyncIterator[None]:
    yield
