"""Callers who each listen all the time: a turn, and the next as soon as it has been played."""

import asyncio
import itertools
import json
import time
from dataclasses import dataclass

from websockets.asyncio.client import connect

from tts_server.audio.playhead import Playhead

TURN = "Thank you for waiting. Your order left our warehouse this morning. It should reach you by Friday afternoon."
BYTES_PER_SECOND = {"pcm": 48_000, "mulaw": 8_000, "mp3": 16_000}


@dataclass
class Tally:
    """What all callers have heard so far."""

    seconds: float = 0.0
    chunks: int = 0
    """Not counting the first of each turn, which cannot be late."""
    late: int = 0
    refused: int = 0
    failed: int = 0

    def count_ending(self, reason, was_refused):
        self.refused += was_refused
        self.failed += reason != "complete" and not was_refused


async def call(url, format, tally, delay):
    """MP3 is asked for as ElevenLabs' clients do by default, at 44.1 kHz and 128 kbit/s."""
    route, turn = ("/v1/stream", _native_turn)
    if format == "mp3":
        route, turn = "/v1/text-to-speech/tara/multi-stream-input", _elevenlabs_turn
    async with connect(url + route, compression=None, max_queue=None, open_timeout=None, close_timeout=0) as socket:
        await asyncio.sleep(delay)  # Only now, since a busy server accepts one connection in each turn of its loop.
        for number in itertools.count():
            playhead = Playhead()
            async for size in turn(socket, format, str(number), tally):
                seconds = size / BYTES_PER_SECOND[format]
                tally.seconds += seconds
                tally.chunks += playhead.dry_at is not None
                tally.late += playhead.add(seconds, time.monotonic()) > 0
            await asyncio.sleep(playhead.lead or 1)


async def _native_turn(socket, format, name, tally):
    await socket.send(json.dumps({"type": "speak", "id": name, "text": TURN, "format": format}))
    async for frame in socket:
        if isinstance(frame, bytes):
            yield len(frame)
        elif (message := json.loads(frame))["type"] == "done":
            tally.count_ending(message["reason"], message.get("error", {}).get("code") == "overloaded")
            return


async def _elevenlabs_turn(socket, format, name, tally):
    await socket.send(json.dumps({"context_id": name, "text": TURN + " ", "flush": True, "close_context": True}))
    was_refused = False
    async for frame in socket:
        message = json.loads(frame)
        if audio := message.get("audio"):
            yield len(audio.rstrip("=")) * 3 // 4
        elif "error" in message:
            was_refused = "at capacity" in message["message"]
        elif message.get("isFinal"):
            tally.count_ending(message["finishReason"], was_refused)
            return
