"""One call to `WS /v1/stream`, and the simulated player that hears it."""

import asyncio
import contextlib
import json
import time
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self
from urllib.parse import urlsplit

import numpy as np
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, InvalidURI, WebSocketException
from websockets.uri import parse_uri

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.audio.playhead import Playhead
from tts_server.errors import InvalidInput

ROUTE = "/v1/stream"
FIRST_SOUND_GRACE = 30.0
CLOSE_TIMEOUT = 1.0
REFUSALS = {"overloaded", "too_many_sockets"}
# About -30 dB of full scale: above the peaks of Orpheus's opening noise, and well below its speech.
AUDIBLE_LEVEL = 1_000
_SOCKET_SCHEMES = {"http": "ws", "https": "wss", "ws": "ws", "wss": "wss"}


@dataclass(frozen=True)
class TargetServer:
    """The server under test: its socket's address, and the key for it."""

    socket_url: str
    api_key: str | None = field(default=None, repr=False)

    @classmethod
    def at(cls, url: str, api_key: str | None = None) -> Self:
        """The server at this address, which may have a proxy's path prefix."""
        try:
            parts = urlsplit(url)
            path = parts.path.rstrip("/").removesuffix(ROUTE) + ROUTE
            socket_url = f"{_SOCKET_SCHEMES[parts.scheme]}://{parts.netloc}{path}"
            parse_uri(socket_url)
        except (KeyError, ValueError, InvalidURI):
            raise InvalidInput("The URL is not a server's address. Write it as in http://127.0.0.1:8000.") from None
        return cls(socket_url, api_key)

    def __str__(self) -> str:
        parts = urlsplit(self.socket_url)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()  # Without a proxy's password.


@dataclass
class SimulatedPlayer:
    """A player that starts with the first chunk, has no buffer of its own, and waits whenever it runs dry.

    All its times are seconds since the request.
    """

    first_byte: float | None = None
    first_audible: float | None = None
    """When the first sample that is not silence is played."""
    audio_seconds: float = 0.0
    gap_seconds: float = 0.0
    """Time spent dry, waiting for late chunks."""
    on_time_chunks: int = 0
    """Chunks that came before the audio ahead of them had run out. The first chunk is neither on time nor late."""
    late_chunks: int = 0
    _playhead: Playhead = field(default_factory=Playhead, compare=False)

    def play(self, pcm: bytes, now: float) -> None:
        """Take a chunk of 24 kHz 16-bit samples that arrived at `now`."""
        if self.first_byte is None:
            self.first_byte = now
        elif not self.wait_until(now):
            self.on_time_chunks += 1
        samples = np.frombuffer(pcm, "<i2")
        if self.first_audible is None:
            loud = np.flatnonzero((samples >= AUDIBLE_LEVEL) | (samples <= -AUDIBLE_LEVEL))
            if len(loud):
                self.first_audible = (self._playhead.dry_at or now) + int(loud[0]) / SAMPLE_RATE
        self.audio_seconds += len(samples) / SAMPLE_RATE
        self._playhead.add(len(samples) / SAMPLE_RATE, now)

    def wait_until(self, now: float) -> bool:
        """The next chunk has not come before `now`. Returns whether the player is dry by then, which makes it late."""
        gap = 0.0 if self.first_byte is None else self._playhead.add(0, now)
        self.late_chunks += gap > 0
        self.gap_seconds += gap
        return gap > 0


class CallOutcome(StrEnum):
    """The way in which a call ended."""

    COMPLETE = "complete"
    TRUNCATED = "truncated"
    HUNG_UP = "hung up"
    """It was being spoken when its time ran out."""
    REFUSED = "refused"
    ERROR = "error"


@dataclass(frozen=True)
class Call:
    """One request for speech that has ended, with what its player heard."""

    outcome: CallOutcome
    player: SimulatedPlayer
    code: str = ""
    """For a refusal or an error, the server's code, or else timeout, connection_failed or bad_reply."""
    message: str = ""

    @property
    def has_failed(self) -> bool:
        return self.outcome in (CallOutcome.REFUSED, CallOutcome.ERROR)


async def speak(
    target: TargetServer,
    text: str,
    *,
    hang_up_after: float = 600.0,
    grace: float = FIRST_SOUND_GRACE,
    **options: object,
) -> Call:
    """Have `text` spoken on a socket of its own. The player's clock starts once that is open.

    A call with no sound yet at `hang_up_after` seconds gets `grace` more, so that the slowest are measured too.
    """
    player = SimulatedPlayer()
    hang_up_at = time.monotonic() + hang_up_after
    try:
        async with asyncio.timeout(hang_up_after + grace):
            connecting = connect(
                target.socket_url, compression=None, open_timeout=None, close_timeout=CLOSE_TIMEOUT, max_queue=None
            )
            async with connecting as socket:
                asked_at = time.monotonic()
                with contextlib.suppress(ConnectionClosed):  # The server may have said why, which is read below.
                    if target.api_key:
                        await socket.send(json.dumps({"type": "auth", "key": target.api_key}))
                    await socket.send(json.dumps({"type": "speak", "text": text, **options}))
                return await _listen(socket, player, asked_at, hang_up_at)
    except TimeoutError:
        return Call(CallOutcome.ERROR, player, "timeout", "No sound came in time.")
    except InvalidStatus as refusal:
        try:
            return _failure(player, json.loads(refusal.response.body)["error"])
        except (ValueError, LookupError, TypeError):
            return Call(
                CallOutcome.ERROR, player, "bad_reply", f"It answered with HTTP {refusal.response.status_code}."
            )
    except (OSError, WebSocketException) as error:
        return Call(CallOutcome.ERROR, player, "connection_failed", f"The connection failed: {error}.")
    except (ValueError, LookupError, TypeError):
        return Call(CallOutcome.ERROR, player, "bad_reply", "Its reply is not in tts-server's protocol.")


async def _listen(socket: ClientConnection, player: SimulatedPlayer, asked_at: float, hang_up_at: float) -> Call:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(None) as limit:
            while True:
                frame = await socket.recv()
                if isinstance(frame, bytes):
                    player.play(frame, time.monotonic() - asked_at)
                    if player.first_audible is not None and limit.when() is None:
                        limit.reschedule(asyncio.get_running_loop().time() + hang_up_at - time.monotonic())
                    continue
                message = json.loads(frame)
                if message["type"] == "error":
                    return _failure(player, message)
                if message["type"] == "done" and "error" in message:
                    return _failure(player, message["error"])
                if message["type"] == "done":
                    return Call(CallOutcome(message["reason"]), player)
    player.wait_until(time.monotonic() - asked_at)
    return Call(CallOutcome.HUNG_UP, player)


def _failure(player: SimulatedPlayer, error: dict[str, Any]) -> Call:
    outcome = CallOutcome.REFUSED if error["code"] in REFUSALS else CallOutcome.ERROR
    return Call(outcome, player, error["code"], error["message"])
