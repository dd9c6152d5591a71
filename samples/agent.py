"""A voice agent's side of a call: a chat model's tokens go in, speech comes out, and the caller interrupts.

python samples/agent.py [ws://127.0.0.1:8000]

It writes what the caller heard to agent.wav, and prints the chat history. Put in your own `chat_model` and `Speaker`.
"""

import asyncio
import json
import re
import sys
import time
import wave

from websockets.asyncio.client import connect

BYTES_PER_MS = 48
REPLIES = [
    "Your order has shipped, and it should arrive on Friday. It holds two lamps, a rug and a small table, for $249.50.",
    "Of course. I have moved it to Monday.",
]
INTERRUPTION, INTERRUPT_AFTER_SECONDS = "Sorry, can it come on Monday?", 2.5


async def chat_model(history):
    """Stands in for a streaming chat completion."""
    for token in re.findall(r" ?\S{1,4}", REPLIES[len(history) // 2]):
        await asyncio.sleep(0.01)
        yield token


class Speaker:
    """Stands in for a sound card or a telephone line: it plays what it gets, in real time."""

    def __init__(self):
        self.audio = b""
        self.sounding = asyncio.Event()
        self._dry_at = 0.0

    def play(self, pcm):
        self.audio += pcm
        self._dry_at = max(self._dry_at, time.monotonic()) + len(pcm) / BYTES_PER_MS / 1000
        self.sounding.set()

    def stop(self):
        """Drop what has not been played. Returns the milliseconds that have."""
        played_ms = int(len(self.audio) / BYTES_PER_MS - 1000 * max(0, self._dry_at - time.monotonic()))
        self.audio = self.audio[: played_ms * BYTES_PER_MS]
        return played_ms


async def send(socket, type, **fields):
    await socket.send(json.dumps({"type": type, **fields}))


async def write_reply(socket, history):
    await send(socket, "start")
    reply = ""
    async for token in chat_model(history):
        await send(socket, "text", text=token)
        reply += token
    await send(socket, "end")
    return reply


async def read_until(socket, kind, on_audio):
    async for frame in socket:
        if isinstance(frame, bytes):
            on_audio(frame)
        elif (message := json.loads(frame))["type"] == "error" or "error" in message:
            sys.exit(f"The server says: {message}")
        elif message["type"] == kind:
            return message
    sys.exit("The server closed the socket.")


async def interrupted_turn(socket, history, speaker):
    turn = asyncio.gather(write_reply(socket, history), read_until(socket, "done", speaker.play))
    await speaker.sounding.wait()
    await asyncio.sleep(INTERRUPT_AFTER_SECONDS)
    turn.cancel()
    await asyncio.gather(turn, return_exceptions=True)
    await send(socket, "cancel", played_ms=speaker.stop())
    # Audio that was already on its way is dropped. The history gets only what the caller heard.
    return (await read_until(socket, "cancelled", lambda pcm: None))["heard_text"]


async def whole_turn(socket, history, speaker):
    reply, _ = await asyncio.gather(write_reply(socket, history), read_until(socket, "done", speaker.play))
    return reply


async def main(url="ws://127.0.0.1:8000"):
    history, first, second = [("caller", "Where is my order?")], Speaker(), Speaker()
    async with connect(f"{url}/v1/stream") as socket:
        history += [("agent", await interrupted_turn(socket, history, first)), ("caller", INTERRUPTION)]
        history += [("agent", await whole_turn(socket, history, second))]
    with wave.open("agent.wav", "wb") as file:
        file.setparams((1, 2, 24_000, 0, "NONE", ""))
        file.writeframes(first.audio + second.audio)
    for who, words in history:
        print(f"{who}: {words}")


asyncio.run(main(*sys.argv[1:]))
