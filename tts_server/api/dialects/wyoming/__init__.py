"""The Wyoming listener, which Home Assistant streams from. The `wyoming` package is imported only if it is on."""

from contextlib import AbstractAsyncContextManager, nullcontext

from tts_server.errors import require_extra
from tts_server.speech.service import Service


def listening(service: Service, max_connections: int) -> AbstractAsyncContextManager[object]:
    if service.settings.wyoming_port is None:
        return nullcontext()
    require_extra("wyoming", "wyoming")
    from tts_server.api.dialects.wyoming.listener import WyomingListener

    return WyomingListener(service, max_connections)
