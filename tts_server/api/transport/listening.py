"""A listening socket whose connections suit audio."""

import contextlib
import ipaddress
import socket

from tts_server.errors import InvalidSettings

UNSENT_BYTES = 2**16
# asyncio accepts its whole backlog before a connection can be counted. So it is given a small one, and the kernel's
# queue is lengthened afterwards.
ACCEPTED_AT_ONCE = 8
BACKLOG = 2_048


def listen(host: str, port: int, client_timeout: float, settings_to_change: str) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InvalidSettings(f"Cannot listen on {host} port {port}: {cause}. Change {settings_to_change}.") from error
    # Connections inherit these. Without the second, the kernel takes minutes of audio for a client that has stopped
    # reading; without the third, it keeps that connection open after we have closed it.
    for name, value in (
        ("TCP_NODELAY", 1),
        ("TCP_NOTSENT_LOWAT", UNSENT_BYTES),
        ("TCP_USER_TIMEOUT", min(2**31 - 1, int(2000 * client_timeout))),
    ):
        with contextlib.suppress(AttributeError, OSError):
            listener.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback
