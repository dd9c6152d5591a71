"""The listening socket, set up for audio, and the number of connections that the file descriptors allow."""

import contextlib
import ipaddress
import socket
import sys
from dataclasses import dataclass
from typing import Self

from tts_server.config.settings import Settings
from tts_server.errors import InvalidSettings

UNSENT_BYTES = 2**16
# asyncio accepts its whole backlog before a connection can be counted. So it is given a small one, and the kernel's
# queue is lengthened afterwards.
ACCEPTED_AT_ONCE = 8
BACKLOG = 2_048

# A hard limit may be infinite, and a child process that closes every descriptor up to it would never start.
MAX_DESCRIPTORS = 2**16
MIN_SPARE_DESCRIPTORS = 160
MIN_CONNECTIONS = 32


def listen(host: str, port: int, client_timeout: float, settings_to_change: str) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InvalidSettings(f"Cannot listen on {host} port {port}: {cause}. Change {settings_to_change}.") from error
    # Connections inherit these. Without the second, the kernel takes minutes of audio for a client that has stopped
    # reading.
    _set_tcp_option(listener, "TCP_NODELAY", 1)
    _set_tcp_option(listener, "TCP_NOTSENT_LOWAT", UNSENT_BYTES)
    set_client_timeout(listener, client_timeout)
    return listener


def set_client_timeout(listener: socket.socket, seconds: float) -> None:
    """Without this, the kernel keeps the connection of a client that has stopped reading after we have closed it."""
    _set_tcp_option(listener, "TCP_USER_TIMEOUT", min(2**31 - 1, int(2000 * seconds)))


def _set_tcp_option(listener: socket.socket, name: str, value: int) -> None:
    with contextlib.suppress(AttributeError, OSError):
        listener.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def raise_descriptor_limit() -> int:
    """Raise the soft limit towards the hard one, and return it."""
    if sys.platform == "win32":
        return MAX_DESCRIPTORS
    import resource

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft, hard = (MAX_DESCRIPTORS if limit == resource.RLIM_INFINITY else limit for limit in limits)
    if soft < (wanted := min(hard, MAX_DESCRIPTORS)):
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, limits[1]))
            return wanted
    return soft


@dataclass(frozen=True)
class ConnectionBudget:
    """The division of the process's file descriptors among the kinds of connection."""

    http: int
    """Descriptors for the main port: one for a WebSocket, and two for any other connection."""
    sockets: int
    """The most WebSockets that may log in, whatever max_sockets is. They always leave room for probes and requests."""
    wyoming: int

    @classmethod
    def within(cls, descriptors: int, settings: Settings) -> Self:
        # The spare ones are for files, the engine, and connections that were accepted and are yet to be counted.
        total = max(MIN_CONNECTIONS, descriptors - max(MIN_SPARE_DESCRIPTORS, descriptors // 4))
        wyoming = 0 if settings.wyoming_port is None else total // 4
        http = total - wyoming
        return cls(http, http * 7 // 8, wyoming)
