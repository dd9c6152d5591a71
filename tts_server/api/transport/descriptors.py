"""How many connections the process's file descriptors can bear."""

import contextlib
import sys
from dataclasses import dataclass
from typing import Self

from tts_server.config.settings import Settings

# A hard limit may be infinite, and a child process that closes every descriptor up to it would never start.
MAX_DESCRIPTORS = 2**16
MIN_SPARE_DESCRIPTORS = 160
MIN_CONNECTIONS = 32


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
    http: int
    """Descriptors for the main port: one for a WebSocket, and two for any other connection."""
    sockets: int
    """WebSockets that have logged in. They always leave room for probes and requests."""
    wyoming: int

    @classmethod
    def within(cls, descriptors: int, settings: Settings) -> Self:
        # The spare ones are for files, the engine, and connections that were accepted and are yet to be counted.
        total = max(MIN_CONNECTIONS, descriptors - max(MIN_SPARE_DESCRIPTORS, descriptors // 4))
        wyoming = 0 if settings.wyoming_port is None else total // 4
        http = total - wyoming
        return cls(http, min(settings.max_sockets, http * 7 // 8), wyoming)
