"""Accept Wyoming connections, up to max_sockets of them."""

import asyncio
import logging

from tts_server.api.dialects.wyoming.conversation import WyomingConversation
from tts_server.api.dialects.wyoming.wire import LINGER, _WyomingConnection
from tts_server.api.errors import TooManySockets
from tts_server.api.middleware import bytes_for_text
from tts_server.api.transport.listening import ACCEPTED_AT_ONCE, BACKLOG, is_loopback, listen
from tts_server.speech.service import Service

logger = logging.getLogger(__name__)


class WyomingListener:
    """Listens for as long as it is entered."""

    def __init__(self, service: Service, max_connections: int) -> None:
        self._service = service
        self._settings = service.settings
        self._max_event_size = bytes_for_text(service.settings.max_text_length)
        self._connections: set[asyncio.Task[None]] = set()
        # Half of the connections are left for those that are being told why they are closed.
        self._max_conversations = min(service.settings.max_sockets, max_connections // 2)
        self._max_connections = max_connections
        self._admitted: dict[_WyomingConnection, None] = {}

    async def __aenter__(self) -> None:
        settings = self._settings
        assert settings.wyoming_port is not None
        names = "wyoming_host or wyoming_port"
        listener = listen(settings.wyoming_host, settings.wyoming_port, settings.client_timeout, names)
        self._server = await asyncio.start_server(
            self._accept, sock=listener, limit=self._max_event_size, backlog=ACCEPTED_AT_ONCE
        )
        listener.listen(BACKLOG)
        host, port = listener.getsockname()[:2]
        logger.info("Wyoming will answer on %s port %d.", host, port)
        if not is_loopback(listener):
            logger.warning(
                "Wyoming listens beyond loopback, and its protocol has no keys%s: anyone who can reach that port "
                "can use this server.",
                ", so api_keys do not cover it" if self._settings.key_secrets else "",
            )

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        if self._connections:
            await asyncio.wait(self._connections, timeout=LINGER)
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        wire = _WyomingConnection(reader, writer, self._max_event_size, self._settings.client_timeout)
        if len(self._admitted) >= self._max_conversations:
            self._drop_the_oldest_silent()
        if len(self._admitted) < self._max_conversations:
            self._admitted[wire] = None
        elif len(self._connections) >= self._max_connections:
            wire.abort()
            return
        connection = asyncio.create_task(self._serve(wire))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: wire.abort())

    def _drop_the_oldest_silent(self) -> None:
        if silent := next((wire for wire in self._admitted if wire.is_silent), None):
            del self._admitted[silent]
            silent.abort()

    async def _serve(self, wire: _WyomingConnection) -> None:
        conversation = WyomingConversation(self._service, wire)
        if wire not in self._admitted:
            message = f"All {self._max_conversations} Wyoming connections are in use. Try again shortly."
            conversation.hang_up(TooManySockets(message))
        try:
            await conversation.run()
        finally:
            self._admitted.pop(wire, None)
        await wire.linger()
