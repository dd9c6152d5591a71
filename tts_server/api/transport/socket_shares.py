"""Which WebSockets may be open, so that no caller keeps out another."""

from collections.abc import Sized
from typing import Protocol

from tts_server.api.errors import TooManySockets
from tts_server.errors import TTSError

MIN_STRANGERS = 16


class Socket(Protocol):
    @property
    def turns(self) -> Sized: ...

    def hang_up(self, error: TTSError) -> None: ...


class SocketShares:
    """One key may have every socket until another wants some. Those that have not logged in are counted apart."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._strangers: dict[Socket, None] = {}
        self._identities: dict[Socket, str] = {}
        self._held: dict[str, dict[Socket, None]] = {}

    def enter_stranger(self, socket: Socket) -> None:
        if len(self._strangers) >= max(self.limit, MIN_STRANGERS):
            self._evict(next(iter(self._strangers)), "Too many sockets have not logged in. Send the key at once.")
        self._strangers[socket] = None

    def enter(self, socket: Socket, identity: str) -> None:
        """Raises Overloaded if all are in use and this key has its share."""
        self.leave(socket)
        if len(self._identities) >= self.limit:
            most = max(self._held.values(), key=len)
            if len(most) <= len(self._held.get(identity, ())) + 1:
                raise TooManySockets(f"All {self.limit} sockets are in use. Try again shortly.")
            idle = (each for each in most if not each.turns)
            message = "All sockets are in use, and this key had more than its share. Keep fewer open."
            self._evict(next(idle, next(reversed(most))), message)
        self._identities[socket] = identity
        self._held.setdefault(identity, {})[socket] = None

    def leave(self, socket: Socket) -> None:
        self._strangers.pop(socket, None)
        if (identity := self._identities.pop(socket, None)) is not None:
            del self._held[identity][socket]
            if not self._held[identity]:
                del self._held[identity]

    def _evict(self, socket: Socket, message: str) -> None:
        self.leave(socket)
        socket.hang_up(TooManySockets(message))
